//! Holds what a build does against its twin: `runs`, `tests` and `same`. The `host` check does so too.

use std::cell::LazyCell;

use super::finding::{Fault, Finding, count};
use super::seen::Seen;
use super::suite::{self, Counts};
use super::twin::Twin;
use super::{commands, programs, runs, same};
use crate::build::Site;
use crate::config::{CheckName, Settings};
use crate::state::{Check, Setup};
use crate::support::Result;
use crate::verify::Symbols;

pub struct Behaviour {
    pub runs: Finding,
    pub tests: Finding,
    /// The starts and the user's commands together.
    pub same: Finding,
    /// The evidence, in numbers.
    pub summary: String,
}

/// What a build is held against.
pub struct Yardstick<'a> {
    /// Or else what `same` is to say.
    pub twin: Result<&'a mut Twin, Check>,
    /// What the findings call it.
    pub name: &'a str,
}

/// `hidden` are the faults that no start is sure to show.
pub async fn compare(
    seen: &mut Seen,
    (site, setup): (&mut Site, &Setup),
    Yardstick { mut twin, name }: Yardstick<'_>,
    hidden: Vec<Fault>,
    settings: &Settings,
) -> Result<Behaviour> {
    let started = seen.answers.len();
    let twins = match &mut twin {
        Ok(twin) => programs::twin_runs(&mut seen.answers, (site, &seen.delivery), twin).await?,
        Err(_) => Vec::new(),
    };
    let symbols = LazyCell::new(|| Vec::from_iter(seen.delivery.primary.iter().map(|it| Symbols::of(&it.on_host))));
    let is_defined = |name: &str| symbols.iter().any(|it| it.defined.contains(name));
    let twins = Vec::from_iter(&twins);
    let runs = runs::judge(&seen.answers, &twins, hidden, &is_defined);
    let mut same = twin.as_ref().map_or_else(|why| why.clone().into(), |_| same::judge(&seen.answers, &twins, name));
    if let unawaited @ 1.. = started - seen.answers.len() {
        same.check.detail += &format!("; {} took too long to compare", count(unawaited, "start"));
    }
    let (tests, counts) = match &seen.tests {
        Ok(run) => suite::compare(run, (site, setup), twin.as_deref_mut().ok().map(Twin::for_tests), name).await?,
        Err(none) => (none.check().into(), Counts::default()),
    };
    let mut evidence = Vec::from_iter(counts.words(name));
    evidence.extend((same.compared > 0).then(|| format!("{} as on {name}", same::answer(same.compared))));
    if !setup.steering.wishes.run.is_empty() && settings.wants(CheckName::Same) {
        let given = commands::judge(site, &seen.delivery, twin.ok(), &setup.steering.wishes.run, name).await?;
        evidence.extend(given.faults.is_empty().then(|| given.check.detail.clone()));
        same = same.and(given);
    }
    let summary = match runs::started(&seen.answers) {
        _ if !evidence.is_empty() => evidence.join(", "),
        (programs @ 1.., _) => format!("only that its programs start ({programs})"),
        (_, libraries @ 1..) => format!("only that its libraries load ({libraries})"),
        _ => "only that it builds".to_owned(),
    };
    Ok(Behaviour { runs, tests, same, summary })
}
