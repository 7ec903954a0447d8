//! Reads what a test suite's output says of each test.

use std::collections::{BTreeMap, BTreeSet};

use crate::sandbox::Output;
use crate::support::text::{first_group, printable, regex, squeeze};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Outcomes {
    pub passed: usize,
    /// The tests that failed by name. For a suite without records, its lines that tell of a failure.
    pub failed: BTreeSet<String>,
    pub has_records: bool,
}

/// The records are those of ctest, Meson, Automake, TAP, GoogleTest, Qt Test, Go and Cargo. Any build system may drive any of them.
pub fn read(output: &Output) -> Outcomes {
    let log = printable(&output.log);
    let passed = regex!(
        r"(?m)^ *\d+/\d+ Test +#\d+: .* Passed +\d|^ *\d+/\d+ .* (OK|EXPECTEDFAIL) +\d+\.\d+s|^(PASS|XFAIL): \S|^(PASS   |XFAIL  ): \w+::|^ok \d|^\[ +OK \] |^ *--- PASS: |^test .* \.\.\. ok$|^ *\d+: .* ok$"
    );
    let failed = regex!(
        r"(?m)^ *\d+/\d+ Test +#\d+: (.*?) \.* *\*\*\*(?:Failed|Exception|Timeout|Not Run +\d)|^ *\d+/\d+ Test +#\d+: (.*?) \.* *(?:Subprocess|Child) \w+\*|^ *\d+/\d+ (.*?) +(?:FAIL|ERROR|TIMEOUT|UNEXPECTEDPASS) +\d+\.\d+s|^(?:FAIL|XPASS|ERROR): (\S+)(?: \d.*| - .*)?$|^(?:FAIL!|XPASS)  : (\w+::\w+\(.*?\))|^not ok (\d[^#\n]*)$|^\[ +FAILED +\] ([A-Za-z]\S*)|^ *--- FAIL: (\S+)|^FAIL\t(\S+)|^test (.*) \.\.\. FAILED$|^error: (?:doc)?test failed, to rerun pass `(.*)`|^ *\d+: (.*?) +FAILED \("
    );
    let passed = passed.find_iter(&log).count();
    let named = Vec::from_iter(failed.captures_iter(&log).filter_map(first_group).map(without_cpu));
    let has_records = passed > 0
        || regex!(r"(?m)Test +#\d+: |^ *\d+/\d+ .* \d+\.\d+s|--- FAIL: |^FAIL\t|\.\.\. FAILED$").is_match(&log);
    // A suite can fail outside its records, and one without records can fail and exit with 0.
    let needs_lines = !has_records || output.code != 0 && named.is_empty();
    let named = named.into_iter().filter(|_| has_records);
    let lines = log.lines().filter(|line| needs_lines && tells_of_failure(line)).map(steady);
    let mut failed = numbered(named.chain(lines));
    if failed.is_empty() && output.code != 0 && !output.timed_out {
        failed.insert(format!("exit code {}", output.code));
    }
    Outcomes { passed, failed, has_records }
}

fn tells_of_failure(line: &str) -> bool {
    let failure = regex!(
        r"\b(FAIL(ED|URE)?|MISMATCH|WRONG)\b|^\s*not ok\b|\*\*\* .*Error \d|\] Error \d+ \(ignored|(?i:\b(tests?|checks?|assertion)\b.*\bfailed\b|\b[1-9]\d* (failed|failures?)\b|^\s*fail(ed|ure)?\b|[:.] *(fail(ed|ure)?|mismatch|wrong)\W*$|\bexpected\b.*\bgot\b|\bgot\b.*\bexpected\b|segmentation fault|illegal instruction|bus error|\bdiffer$)"
    );
    let none = regex!(
        r"(?i)\b(0|no) (\w+ )?(failed|failures?)\b|(fail(ed|ures?)?)[:= ]+0\b|^\S*(cc|\+\+|libtool:) |warning:|note:|^ *\d+ \| "
    );
    failure.is_match(line) && !none.is_match(line)
}

/// Without what changes from run to run: long numbers, and the depth of make.
fn steady(line: &str) -> String {
    let varying =
        regex!(r"/tmp/[\w./-]+|\b0x[0-9a-f]{9,12}\b|\b\d+(\.\d+)? ?(ms|us|µs|ns|s|secs?|seconds?)\b|\d{4,}|\[\d+\]");
    squeeze(&varying.replace_all(&without_cpu(line), "_"))
}

/// A test may be named after the CPU or the target triple.
fn without_cpu(name: &str) -> String {
    let cpu = regex!(r"(?i)(riscv64(gc)?|x86[-_]64|amd64|aarch64|arm64)(-(unknown|pc|alpine))?");
    cpu.replace_all(name, "CPU").into_owned()
}

/// The second failure of one name is another failure.
fn numbered(names: impl Iterator<Item = String>) -> BTreeSet<String> {
    let mut seen = BTreeMap::new();
    let number = |name: String| match *seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
        1 => name,
        count => format!("{name} ({count})"),
    };
    names.map(number).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_framework_s_records_are_read() {
        let rows = [
            (8, "1/2 Test #1: a ....   Passed    0.01 sec\n2/2 Test #2: z b ...***Failed    0.00 sec", 1, "z b"),
            (8, "1/1 Test #1: z ....Subprocess aborted***Exception:   0.01 sec\nok 1", 1, "z"),
            (1, "1/2 p:a        OK       0.01s\n2/2 p:z        FAIL     0.02s   exit status 1", 1, "p:z"),
            (2, "PASS: a\nXFAIL: b\nSKIP: c\nFAIL: z.sh\n# FAIL:  1\nmake[2]: *** [check] Error 1", 2, "z.sh"),
            (1, "--- PASS: TestA (0.00s)\n--- FAIL: TestZ (0.00s)\nFAIL\ta/b\t0.1s", 1, "TestZ,a/b"),
            (101, "test a ... ok\ntest z ... FAILED\ntest z ... FAILED", 1, "z,z (2)"),
            (1, "PASS   : A::a()\nFAIL!  : A::z(row 1) Compared values are not the same", 1, "A::z(row 1)"),
            (0, "sum ok\nproduct: FAILED\n0 tests failed", 0, "product: FAILED"),
            (0, "cc -Werror -o fail fail.c\nfailures: 0\nall well", 0, ""),
            (2, "PASS: a\nmake[1]: *** [Makefile:3: more] Error 1", 1, "make_: *** [Makefile:3: more] Error 1"),
            (3, "", 0, "exit code 3"),
        ];
        for (code, log, passed, failed) in rows {
            let outcomes = read(&Output { code, log: log.to_owned(), ..Output::default() });
            assert_eq!((outcomes.passed, &*Vec::from_iter(outcomes.failed).join(",")), (passed, failed), "{log}");
        }
    }
}
