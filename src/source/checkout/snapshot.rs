//! The content of every file in a tree at one moment.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::support::files;
use crate::support::text::{of_path, to_path};

/// On a file system with coarse times, a file this fresh can change again and keep its change time.
const SETTLE_SECONDS: i64 = 2;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Snapshot(pub BTreeMap<String, Entry>);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    /// The file's type and execute bit, and the hash of its bytes or the link's target.
    content: String,
    /// The inode and its change time, which no program can set back. While they stay, the file is not hashed again.
    inode: Option<(u64, i64, i64)>,
}

impl Snapshot {
    /// `earlier` is of the same tree, and saves reading.
    pub fn of(root: &Path, earlier: &Self) -> Self {
        let settled = Timestamp::now().as_second() - SETTLE_SECONDS;
        let entry = |(path, file): (String, Metadata)| {
            let inode = Some((file.ino(), file.ctime(), file.ctime_nsec())).filter(|_| file.ctime() < settled);
            let known = earlier.0.get(&path).filter(|known| inode.is_some() && known.inode == inode).cloned();
            let entry = known.unwrap_or_else(|| Entry { content: content_of(root, &path, &file), inode });
            (path, entry)
        };
        Self(list(root).map(entry).collect())
    }

    /// The paths that are new, changed or gone.
    pub fn changes_since(&self, earlier: &Self) -> Vec<String> {
        let paths = BTreeSet::from_iter(self.0.keys().chain(earlier.0.keys()));
        paths.into_iter().filter(|path| self.content(path) != earlier.content(path)).cloned().collect()
    }

    pub fn content(&self, path: &str) -> Option<&str> {
        self.0.get(path).map(|entry| entry.content.as_str())
    }
}

/// The files and symlinks below `root`. Of git's data, only the refs count: a commit or a stash changes them.
pub fn list(root: &Path) -> impl Iterator<Item = (String, Metadata)> {
    let relative = move |found: &DirEntry| found.path().strip_prefix(root).unwrap_or(found.path()).to_owned();
    let wanted = move |found: &DirEntry| {
        let path = relative(found);
        let mut in_git = path.iter().skip_while(|part| *part != ".git").skip(1);
        in_git.next().is_none_or(|part| ["HEAD", "refs", "packed-refs"].iter().any(|it| part == *it))
    };
    let found = WalkDir::new(root).min_depth(1).into_iter().filter_entry(wanted).flatten();
    let found = found.filter_map(move |found| Some((of_path(relative(&found)), found.path().symlink_metadata().ok()?)));
    found.filter(|(_, file)| file.is_file() || file.is_symlink())
}

fn content_of(root: &Path, path: &str, file: &Metadata) -> String {
    let path = root.join(to_path(path));
    let content =
        if file.is_symlink() { fs::read_link(path).map(of_path) } else { File::open(path).and_then(files::sha256_of) };
    format!("{:o} {}", file.mode() & 0o170_100, content.unwrap_or_else(|_| format!("{} unreadable bytes", file.len())))
}
