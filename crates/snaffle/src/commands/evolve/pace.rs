//! How far a whole evolution has come, and how long the rest may take.

use std::time::{Duration, Instant};

use indicatif::HumanDuration;
use snaffle_evolve::{Evolution, Plan};
use snaffle_runner::Fault;

use crate::output;

/// An estimate from less than this would mostly measure the start.
const MIN_ELAPSED: Duration = Duration::from_secs(20);

#[derive(Clone, Copy)]
pub enum Phase {
    Search,
    Certify,
    Measure,
}

pub struct Pace<'e> {
    evolution: &'e Evolution,
    plan: Plan,
    started: Instant,
}

impl<'e> Pace<'e> {
    pub fn start(evolution: &'e Evolution) -> Result<Self, Fault> {
        Ok(Self {
            evolution,
            plan: evolution.plan()?,
            started: Instant::now(),
        })
    }

    pub fn seconds(&self) -> u64 {
        self.started.elapsed().as_secs()
    }

    /// The search and the test may both end early, so the time left is an upper estimate.
    pub fn note(&self, phase: Phase) {
        let account = self.evolution.runner.account();
        let elapsed = self.started.elapsed();
        let played = account.played_episodes();
        if elapsed < MIN_ELAPSED || played == 0 {
            return;
        }
        let Plan {
            search,
            certify,
            measure,
            ..
        } = self.plan;
        let (step, episodes_left) = match phase {
            Phase::Search => (
                1,
                search.saturating_sub(account.episodes()) + certify + measure,
            ),
            Phase::Certify => (2, certify + measure),
            Phase::Measure => (3, measure),
        };
        let left = elapsed.mul_f64(episodes_left as f64 / played as f64);
        output::note(format!(
            "  step {step} of 3: {played} episodes in {}, and up to {} to go",
            HumanDuration(elapsed),
            HumanDuration(left)
        ));
    }
}
