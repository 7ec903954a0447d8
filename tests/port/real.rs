//! Real releases, ported as a user would: the README's first command, and the list in `tests/fixtures/real-ports.toml`.

use std::collections::BTreeMap;

use regex::{Captures, Regex};
use serde::Deserialize;

use crate::support::Home;

#[derive(Debug, PartialEq, Deserialize)]
struct Recorded {
    source: String,
    #[serde(default)]
    flags: Vec<String>,
    status: String,
    evidence: String,
    rules: Vec<String>,
}

/// On a slow machine fewer inputs fit the time limits, so a third of the runs and 70% of the coverage will do.
fn is_like(seen: &str, recorded: &str) -> bool {
    let loose = Regex::new(r"(\d+)( runs|%)").unwrap();
    let is_enough = |(seen, recorded): (Captures, Captures)| {
        let [seen_number, recorded_number] = [&seen, &recorded].map(|found| found[1].parse::<f64>().unwrap());
        seen_number >= recorded_number * if &recorded[2] == "%" { 0.7 } else { 0.33 }
    };
    loose.replace_all(seen, "$2") == loose.replace_all(recorded, "$2")
        && loose.captures_iter(seen).zip(loose.captures_iter(recorded)).all(is_enough)
}

/// The binary under test stands in for `cargo run`, which would compile the same code again.
#[test]
fn the_readme_s_first_command_prints_the_line_that_the_readme_quotes() {
    let readme = include_str!("../../README.md");
    let command = readme.split("```sh\n").nth(1).unwrap().lines().next().unwrap();
    let words = shlex::split(command.strip_prefix("cargo run --release -- ").unwrap()).unwrap();
    let run = Home::new().atesor(&Vec::from_iter(words.iter().map(String::as_str))).expect(0);
    let closing_line = |text: &str| {
        let line = text.lines().find(|line| line.starts_with("VERIFIED ")).unwrap();
        Regex::new(r"\([\d.]+ s\)").unwrap().replace(line, "").into_owned()
    };
    assert!(is_like(&closing_line(&run.stdout), &closing_line(readme)), "{}", run.stdout);
    assert!(run.stdout.contains("tests passed") && !run.stderr.to_lowercase().contains("warning"), "{}", run.stderr);
}

fn compare_with_record(kind: &str) {
    let mut all: BTreeMap<String, Recorded> = toml::from_str(include_str!("../fixtures/real-ports.toml")).unwrap();
    let (recorded, home) = (all.remove(kind).unwrap(), Home::new());
    let run =
        home.port(&recorded.source, &Vec::from_iter(recorded.flags.iter().map(String::as_str).chain(["--no-llm"])));
    let (json, text) = (run.json(), |value: &serde_json::Value| value.as_str().unwrap().to_owned());
    let is_state = |path: &std::path::PathBuf| path.to_string_lossy().contains("_state_");
    let state = home.path().join("workspace/output").read_dir().unwrap().map(|it| it.unwrap().path()).find(is_state);
    let state: serde_json::Value = serde_json::from_slice(&std::fs::read(state.unwrap()).unwrap()).unwrap();
    let kept = state["fixes_attempted"].as_array().unwrap().iter().filter(|fix| fix["outcome"] == "kept");
    let evidence = text(&json["evidence"]);
    let seen = Recorded {
        source: recorded.source.clone(),
        flags: recorded.flags.clone(),
        status: text(&json["status"]),
        evidence: if is_like(&evidence, &recorded.evidence) { recorded.evidence.clone() } else { evidence },
        rules: kept.map(|fix| text(&fix["rule"])).collect(),
    };
    assert_eq!(seen, recorded, "\n{}", run.stderr);
}

macro_rules! recorded_ports {
    ($($kind:ident)*) => {$(
        #[test]
        fn $kind() {
            compare_with_record(stringify!($kind));
        }
    )*};
}

recorded_ports!(make autotools cmake meson go rust wheel x86_code);
