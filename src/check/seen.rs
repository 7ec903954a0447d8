//! What a build does by itself, before any twin is asked.

use super::delivery::Delivery;
use super::starts::{self, Answers};
use super::suite::{self, Hook, NoTests, TestRun};
use super::{complete, runs};
use crate::build::Site;
use crate::config::{CheckName, Settings};
use crate::state::Setup;
use crate::support::Result;

pub struct Seen {
    pub delivery: Delivery,
    pub answers: Answers,
    /// Or else why no test ran.
    pub tests: Result<TestRun, NoTests>,
}

impl Seen {
    pub async fn at(site: &mut Site, setup: &Setup, delivery: Delivery, settings: &Settings) -> Result<Self> {
        let mut answers = Answers::new();
        if settings.wants(CheckName::Runs) || settings.wants(CheckName::Same) {
            site.terms.progress.step(format!("Starting the programs on a baseline {} CPU", setup.steering.isa()));
            site.terms.log.heading("runs");
            answers = starts::first_run(site, &delivery).await?;
        }
        let tests = suite::first_run(site, setup, settings, &Hook::default()).await?;
        Ok(Self { delivery, answers, tests })
    }

    /// Whether its tests ran and passed, and nothing else needs a twin to explain it.
    pub fn is_flawless(&self) -> bool {
        self.tests.as_ref().is_ok_and(TestRun::is_flawless)
            && complete::unbuilt(&self.delivery).next().is_none()
            && !self.answers.iter().any(|(start, answer)| runs::did_not_start(start, answer))
    }

    /// A library of Go, Rust or headers leaves no ELF file, so its tests are its proof.
    pub fn is_tested_library(&self, setup: &Setup) -> bool {
        let manifest = &self.delivery.manifest;
        self.tests.as_ref().is_ok_and(|run| run.ran_compiled_code(setup))
            && setup.expected.is_empty()
            && manifest.error.is_none()
            && !manifest.outputs().iter().any(|it| it.is_deliverable())
    }
}
