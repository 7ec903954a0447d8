//! The git refs that a build can see, and that a source's fingerprint leaves out. They decide `git describe`.

use std::path::Path;

use url::Url;

use super::folder::Listing;
use super::git::Remote;
use super::spec::{Kind, SourceSpec};
use crate::support::{Result, blocking, files};

/// A hash of a repository's tags, or of the tags and `HEAD` of each checkout in a folder. Empty for other sources.
pub async fn history_hash(spec: &SourceSpec) -> Result<String> {
    let listing = match spec.kind.clone() {
        Kind::Git { remote, .. } => refs(&remote, &["refs/tags/*"]).await?,
        Kind::Folder(path) => {
            let (folder, excluded) = (path.clone(), spec.excluded.clone());
            let checkouts = blocking(move || Ok(Listing::local(&folder, &excluded)?.checkouts())).await?;
            let mut listing = String::new();
            for url in checkouts.iter().filter_map(|checkout| Url::from_file_path(path.join(checkout)).ok()) {
                // A checkout that git cannot read is built without its history.
                listing += &refs(&Remote::from_url(&url), &["HEAD", "refs/tags/*"]).await.unwrap_or_default();
            }
            listing
        }
        _ => return Ok(String::new()),
    };
    Ok(files::sha256(listing))
}

async fn refs(remote: &Remote, patterns: &[&str]) -> Result<String> {
    remote.git(Path::new("/"), &[&["ls-remote", "--", remote.url()], patterns].concat()).await
}
