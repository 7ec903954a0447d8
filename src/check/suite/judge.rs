//! Turns the results of a test run, and the reasons that excuse its failures, into a finding.

use std::collections::BTreeSet;

use super::outcomes::Outcomes;
use super::run::Tested;
use crate::backend::Suite;
use crate::check::finding::{Fault, Finding, count, some_of};
use crate::state::{Cause, Check, CheckStatus};

/// The failures of the port that are not its own fault.
#[derive(Debug, Default)]
pub struct Excuses {
    /// The twin's; None without a twin.
    pub on_twin: Option<BTreeSet<String>>,
    /// Those that the twin has under QEMU.
    pub emulated: BTreeSet<String>,
    /// Those that did not come again.
    pub flaky: BTreeSet<String>,
    /// Whether the twin's tests too would overrun the limit under QEMU.
    pub is_slow: bool,
}

impl Excuses {
    pub fn left<'a>(&self, port: &'a Tested) -> Vec<&'a String> {
        let is_excused =
            |name| self.on_twin.iter().chain([&self.emulated, &self.flaky]).any(|names| names.contains(name));
        port.outcomes.failed.iter().filter(|name| !is_excused(*name)).collect()
    }
}

pub fn judge(suite: &Suite, port: &Tested, excuses: &Excuses, machine: &str) -> Finding {
    let Tested { output, outcomes: Outcomes { passed, failed, has_records } } = port;
    let (command, left) = (&suite.command, excuses.left(port));
    let on_twin = excuses.on_twin.clone().unwrap_or_default();
    let kinds = [
        (&on_twin, format!("fail on {machine} too")),
        (&(&excuses.emulated - &on_twin), "fail under QEMU on any CPU, and need a board".to_owned()),
        (&excuses.flaky, "failed only once".to_owned()),
    ];
    let remark = |(names, what): &(&BTreeSet<String>, String)| {
        let own = Vec::from_iter(failed.intersection(names).map(String::as_str));
        (!own.is_empty()).then(|| format!("; these {what}: {}", some_of(own, ", ")))
    };
    let remarks = String::from_iter(kinds.iter().filter_map(remark));
    let tally = if *has_records {
        format!("{passed} of {}", count(passed + failed.len(), "test"))
    } else {
        format!("`{command}`")
    };
    let check = if !left.is_empty() {
        let there = if excuses.on_twin.is_some() { format!(", and not on {machine}") } else { String::new() };
        Check::new(
            CheckStatus::Failed,
            format!("`{command}` fails{there}: {}", some_of(left.iter().map(|name| &***name), ", ")),
        )
    } else if output.timed_out {
        let late = format!("`{command}` did not end within {:.0} s", output.seconds);
        match excuses.is_slow {
            true => Check::new(
                CheckStatus::Skipped,
                format!(
                    "{late}, nor would the twin's under QEMU, so it needs a board; {passed} passed by then{remarks}"
                ),
            ),
            false => Check::new(CheckStatus::Timeout, late),
        }
    } else if *passed == 0 && output.code != 0 {
        Check::new(CheckStatus::Skipped, format!("`{command}` shows nothing{remarks}"))
    } else if !has_records && (suite.ran_nothing)(&output.log) {
        Check::nothing_to_check(format!("`{command}` found no test to run"))
    } else {
        Check::new(CheckStatus::Passed, format!("{tally} passed{remarks}"))
    };
    let faults = left.into_iter().map(|name| Fault::new(name.clone(), Some(Cause::TestFailed(name.clone())))).collect();
    let compared = if check.status == CheckStatus::Passed { (*passed).max(1) } else { *passed };
    Finding { check, faults, log: output.log.clone(), compared }
}

#[cfg(test)]
mod tests {
    use super::super::outcomes;
    use super::*;
    use crate::backend::{self, fixture::tree};
    use crate::sandbox::Output;
    use crate::state::Setup;

    #[test]
    fn only_a_suite_that_ran_tests_passes_and_a_failure_excuses_only_itself() {
        use CheckStatus::{Failed, Passed, Skipped};
        let rows = [
            ("cmake", 0, "1/1 Test #1: a ... Passed 0.1 sec", Passed),
            ("cmake", 0, "No tests were found!!!", Skipped),
            ("meson", 0, "No tests defined.", Skipped),
            ("go", 0, "?   \ta\t[no test files]\n", Skipped),
            ("cargo", 0, "test result: ok. 0 passed; 0 failed", Skipped),
            ("make", 0, "Making check in src\nmake[1]: Nothing to be done for 'check'.\n", Skipped),
            (
                "make",
                0,
                "make[1]: Entering directory '/a/po'\nintltool-update -m\nmake[1]: Leaving directory '/a/po'\n",
                Skipped,
            ),
            ("make", 0, "./selftest\nmake[1]: Nothing to be done for 'check'.\n", Passed),
            ("make", 0, "./selftest\nsum: FAILED\n", Failed),
            ("make", 2, "", Failed),
            ("make", 2, "PASS: a\nFAIL: known", Passed),
            ("make", 2, "PASS: a\nFAIL: known\nFAIL: new", Failed),
            ("make", 2, "FAIL: known", Skipped),
        ];
        for (system, code, log, expected) in rows {
            let files = ["Makefile", "go.mod", "build/CTestTestfile.cmake", "build/meson-info/meson-info.json"]
                .map(|path| (path, "check:\n\t./selftest\n"));
            let suite = backend::suite(&tree(&files).1, &Setup::new(system, "")).unwrap();
            let output = Output { code, log: log.to_owned(), ..Output::default() };
            let excuses =
                Excuses { on_twin: Some(["known", "FAIL: known"].map(str::to_owned).into()), ..Excuses::default() };
            let check = judge(&suite, &Tested { outcomes: outcomes::read(&output), output }, &excuses, "x86-64").check;
            assert_eq!((check.status, check.nothing_to_check), (expected, expected == Skipped && code == 0), "{log}");
        }
    }
}
