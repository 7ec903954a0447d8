//! A system as a daemon's image: the same layers as the embedded engine's, one image on another.

use std::fs::File;
use std::path::Path;
use std::rc::Rc;

use bollard::models::ContainerConfig;
use bollard::query_parameters::{CommitContainerOptions, CreateImageOptions, TagImageOptions};
use futures_util::TryStreamExt;

use super::archive;
use super::daemon::Daemon;
use super::instance::{Container, IDLE, Spec};
use super::names::{PORT_TAG, UNCONFIGURED};
use super::script::{self, Watch};
use crate::distro::Arch;
use crate::sandbox::capture::Capture;
use crate::sandbox::environment::Environment;
use crate::sandbox::system::{INSTALL_TIME_LIMIT, Layer, System, Systems, check_install};
use crate::support::files::Lock;
use crate::support::{Context, Result, blocking};

/// Builds what the daemon lacks, and returns the name of the top image.
pub async fn ensure(daemon: &Rc<Daemon>, systems: &Systems, system: &System) -> Result<String> {
    let mut below: Option<String> = None;
    for layer in &system.layers {
        let role = if below.is_some() { PORT_TAG } else { "" };
        let tag =
            format!("{role}{}{}{}", layer.id(), if system.accelerated { "-accelerated" } else { "" }, daemon.mark());
        if !exists(daemon, &tag).await {
            let _lock = Lock::acquire(systems.cache.join(format!("layers/{tag}.image.lock")), || ()).await?;
            if !exists(daemon, &tag).await {
                build(daemon, systems, system, layer, below.as_deref(), &tag).await?;
            }
        }
        below = Some(format!("{}:{tag}", daemon.prefix));
    }
    Ok(below.unwrap_or_default())
}

pub async fn exists(daemon: &Daemon, tag: &str) -> bool {
    daemon.timeouts.quick(daemon.api.inspect_image(&format!("{}:{tag}", daemon.prefix))).await.is_ok()
}

/// Makes an image of a root file system, and returns its name.
pub async fn import(daemon: &Daemon, tag: &str, tar: File) -> Result<String> {
    let name = format!("{}:{tag}", daemon.prefix);
    let options = CreateImageOptions { from_src: Some("-".to_owned()), repo: Some(name.clone()), ..Default::default() };
    let replies = daemon.api.create_image(Some(options), Some(bollard::body_try_stream(archive::chunks(tar))), None);
    daemon.timeouts.slow(replies.try_collect::<Vec<_>>()).await.context("cannot import an image")?;
    Ok(name)
}

async fn build(
    daemon: &Rc<Daemon>,
    systems: &Systems,
    system: &System,
    layer: &Layer,
    below: Option<&str>,
    tag: &str,
) -> Result<()> {
    if below.is_none() {
        systems.progress.step(format!("Loading the {} image into the daemon (only once)", system.arch.machine));
    }
    let mut entries = archive::entries(&layer.packages(), Path::new(""))?;
    if system.accelerated {
        entries.extend(archive::entries(&layer.host_tools(), Path::new(""))?);
    }
    let tar = archive::scratch_file(&systems.cache)?;
    let tar = blocking(move || archive::pack(&entries, false, tar).context("cannot pack a layer")).await?;
    let (base, addition) = match below {
        Some(image) => (image.to_owned(), Some(tar)),
        None => (import(daemon, &format!("{tag}{UNCONFIGURED}"), tar).await?, None),
    };
    let container = Container::create(daemon, Spec { image: &base, first_process: &IDLE, ..Spec::default() })?;
    if let Some(tar) = addition {
        container.upload("/", tar).await?;
    }
    systems.progress.detail("running install scripts");
    let install = script::supervised(&Environment::plain(&layer.install_script()?), "/", &Watch::default());
    check_install(&container.run(&install, INSTALL_TIME_LIMIT * 4, Capture::unlogged()).await?)?;

    let (repo, name) = (Some(daemon.prefix.clone()), Some(container.name.clone()));
    let options = CommitContainerOptions {
        container: name,
        repo: repo.clone(),
        tag: Some(tag.to_owned()),
        // Nothing runs, and podman cannot pause without control groups.
        pause: false,
        ..Default::default()
    };
    let saved = daemon.timeouts.slow(daemon.api.commit_container(options, ContainerConfig::default())).await;
    saved.context("cannot save an image")?;
    drop(container);
    if below.is_none() {
        daemon.remove_image(&base).await?;
        let latest = format!("{}:latest", daemon.prefix);
        let is_ours = daemon.images().await?.iter().any(|(_, name)| *name == latest);
        if system.arch == Arch::RISCV64 && (is_ours || !exists(daemon, "latest").await) {
            let latest = TagImageOptions { repo, tag: Some("latest".to_owned()) };
            let name = format!("{}:{tag}", daemon.prefix);
            daemon.timeouts.quick(daemon.api.tag_image(&name, Some(latest))).await.context("cannot name an image")?;
        }
    }
    Ok(())
}
