//! Hides what must differ between two machines, so that the rest can be compared.

use crate::support::text::regex;

/// Triples and the names of CPUs.
pub fn cpu(text: &str) -> String {
    let name = regex!(
        r"(?i)(riscv64(gc)?|risc-v( ?64)?|riscv|rv64\w*|x86[-_]64|amd64|aarch64|arm64|\bx64\b|\bx86\b)(-(unknown|pc|alpine))?"
    );
    name.replace_all(text, "CPU").into_owned()
}

/// As `cpu`, and temporary files, addresses, durations and the time of the build.
pub fn output(line: &str) -> String {
    let varying = regex!(r"/tmp/[\w./-]+|\b0x[0-9a-f]{9,12}\b|\b\d+(\.\d+)? ?(ms|us|µs|ns|s|secs?|seconds?)\b");
    let stamp = regex!(
        r"\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b|\b(\d\d? +)?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +\d+\b|\d{4}-\d\d-\d\dT?|\d\d:\d\d(:\d\d)?"
    );
    let tells_build_time = regex!(r"(?i)\b(built|build|compiled?|compilation)\b.*\d\d:\d\d").is_match(line);
    let line = if tells_build_time { stamp.replace_all(line, "_") } else { line.into() };
    varying.replace_all(&cpu(&line), "_").into_owned()
}

/// Whether a name or a line is about what one CPU can do.
pub fn names_feature(text: &str) -> bool {
    regex!(r"(?i)(^|[^a-z])(s?sse\d*|avx\w*|mmx|simd|neon|sve2?|rvv|popcnt|bmi2?|aes-?ni|pclmul\w*|fma\d?|cpuid|i[36]86|asm|assembly|jit|lahf|cx16)([^a-z]|$)").is_match(text)
}
