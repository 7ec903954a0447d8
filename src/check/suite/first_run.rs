//! The first run of a build's tests, before the twin is asked.

use std::time::Duration;

use super::judge::{Excuses, judge};
use super::limit::limit_now;
use super::run::{Hook, Tested, run};
use crate::backend::systems::{autotools, cmake};
use crate::backend::{self, Language, Suite};
use crate::build::Site;
use crate::config::Settings;
use crate::sandbox::Output;
use crate::source::Tree;
use crate::state::{Check, CheckStatus, PackageTests, Setup};
use crate::support::Result;
use crate::support::text::{printable, regex, tail};

const IN_PARALLEL: &str = "export CTEST_PARALLEL_LEVEL=$JOBS MAKEFLAGS=\"${MAKEFLAGS-} -j$JOBS\"\n";
const TAIL_CHARACTERS: usize = 3000;

pub struct TestRun {
    pub(super) suite: Suite,
    pub(super) tested: Tested,
    pub(super) limit: Duration,
    /// What the hook printed after the tests.
    #[allow(dead_code)]
    pub hook_output: String,
}

/// Why no test ran.
#[derive(Debug, Clone, Copy)]
pub enum NoTests {
    NotFound,
    NotRun(&'static str),
}

impl NoTests {
    pub fn check(self) -> Check {
        match self {
            Self::NotFound => Check::nothing_to_check("no test suite was found"),
            Self::NotRun(reason) => Check::new(CheckStatus::Skipped, reason),
        }
    }
}

/// No later run of the tests has the `hook`.
pub async fn first_run(
    site: &mut Site,
    setup: &Setup,
    settings: &Settings,
    hook: &Hook,
) -> Result<Result<TestRun, NoTests>> {
    let (suite, limit) = match (backend::suite(&Tree::open(site.tree())?, setup), limit_now(settings)) {
        (None, _) => return Ok(Err(NoTests::NotFound)),
        (_, Err(reason)) => return Ok(Err(NoTests::NotRun(reason))),
        (Some(suite), Ok(limit)) => (suite, limit),
    };
    site.terms.progress.step(format!("Testing with {}", suite.command));
    let in_parallel = settings.cores > 1
        && !setup.serial
        && [autotools::NAME, cmake::NAME].contains(&&*setup.system)
        && setup.steering.wishes.test.is_none();
    let before = [if in_parallel { IN_PARALLEL } else { "" }, &hook.before].concat();
    let (mut tested, hook_output) = run(site, setup, &suite, limit, &Hook { before, ..hook.clone() }).await?;
    // Tests may share files or ports, so a failure counts only if it comes when they take turns.
    if in_parallel && !tested.output.timed_out && !(tested.output.passed() && tested.outcomes.failed.is_empty()) {
        tested = run(site, setup, &suite, limit, &Hook::default()).await?.0;
    }
    Ok(Ok(TestRun { suite, tested, limit, hook_output }))
}

impl TestRun {
    pub fn output(&self) -> &Output {
        &self.tested.output
    }

    /// Whether tests ran, and none failed.
    pub fn is_flawless(&self) -> bool {
        judge(&self.suite, &self.tested, &Excuses::default(), "").check.status == CheckStatus::Passed
    }

    /// Whether it compiled code of the package and ran it, which is all the proof that a library without ELF files can have.
    pub fn ran_compiled_code(&self, setup: &Setup) -> bool {
        let Tested { output, outcomes } = &self.tested;
        match backend::of(&setup.system).language() {
            Language::C => {
                regex!(r"(?m)^\S*(cc|\+\+|clang) .*\.(c|cc|cpp|cxx)\b").is_match(&output.log)
                    && (output.passed() || outcomes.passed > 0)
            }
            Language::Go | Language::Rust => outcomes.passed > 0,
        }
    }

    /// Without `status` and `reason`, which are the check's.
    pub fn record(&self) -> PackageTests {
        let output = self.output();
        PackageTests {
            framework: Some(self.suite.framework.to_owned()),
            command: Some(self.suite.command.clone()),
            exit_code: Some(output.code),
            duration_seconds: output.seconds,
            output_tail: tail(&printable(&output.log), TAIL_CHARACTERS).to_owned(),
            ..PackageTests::default()
        }
    }
}
