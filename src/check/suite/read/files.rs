//! Reads the result files of Automake, ctest and Meson.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::super::outcomes::{Outcome, Report, Test};
use crate::support::text::regex;

/// The result lines of each `.trs` file and the last line of each `.log`, as `grep -H` prints them.
pub fn automake(records: &str) -> Report {
    let crashes =
        regex!(r"(?m)^(?:\./)?(.*)\.log:(?:FAIL|ERROR) .*\(exit status: (?:129|1[3-8]\d)\)$").captures_iter(records);
    let crashed = BTreeSet::from_iter(crashes.map(|found| found.extract::<1>().1[0]));
    let mut results: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for found in regex!(r"(?m)^(?:\./)?(.*)\.trs: *:test-result: *(\w+)").captures_iter(records) {
        let (_, [name, result]) = found.extract();
        results.entry(name).or_default().push(match result {
            "PASS" | "XFAIL" => Outcome::Passed,
            "SKIP" => Outcome::Skipped,
            _ if crashed.contains(name) => Outcome::Crashed,
            _ => Outcome::Failed,
        });
    }
    // A script that speaks TAP has one result for each of its cases.
    let tests = results.into_iter().flat_map(|(name, outcomes)| {
        let is_single = outcomes.len() == 1;
        let name = move |number| if is_single { name.to_owned() } else { format!("{name} {number}") };
        (1..).zip(outcomes).map(move |(number, outcome)| Test::new(name(number), outcome))
    });
    Report::of(tests.collect())
}

/// The `testcase` and `skipped` tags of ctest's JUnit file.
pub fn ctest(records: &str) -> Report {
    let case = regex!(r#"<testcase name="([^"]*)"[^>]* status="(\w+)"/?>\s*(<skipped message="SKIP_)?"#);
    let tests = case.captures_iter(records).map(|found| {
        // A test whose program is missing is "notrun" too, and ctest counts it as failed.
        let outcome = match &found[2] {
            "run" => Outcome::Passed,
            "disabled" => Outcome::Skipped,
            "notrun" if found.get(3).is_some() => Outcome::Skipped,
            _ => Outcome::Failed,
        };
        let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&")];
        Test::new(entities.iter().fold(found[1].to_owned(), |name, (from, to)| name.replace(from, to)), outcome)
    });
    Report::of(tests.collect())
}

/// `testlog.json`, which has one object on each line.
pub fn meson(records: &str) -> Report {
    #[derive(Deserialize)]
    struct Entry {
        name: String,
        result: String,
        returncode: Option<i32>,
    }
    let tests = records.lines().filter_map(|line| {
        let Entry { name, result, returncode } = serde_json::from_str(line).ok()?;
        let outcome = match &*result {
            "OK" | "EXPECTEDFAIL" => Outcome::Passed,
            "SKIP" | "IGNORED" => Outcome::Skipped,
            "INTERRUPT" => return None,
            "FAIL" | "ERROR" if matches!(returncode, Some(..0 | 129..=192)) => Outcome::Crashed,
            _ => Outcome::Failed,
        };
        Some(Test::new(name, outcome))
    });
    Report::of(tests.collect())
}
