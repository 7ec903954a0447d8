//! Finds inputs, runs them on both builds, compares the results, and measures how much code ran.

pub mod reading;
