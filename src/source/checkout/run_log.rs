//! What the trees of one run have seen.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::snapshot::Snapshot;

#[derive(Debug, Default)]
pub struct RunLog {
    pub users_files: Vec<String>,
    /// The files that any tree was laid out with edits to.
    pub edited: BTreeSet<String>,
    /// The tree when its edits were last saved.
    pub saved: Option<Snapshot>,
    /// Where edits went that were made between two builds.
    pub saved_to: Option<PathBuf>,
    /// The diffs of files that changed while a build ran, and that a person may have written.
    pub doubtful: BTreeMap<String, Vec<u8>>,
    /// What builds wrote in trees that the user does not edit, such as the twin's.
    pub written_elsewhere: BTreeSet<String>,
    pub has_passed_elsewhere: bool,
}
