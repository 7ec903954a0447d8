//! What one entry of a list asks for: the keys of `atesor.toml` in a JSON list, and their flags in a plain one.

use std::path::Path;

use clap::Parser;
use serde_json::{Map, Value};

use crate::config::Wishes;
use crate::support::text::{of_path, regex};

/// A list can say what to build, and never what a build may reach.
#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Line {
    #[arg(long = "ref")]
    reference: Option<String>,
    #[command(flatten)]
    wishes: Wishes,
}

/// A line's source, ref and wishes.
pub fn of_line(line: &str) -> Result<(&str, Option<String>, Wishes), String> {
    let Some(start) = regex!(r#"\s(#|['"]?--)"#).find(line) else { return Ok((line, None, Wishes::default())) };
    // From here the shell's rules hold, for comments too.
    let words = shlex::split(&line[start.start()..]).ok_or("a quotation mark is not closed")?;
    let first_line =
        |error: clap::Error| error.to_string().lines().next().unwrap_or_default().replacen("error: ", "", 1);
    let Line { reference, wishes } = Line::try_parse_from(words).map_err(first_line)?;
    wishes.check().map_err(|error| error.message)?;
    Ok((line[..start.start()].trim(), reference, wishes))
}

/// Eclipse Atesor's lists have other keys too, which say nothing of the build.
pub fn of_keys(mut keys: Map<String, Value>) -> Result<Wishes, String> {
    let known = serde_json::to_value(Wishes::default()).unwrap_or_default();
    let config = keys.remove("config").map(serde_json::from_value).transpose().map_err(|error| error.to_string())?;
    keys.retain(|key, _| known.get(key).is_some());
    let wishes = Wishes { config, ..serde_json::from_value(keys.into()).map_err(|error| error.to_string())? };
    wishes.check().map(|()| wishes).map_err(|error| error.message)
}

/// With its files named from the list's `folder`.
pub fn beside(mut wishes: Wishes, folder: &Path) -> Wishes {
    for path in wishes.patches.iter_mut().chain(&mut wishes.config) {
        *path = std::path::absolute(folder.join(&path)).map_or(path.clone(), of_path);
    }
    wishes
}
