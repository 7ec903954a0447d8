//! What a build downloads by itself, and what a recipe locks.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::support::files;

/// Where a tree holds the files that were handed in, each under its `file_name`.
pub const HANDED_IN: &str = ".atesor-downloads";

/// Something that a build asks the network for.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Download {
    pub url: String,
    /// The branch, tag or commit, if `url` is a git repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// The name under which Meson looks for it, if a wrap asks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wrap_name: Option<String>,
    /// None for all of a repository's submodules, and theirs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub submodules: Option<Submodules>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Fallback>,
    /// The file's SHA-256, or the commit. Empty until it has been fetched.
    pub hash: String,
}

impl Download {
    /// Its name in `HANDED_IN`. One commit may be there with several choices of submodules.
    pub fn file_name(&self) -> String {
        match &self.submodules {
            Some(submodules) => format!("{}-{}", self.hash, &files::sha256(submodules.to_string())[..12]),
            None => self.hash.clone(),
        }
    }

    /// Whether a build that has this download has no need of `wanted`.
    pub fn answers(&self, wanted: &Self) -> bool {
        self.wrap_name == wanted.wrap_name
            && (self.wrap_name.is_some()
                || (&self.url, &self.reference, &self.submodules)
                    == (&wanted.url, &wanted.reference, &wanted.submodules))
    }
}

/// The submodules that a build wants of a repository.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Submodules {
    /// git's pathspecs. Empty for no submodule.
    pub paths: Vec<String>,
    pub recursive: bool,
}

impl Submodules {
    pub fn all() -> Self {
        Self { paths: vec![".".to_owned()], recursive: true }
    }

    pub fn depth(&self) -> &'static str {
        if self.recursive { "recursive" } else { "flat" }
    }

    /// Reads what `Display` and `data/downloads/hand_in.sh` write.
    pub fn parse(text: &str) -> Option<Self> {
        let (depth, paths) = text.split_once(':')?;
        Some(Self { paths: paths.split_terminator(';').map(str::to_owned).collect(), recursive: depth == "recursive" })
    }
}

impl fmt::Display for Submodules {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", self.depth(), self.paths.join(";"))
    }
}

/// A second address for a file. It is used if the first fails, or gives another hash.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fallback {
    pub url: String,
    pub sha256: String,
}

/// A way to download that a build's requests are caught in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Downloader {
    CurlOrWget,
    /// FetchContent, ExternalProject and what is built on them.
    CmakeModules,
    /// `file(DOWNLOAD)`.
    CmakeFile,
}

/// One of the distribution's packages, as a port was built with it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Locked {
    pub name: String,
    pub version: String,
    /// As the signed index gives it.
    pub checksum: String,
}
