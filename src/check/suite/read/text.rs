//! Reads results from a log, for suites that leave no records: a makefile may drive any framework, or none.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::super::outcomes::{Outcome, Test};
use crate::support::text::{regex, squeeze};

/// The result line of each framework.
const FORMATS: [&str; 9] = [
    // ctest
    r"^ *\d+/\d+ Test +#\d+: (?<name>.*?) \.* *(?<result>Passed|\*\*\*[A-Z].*?|(?:Subprocess|Child) \w+\*.*?) +\d+\.\d+ sec",
    // Meson
    r"^ *\d+/\d+ (?<name>.*?) +(?<result>(?:OK|SKIP|FAIL|ERROR|TIMEOUT|EXPECTEDFAIL|UNEXPECTEDPASS) +\d+\.\d+s.*)",
    // Qt Test
    r"^(?<result>PASS  |XFAIL |SKIP  |FAIL! |XPASS ) : (?<name>\w+::\w+\(.*?\))",
    // Automake, and the helpers for pytest and Waf
    r"^(?<result>PASS|XFAIL|SKIP): (?<name>\S+(?: \d+)?)",
    r"^(?<result>FAIL|XPASS|ERROR): (?<name>\S+(?: \d+)?)(?: - .*| #.*)?$",
    r"^(?<result>FAIL|XPASS): (?<name>\S+ \d+) ",
    // TAP
    r"^(?<result>ok|not ok) (?<name>\d[^#]*?) *(?:# *(?<directive>\w*).*)?$",
    // GoogleTest, without the list at its end
    r"^\[ +(?<result>OK|FAILED|SKIPPED) +\] (?<name>[A-Za-z][^\s,]*).* \(\d+ ms\)$",
    // Autotest
    r"^ *\d+: (?<name>.*?) +(?<result>ok$|FAILED \(|skipped \(|expected failure \()",
];

pub fn tests(log: &str) -> Vec<Test> {
    static PATTERNS: LazyLock<[Regex; 9]> =
        LazyLock::new(|| FORMATS.map(|format| Regex::new(format).expect("a valid pattern")));
    let test = |line| {
        let found = PATTERNS.iter().find_map(|pattern| pattern.captures(line))?;
        let outcome = match found.name("directive").map(|word| word.as_str().to_lowercase()).as_deref() {
            Some("skip" | "skipped" | "todo") => Outcome::Skipped,
            _ => outcome(&found["result"]),
        };
        Some(Test::new(&found["name"], outcome))
    };
    log.lines().filter_map(test).collect()
}

/// A program's own "FAIL: …" or "ERROR: …" does not show that a framework is reporting.
pub fn is_report(log: &str, tests: &[Test]) -> bool {
    tests.iter().any(|test| !test.outcome.is_failure())
        || !tests.is_empty() && regex!(r"(?m)^ *\d+/\d+ |^\[ +FAILED ").is_match(log)
}

fn outcome(result: &str) -> Outcome {
    if regex!(r"^(Passed|OK|ok|PASS|XFAIL|EXPECTEDFAIL|expected failure)").is_match(result) {
        Outcome::Passed
    } else if regex!(r"^(\*\*\*Skipped|SKIP|skipped)|\(Disabled\)").is_match(result) {
        Outcome::Skipped
    } else if regex!(r"\*\*\*Exception|^(FAIL|ERROR) .*\bSIG[A-Z]+").is_match(result) {
        Outcome::Crashed
    } else {
        Outcome::Failed
    }
}

pub fn has_crash(log: &str) -> bool {
    log.lines().any(|line| crash(line).is_some())
}

/// The signal that a shell or make reports. QEMU's own line is left out, since the twin cannot print it.
fn crash(line: &str) -> Option<&str> {
    let signal = regex!(
        r"(?:^|: |\] |\d +)(Segmentation fault|Illegal instruction|Bus error|Aborted|Trace/breakpoint trap|Floating point exception)\b"
    );
    Some(signal.captures(line)?.extract::<1>().1[0])
}

/// The make targets that failed and the signals that were reported, each once.
pub fn failed_commands(log: &str) -> BTreeSet<String> {
    let target = |line| {
        let (_, [target, code]) =
            regex!(r"^\S*make(?:\[\d+\])?: \*\*\* \[(?:.*: )?(.*?)\] Error (\d+)").captures(line)?.extract();
        let is_automake_summary = regex!(r"^(test-suite\.log|check-TESTS|check-am|check-recursive)$").is_match(target);
        // A low code is often the number of failures.
        let code =
            if code.parse::<u8>().is_ok_and(|code| code < 126) { String::new() } else { format!(" with code {code}") };
        (!is_automake_summary).then(|| format!("make target {target} failed{code}"))
    };
    log.lines().filter_map(|line| crash(line).map(str::to_owned).or_else(|| target(line))).collect()
}

/// Without what changes from run to run: temporary files, addresses, durations, long numbers and the depth of make.
pub fn failure_lines(log: &str) -> impl Iterator<Item = String> {
    let varying =
        regex!(r"/tmp/[\w./-]+|\b0x[0-9a-f]{9,12}\b|\b\d+(\.\d+)? ?(ms|us|µs|ns|s|secs?|seconds?)\b|\d{4,}|\[\d+\]");
    log.lines().filter(|line| tells_of_failure(line)).map(|line| squeeze(&varying.replace_all(line, "_")))
}

fn tells_of_failure(line: &str) -> bool {
    let failure = regex!(
        r"\b(FAIL(ED|URE)?|MISMATCH|WRONG)\b|^\s*not ok\b|\*\*\* .*Error \d|\] Error \d+ \(ignored|(?i:\b(tests?|checks?|assertion)\b.*\bfailed\b|\b[1-9]\d* (failed|failures?)\b|^\s*fail(ed|ure)?\b|[:.] *(fail(ed|ure)?|mismatch|wrong)\W*$|\bexpected\b.*\bgot\b|\bgot\b.*\bexpected\b|segmentation fault|illegal instruction|bus error|\bdiffer$)"
    );
    let none = regex!(
        r"(?i)\b(0|no) (\w+ )?(failed|failures?)\b|(fail(ed|ures?)?)[:= ]+0\b|^\S*(cc|\+\+|libtool:) |warning:|note:|^ *\d+ \| "
    );
    failure.is_match(line) && !none.is_match(line)
}
