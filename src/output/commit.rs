//! The patch as a mail that `git am` takes, with a message for the package's maintainer.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{PortStatus, Record};
use crate::config::Platform;
use crate::state::{BY_HAND, CheckStatus, Fix, USERS_PATCH};
use crate::support::text::{head, one_line, regex};
use crate::support::unique;

const WIDTH: usize = 72;
const MAX_FILES: usize = 8;
/// As MIME has it.
const BASE64_LINE: usize = 76;

/// `edit` gets the message, without the patch.
pub fn render(port: &Record, edit: impl FnOnce(String) -> String) -> Vec<u8> {
    let (subject, body) = message(port);
    let body = [edit(body).as_bytes(), b"---\n", &port.patch].concat();
    // `git am` would drop the carriage returns of a plain mail.
    let (encoding, body) = match std::str::from_utf8(&body) {
        Ok(text) if !text.contains(['\r', '\0']) => ("8bit", body),
        _ => (
            "base64",
            BASE64_STANDARD
                .encode(body)
                .as_bytes()
                .chunks(BASE64_LINE)
                .flat_map(|line| [line, b"\n"].concat())
                .collect(),
        ),
    };
    let date = jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_string(&port.started).unwrap_or_default();
    let header = format!(
        "From {} Mon Sep 17 00:00:00 2001\nFrom: atesor <atesor@localhost>\nDate: {date}\nSubject: [PATCH] {subject}\n\
         MIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: {encoding}\n\n",
        "0".repeat(40)
    );
    [header.into_bytes(), body].concat()
}

fn message(port: &Record) -> (&'static str, String) {
    let (changes, settings): (Vec<_>, Vec<_>) = port.kept_fixes().partition(|fix| !fix.files.is_empty());
    // A sandbox's path means nothing to a maintainer.
    let plain = |text: &str| regex!(r"/workspace/repos/[^/\s]+/?").replace_all(&one_line(text), "").into_owned();
    let errors = unique(changes.iter().filter(|fix| was_seen(fix)).map(|fix| head(&plain(&fix.error), 300).to_owned()));
    let mut parts = Vec::new();
    if !errors.is_empty() {
        parts.push("On riscv64 Linux, the package fails with:".to_owned());
        parts.push(Vec::from_iter(errors.iter().map(|error| format!("    {error}"))).join("\n"));
    }
    let change = |fix: &&Fix| {
        let more = if fix.files.len() > MAX_FILES { " and more" } else { "" };
        wrapped(
            &plain(&format!("{} ({}{more})", fix.reason, fix.files[..fix.files.len().min(MAX_FILES)].join(", "))),
            "* ",
        )
    };
    parts.extend(unique(changes.iter().map(change)));
    let settings = unique(settings.iter().filter(|fix| fix.changed_plan).map(|fix| wrapped(&plain(&fix.reason), "* ")));
    if !settings.is_empty() {
        parts.push("The build also needs this, which the patch does not hold:".to_owned());
        parts.extend(settings);
    }
    let platform = Platform::named(&port.platform).unwrap_or_default().title();
    let place = format!(
        "{platform} for riscv64 ({}) {}",
        port.steering.isa(),
        if port.emulated { "under QEMU" } else { "on a board" }
    );
    let mut evidence = match port.status() {
        PortStatus::Verified => format!("Built and run on {place}. Evidence: {}.", port.evidence),
        _ => format!("Built on {place}, but not verified: {}.", port.reason()),
    };
    if port.checks.host.status == CheckStatus::Passed {
        evidence += &format!(
            " Also, {}.",
            port.checks
                .host
                .detail
                .replace("as the twin does", "as before")
                .replace("the twin has the whole patch too, and", "it")
        );
    }
    parts.push(wrapped(&plain(&evidence), ""));
    let only_runs =
        !port.error_history.is_empty() && port.error_history.iter().all(|failure| failure.command.is_empty());
    (
        if only_runs || errors.is_empty() { "Support riscv64" } else { "Fix the build on riscv64" },
        parts.join("\n\n") + "\n",
    )
}

/// Whether it answers an error, and is no precaution.
fn was_seen(fix: &Fix) -> bool {
    fix.rule != USERS_PATCH && !(fix.rule == BY_HAND && fix.error.is_empty()) && fix.error != Fix::FORESEEN
}

/// No line starts with a word at which git would see the message end.
fn wrapped(text: &str, bullet: &str) -> String {
    let mut lines = vec![bullet.to_owned()];
    for word in text.split(' ') {
        let ends_message = regex!("^(---|diff|Index:|From$)").is_match(word);
        match lines.last_mut() {
            Some(line) if line.len() == bullet.len() => *line += word,
            Some(line) if line.len() + word.len() < WIDTH || ends_message => *line += &format!(" {word}"),
            _ => lines.push(format!("{}{word}", " ".repeat(bullet.len()))),
        }
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::tests::verified;
    use crate::source::fixture::sh;

    #[test]
    fn git_am_takes_it_whatever_the_file_s_line_ends_and_the_error_s_words() {
        for end in ["\n", "\r\n"] {
            let (dir, mut port) = (tempfile::tempdir().unwrap(), verified());
            port.patch =
                format!("diff --git a/a.c b/a.c\n--- a/a.c\n+++ b/a.c\n@@ -1 +1 @@\n-old{end}+new{end}").into_bytes();
            let fix = &mut port.fixes_attempted[0];
            (fix.files, fix.error) =
                (vec!["a.c".to_owned()], "/workspace/repos/tool/a.c:1: no\n---\ndiff --git a/x b/x".to_owned());
            port.evidence = format!("{} --- a/x the end", "long ".repeat(14));
            std::fs::write(dir.path().join("a.c"), format!("old{end}")).unwrap();
            std::fs::write(dir.path().join("mail"), render(&port, |message| message)).unwrap();
            let git = "git -c user.name=a -c user.email=a@example.org";
            let log = sh(
                dir.path(),
                &format!("git init -q; git add a.c; {git} commit -qm a; {git} am -q mail; git log -1 --format=%B"),
            );
            assert!(log.contains("\n    a.c:1: no --- diff") && log.replace('\n', " ").contains("the end."), "{log}");
            assert_eq!(std::fs::read_to_string(dir.path().join("a.c")).unwrap(), format!("new{end}"));
        }
    }
}
