//! The files of a source that hold credentials, such as `.env`.

use super::tree::Tree;
use crate::support::text::regex;

pub fn is_credentials_file(path: &str) -> bool {
    let names = regex!(
        r"(^|/)(\.env[^/]*|[^/]*\.(env|pem|key)|\.(netrc|npmrc|pypirc|git-credentials)|credentials(\.json)?|id_[a-z0-9]+)$"
    );
    names.is_match(path)
}

/// The values of telling names, the passwords in URLs, and the lines of a PEM file.
pub fn credentials_in(text: &str) -> Vec<String> {
    let secret = regex!(
        r#"(?im)(?:key|token|secret|pass)\w*["']?[ \t=:]+["']?([^\s"']+)|://[^\s:/@]*:([^\s@]+)@|^([a-z0-9+/]{40,}=*)\r?$"#
    );
    secret.captures_iter(text).map(|found| found.extract::<1>().1[0].to_owned()).collect()
}

/// Those of all such files, which a build's log or a model's tools could show.
pub fn credentials(source: &Tree) -> impl Iterator<Item = String> {
    let texts = source.files().iter().filter(|path| is_credentials_file(path)).filter_map(|path| source.text(path));
    texts.flat_map(|text| credentials_in(&text))
}
