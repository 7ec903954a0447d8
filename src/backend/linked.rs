//! The libraries, pkg-config modules and CMake packages that a package's build files ask for.

use std::collections::BTreeSet;

use crate::source::{Tree, split};
use crate::support::text::{first_group, regex};

/// Their names, among the other words of the calls that name them.
pub fn requested_names(source: &Tree, commands: &str) -> BTreeSet<String> {
    let is_build_file = regex!(
        r"(?i)makefile|^(configure.*|cmakelists\.txt|meson\.build|scons.*|wscript.*|build\.rs|setup\.(py|cfg)|pyproject\.toml)$|\.(mk|mak|am|m4|cmake|pr[oi]|sh|go)$"
    );
    let files = source.files().iter().filter(|path| is_build_file.is_match(split(path).1));
    let texts = files.filter_map(|path| source.text(path)).chain([commands.to_owned()]);
    texts.flat_map(|text| names_in(&text)).collect()
}

fn names_in(text: &str) -> Vec<String> {
    let request = regex!(
        r#"(?ix)
        (?: ^ | [\s"'=,(\[] ) -l ([\w.+-]+)
        | \b lib ([\w+-]+) \.(?:a|so) \b
        | rustc-link-lib = (?:\w+=)? ([\w.+-]+)
        | pkg[-_]?config \b ([^\n]*)
        | \b ([\w+]+) -config \b
        | \b (?: libraries | libs ) ["']? \s* = \s* \[ ([^\]]*)
        | (?: link_libraries | find_library | find_package | pkg_check_modules | pkg_search_module | dependency
            | ac_check_lib | checklib\w* ) \s* \( ([^)]*)"#
    );
    let arguments = request.captures_iter(text).filter_map(first_group);
    let words = arguments.flat_map(|arguments| regex!(r"\w[\w.+-]*").find_iter(arguments));
    words.map(|word| word.as_str().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::fixture::tree;

    #[test]
    fn only_a_build_file_that_links_or_looks_up_a_name_asks_for_it() {
        let asks = |name, text| requested_names(&tree(&[(name, text)]).1, "").contains("tally");
        for (name, text) in [
            ("Makefile", "LIBS=-ltally -lm"),
            ("src/rules.mk", "a: /usr/local/lib/libtally.a"),
            ("Makefile", "CFLAGS = `pkg-config --cflags tally`"),
            ("Makefile", "CFLAGS = $(shell tally-config --cflags)"),
            ("CMakeLists.txt", "target_link_libraries(app\n  PRIVATE tally)"),
            ("configure.ac", "AC_CHECK_LIB([tally], [count])"),
            ("meson.build", "cc.find_library('tally')"),
            ("setup.py", "Extension('a', libraries=['m', 'tally'])"),
            ("build.rs", "println!(\"cargo:rustc-link-lib=static=tally\");"),
        ] {
            assert!(asks(name, text), "{text}");
        }
        for (name, text) in [("a.c", "#include <tally.h>"), ("README", "-ltally"), ("Makefile", "a: tally.h -ltally2")]
        {
            assert!(!asks(name, text), "{text}");
        }
    }
}
