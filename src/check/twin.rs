//! The twin: the pristine source built for the host's architecture. It shows what the package is meant to do.

use super::delivery::Delivery;
use super::starts::{self, Answers, Start, Way};
use super::suite::{Reference, TwinRuns};
use crate::build::{Site, Workshop};
use crate::distro::Arch;
use crate::sandbox::Flavor;
use crate::state::Setup;
use crate::support::Result;
use crate::support::text::{head, quote};

const EMULATE: &str = include_str!("../../data/emulate.sh");

pub struct Twin {
    pub site: Site,
    pub setup: Setup,
    pub delivery: Delivery,
    test_runs: TwinRuns,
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
                    return Ok(Ok(Self { site, setup: setup.clone(), delivery, test_runs: TwinRuns::default() }));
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

    pub fn for_tests(&mut self) -> Reference<'_> {
        Reference { site: &mut self.site, setup: &self.setup, runs: &mut self.test_runs }
    }
}
