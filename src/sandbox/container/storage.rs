//! A folder on the daemon's machine that containers share: a volume, or on a board, a folder in
//! the work folder.

use std::rc::Rc;

use bollard::models::VolumeCreateRequest;
use bollard::query_parameters::{ListVolumesOptions, RemoveVolumeOptions};

use super::daemon::{Daemon, clean_up};
use super::names;
use crate::support::text::quote;
use crate::support::{Context, Result, uninterrupted};

pub struct Storage {
    daemon: Rc<Daemon>,
    name: String,
    temporary: bool,
    /// On the daemon's machine.
    pub path: String,
}

impl Storage {
    /// Removed when dropped.
    pub fn temporary(daemon: &Rc<Daemon>) -> Result<Self> {
        Self::create(daemon, names::fresh(&daemon.prefix), true)
    }

    /// The Go modules and crates that all ports share.
    pub fn downloads(daemon: &Rc<Daemon>) -> Result<Self> {
        Self::create(daemon, downloads_name(daemon), false)
    }

    fn create(daemon: &Rc<Daemon>, name: String, temporary: bool) -> Result<Self> {
        let path = uninterrupted(async {
            if let Some(link) = &daemon.link {
                let path = format!("{}/{name}", link.workdir);
                return link.run(&format!("mkdir -p {}", quote(&path))).await.map(|_| path);
            }
            let request = VolumeCreateRequest { name: Some(name.clone()), ..Default::default() };
            // Podman refuses to create one that exists.
            let created = daemon.timeouts.quick(daemon.api.create_volume(request)).await;
            let existing = daemon.timeouts.quick(daemon.api.inspect_volume(&name));
            let volume = if created.is_ok() { created } else { existing.await.or(created) };
            Ok(volume.context("cannot create a volume")?.mountpoint)
        })?;
        Ok(Self { daemon: daemon.clone(), name, temporary, path })
    }

    /// As a container's `Binds` want it. `z` labels it for SELinux.
    pub fn bind(&self, at: &str, writable: bool) -> String {
        let source = if self.daemon.link.is_some() { &self.path } else { &self.name };
        format!("{source}:{at}:{},z", if writable { "rw" } else { "ro" })
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if self.temporary {
            clean_up(remove(&self.daemon, &self.name));
        }
    }
}

pub fn downloads_name(daemon: &Daemon) -> String {
    format!("{}-downloads{}", daemon.prefix, daemon.mark())
}

/// The names of all storage on the daemon's machine, other programs' too.
pub async fn list(daemon: &Daemon) -> Result<Vec<String>> {
    if let Some(link) = &daemon.link {
        return Ok(link.run(&format!("ls {}", quote(&link.workdir))).await?.lines().map(str::to_owned).collect());
    }
    let listed = daemon.timeouts.quick(daemon.api.list_volumes(None::<ListVolumesOptions>)).await;
    Ok(listed.context("cannot list volumes")?.volumes.into_iter().flatten().map(|volume| volume.name).collect())
}

pub async fn remove(daemon: &Daemon, name: &str) -> Result<()> {
    match &daemon.link {
        // A build can give files to the user's subordinate ids.
        Some(link) => link.run(&format!("podman unshare rm -rf {}/{name}", quote(&link.workdir))).await.map(drop),
        None => {
            let removed = daemon.timeouts.slow(daemon.api.remove_volume(name, None::<RemoveVolumeOptions>)).await;
            removed.context("cannot remove a volume")
        }
    }
}
