//! Compares the port's test results with the twin's.

use super::counts::Counts;
use super::first_run::TestRun;
use super::judge::{Excuses, judge};
use super::reference::Reference;
use super::run::{Hook, run};
use crate::build::Site;
use crate::check::finding::Finding;
use crate::state::Setup;
use crate::support::Result;

/// `name` is what the finding calls the twin.
pub async fn compare(
    first: &TestRun,
    (site, setup): (&mut Site, &Setup),
    twin: Option<Reference<'_>>,
    name: &str,
) -> Result<(Finding, Counts)> {
    let excuses = excuses(site, setup, first, twin).await?;
    let finding = judge(&first.suite, &first.tested, &excuses, name);
    let (failed, on_twin) = (&first.tested.outcomes.failed, excuses.on_twin.unwrap_or_default());
    let counts = Counts {
        passed: finding.compared,
        fail_on_twin: failed.intersection(&on_twin).count(),
        fail_under_qemu: failed.intersection(&(&excuses.emulated - &on_twin)).count(),
        flaky: excuses.flaky.len(),
    };
    Ok((finding, counts))
}

async fn excuses(site: &mut Site, setup: &Setup, first: &TestRun, twin: Option<Reference<'_>>) -> Result<Excuses> {
    let (TestRun { suite, tested, limit, .. }, mut excuses) = (first, Excuses::default());
    if let Some(mut twin) = twin.filter(|_| tested.output.timed_out || !tested.outcomes.failed.is_empty()) {
        site.terms.progress.step("Running the twin's tests, to compare");
        excuses = twin.excuses(tested, *limit, !site.terms.is_for_host).await?;
    }
    if !excuses.left(tested).is_empty() && !tested.output.timed_out {
        let again = run(site, setup, suite, *limit, &Hook::default()).await?.0;
        // With other failures in their place, it may be one fault that is worded anew each time.
        if !again.output.timed_out && (again.outcomes.has_records || excuses.left(&again).is_empty()) {
            excuses.flaky = &tested.outcomes.failed - &again.outcomes.failed;
        }
    }
    Ok(excuses)
}
