//! Keeps a batch's trees and the cache under a limit, by removing what was used longest ago.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::SystemTime;

use crate::config::Folders;
use crate::source::Checkout;
use crate::support::files::{self, Lock};
use crate::support::{Result, blocking, holds};

const USUAL_LIMIT: u64 = 20 << 30;
/// However low the limit, running ports may hold this much before new ones have to wait.
const ALWAYS_ALLOWED_IN_USE: u64 = 8 << 30;

#[derive(Clone)]
pub struct Disk {
    folders: Folders,
    limit: u64,
}

enum Item {
    /// A port's tree, tuned trees and private folder, by its name.
    Port(String),
    CachePart(PathBuf),
}

impl Disk {
    pub fn new(folders: Folders, limit: Option<u64>) -> Self {
        let free = [&folders.workspace, &folders.cache].into_iter().filter_map(|folder| files::free_bytes(folder));
        let limit = limit.unwrap_or_else(|| free.map(|bytes| bytes / 2).fold(USUAL_LIMIT, u64::min));
        Self { folders, limit }
    }

    /// Of the trees, only those of `ports` count. True if what is in use leaves no room for more ports.
    pub(super) fn sweep(&self, ports: BTreeSet<String>) -> impl Future<Output = Result<bool>> + use<> {
        let disk = self.clone();
        blocking(move || {
            // A file in two parts frees nothing until both are gone, so one round may not do.
            loop {
                let items = disk.oldest_first(&ports);
                let before: u64 = items.iter().map(|(_, bytes)| bytes).sum();
                let mut left = before;
                for (item, bytes) in items {
                    if left > disk.limit && disk.remove(&item)? {
                        left -= bytes;
                    }
                }
                if left == before {
                    return Ok(left > disk.limit.max(ALWAYS_ALLOWED_IN_USE));
                }
            }
        })
    }

    /// With the size of each.
    fn oldest_first(&self, ports: &BTreeSet<String>) -> Vec<(Item, u64)> {
        let written = |folder: &PathBuf| folder.metadata().and_then(|folder| folder.modified()).ok();
        let ports = ports.iter().map(|name| Item::Port(name.clone()));
        let ports = ports.filter_map(|port| Some((self.paths(&port).iter().filter_map(written).max()?, port)));
        let parts = holds::parts(&self.folders.cache).into_iter().map(|(part, used)| (used, Item::CachePart(part)));
        let mut items: Vec<(SystemTime, Item)> = ports.chain(parts).collect();
        items.sort_by_key(|(used, _)| *used);
        let measure = |(_, item)| {
            let bytes = self.paths(&item).iter().map(|path| files::size(path)).sum();
            (item, bytes)
        };
        items.into_iter().map(measure).collect()
    }

    fn paths(&self, item: &Item) -> Vec<PathBuf> {
        match item {
            Item::Port(name) => {
                let own = |name: &str| Checkout::of(&self.folders, name).own_folders(&self.folders);
                // The private folder goes last: it marks the tree as atesor's.
                [own(&format!("{name}.opt")), own(name)].into_iter().flatten().flatten().collect()
            }
            Item::CachePart(part) => vec![self.folders.cache.join(part)],
        }
    }

    /// False if it is in use, or holds edits of the user's.
    fn remove(&self, item: &Item) -> Result<bool> {
        match item {
            Item::CachePart(part) => holds::remove(&self.folders.cache, part),
            Item::Port(name) => match Lock::attempt(&self.folders.lock(name))? {
                Some(_lock) if !Checkout::of(&self.folders, name).has_edits() => {
                    self.paths(item).iter().try_for_each(|path| files::remove_tree(path)).map(|()| true)
                }
                _ => Ok(false),
            },
        }
    }
}
