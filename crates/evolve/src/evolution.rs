//! The three stages, and the settings that they share.

use std::collections::BTreeMap;
use std::sync::Arc;

use snaffle_core::Harness;
use snaffle_runner::{Environment, Fault, Outcome, Runner, Split, Task, sample};

use crate::gate::{self, Stopping};
use crate::{Cause, Certificate, DEFAULT_HARM_WEIGHT, Origin, Proposer, Search, Trial, search};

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
    /// The most training tasks that one edit is played on.
    pub search_tasks: usize,
    /// The owner's written policy, for a proposer that can read.
    pub policy: Option<String>,
    /// Learn from the training tasks' reference solutions, if there are any.
    pub references: bool,
    /// The accepted chance of ever certifying a harness that is no better.
    pub alpha: f64,
    pub objective: Objective,
    /// How many successes one wrong write cancels.
    pub harm_weight: f64,
    pub measure: Measure,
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
    /// A higher score: more reward, or fewer wrong writes.
    #[default]
    Success,
    /// Fewer tokens on most tasks, no more wrong writes, and a mean reward within the margin.
    Cost,
}

impl Objective {
    pub const COST_MARGIN: f64 = 0.1;
}

/// Which test tasks to measure the result on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// None is played, not even to help certify.
    Nothing,
    Sample(usize),
    All,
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
    /// One of the user's own guards names a tool that has changed. It stays as it is.
    GuardDrifted(&'a snaffle_core::Drift),
    /// The agent offers no tools, so the search starts from a harness with a `[text]` table.
    TextOnly,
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
            harm_weight: env.harm_weight().unwrap_or(DEFAULT_HARM_WEIGHT),
            env,
            runner,
            baseline: Arc::new(Harness::none()),
            budget: Self::DEFAULT_BUDGET,
            search_tasks: Self::DEFAULT_SEARCH_TASKS,
            policy: None,
            references: true,
            alpha: Self::DEFAULT_ALPHA,
            objective: Objective::default(),
            measure: Measure::All,
            max_bytes: Self::DEFAULT_MAX_BYTES,
            prune: false,
            original: None,
        }
    }

    pub(crate) fn baseline_env(&self) -> &Arc<dyn Environment> {
        self.original.as_ref().unwrap_or(&self.env)
    }

    pub(crate) fn is_baseline(&self, candidate: &Harness) -> bool {
        candidate.version() == self.baseline.version()
            && self.env.fingerprint() == self.baseline_env().fingerprint()
    }

    pub fn train_tasks(&self) -> Vec<Task> {
        sample(self.env.as_ref(), Some(Split::Train), None)
    }

    /// The tasks that certify. In a small set that Snaffle split itself, the test tasks are among them.
    pub fn confirm_tasks(&self) -> Vec<Task> {
        let mut tasks = sample(self.env.as_ref(), Some(Split::Confirm), None);
        if self.measure != Measure::Nothing {
            let test = sample(self.env.as_ref(), Some(Split::Test), None);
            tasks.extend(test.into_iter().filter(|task| task.is_in_small_set));
        }
        tasks
    }

    pub fn test_tasks(&self) -> Vec<Task> {
        let limit = match self.measure {
            Measure::Nothing => Some(0),
            Measure::Sample(count) => Some(count),
            Measure::All => None,
        };
        sample(self.env.as_ref(), Some(Split::Test), limit)
    }

    /// Refuses tasks that leave a stage with nothing to play, before any episode is paid for.
    pub fn check_splits(&self) -> Result<(), Fault> {
        let empty = |split: &str| Fault::new(format!("{} has no {split} tasks", self.env.name()));
        let hint = "give tasks the `split` train, confirm (or validation, or dev) and test, or leave `split` out and \
                    have at least three families or ids. `snaffle certify` judges a finished harness without splits";
        if self.train_tasks().is_empty() {
            return Err(empty("training").with_hint(hint));
        }
        if self.confirm_tasks().is_empty() {
            return Err(empty("confirm").with_hint(hint));
        }
        if self.measure != Measure::Nothing && self.test_tasks().is_empty() {
            return Err(empty("test")
                .with_hint("give some tasks the `split` test, or do without them by --no-test"));
        }
        Ok(())
    }

    /// Tries the proposer's edits on training tasks until it has no more, or the budget is spent.
    pub async fn search(
        &self,
        proposer: &mut dyn Proposer,
        notify: &mut (dyn FnMut(Notice<'_>) + Send),
    ) -> Result<Search, Fault> {
        self.check_splits()?;
        search::run(self, proposer, notify).await
    }

    /// Tests the candidate against the baseline on confirm tasks, and stops once that is settled.
    pub async fn certify(&self, candidate: &Arc<Harness>) -> Result<Certificate, Fault> {
        gate::certify(
            self,
            candidate,
            &self.confirm_tasks(),
            Stopping::WhenSettled,
        )
        .await
    }

    /// Tests a candidate that was written without these tasks, on every one of them.
    pub async fn certify_on(
        &self,
        candidate: &Arc<Harness>,
        tasks: &[Task],
    ) -> Result<Certificate, Fault> {
        gate::certify(self, candidate, tasks, Stopping::AtTheEnd).await
    }

    /// The outcomes on the test tasks, before and after. Nothing may be chosen by them.
    pub async fn measure(
        &self,
        candidate: &Arc<Harness>,
    ) -> Result<(Vec<Outcome>, Vec<Outcome>), Fault> {
        let tasks = self.test_tasks();
        if tasks.is_empty() {
            return Ok((Vec::new(), Vec::new()));
        }
        let after = self
            .runner
            .run_and_retry("test, after", &self.env, candidate, &tasks)
            .await?;
        let before = self
            .runner
            .run_and_retry("test, before", self.baseline_env(), &self.baseline, &tasks)
            .await?;
        Ok((before, after))
    }
}
