//! The options and subcommands that a usage text or a man page lists.

use super::placeholders::{placeholder, values};
use crate::support::text::{printable, regex};
use crate::support::unique;

const MAX_OPTIONS: usize = 150;
const MAX_SUBCOMMANDS: usize = 40;

/// Each option as the words to pass, with a value if it takes one. It comes once for each likely value.
pub fn options(text: &str) -> Vec<Vec<String>> {
    let option = regex!(
        r"(?:^|[\s\[|(,`/*])(--?[A-Za-z0-9][\w-]*)\**(?:(\[?=| \[?)(<[^<>]+>|\{[^{}]+\}|[A-Z][A-Z_\d-]*\b|[a-z][\w|-]*(?:\]|\s\s|\t|,|`|$)))?(,? +--)?"
    );
    let mut all = Vec::new();
    for line in printable(text).lines() {
        let listed =
            regex!(r"(?i)(?:possible values|one of|choices|valid values):? *[\[({]?([\w, |-]+)").captures(line);
        let listed = listed.map(|it| it[1].trim().to_owned());
        let mut start = 0;
        while let Some(found) = option.captures_at(line, start) {
            let (name, whole) = (&found[1], found.get_match());
            // The long name that follows tells whether it takes a value.
            start = found.get(4).map_or(whole.end(), |_| whole.end() - 3);
            let is_bundle = whole.as_str().starts_with('[') && regex!(r"^-[A-Za-z\d]{3,}$").is_match(name);
            if is_bundle {
                all.extend(name[1..].chars().map(|letter| vec![format!("-{letter}")]));
            }
            let Some(value) = found.get(3).map(|it| it.as_str().trim_end_matches([']', ' ', '\t', ',', '`'])) else {
                all.extend(found.get(4).is_none().then(|| vec![name.to_owned()]));
                continue;
            };
            let with = |value: String| match found[2].contains('=') {
                true => vec![format!("{name}={value}")],
                false => vec![name.to_owned(), value],
            };
            let values = values(listed.as_deref().or(placeholder(value)).unwrap_or(value));
            let is_choice = listed.is_some() || value.contains(['|', ',']);
            all.extend(values.into_iter().take(if is_choice { 8 } else { 2 }).map(with));
            // A word after it may be the start of its description.
            all.extend((placeholder(value).is_none() || found[2].contains('[')).then(|| vec![name.to_owned()]));
        }
    }
    all.retain(|words| !regex!(r"^-+(help|version|usage|h|V|\d\d+)(=|$)").is_match(&words[0]));
    unique(all).into_iter().take(MAX_OPTIONS).collect()
}

/// The words that stand first on the lines below a heading such as "Commands:".
pub fn subcommands(text: &str) -> Vec<String> {
    let (mut all, mut is_in_list) = (Vec::new(), false);
    for line in printable(text).lines() {
        if regex!(r"(?i)^\s*[\w ]*(commands?|actions|modes|operations)( are)?:?\s*$").is_match(line) {
            is_in_list = true;
        } else if regex!(r"^\S|^\s*\w[\w ]*:\s*$").is_match(line) {
            is_in_list = false;
        } else if let Some(found) = regex!(r"^\s+([a-z][a-z\d-]*)(?:,|:| [<\[A-Z-]|\s\s|\t|$)").captures(line) {
            all.extend(is_in_list.then(|| found[1].to_owned()));
        }
    }
    let choices = regex!(r"(?im)^\W*usage:.*?\s[{(]?([a-z][\w-]+(?:[|,][a-z][\w-]+)+)").captures_iter(text);
    all.extend(choices.flat_map(|it| Vec::from_iter(it[1].split(['|', ',']).map(str::to_owned))));
    unique(all).into_iter().filter(|name| name != "help").take(MAX_SUBCOMMANDS).collect()
}
