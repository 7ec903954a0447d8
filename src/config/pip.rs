//! The package indexes that the host's pip would use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use url::Url;

use super::variables;
use crate::support::{Context, Error, ErrorCategory, Result, ini, text};

const DEFAULT_INDEX: &str = "https://pypi.org/simple";

pub struct Indexes {
    /// `index-url`, then each `extra-index-url`, with their logins.
    pub urls: Vec<Url>,
    /// Separated by spaces.
    pub trusted_hosts: Option<String>,
}

/// Settings that cannot be read are an error: the public index must not be asked for a private name.
pub fn indexes() -> Result<Indexes> {
    let mut saved = Saved::default();
    for path in files().into_iter().filter(|path| path.exists()) {
        let bytes = std::fs::read(&path).context(format_args!("cannot read {}", path.display()))?;
        saved.add(&path, &text::decode(&bytes))?;
    }
    let variable = |name: &str| variables::get(&format!("PIP_{}", name.to_uppercase().replace('-', "_")));
    Indexes::of(|name| variable(name).or_else(|| saved.get(name)))
}

impl Indexes {
    fn of<'a>(setting: impl Fn(&str) -> Option<&'a str>) -> Result<Self> {
        if setting("no-index").is_some_and(|it| text::regex!("(?i)^(1|y|yes|t|true|on)$").is_match(it)) {
            return Err(invalid("pip's no-index setting forbids the use of a package index".to_owned())
                .hint("Set PIP_NO_INDEX=0, and name the index in PIP_INDEX_URL."));
        }
        let parse = |name: &str, address: &str| {
            let url = Url::parse(address).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
            url.filter(|_| !address.contains(char::is_whitespace)).ok_or_else(|| {
                invalid(format!("pip's {name} is not an http or https URL"))
                    .hint("Fix it in pip.conf or its PIP_ variable. Percent-encode special characters in a password.")
            })
        };
        let mut urls = vec![parse("index-url", setting("index-url").unwrap_or(DEFAULT_INDEX))?];
        // A sandbox sees no folder of the host.
        let is_remote = |address: &&str| !address.starts_with('/') && !address.starts_with("file:");
        for address in setting("extra-index-url").unwrap_or_default().split_whitespace().filter(is_remote) {
            urls.push(parse("extra-index-url", address)?);
        }
        Ok(Self { urls, trusted_hosts: setting("trusted-host").map(text::squeeze) })
    }
}

/// The values of the files, by section and name.
#[derive(Default)]
struct Saved(BTreeMap<(String, String), String>);

impl Saved {
    fn add(&mut self, path: &Path, text: &str) -> Result<()> {
        let sections = ini::parse(text).map_err(|line| {
            invalid(format!("{}:{line}: expected `[section]`, or `name = value` below one", path.display()))
                .hint("Fix that line. `pip config list` checks the file.")
        })?;
        for (section, values) in sections {
            let key = |name: String| (section.clone(), name.replace('_', "-").trim_start_matches("--").to_owned());
            self.0.extend(values.into_iter().map(|(name, value)| (key(name), value)));
        }
        Ok(())
    }

    fn get(&self, name: &str) -> Option<&str> {
        let value = |section: &str| self.0.get(&(section.to_owned(), name.to_owned())).filter(|it| !it.is_empty());
        value("install").or_else(|| value("global")).map(String::as_str)
    }
}

/// In pip's order: a later file overrides an earlier one.
fn files() -> Vec<PathBuf> {
    let named = variables::raw("PIP_CONFIG_FILE").map(PathBuf::from);
    if named.as_ref().is_some_and(|path| path.as_os_str() == "/dev/null") {
        return Vec::new();
    }
    let shared = variables::get("XDG_CONFIG_DIRS").unwrap_or("/etc/xdg").split(':');
    let shared = shared.map(|folder| Path::new(folder).join("pip")).chain(["/etc".into()]);
    let base = etcetera::choose_base_strategy().ok().filter(|_| !named.as_ref().is_some_and(|path| path.exists()));
    let own = base.iter().flat_map(|base| [base.home_dir().join(".pip"), base.config_dir().join("pip")]);
    let environment = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().find_map(variables::raw).map(PathBuf::from);
    shared.chain(own).chain(environment).map(|folder| folder.join("pip.conf")).chain(named).collect()
}

fn invalid(message: String) -> Error {
    Error::new(message).category(ErrorCategory::Configuration)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn urls(files: &[&str]) -> Result<String> {
        let mut saved = Saved::default();
        files.iter().try_for_each(|text| saved.add(Path::new("pip.conf"), text))?;
        Ok(Vec::from_iter(Indexes::of(|name| saved.get(name))?.urls.iter().map(Url::as_str)).join(" "))
    }

    #[test]
    fn the_index_is_found_however_pip_allows_it_to_be_written() {
        for text in [
            "[global]\n    timeout = 9\n    index-url = http://a.example/\n",
            "  [global] # ours\r\n\tINDEX_URL: http://a.example/ \r\n",
            "[search]\nindex-url = b\n[global]\n# index-url = b\n--index-url =\n  http://a.example/\n[list]\nx = y",
            "[install]\nindex-url = http://a.example/\n[global]\nindex-url = b",
            "[install]\nindex-url =\n[global]\nindex-url = http://a.example/",
        ] {
            assert_eq!(urls(&["[global]\nindex-url = earlier", text]).unwrap(), "http://a.example/", "{text}");
        }
        let extra = "[global]\nextra-index-url =\n  http://a.example/\n  /srv/wheels\n  http://b.example/";
        assert_eq!(urls(&[extra]).unwrap(), format!("{DEFAULT_INDEX} http://a.example/ http://b.example/"));
    }

    #[test]
    fn bad_settings_are_an_error_that_shows_no_login() {
        for (text, cause) in [
            ("index-url = http://me:secret@a.example/", "pip.conf:1"),
            ("[global]\nindex-url = \"http://me:secret@a.example/\"", "index-url is not"),
            ("[global]\nindex-url = http://me:secret@a.example/ # ours", "index-url is not"),
            ("[global]\nextra-index-url = http://me:secret#@a.example/", "extra-index-url is not"),
            ("[install]\nno-index = True", "no-index"),
        ] {
            let message = urls(&[text]).unwrap_err().message;
            assert!(message.contains(cause) && !message.contains("secret"), "{message}");
        }
    }
}
