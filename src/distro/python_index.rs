//! Reads the pages of a Python package index (PEP 503), and decides which requests carry its login.

use std::collections::BTreeMap;

use url::Url;

use super::http;
use crate::support::Result;
use crate::support::text::regex;

const MAX_PAGE_BYTES: u64 = 64 << 20;

pub struct Link {
    pub url: Url,
    /// Those besides `href`, such as `data-yanked`.
    pub attributes: BTreeMap<String, String>,
}

pub fn has_login(index: &Url) -> bool {
    !index.username().is_empty() || index.password().is_some()
}

/// `url` with the index's login, if it has the same scheme, host and port.
pub fn with_login(index: &Url, url: &Url) -> Url {
    let mut url = url.clone();
    if has_login(index) && url.origin() == index.origin() {
        // These fail only for a URL with no host.
        let _ = (url.set_username(index.username()), url.set_password(index.password()));
    }
    url
}

/// The links on one of the index's pages.
pub async fn links(index: &Url, page: &Url) -> Result<Vec<Link>> {
    let response = http::get(with_login(index, page).as_str()).await?;
    let (after_redirects, mut html) = (response.url().clone(), Vec::new());
    http::save(response, &mut html, MAX_PAGE_BYTES).await?;
    Ok(parse(&after_redirects, &String::from_utf8_lossy(&html)))
}

pub fn parse(page: &Url, html: &str) -> Vec<Link> {
    let (mut base, mut links) = (page.clone(), Vec::new());
    for tag in regex!(r#"(?is)<!--.*?-->|<(a|base)\s((?:"[^"]*"|'[^']*'|[^>])*)>"#).captures_iter(html) {
        let mut attributes = attributes(tag.get(2).map_or("", |text| text.as_str()));
        let Some(url) = attributes.remove("href").and_then(|address| base.join(&address).ok()) else { continue };
        if tag[1].eq_ignore_ascii_case("base") {
            base = url;
        } else {
            links.push(Link { url, attributes });
        }
    }
    links
}

fn attributes(tag: &str) -> BTreeMap<String, String> {
    let pair = |found: regex::Captures| {
        let value = found.iter().skip(2).flatten().next().map_or("", |value| value.as_str());
        (found[1].to_lowercase(), unescape(value))
    };
    regex!(r#"([\w-]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S*)))?"#).captures_iter(tag).map(pair).collect()
}

fn unescape(text: &str) -> String {
    let character = |found: &regex::Captures| {
        let code = match found.get(1).or(found.get(2)).map_or("", |name| name.as_str()) {
            "amp" => Some(b'&'.into()),
            "lt" => Some(b'<'.into()),
            "gt" => Some(b'>'.into()),
            "quot" => Some(b'"'.into()),
            number => number.strip_prefix('x').map_or(number.parse(), |hex| u32::from_str_radix(hex, 16)).ok(),
        };
        code.and_then(char::from_u32).map_or_else(|| found[0].to_owned(), String::from)
    };
    regex!(r"&(?:(amp|lt|gt|quot)|#(\w+));").replace_all(text, character).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_login_goes_to_the_index_s_own_server_only() {
        let index = "https://me:p%40ss@a.example/simple".parse().unwrap();
        let sent = |url: &str| with_login(&index, &url.parse().unwrap()).to_string();
        assert_eq!(sent("https://a.example:443/files/x"), "https://me:p%40ss@a.example/files/x");
        for other in ["http://a.example/x", "https://a.example:8443/x", "https://files.a.example/x"] {
            assert_eq!(sent(other), other);
        }
    }

    #[test]
    fn links_are_read_as_a_browser_reads_them() {
        let html = "<base href='/files/'><!-- <a href='old'> --><A data-requires-python='>=3,&lt;4' HREF=a&#x2B;1?b&amp;c data-yanked>";
        let [link] = &parse(&"http://a.example/simple/a/".parse().unwrap(), html)[..] else { panic!("not one link") };
        assert_eq!(link.url.as_str(), "http://a.example/files/a+1?b&c");
        assert_eq!(Vec::from_iter(link.attributes.values()), [">=3,<4", ""]);
    }
}
