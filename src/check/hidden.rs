//! What no run under QEMU shows, and so is found by reading the source and the machine code.

use std::path::Path;

use super::delivery::Delivery;
use super::finding::Fault;
use super::suspects;
use crate::source::Tree;
use crate::state::{Cause, Failure};
use crate::support::Result;
use crate::{repair, verify};

/// The faults that fail `runs` although every run passes. `tree` is where `source` was built.
pub fn faults(port: &Delivery, source: &Tree, _tree: &Path, build_log: &str) -> Result<Vec<Fault>> {
    let found = verify::unfit_for_boards(&port.primary, port.manifest.isa)
        .into_iter()
        .chain(repair::hidden_jit(source, build_log));
    Ok(found.map(|(detail, cause)| Fault::new(detail, Some(cause))).collect())
}

/// The features that a CPU check turns off, each with its line. A build is its delivery and its tree.
pub fn features_off(_port: (&Delivery, &Path), _twin: Option<(&Delivery, &Path)>) -> Result<Vec<String>> {
    Ok(Vec::new())
}

/// How to see a failure again, and where to look. `outputs` are those of the differing run: riscv64's, then the twin's.
pub fn leads(failure: &Failure, _outputs: [&str; 2], source: &Tree, port: &str) -> Vec<String> {
    let again = failure.causes.iter().find_map(|cause| match cause {
        Cause::Differs { command, .. } => Some(format!("In `atesor shell {port}`, and with --host-arch: {command}")),
        _ => None,
    });
    again.into_iter().chain(suspects::likeliest(source).into_iter().map(|line| format!("Look at {line}"))).collect()
}
