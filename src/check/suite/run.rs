//! Runs a test suite once.

use std::time::Duration;

use super::outcomes::{self, Outcomes};
use crate::backend::Suite;
use crate::build::Site;
use crate::sandbox::Output;
use crate::state::Setup;
use crate::support::Result;

/// A kill this close to the limit is taken for the limit's doing.
const KILL_MARGIN: Duration = Duration::from_secs(35);
const AFTER_TESTS: &str = "\n@atesor after the tests\n";

/// Shell text around the test command, in the same shell and the set-up's folder.
#[derive(Debug, Clone, Default)]
pub struct Hook {
    pub before: String,
    /// It runs whether or not the tests pass.
    pub after: String,
}

#[derive(Debug, Clone)]
pub struct Tested {
    pub output: Output,
    pub outcomes: Outcomes,
}

/// What the tests write is thrown away. Also returns what `hook.after` printed.
pub async fn run(
    site: &mut Site,
    setup: &Setup,
    suite: &Suite,
    limit: Duration,
    hook: &Hook,
) -> Result<(Tested, String)> {
    site.terms.log.heading(&format!("tests: {}", suite.command));
    let (Suite { preparation, command, .. }, Hook { before, after }) = (suite, hook);
    let script = format!(
        "{preparation}\n{before}\ntests_code=0\n{command} </dev/null || tests_code=$?\nprintf '{AFTER_TESTS}'\nset +e\n{after}\nexit $tests_code"
    );
    let mut output = site.try_out(setup, &script, limit).await?;
    output.timed_out |=
        matches!(output.code, 137 | -1) && output.seconds >= limit.saturating_sub(KILL_MARGIN).as_secs_f64();
    let after = output.log.rfind(AFTER_TESTS).map(|at| output.log.split_off(at).split_off(AFTER_TESTS.len()));
    Ok((Tested { outcomes: outcomes::read(&output), output }, after.unwrap_or_default()))
}
