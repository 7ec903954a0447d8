//! The `tests` check: runs the package's own tests, and compares each result with the twin's.

mod compare;
mod counts;
mod first_run;
mod judge;
mod limit;
mod outcomes;
mod reference;
mod run;

pub(super) use compare::compare;
pub(super) use counts::Counts;
pub(super) use first_run::{NoTests, TestRun, first_run};
pub use limit::time_limit;
pub(super) use reference::{Reference, TwinRuns};
pub(super) use run::Hook;
