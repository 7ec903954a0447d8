//! Lets pip in a sandbox use an index that needs a login, while the login stays on the host.
//!
//! During the command, a server on loopback passes pip's requests on with the login. It has a random password of its
//! own, which is of no use afterwards.

use std::fmt::Write;
use std::io::Read;
use std::sync::{Arc, OnceLock};

use base64::Engine;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use url::{Position, Url};

use super::interface::{Command, Output, Sandbox};
use super::network;
use crate::config::pip;
use crate::distro::http;
use crate::distro::python_index::{self, Link};
use crate::support::text::quote;
use crate::support::{Context, Error, Result};

const USER: &str = "atesor";
const MAX_REQUEST_BYTES: u64 = 64 << 10;
const BYPASS_PROXY: &str = "[ \"${no_proxy:=${NO_PROXY-}}\" = '*' ] || no_proxy=127.0.0.1,$no_proxy\nexport no_proxy\n";

/// Runs a command of atesor's own that uses pip.
pub async fn run_with_indexes(sandbox: &mut dyn Sandbox, command: &Command) -> Result<Output> {
    // Dropping the set ends the servers.
    let (mut servers, mut relays, mut addresses) = (JoinSet::new(), Vec::new(), Vec::new());
    for index in pip::indexes()?.urls {
        if !python_index::has_login(&index) {
            addresses.push(index.to_string());
            continue;
        }
        let (relay, port) = Relay::start(index, &mut servers).await?;
        addresses.push(relay.address(sandbox.forward_port(port).await?));
        relays.push(relay);
    }
    let mut script = String::from(if relays.is_empty() { "" } else { BYPASS_PROXY });
    script
        .extend(network::index_variables(&addresses).map(|(name, value)| format!("export {name}={}\n", quote(&value))));
    let output = sandbox.run(&Command { script: script + &command.script, ..command.clone() }).await?;
    // pip takes an index that fails for one that lacks the project, and turns to the next.
    relays.iter().find_map(|relay| relay.refusal.get().cloned()).map_or(Ok(output), Err)
}

struct Relay {
    index: Url,
    password: String,
    /// Set if the index could not be reached or refused the login.
    refusal: OnceLock<Error>,
}

impl Relay {
    async fn start(index: Url, servers: &mut JoinSet<()>) -> Result<(Arc<Self>, u16)> {
        const DOING: &str = "cannot start a relay to the package index";
        let mut random = [0; 16];
        std::fs::File::open("/dev/urandom").and_then(|mut source| source.read_exact(&mut random)).context(DOING)?;
        let relay = Arc::new(Self { index, password: hex::encode(random), refusal: OnceLock::new() });
        let listener = TcpListener::bind("127.0.0.1:0").await.context(DOING)?;
        let (port, served) = (listener.local_addr().context(DOING)?.port(), relay.clone());
        servers.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(served.clone().serve(stream));
            }
        });
        Ok((relay, port))
    }

    fn address(&self, port: u16) -> String {
        format!("http://{USER}:{}@127.0.0.1:{port}{}", self.password, self.index.path())
    }

    async fn serve(self: Arc<Self>, mut stream: TcpStream) -> std::io::Result<()> {
        let (mut lines, mut request) = (BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines(), Vec::new());
        while let Some(line) = lines.next_line().await?.filter(|line| !line.is_empty()) {
            request.push(line);
        }
        let Some(url) = self.target(&request) else { return stream.write_all(head(403, "").as_bytes()).await };
        if url.path().ends_with('/') {
            let reply = match python_index::links(&self.index, &url).await {
                Ok(links) => head(200, "Content-Type: text/html; charset=utf-8\r\n") + &self.page(&links),
                Err(error) => self.failure(error),
            };
            return stream.write_all(reply.as_bytes()).await;
        }
        match http::get(python_index::with_login(&self.index, &url).as_str()).await {
            Ok(mut file) => {
                let length = file.content_length().map(|length| format!("Content-Length: {length}\r\n"));
                stream.write_all(head(200, &length.unwrap_or_default()).as_bytes()).await?;
                while let Some(chunk) = file.chunk().await.map_err(std::io::Error::other)? {
                    stream.write_all(&chunk).await?;
                }
                Ok(())
            }
            Err(error) => stream.write_all(self.failure(error).as_bytes()).await,
        }
    }

    /// None unless it is a GET for the index's server, with the relay's password.
    fn target(&self, request: &[String]) -> Option<Url> {
        let login = base64::engine::general_purpose::STANDARD.encode(format!("{USER}:{}", self.password));
        let mut headers = request.iter().filter_map(|line| line.split_once(": Basic "));
        headers.find(|(name, value)| name.eq_ignore_ascii_case("authorization") && *value == login)?;
        let path = request.first()?.strip_prefix("GET ")?.split(' ').next()?;
        self.index.join(path).ok().filter(|url| url.origin() == self.index.origin())
    }

    /// Links to the index's own server lead through the relay.
    fn page(&self, links: &[Link]) -> String {
        let escape = |text: &str| text.replace('&', "&amp;").replace('"', "&quot;");
        let mut page = String::from("<!DOCTYPE html>\n");
        for Link { url, attributes } in links {
            let address = match url.origin() == self.index.origin() {
                true => url[Position::BeforePath..].to_owned(),
                false => http::public(url.as_str()),
            };
            let rest =
                String::from_iter(attributes.iter().map(|(name, value)| format!(" {name}=\"{}\"", escape(value))));
            let _ = writeln!(page, "<a href=\"{}\"{rest}></a>", escape(&address));
        }
        page
    }

    /// The server's own text is left out, since it may repeat the login.
    fn failure(&self, error: Error) -> String {
        if !http::is_not_found(&error) {
            let _ = self.refusal.set(error.hint("Check the index's address and login in pip.conf or PIP_INDEX_URL."));
        }
        head(404, "")
    }
}

fn head(status: u16, headers: &str) -> String {
    format!("HTTP/1.1 {status} Relayed\r\nConnection: close\r\n{headers}\r\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Wants the login `me:secret`, and links to its file by an absolute address.
    async fn private_index(servers: &mut JoinSet<()>) -> u16 {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        servers.spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                let (mut lines, mut request) = (BufReader::new(&mut stream).lines(), String::new());
                while let Some(line) = lines.next_line().await.unwrap().filter(|line| !line.is_empty()) {
                    request += &line;
                }
                let page = format!("<a href='http://me:secret@127.0.0.1:{port}/a.whl#sha256=1' data-yanked>secret</a>");
                let (status, body) = match request.split(' ').nth(1).unwrap() {
                    _ if !request.contains("bWU6c2VjcmV0") => (401, "wrong"),
                    "/simple/a/" => (200, &*page),
                    "/a.whl" => (200, "wheel"),
                    _ => (404, "secret"),
                };
                stream.write_all((head(status, "") + body).as_bytes()).await.unwrap();
            }
        });
        port
    }

    async fn get(address: &str, path: &str) -> (u16, String) {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        let response = client.get(Url::parse(address).unwrap().join(path).unwrap()).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }

    #[tokio::test]
    async fn pages_and_files_come_through_and_the_login_does_not() {
        let mut servers = JoinSet::new();
        let index = format!("http://me:secret@127.0.0.1:{}/simple", private_index(&mut servers).await);
        let (relay, port) = Relay::start(index.parse().unwrap(), &mut servers).await.unwrap();
        let address = relay.address(port);
        let page = "<!DOCTYPE html>\n<a href=\"/a.whl#sha256=1\" data-yanked=\"\"></a>\n";
        assert_eq!(get(&address, "/simple/a/").await, (200, page.to_owned()));
        assert_eq!(get(&address, "/a.whl").await, (200, "wheel".to_owned()));
        assert_eq!(get(&address, "/simple/b/").await, (404, String::new()));
        assert_eq!(get(&http::public(&address), "/a.whl").await.0, 403);
        assert!(relay.refusal.get().is_none() && !address.contains("secret"));
    }

    #[tokio::test]
    async fn a_refused_login_is_reported_without_the_login() {
        let mut servers = JoinSet::new();
        let index = format!("http://me:expired@127.0.0.1:{}/simple", private_index(&mut servers).await);
        let (relay, port) = Relay::start(index.parse().unwrap(), &mut servers).await.unwrap();
        get(&relay.address(port), "/simple/a/").await;
        let message = &relay.refusal.get().unwrap().message;
        assert!(message.contains("401") && !message.contains("expired"), "{message}");
    }
}
