//! `Outcomes`: the result of each test in one run of a suite.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::text::regex;

/// Worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Crashed,
    Failed,
    Passed,
    Skipped,
}

impl Outcome {
    pub fn is_failure(self) -> bool {
        self <= Self::Failed
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Test {
    pub name: String,
    /// The process that ran it: a Go package or a Rust test binary. Empty where that is not known.
    pub program: String,
    pub outcome: Outcome,
}

impl Test {
    pub fn new(name: impl Into<String>, outcome: Outcome) -> Self {
        Self { name: name.into(), program: String::new(), outcome }
    }
}

/// What a reader found. Names may repeat.
#[derive(Debug, Default)]
pub struct Report {
    pub tests: Vec<Test>,
    /// Failures that are no single test's.
    pub errors: Vec<String>,
    /// The programs that died, or did not compile, before all their tests had run.
    pub unfinished: Vec<String>,
    /// Whether a framework reported, even if only that it has no tests.
    pub has_records: bool,
}

impl Report {
    pub fn of(tests: Vec<Test>) -> Self {
        Self { has_records: !tests.is_empty(), tests, ..Self::default() }
    }

    pub fn add(&mut self, other: Self) {
        self.tests.extend(other.tests);
        self.errors.extend(other.errors);
        self.unfinished.extend(other.unfinished);
        self.has_records |= other.has_records;
    }
}

/// A report with names that are unique, and the same on both CPUs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outcomes {
    pub tests: BTreeMap<String, Test>,
    pub errors: BTreeSet<String>,
    pub unfinished: BTreeSet<String>,
    pub has_records: bool,
}

impl From<Report> for Outcomes {
    fn from(Report { mut tests, errors, unfinished, has_records }: Report) -> Self {
        // Failures are numbered first, so their names do not depend on how many namesakes pass.
        tests.sort_by_key(|test| test.outcome);
        let mut seen = BTreeMap::new();
        let mut unique = |name: &str| {
            let name = without_cpu(name);
            match *seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
                1 => name,
                count => format!("{name} ({count})"),
            }
        };
        Self {
            tests: tests.into_iter().map(|test| (unique(&test.name), test)).collect(),
            errors: errors.iter().map(|error| unique(error)).collect(),
            unfinished: unfinished.into_iter().collect(),
            has_records,
        }
    }
}

impl Outcomes {
    pub fn of(&self, name: &str) -> Option<Outcome> {
        self.tests.get(name).map(|test| test.outcome)
    }

    pub fn with(&self, outcome: Outcome) -> impl Iterator<Item = &str> {
        self.tests.iter().filter(move |(_, test)| test.outcome == outcome).map(|(name, _)| &**name)
    }

    pub fn passed(&self) -> usize {
        self.with(Outcome::Passed).count()
    }

    pub fn has_failure(&self) -> bool {
        !self.errors.is_empty() || self.tests.values().any(|test| test.outcome.is_failure())
    }
}

/// A test may be named after the CPU or the target triple.
fn without_cpu(name: &str) -> String {
    let cpu = regex!(r"(?i)(riscv64(gc)?|x86[-_]64|amd64|aarch64|arm64)(-(unknown|pc|alpine))?");
    cpu.replace_all(name, "CPU").into_owned()
}
