//! The files that a build compiles for one CPU, in all languages.

use super::build::{Build, is_own};
use super::file::{Cpu, File, Language};
use super::{go, preprocess, rust};

pub fn compiled(build: &Build, cpu: Cpu) -> Vec<File> {
    // Each compiler leaves its mark in what it links.
    let files = |language: Language, mark: &str| {
        let is_source = |path: &&String| Language::of(path) == Some(language) && is_own(path);
        let paths = Vec::from_iter(build.tree.files().iter().filter(is_source));
        let is_used = !paths.is_empty() && build.holds(mark) != Some(false);
        let open = |path: &String| Some(File::new(path, language, build.read(path)?));
        Vec::from_iter(paths.into_iter().filter(|_| is_used).filter_map(open))
    };
    let mut all = preprocess::compiled(build, cpu);
    all.extend(go::compiled(files(Language::Go, "go1."), cpu));
    all.extend(rust::compiled(files(Language::Rust, "rustc"), cpu));
    all
}
