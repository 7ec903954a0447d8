//! Reads `go test -json`, or what `go test` prints when a makefile or the user runs it.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::super::outcomes::{Outcome, Report, Test};
use crate::support::text::regex;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
}

#[derive(Default)]
struct Package {
    results: BTreeMap<String, Outcome>,
    /// The last one started last.
    running: Vec<String>,
    /// Whether the test binary printed its last line.
    has_finished: bool,
}

impl Package {
    fn hear(&mut self, action: &str, test: &str) {
        if let Some(at) = self.running.iter().rposition(|name| name == test) {
            self.running.remove(at);
        }
        let outcome = match action {
            "run" | "cont" => return self.running.push(test.to_owned()),
            "pass" => Outcome::Passed,
            "skip" => Outcome::Skipped,
            "fail" => Outcome::Failed,
            _ => return,
        };
        self.results.insert(test.to_owned(), outcome);
    }

    fn report(mut self, name: &str, has_failed: bool) -> Report {
        let mut report = Report { has_records: true, ..Report::default() };
        if has_failed && !self.has_finished {
            self.results.extend(self.running.pop().map(|test| (test, Outcome::Crashed)));
            let what = if self.results.is_empty() { "ran no test" } else { "crashed" };
            report.errors.push(format!("{name} {what}"));
            report.unfinished.push(name.to_owned());
        } else if has_failed && !self.results.values().any(|outcome| outcome.is_failure()) {
            report.errors.push(format!("{name} failed after its tests"));
        }
        report.tests.extend(self.results.iter().map(|(test, outcome)| {
            let outcome =
                if *outcome == Outcome::Passed && self.only_skips_below(test) { Outcome::Skipped } else { *outcome };
            Test { name: format!("{name} {test}"), program: name.to_owned(), outcome }
        }));
        report
    }

    fn only_skips_below(&self, test: &str) -> bool {
        let mut subtests = self.results.range(format!("{test}/")..format!("{test}0")).peekable();
        subtests.peek().is_some() && subtests.all(|(_, outcome)| *outcome == Outcome::Skipped)
    }
}

pub fn json(records: &str, timed_out: bool) -> Report {
    let (mut report, mut open) = (Report::default(), BTreeMap::<String, Package>::new());
    for event in records.lines().filter_map(|line| serde_json::from_str::<Event>(line).ok()) {
        let package = open.entry(event.package.clone()).or_default();
        match (&*event.action, &*event.test) {
            ("output", "") => package.has_finished |= matches!(&*event.output, "PASS\n" | "FAIL\n"),
            ("output", _) => {}
            ("pass" | "fail" | "skip", "") => {
                report.add(std::mem::take(package).report(&event.package, event.action == "fail" && !timed_out));
            }
            (_, "") => {}
            (action, test) => package.hear(action, test),
        }
    }
    let unended = open.into_iter().filter(|(_, package)| !package.results.is_empty());
    unended.for_each(|(name, package)| report.add(package.report(&name, false)));
    report
}

pub fn text(log: &str, timed_out: bool) -> Report {
    let (mut report, mut package) = (Report::default(), Package::default());
    for line in log.lines() {
        if let Some(found) = regex!(r"^(?:===| *---) (RUN|CONT|PAUSE|PASS|FAIL|SKIP):? +(\S+)").captures(line) {
            package.hear(&found[1].to_lowercase(), &found[2]);
        } else if let Some(found) = regex!(r"^(ok  |FAIL|\?   )\t(\S+)").captures(line) {
            let (_, [result, name]) = found.extract();
            // Without -v, this line is all that a passing package prints.
            if result == "ok  " && package.results.is_empty() && !line.contains("[no tests to run]") {
                package.hear("pass", "tests");
            }
            report.add(std::mem::take(&mut package).report(name, result == "FAIL" && !timed_out));
        } else {
            package.has_finished |= matches!(line, "PASS" | "FAIL");
        }
    }
    if !package.results.is_empty() {
        report.add(package.report("go", false));
    }
    report
}
