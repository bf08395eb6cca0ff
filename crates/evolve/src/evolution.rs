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
    pub objective: Objective,
    /// The most bytes in a harness's files.
    pub max_bytes: usize,
    /// At the end, take out the new rules that earn nothing on the training tasks.
    pub prune: bool,
    /// Where the baseline plays, if the candidate is a change to the agent itself.
    pub(crate) original: Option<Arc<dyn Environment>>,
}

/// What a candidate must be better at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Objective {
    #[default]
    Success,
    /// Fewer tokens on most tasks, and a success rate within the margin.
    Cost,
}

impl Objective {
    pub const COST_MARGIN: f64 = 0.1;
}

/// The most episodes that each stage can play.
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Plan {
    pub search: usize,
    pub certify: usize,
    pub measure: usize,
    pub confirm_tasks: usize,
    /// The fewest confirm tasks that can certify: the candidate would have to win them all.
    pub fewest_tasks: usize,
    /// About the smallest gain, in points, that the confirm tasks are likely to prove if a fifth of them change by chance.
    pub provable_points: Option<u32>,
}

/// News from a running search.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Notice<'a> {
    Solutions {
        count: usize,
        origin: Origin,
    },
    Diagnosed {
        episodes: usize,
        causes: &'a BTreeMap<Cause, usize>,
    },
    /// Reference solutions are slow to come, as from a planner.
    Solving {
        done: usize,
        total: usize,
    },
    Tried(&'a Trial),
    /// The baseline's rules that no longer fit, and are to be mended.
    Drifted(&'a [snaffle_core::Drift]),
    /// The agent has taken no turn through the harness, so no edit can change it.
    Unseen,
}

impl Evolution {
    pub const DEFAULT_BUDGET: usize = 200;
    pub const DEFAULT_SEARCH_TASKS: usize = 32;
    pub const DEFAULT_MAX_BYTES: usize = 64 << 10;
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
            objective: Objective::default(),
            max_bytes: Self::DEFAULT_MAX_BYTES,
            prune: false,
            original: None,
        }
    }

    pub(crate) fn baseline_env(&self) -> &Arc<dyn Environment> {
        self.original.as_ref().unwrap_or(&self.env)
    }

    /// `limit` is that of [`measure`](Self::measure).
    pub fn plan(&self, limit: Option<usize>) -> Plan {
        let count = |split, limit| sample(self.env.as_ref(), Some(split), limit).len();
        let (confirm_tasks, threshold) = (count(Split::Confirm, None), 2.0 / self.alpha);
        let proves = |points: &u32| {
            let (tasks, gain) = (confirm_tasks as f64, f64::from(*points) / 100.0);
            let losses = 0.1 * (1.0 - gain) * tasks;
            crate::e_value(losses + gain * tasks, losses) >= threshold
        };
        Plan {
            search: self.budget,
            certify: 2 * confirm_tasks,
            measure: 2 * count(Split::Test, limit),
            confirm_tasks,
            fewest_tasks: (1..1000).find(|wins| crate::e_value(*wins as f64, 0.0) >= threshold).unwrap_or(1000),
            provable_points: (1..=100).find(proves),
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
        let before = self.runner.run("test, before", self.baseline_env(), &self.baseline, &tasks).await?;
        Ok((before, after))
    }
}
