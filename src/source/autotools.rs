//! Which of the files that Autotools generate an edit leaves out of date.

use super::tree::{Tree, inside, split};
use crate::state::Edits;
use crate::support::text::regex;

/// Whether an edited file keeps its time. Every other one is dated after the source, so that make regenerates what
/// is made from it. `edited` lists all edited files.
pub fn keeps_time<'a>(path: &str, mut edited: impl Iterator<Item = &'a String>) -> bool {
    // Automake dates manuals by `configure`, and would need Texinfo for a newer one.
    split(path).1 == "configure" || edited.any(|other| is_generated_from(other, path))
}

/// An edited input of Autotools whose generated files are in `source` as they were shipped.
pub fn unapplied_input<'a>(source: &Tree, edits: &'a Edits) -> Option<&'a String> {
    let defines_macros = |path: &str| source.text(path).is_some_and(|text| regex!(r"\bA[CMSU]_[A-Z]").is_match(&text));
    edits.keys().find(|path| {
        (path.ends_with(".am") || is_configure_input(path) || path.ends_with(".m4") && defines_macros(path))
            && !edits.keys().any(|other| is_generated_from(other, path))
            && source.files().iter().any(|other| is_generated_from(other, path))
    })
}

fn is_configure_input(path: &str) -> bool {
    matches!(split(path).1, "configure.ac" | "configure.in")
}

fn is_generated_from(output: &str, input: &str) -> bool {
    match input.strip_suffix(".am") {
        Some(stem) if stem.ends_with("akefile") => output.strip_suffix(".in") == Some(stem),
        // Any makefile may include a fragment, and any configure script may use a macro.
        Some(_) => output.ends_with("akefile.in"),
        None if input.ends_with(".m4") => split(output).1 == "configure",
        None => is_configure_input(input) && output == inside(split(input).0, "configure"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::fixture::write_files;

    #[test]
    fn an_input_is_unapplied_unless_its_output_is_edited_too() {
        let dir = tempfile::tempdir().unwrap();
        let shipped = ["configure.ac", "configure", "Makefile.am", "Makefile.in", "a/Makefile.am", "a/Makefile.in"];
        write_files(dir.path(), &shipped.map(|path| (path, "")));
        write_files(dir.path(), &[("m4/x.m4", "AC_DEFUN"), ("asm.m4", "define(x)"), ("b/Makefile.am", "")]);
        for (edited, unapplied) in [
            ("Makefile.am", Some("Makefile.am")),
            ("Makefile.am Makefile.in a/Makefile.am", Some("a/Makefile.am")),
            ("configure.ac", Some("configure.ac")),
            ("m4/x.m4", Some("m4/x.m4")),
            ("common.am", Some("common.am")),
            ("configure configure.ac m4/x.m4", None),
            ("asm.m4 b/Makefile.am main.c", None),
        ] {
            let edits = Edits::from_iter(edited.split(' ').map(|path| (path.to_owned(), Some(Vec::new()))));
            let found = unapplied_input(&Tree::open(dir.path()).unwrap(), &edits);
            assert_eq!(found.map(String::as_str), unapplied, "{edited}");
        }
    }
}
