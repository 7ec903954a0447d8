//! Seeds faults that only riscv64 has into real packages, and counts those that the verdict catches.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::Bench;

const PACKAGES: [&str; 10] =
    ["libinih", "figlet", "bzip2", "zlib", "ncompress", "libbrahe", "libyaml", "cjson", "http-parser", "libb64"];
const FAULTS_OF_A_KIND: usize = 10;
/// These checks report and do not decide, so no time goes to repairs. A fault is caught if one of them fails.
const JUDGES: [&str; 4] = ["complete", "runs", "tests", "same"];

/// A file and its new text.
type Fault = (PathBuf, String);

/// Each fault is given as a patch, which the twin gets too, so that `unreached` says whether its function ran.
pub fn measure(bench: &Bench) {
    let (mut random, mut outcomes) = (fastrand::Rng::with_seed(1), Vec::new());
    let advisory = format!("{},reached", JUDGES.join(","));
    for package in PACKAGES {
        let source = &format!("debsrc:{package}");
        let clean = bench.checked_port(source, &[]);
        println!("{package}: {}: {}", clean["status"], clean["evidence"]);
        assert_eq!(clean["status"], "verified");
        let (tree, pristine) = (
            Path::new(clean["tree"].as_str().unwrap()),
            bench.home.path().join("workspace/.cache").join(package).join("pristine"),
        );
        let kinds = [
            in_code(&pristine, tree, r"(?m)^(static |local )?(int|void)\b[^;{}#]*\)\s*\{", drop_body),
            in_code(&pristine, tree, r"(?m)^[ \t]+[\w>.\[\]*-]+ [+|-]?= [^;\n]*\b\d+;$", flip_constant),
        ];
        let patches = kinds.map(|mut faults| {
            random.shuffle(&mut faults);
            Vec::from_iter(faults.into_iter().take(FAULTS_OF_A_KIND).map(|fault| patch(&pristine, &fault)))
        });
        let script = fs::read_to_string(clean["script"].as_str().unwrap()).unwrap();
        if script.contains("-fsigned-char") || script.contains("-ffp-contract") {
            println!("  left out: it differs from x86-64 without a flag, so every fault would seem caught");
            continue;
        }
        for (kind, patches) in ["a function's body is dropped", "a constant is flipped"].into_iter().zip(patches) {
            for patch in patches {
                let file = bench.home.path().join("fault.patch");
                fs::write(&file, &patch).unwrap();
                let flags = ["--patch", file.to_str().unwrap(), "--advisory", &advisory, "--skip", "replay,host"];
                let port = bench.checked_port(source, &flags);
                let is_caught = JUDGES
                    .iter()
                    .any(|check| ["failed", "timeout"].contains(&port["checks"][check].as_str().unwrap_or("")));
                let has_run = is_caught || port["checks"]["reached"] == "passed";
                println!(
                    "  {kind}: caught {is_caught}, ran {has_run}, {}: {}",
                    port["status"],
                    patch.lines().next().unwrap()
                );
                outcomes.extend((port["status"] == "verified").then_some((kind, is_caught, has_run)));
            }
        }
    }
    outcomes.sort();
    for of_kind in outcomes.chunk_by(|a, b| a.0 == b.0) {
        let (caught, ran) = (of_kind.iter().filter(|it| it.1).count(), of_kind.iter().filter(|it| it.2).count());
        println!("{}: {caught} caught of {ran} in functions that ran, and of {} in all", of_kind[0].0, of_kind.len());
    }
}

fn patch(pristine: &Path, (file, text): &Fault) -> String {
    let mut options = diffy::DiffOptions::new();
    options
        .set_original_filename(format!("a/{}", file.display()))
        .set_modified_filename(format!("b/{}", file.display()));
    options.create_patch(&fs::read_to_string(pristine.join(file)).unwrap(), text).to_string()
}

/// One fault for each match in a C file that was compiled.
fn in_code(pristine: &Path, built: &Path, pattern: &str, change: fn(&str) -> String) -> Vec<Fault> {
    let (pattern, mut faults) = (Regex::new(pattern).unwrap(), Vec::new());
    let files =
        |root| walkdir::WalkDir::new(root).sort_by_file_name().into_iter().flatten().map(walkdir::DirEntry::into_path);
    let objects = Vec::from_iter(
        files(built).filter_map(|file| Some(file.file_name()?.to_str()?.strip_suffix(".o")?.to_owned())),
    );
    for file in files(pristine).filter(|file| file.extension() == Some("c".as_ref())) {
        let is_compiled = objects.iter().any(|object| Path::new(object).file_stem() == file.file_stem());
        let Some(text) = fs::read_to_string(&file).ok().filter(|_| is_compiled) else { continue };
        faults.extend(pattern.find_iter(&text).map(|found| {
            let text = [&text[..found.start()], &change(found.as_str()), &text[found.end()..]].concat();
            (file.strip_prefix(pristine).unwrap().to_owned(), text)
        }));
    }
    faults
}

fn drop_body(head: &str) -> String {
    let returns_nothing = Regex::new(r"^\w* ?void\b[^*(]*\(").unwrap().is_match(head);
    format!("{head}\n#ifdef __riscv\nreturn{};\n#endif\n", if returns_nothing { "" } else { " 0" })
}

fn flip_constant(statement: &str) -> String {
    let flipped = Regex::new(r"(\d+);$").unwrap().replace(statement, "($1 ^ 1);");
    format!("#ifdef __riscv\n{flipped}\n#else\n{statement}\n#endif")
}
