//! What commands wrote outside the tree, carried from one container to the next.

use bollard::models::ChangeType;

use super::instance::{Container, WORKSPACE, chore};
use super::script::DISGUISE;
use crate::support::text::quote;
use crate::support::{Context, Result};

/// Within the workspace.
const CARRIED: &str = ".written.tar";
/// Mount points and files that the daemon makes.
const NOT_WRITTEN: [&str; 12] = [
    WORKSPACE,
    DISGUISE,
    "/downloads",
    "/dev",
    "/proc",
    "/sys",
    "/tmp",
    "/run",
    "/etc/hosts",
    "/etc/hostname",
    "/etc/resolv.conf",
    "/etc/mtab",
];

fn is_below(path: &str, folders: &[&str]) -> bool {
    folders.iter().any(|folder| std::path::Path::new(path).starts_with(folder))
}

/// The paths that exist, and differ from the image.
async fn changed(container: &Container) -> Result<Vec<String>> {
    let changes = container.daemon.timeouts.slow(container.daemon.api.container_changes(&container.name)).await;
    let changes = changes.context("cannot list a container's changes")?.into_iter().flatten();
    let paths = changes.filter(|change| change.kind != ChangeType::_2).map(|change| change.path);
    Ok(paths.filter(|path| !is_below(path, &NOT_WRITTEN) && !path.contains(['\n', '\\'])).collect())
}

fn packing(paths: &[String], tar: &str) -> String {
    let list: String = paths.iter().map(|path| format!(".{path}\n")).collect();
    format!("printf %s {} >/run/written && tar -cf {tar} -C / --no-recursion -T /run/written", quote(&list))
}

pub async fn save(container: &Container) -> Result<()> {
    // An archive needs one entry.
    let paths = [vec!["/root".to_owned()], changed(container).await?].concat();
    chore(container, &packing(&paths, &format!("{WORKSPACE}/{CARRIED}"))).await
}

/// The command that brings back what `save` kept, where the workspace is mounted at `workspace`.
pub fn restoring(workspace: &str) -> String {
    format!("tar -xf {workspace}/{CARRIED} -C /")
}

/// Copies what was written below `folders` to one folder of the container, and returns it.
pub async fn gather(container: &Container, folders: &[&str]) -> Result<Option<String>> {
    let mut paths = changed(container).await?;
    paths.retain(|path| is_below(path, folders));
    if paths.is_empty() {
        return Ok(None);
    }
    let folder = format!("{WORKSPACE}/.gathered");
    let script = format!("rm -rf {folder} && mkdir {folder} && {} | tar -xf - -C {folder}", packing(&paths, "-"));
    chore(container, &script).await.map(|()| Some(folder))
}
