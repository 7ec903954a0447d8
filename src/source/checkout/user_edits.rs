//! Saves what the user changed in a built tree, by hand or in `atesor shell`, before the tree is replaced.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use super::by_products::is_build_output;
use super::record::Record;
use super::snapshot::Snapshot;
use super::{Checkout, open, version_of};
use crate::config::Folders;
use crate::source::{Tree, patch};
use crate::support::text::{regex, to_path};
use crate::support::{Context, Result, files};

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_PATCH_BYTES: usize = 64 << 20;

impl Checkout {
    /// Saves the user's edits as a patch for the pristine source, and what looks like the output of their own builds as
    /// a tar file beside it. A tree with edits that no patch can hold is moved aside whole. Returns where they are.
    /// The caller holds the name's lock.
    pub fn keep_edits(&self, folders: &Folders) -> Result<Option<PathBuf>> {
        let record = self.record();
        let now = Snapshot::of(&self.tree, &record.files);
        let edited = self.edited(&record, &now);
        self.run.borrow_mut().saved = Some(now);
        if edited.is_empty() {
            return Ok(None);
        }
        let tree = Tree::open(&self.tree)?;
        let (outputs, mut sources): (Vec<_>, Vec<_>) =
            edited.into_iter().partition(|path| !self.is_in_source(path) && is_build_output(&tree, path));
        if !sources.is_empty() {
            sources = Vec::from_iter(BTreeSet::from_iter(sources.into_iter().chain(record.users_files)));
        }
        match self.patch_of(&sources) {
            Some(patch) if patch.is_empty() && outputs.is_empty() => Ok(None),
            Some(patch) => self.save(folders, &patch, &outputs).map(Some),
            None => self.move_aside(folders).map(Some),
        }
    }

    pub fn has_edits(&self) -> bool {
        let record = self.record();
        !self.edited(&record, &Snapshot::of(&self.tree, &record.files)).is_empty()
    }

    /// Removing what the build made is no edit.
    fn edited(&self, record: &Record, now: &Snapshot) -> Vec<String> {
        let mut changed = if self.tree.is_dir() { now.changes_since(&record.files) } else { Vec::new() };
        changed.retain(|path| now.content(path).is_some() || self.is_in_source(path));
        if record.is_building { self.maybe_by_hand(changed) } else { changed }
    }

    fn is_in_source(&self, path: &str) -> bool {
        self.pristine().join(to_path(path)).symlink_metadata().is_ok()
    }

    /// Under the first number that is free or holds the same. Returns the patch, or the tar file if the patch is empty.
    pub(super) fn save(&self, folders: &Folders, patch: &[u8], outputs: &[String]) -> Result<PathBuf> {
        let archive = self.private.join("edits.tar");
        let archive_hash = |path: &PathBuf| File::open(path).and_then(files::sha256_of).ok();
        files::remove_file(&archive)?;
        if !outputs.is_empty() {
            files::write_atomic_with(&archive, 0o644, |out| self.pack(outputs, out))?;
        }
        let wanted = (Some(patch.to_owned()).filter(|patch| !patch.is_empty()), archive_hash(&archive));
        let mut number = 0;
        loop {
            number += 1;
            let [patch_path, tar_path] =
                ["patch", "tar"].map(|end| folders.output().join(format!("{}_edits_{number}.{end}", self.name())));
            if [&patch_path, &tar_path].iter().all(|path| path.symlink_metadata().is_err()) {
                if !patch.is_empty() {
                    files::write_atomic(&patch_path, patch)?;
                }
                if !outputs.is_empty() {
                    files::write_atomic_with(&tar_path, 0o644, |out| {
                        io::copy(&mut File::open(&archive)?, out).map(drop)
                    })?;
                }
            } else if (fs::read(&patch_path).ok(), archive_hash(&tar_path)) != wanted {
                continue;
            }
            files::remove_file(&archive)?;
            return Ok(if patch.is_empty() { tar_path } else { patch_path });
        }
    }

    fn pack(&self, paths: &[String], out: &mut dyn Write) -> io::Result<()> {
        let mut archive = tar::Builder::new(out);
        archive.follow_symlinks(false);
        archive.mode(tar::HeaderMode::Deterministic);
        for path in paths.iter().map(|path| to_path(path)) {
            archive.append_path_with_name(self.tree.join(&path), &path)?;
        }
        archive.finish()
    }

    fn move_aside(&self, folders: &Folders) -> Result<PathBuf> {
        let mut number = 0;
        loop {
            number += 1;
            let path = folders.tree(&format!("{}@edits-{number}", self.name()));
            if path.symlink_metadata().is_err() {
                fs::rename(&self.tree, &path).context(format_args!("cannot keep {}", self.tree.display()))?;
                return Ok(path);
            }
        }
    }

    /// None for git's own data, and what is too large or cannot be read.
    pub(super) fn patch_of(&self, paths: &[String]) -> Option<Vec<u8>> {
        let (pristine, tree, mut patch) = (open(&self.pristine()).ok(), open(&self.tree).ok()?, Vec::new());
        for path in paths {
            let read = |root: &cap_std::fs::Dir| match root.symlink_metadata(to_path(path)) {
                Ok(file) if file.len() > MAX_FILE_BYTES => None,
                _ => version_of(root, path).ok(),
            };
            let (old, new) = (pristine.as_ref().map_or(Some(None), read)?, read(&tree)?);
            patch.extend(patch::diff(path, old.as_ref(), new.as_ref()));
            if regex!(r"(^|/)\.git/").is_match(path) || patch.len() > MAX_PATCH_BYTES {
                return None;
            }
        }
        Some(patch)
    }
}
