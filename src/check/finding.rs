//! `Finding`: a check's result, with what the rules need of it.

use crate::state::{Cause, Check, CheckStatus};
use crate::support::text::{head, printable};

const MAX_NAMED: usize = 5;

#[derive(Debug, Default)]
pub struct Finding {
    pub check: Check,
    pub faults: Vec<Fault>,
    /// What the programs or the tests printed.
    pub log: String,
    /// How many things it held against the package's own expectation, or the twin's.
    pub compared: usize,
}

#[derive(Debug, Clone)]
pub struct Fault {
    /// The same in every build that has this fault.
    pub name: String,
    pub detail: String,
    pub cause: Option<Cause>,
}

impl Fault {
    pub fn new(detail: String, cause: Option<Cause>) -> Self {
        Self { name: detail.clone(), detail, cause }
    }
}

impl From<Check> for Finding {
    fn from(check: Check) -> Self {
        Self { check, ..Self::default() }
    }
}

impl Finding {
    /// It passes with `otherwise` as its detail unless there are faults.
    pub fn of(faults: Vec<Fault>, otherwise: String) -> Self {
        let check = match faults.is_empty() {
            true => Check::new(CheckStatus::Passed, printable(&otherwise)),
            false => Check::new(CheckStatus::Failed, some_of(faults.iter().map(|fault| &*fault.detail), "; ")),
        };
        Self { check, faults, ..Self::default() }
    }
}

pub fn some_of<'a>(items: impl IntoIterator<Item = &'a str>, separator: &str) -> String {
    let items = Vec::from_iter(items.into_iter().map(|item| head(item, 600)));
    let more = items.len().checked_sub(MAX_NAMED + 1).map(|more| format!("{separator}and {} more", more + 1));
    printable(&items[..items.len().min(MAX_NAMED)].join(separator)) + &more.unwrap_or_default()
}

/// `1 test`, `2 tests`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
