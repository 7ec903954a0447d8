//! A zip's `manifest.json`: Eclipse Atesor's keys, and ours beside them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::output::Record;
use crate::source::safe_name;
use crate::state::{Artifact, ArtifactKind, Optimization, Origin};

const SCHEMA: u32 = 2;
const SCHEMA_WITH_OPTIMIZATION: u32 = 3;
pub const NAME: &str = "manifest.json";
pub const RECIPE: &str = "build_recipe.md";
pub const RECIPE_JSON: &str = "build_recipe.json";
pub const SCRIPT: &str = "build_recipe.sh";
pub const PATCH: &str = "riscv64.patch";
pub const COMMIT: &str = "riscv64.mbox";
pub const OPTIMIZED: &str = "optimized";
pub const STAGED: &str = "staged";

/// What went into the zip.
#[derive(Default)]
pub struct Contents {
    pub source_root: String,
    /// The SHA-256 of the recipe's files and the patch.
    pub files: BTreeMap<String, String>,
    pub logs: Vec<String>,
    pub omitted: Vec<Omitted>,
    /// The entries that are left out because they hold a secret.
    pub withheld_files: Vec<String>,
    pub withheld_variables: Vec<String>,
}

/// A symlink that leads out of its tree, a special or unreadable file, or one whose name a zip cannot safely hold.
#[derive(Serialize)]
pub struct Omitted {
    pub path: String,
    pub link_target: Option<String>,
}

impl Contents {
    pub fn new(name: &str) -> Self {
        let taken = [NAME, RECIPE, RECIPE_JSON, SCRIPT, PATCH, COMMIT, OPTIMIZED, STAGED].contains(&name);
        let source_root = if taken { format!("{name}-source") } else { name.to_owned() };
        Self { source_root, ..Self::default() }
    }
}

pub fn of(port: &Record, contents: &Contents, now: Timestamp) -> Value {
    let mut verification = json!(port.artifact_verification.clone().unwrap_or_default());
    verification["verified"] = json!(verification["status"] == "verified");
    verification["source_commit"] = match port.source.as_ref().map(|source| &source.origin) {
        Some(Origin::Git { commit, .. }) => json!(commit),
        _ => Value::Null,
    };
    let (tests, product) = (&port.package_tests, port.product.clone().unwrap_or_default());
    let mut manifest = json!({
        "schema_version": SCHEMA,
        "repo_name": port.repo_name,
        "repo_url": port.repo_url,
        "package_stem": stem(port),
        "legacy_package_stem": port.repo_name,
        "platform": port.platform,
        "target": port.target,
        "created_at": format!("{now:.0}"),
        "recipe_filename_in_zip": RECIPE,
        "recipe_json_in_zip": RECIPE_JSON,
        "script_in_zip": SCRIPT,
        "patch_in_zip": contents.files.contains_key(PATCH).then_some(PATCH),
        "commit_in_zip": contents.files.contains_key(COMMIT).then_some(COMMIT),
        "staged_in_zip": product.install.map(|_| STAGED),
        "runtime_packages": product.depends.iter().map(|it| &it.package).collect::<Vec<_>>(),
        "glibc": product.glibc,
        "features_off": port.features_off,
        "source_root_in_zip": contents.source_root,
        "logs_in_zip": contents.logs,
        "sha256": contents.files,
        "omitted": contents.omitted,
        "withheld": { "files": contents.withheld_files, "variables": contents.withheld_variables },
        "verification": verification,
        "artifacts": port.curated_artifacts.iter().map(|it| artifact(it, contents)).collect::<Vec<_>>(),
        "checks": port.checks,
        "package_tests": {
            "status": tests.status,
            "framework": tests.framework,
            "command": tests.command,
            "exit_code": tests.exit_code,
            "duration_seconds": tests.duration_seconds,
            "reason": tests.reason,
        },
    });
    if let Some(result) = &port.optimization {
        let in_zip = |it: &Artifact| json!({ "path_in_zip": format!("{OPTIMIZED}/{}", it.path), "sha256": it.sha256 });
        let is_packed = |it: &&Artifact| !contents.withheld_files.contains(&format!("{OPTIMIZED}/{}", it.path));
        manifest["schema_version"] = json!(SCHEMA_WITH_OPTIMIZATION);
        manifest["machine"] = json!(port.machine_profile);
        manifest["optimization"] = json!(Optimization { folder: None, ..result.clone() });
        manifest["optimization"]["artifacts"] = result.artifacts.iter().filter(is_packed).map(in_zip).collect();
    }
    manifest
}

fn artifact(artifact: &Artifact, contents: &Contents) -> Value {
    let Artifact { path, arch, abi, size, role, sha256, .. } = artifact;
    let kind = match artifact.kind {
        ArtifactKind::Executable => "binary",
        ArtifactKind::Archive => "library_static",
        ArtifactKind::Shared => "library_shared",
    };
    let path_in_zip = format!("{}/{path}", contents.source_root);
    let in_zip = !path.starts_with('/')
        && !contents.omitted.iter().any(|omitted| omitted.path == *path)
        && !contents.withheld_files.contains(&path_in_zip);
    let mut entry =
        json!({ "path": path, "type": kind, "arch": arch, "abi": abi, "size": size, "role": role, "in_zip": in_zip });
    if in_zip {
        entry["path_in_zip"] = json!(path_in_zip);
        entry["sha256"] = json!(sha256);
    }
    entry
}

/// `OWNER-REPO` for a git source, else the port's name; in lower case.
pub fn stem(port: &Record) -> String {
    let of_repository = |url: &str| {
        let path = match url.split_once("://") {
            Some((_, rest)) => rest.split_once('/')?.1,
            None => url.split_once(':')?.1,
        };
        let mut parts = path.rsplit('/').filter(|part| !part.is_empty() && *part != ".git");
        let (repo, owner) = (parts.next()?, parts.next()?);
        Some(safe_name(&format!("{owner}-{}", repo.strip_suffix(".git").unwrap_or(repo))))
    };
    let stem = match port.source.as_ref().map(|source| &source.origin) {
        Some(Origin::Git { url, .. }) => of_repository(url),
        _ => None,
    };
    stem.as_ref().unwrap_or(&port.repo_name).to_lowercase()
}
