//! Reads what `cargo test` prints, one test binary at a time. Stable Rust has no other record.

use super::super::outcomes::{Outcome, Report, Test};
use crate::support::text::regex;

pub fn read(log: &str, timed_out: bool) -> Report {
    // "Running `…`" is a command that `--verbose` shows.
    let heading =
        regex!(r"(?m)^ +(?:Running (?:unittests )?(\S+) \((?:.*/)?([^/\n]*?)(?:-[0-9a-f]{16})?\)|Doc-tests (\S+))$");
    let headings = Vec::from_iter(heading.captures_iter(log));
    let mut report = Report::default();
    for (index, found) in headings.iter().enumerate() {
        let next = headings.get(index + 1).map(|next| next.get_match().start());
        let program = match (found.get(1), found.get(2)) {
            (Some(path), Some(name)) => format!("{} {}", name.as_str(), path.as_str()),
            _ => format!("{} doc tests", &found[3]),
        };
        let text = &log[found.get_match().end()..next.unwrap_or(log.len())];
        report.add(binary(&program, text, timed_out && next.is_none()));
    }
    if headings.is_empty() && regex!(r"(?m)^running \d+ tests?$").is_match(log) {
        report.add(binary("cargo", log, timed_out));
    }
    report
}

fn binary(program: &str, text: &str, timed_out: bool) -> Report {
    let test = |name: &str, outcome| {
        // A patch moves the lines of doc tests.
        let name = regex!(r" \(line \d+\)| - (should panic|compile|compile fail)$").replace_all(name, "");
        Test { name: format!("{program}: {name}"), program: program.to_owned(), outcome }
    };
    let mut report = Report { has_records: true, ..Report::default() };
    let has_failed = regex!(r"(?m)^error: (doc)?test failed").is_match(text);
    let has_signal = regex!(r"(?m)^  process didn't exit successfully: .*\(signal: \d+").is_match(text);
    let starts = regex!(r"(?m)^running \d+ tests?$").find_iter(text).count();
    if starts == 0 {
        // With `harness = false`, the binary is the test.
        let outcome = if has_signal {
            Outcome::Crashed
        } else if has_failed {
            Outcome::Failed
        } else {
            Outcome::Passed
        };
        report.tests.extend((!timed_out).then(|| test("main", outcome)));
        report.unfinished.extend(has_failed.then(|| program.to_owned()));
        return report;
    }
    let has_finished = regex!(r"(?m)^test result: ").find_iter(text).count() >= starts;
    // What failing tests printed is quoted there, and may look like results.
    let results = regex!(r"(?ms)^failures:$.*?^test result: ").replace_all(text, "test result: ");
    let lines = Vec::from_iter(regex!(r"(?m)^test (.*?) +\.\.\. (.*)$").captures_iter(&results));
    for (index, found) in lines.iter().enumerate() {
        let (_, [name, result]) = found.extract();
        // With one thread the name comes first, so a child process can print before the result.
        let outcome = match result {
            "ok" => Outcome::Passed,
            "FAILED" => Outcome::Failed,
            _ if result.starts_with("ignored") => Outcome::Skipped,
            _ if !has_finished && index + 1 == lines.len() && timed_out => continue,
            _ if !has_finished && index + 1 == lines.len() => Outcome::Crashed,
            _ if text.contains(&format!("\n    {name}\n")) => Outcome::Failed,
            _ => Outcome::Passed,
        };
        report.tests.push(test(name, outcome));
    }
    if has_signal || !has_finished && !timed_out {
        report.errors.push(format!("{program} crashed"));
        report.unfinished.push(program.to_owned());
    } else if has_failed && !report.tests.iter().any(|test| test.outcome.is_failure()) {
        report.errors.push(format!("{program} failed after its tests"));
    }
    report
}
