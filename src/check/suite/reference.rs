//! Runs the twin's tests, natively and under QEMU, to learn which failures are not the port's.

use std::time::Duration;

use super::judge::Excuses;
use super::run::{Hook, Tested, run};
use crate::backend;
use crate::build::Site;
use crate::source::Tree;
use crate::state::Setup;
use crate::support::Result;
use crate::support::text::quote;

const EMULATE: &str = include_str!("../../../data/emulate.sh");
/// QEMU takes at least this many times as long as the machine itself over work that fills a time limit.
const LEAST_SLOWDOWN: u32 = 10;

/// The twin keeps these, so that its tests run at most once in each way.
#[derive(Default)]
pub struct TwinRuns {
    native: Option<Tested>,
    under_qemu: Option<Tested>,
}

/// The twin, as far as its tests need it.
pub struct Reference<'a> {
    pub site: &'a mut Site,
    pub setup: &'a Setup,
    pub runs: &'a mut TwinRuns,
}

impl Reference<'_> {
    /// Shell text that puts QEMU in front of the programs in the tree.
    async fn emulation(&mut self) -> Result<String> {
        self.site.add_emulator(self.setup).await?;
        Ok(format!("top={}\n{EMULATE}", quote(self.site.sandbox.mount())))
    }

    /// Which of the port's failures it shares. If the port `was_emulated`, it runs under QEMU for those that it does not.
    pub(super) async fn excuses(&mut self, port: &Tested, limit: Duration, was_emulated: bool) -> Result<Excuses> {
        let Some(suite) = backend::suite(&Tree::open(self.site.tree())?, self.setup) else {
            return Ok(Excuses::default());
        };
        let slow = limit / LEAST_SLOWDOWN;
        let native = match &mut self.runs.native {
            Some(tested) => tested,
            // With no failure to excuse, all that is asked is whether they are slow.
            none if port.outcomes.failed.is_empty() => {
                let tested =
                    run(self.site, self.setup, &suite, slow + Duration::from_secs(1), &Hook::default()).await?.0;
                if tested.output.timed_out && tested.output.seconds > slow.as_secs_f64() {
                    return Ok(Excuses { is_slow: true, ..Excuses::default() });
                }
                none.insert(tested)
            }
            none => none.insert(run(self.site, self.setup, &suite, limit, &Hook::default()).await?.0),
        };
        let has_passes = native.outcomes.passed > 0;
        let is_slow = native.output.seconds > slow.as_secs_f64();
        let mut excuses = Excuses { on_twin: Some(native.outcomes.failed.clone()), is_slow, ..Excuses::default() };
        if !was_emulated || excuses.left(port).is_empty() && (is_slow || !port.output.timed_out) {
            return Ok(excuses);
        }
        if self.runs.under_qemu.is_none()
            && let Ok(emulation) = self.emulation().await
        {
            // A first run builds the tests' own programs, and its records must not count as results.
            let before = format!(
                "({}) >/dev/null 2>&1 </dev/null || :\nfind . -name '*.trs' -exec rm {{}} +\n{emulation}",
                suite.command
            );
            self.runs.under_qemu =
                Some(run(self.site, self.setup, &suite, limit / 2, &Hook { before, ..Hook::default() }).await?.0);
        }
        if let Some(emulated) = &self.runs.under_qemu {
            // If it passes nothing at all there, QEMU may simply not have been put in front of it well.
            if emulated.outcomes.passed > 0 || !has_passes || port.outcomes.passed == 0 && emulated.outcomes.has_records
            {
                excuses.emulated.clone_from(&emulated.outcomes.failed);
            }
            excuses.is_slow |= emulated.output.timed_out;
        }
        Ok(excuses)
    }
}
