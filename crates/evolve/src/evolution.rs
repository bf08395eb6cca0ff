//! The three stages, and the settings that they share.

use std::collections::BTreeMap;
use std::sync::Arc;

use snaffle_core::Harness;
use snaffle_rollout::{Environment, Fault, Outcome, Runner, Split, sample};

use crate::{Cause, Certificate, Origin, Proposer, Search, Trial, gate, search};

/// One model in one environment. Each stage resumes from the runner's store.
#[derive(Clone)]
#[non_exhaustive]
pub struct Evolution {
    pub env: Arc<dyn Environment>,
    pub runner: Runner,
    /// What the result must beat. The search starts from it, or from `general` if it is empty.
    pub baseline: Arc<Harness>,
    /// The most training episodes that the search may play. Those that an edit leaves unchanged are free.
    pub budget: usize,
    /// How many training tasks edits are compared on.
    pub search_tasks: usize,
    /// Learn from the training tasks' reference solutions, if there are any.
    pub references: bool,
    /// The accepted chance of ever certifying a harness that is no better.
    pub alpha: f64,
}

/// News from a running search.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Notice<'a> {
    Solutions { count: usize, origin: Origin },
    Diagnosed { episodes: usize, causes: &'a BTreeMap<Cause, usize> },
    Tried(&'a Trial),
}

impl Evolution {
    pub const DEFAULT_BUDGET: usize = 200;
    pub const DEFAULT_SEARCH_TASKS: usize = 32;
    pub const DEFAULT_ALPHA: f64 = 0.05;

    pub fn new(env: Arc<dyn Environment>, runner: Runner) -> Self {
        Self {
            env,
            runner,
            baseline: Arc::new(Harness::none()),
            budget: Self::DEFAULT_BUDGET,
            search_tasks: Self::DEFAULT_SEARCH_TASKS,
            references: true,
            alpha: Self::DEFAULT_ALPHA,
        }
    }

    /// Tries the proposer's edits on training tasks until it has no more, or the budget is spent.
    pub async fn search(
        &self,
        proposer: &mut dyn Proposer,
        notify: &mut (dyn FnMut(Notice<'_>) + Send),
    ) -> Result<Search, Fault> {
        search::run(self, proposer, notify).await
    }

    /// Tests the candidate against the baseline on confirm tasks.
    pub async fn certify(&self, candidate: &Arc<Harness>) -> Result<Certificate, Fault> {
        gate::certify(self, candidate).await
    }

    /// The outcomes on the test tasks, before and after. Nothing may be chosen by them.
    pub async fn measure(
        &self,
        candidate: &Arc<Harness>,
        limit: Option<usize>,
    ) -> Result<(Vec<Outcome>, Vec<Outcome>), Fault> {
        let tasks = sample(self.env.as_ref(), Some(Split::Test), limit);
        let after = self.runner.run("test, after", &self.env, candidate, &tasks).await?;
        let before = self.runner.run("test, before", &self.env, &self.baseline, &tasks).await?;
        Ok((before, after))
    }
}
