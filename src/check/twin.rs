//! The twin: the pristine source built for the host's architecture. It shows what the package is meant to do.

use std::time::Duration;

use super::delivery::Delivery;
use super::starts::{self, Answers, Start, Way};
use super::suite::{self, Excuses, Tested};
use crate::backend;
use crate::build::{Site, Workshop};
use crate::distro::Arch;
use crate::sandbox::Flavor;
use crate::source::Tree;
use crate::state::Setup;
use crate::support::Result;
use crate::support::text::{head, quote};

const EMULATE: &str = include_str!("../../data/emulate.sh");
/// QEMU takes at least this many times as long as the machine itself over work that fills a time limit.
const LEAST_SLOWDOWN: u32 = 10;

pub struct Twin {
    pub site: Site,
    pub setup: Setup,
    pub delivery: Delivery,
    tested: Option<Tested>,
    tested_under_qemu: Option<Tested>,
}

/// The host's architecture, for people.
pub fn machine() -> String {
    std::env::consts::ARCH.replace('_', "-")
}

impl Twin {
    /// x86's own code, which the port never compiles, may mix pointer types as gcc allowed until version 14.
    pub async fn build_leniently(workshop: &Workshop, setups: &[Setup]) -> Result<Result<Self, String>> {
        let strict = Self::build(workshop, "twin", setups).await?;
        let is_mixed = strict.as_ref().is_err_and(|why| why.contains("incompatible pointer type"));
        let Some(mut setup) = setups.first().filter(|_| is_mixed).cloned() else { return Ok(strict) };
        setup.flags.c.push("-Wno-error=incompatible-pointer-types".to_owned());
        Ok(Self::build(workshop, "twin", &[setup]).await?.or(strict))
    }

    /// From the first of `setups` that builds, or else why there is none. `id` names its folder.
    pub async fn build(workshop: &Workshop, id: &str, setups: &[Setup]) -> Result<Result<Self, String>> {
        if let Err(error) = Arch::other_host() {
            return Ok(Err(error.message));
        }
        let (mut site, mut why) = (workshop.scratch_site(id, Flavor::Host).await?, None);
        site.terms.log.heading(id);
        for setup in setups {
            match site.build(setup).await?.outcome {
                Ok(manifest) => {
                    let delivery = Delivery::of(&mut site, setup, manifest).await?;
                    return Ok(Ok(Self {
                        site,
                        setup: setup.clone(),
                        delivery,
                        tested: None,
                        tested_under_qemu: None,
                    }));
                }
                Err(failure) => _ = why.get_or_insert(failure.message),
            }
        }
        Ok(Err(format!("it does not build for {}: {}", machine(), head(&why.unwrap_or_default(), 200))))
    }

    pub async fn answers(&mut self, starts: &[Start]) -> Result<Answers> {
        starts::run(&mut self.site, &self.delivery, starts, starts::USUAL_SECONDS, ("", "")).await
    }

    /// Empty if QEMU cannot be had, and then it excuses nothing.
    pub async fn emulated_answers(&mut self, starts: &[Start], seconds: u64) -> Answers {
        let Ok(before) = self.emulation().await else { return Answers::new() };
        let is_script = |start: &Start| {
            self.delivery
                .counterpart(&start.path)
                .is_some_and(|path| self.delivery.scripts.iter().any(|script| script == path))
        };
        let (scripts, programs): (Vec<_>, Vec<_>) =
            starts.iter().filter(|start| matches!(start.way, Way::Run(_))).cloned().partition(is_script);
        // A program may read its own file, so only those behind a script are replaced.
        let (qemu, mut answers) = (format!("qemu-{}\n", std::env::consts::ARCH), Answers::new());
        for (starts, how) in [(scripts, (&*before, "")), (programs, ("", &*qemu))] {
            answers
                .extend(starts::run(&mut self.site, &self.delivery, &starts, seconds, how).await.unwrap_or_default());
        }
        answers
    }

    /// Shell text that puts QEMU in front of the programs in the tree.
    pub async fn emulation(&mut self) -> Result<String> {
        self.site.add_emulator(&self.setup).await?;
        Ok(format!("top={}\n{EMULATE}", quote(self.site.sandbox.mount())))
    }

    /// Which of the port's failures it shares. If the port `was_emulated`, it runs under QEMU for those that it does not.
    pub async fn excuses(&mut self, port: &Tested, limit: Duration, was_emulated: bool) -> Result<Excuses> {
        let Some(suite) = backend::suite(&Tree::open(self.site.tree())?, &self.setup) else {
            return Ok(Excuses::default());
        };
        let slow = limit / LEAST_SLOWDOWN;
        let native = match &mut self.tested {
            Some(tested) => tested,
            // With no failure to excuse, all that is asked is whether they are slow.
            none if port.outcomes.failed.is_empty() => {
                let tested = suite::run(&mut self.site, &self.setup, &suite, slow + Duration::from_secs(1), "").await?;
                if tested.output.timed_out && tested.output.seconds > slow.as_secs_f64() {
                    return Ok(Excuses { is_slow: true, ..Excuses::default() });
                }
                none.insert(tested)
            }
            none => none.insert(suite::run(&mut self.site, &self.setup, &suite, limit, "").await?),
        };
        let has_passes = native.outcomes.passed > 0;
        let is_slow = native.output.seconds > slow.as_secs_f64();
        let mut excuses = Excuses { on_twin: Some(native.outcomes.failed.clone()), is_slow, ..Excuses::default() };
        if !was_emulated || excuses.left(port).is_empty() && (is_slow || !port.output.timed_out) {
            return Ok(excuses);
        }
        if self.tested_under_qemu.is_none()
            && let Ok(emulation) = self.emulation().await
        {
            // A first run builds the tests' own programs, and its records must not count as results.
            let before = format!(
                "({}) >/dev/null 2>&1 </dev/null || :\nfind . -name '*.trs' -exec rm {{}} +\n{emulation}",
                suite.command
            );
            self.tested_under_qemu = Some(suite::run(&mut self.site, &self.setup, &suite, limit / 2, &before).await?);
        }
        if let Some(emulated) = &self.tested_under_qemu {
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
