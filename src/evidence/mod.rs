//! Finds inputs, runs them on both builds, compares the results, and measures how much code ran.

#[allow(dead_code, unused_imports, reason = "the checks do not call it yet")]
pub mod coverage;
pub mod reading;
