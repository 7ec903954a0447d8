//! Whether a source may act otherwise on another CPU.

use regex::Regex;

use crate::source::Tree;
use crate::support::text::regex;

/// Whether the package's own code or build files ask which CPU they are for, or hold code for one.
pub fn is_tied_to_cpu(source: &Tree) -> bool {
    let for_one_cpu = regex!(r"_(amd64|386|arm64|riscv64)\.go$|\.(s|S|asm)$");
    own_files(source).any(|path| for_one_cpu.is_match(path))
        || own_files(source).filter_map(|path| source.text(path)).any(|text| asks_for_cpu().is_match(&text))
}

fn asks_for_cpu() -> &'static Regex {
    regex!(
        r"__(x86_64|amd64|i386|aarch64|arm|riscv|SSE|AVX|MMX|POPCNT|BMI)|_M_(X64|AMD64|IX86)|intrin\.h|(?-u:\b)(__)?asm(__)?(?-u:\b)[ \w]*[(!]|GOARCH|go:build.*(amd64|arm64|386)|target_(arch|feature)|uname -[mp]|SYSTEM_PROCESSOR|host_cpu|cpu_family|/proc/cpuinfo|CACHE_LINESIZE|feenableexcept|x86_64-linux-gnu|(?-u:\b)syscall\s*\(\s*\d"
    )
}

fn own_files(source: &Tree) -> impl Iterator<Item = &String> {
    let read = regex!(
        r"(?i)\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inc|s|asm|go|rs|in|ac|am|mk|cmake|sh)$|makefile[^/]*$|cmakelists\.txt$|meson\.build$"
    );
    let generated = regex!(r"(^|/)(Makefile\.in|ltmain\.sh)$");
    source.files().iter().filter(move |path| read.is_match(path) && !generated.is_match(path))
}
