//! The checks on a build whose steps passed. Each looks at an attempt, or compares it with its twin.

mod behaviour;
mod commands;
mod complete;
mod delivery;
mod examine;
mod finding;
mod hidden;
mod host;
pub mod installed;
mod mask;
mod programs;
pub mod replay;
mod runs;
mod same;
mod seen;
mod starts;
pub mod suite;
mod suspects;
mod twin;
mod verdict;

pub use examine::{Examiner, Subject};
pub use verdict::verdict;
