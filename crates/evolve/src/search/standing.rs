//! How the best harness so far does on the training tasks that it has played.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use snaffle_core::Harness;
use snaffle_runner::{Fault, Outcome, Task};

use super::scored;
use crate::masking::masked;
use crate::replay::Conditions;
use crate::{Episode, Evolution};

/// Tasks are played this many at a time.
pub(super) const ROUND: usize = 8;
/// A proposer has little to go on with fewer failures.
const FAILURES_WANTED: usize = 8;

pub(super) struct Standing<'e> {
    pub evolution: &'e Evolution,
    pub conditions: Conditions,
    pub tasks: Vec<Task>,
    pub best: Arc<Harness>,
    /// By the task's place in `tasks`.
    pub outcomes: BTreeMap<usize, Outcome>,
    /// The places of the other tasks, those that are likeliest to fail first.
    waiting: VecDeque<usize>,
    /// Every episode of the search, with secrets masked.
    pub history: Vec<Episode>,
    /// Counts stored episodes too, so that a resumed search takes the same path.
    pub spent: usize,
}

/// The played tasks, by what a candidate would do to them.
#[derive(Default)]
pub(super) struct Effects {
    pub failures: Vec<usize>,
    pub successes: Vec<usize>,
    /// The candidate would not step in, so these need no playing.
    pub untouched: Vec<usize>,
}

impl<'e> Standing<'e> {
    pub fn new(
        evolution: &'e Evolution,
        conditions: Conditions,
        tasks: Vec<Task>,
        best: Arc<Harness>,
    ) -> Self {
        let waiting = (0..tasks.len()).collect();
        Self {
            evolution,
            conditions,
            tasks,
            best,
            outcomes: BTreeMap::new(),
            waiting,
            history: Vec::new(),
            spent: 0,
        }
    }

    /// The episodes that the budget still allows.
    pub fn left(&self) -> usize {
        self.evolution.budget.saturating_sub(self.spent)
    }

    pub fn played(&self) -> Vec<Outcome> {
        self.outcomes.values().cloned().collect()
    }

    pub fn runs(&self) -> Vec<Episode> {
        scored(self.outcomes.values())
    }

    fn failures(&self) -> usize {
        self.outcomes
            .values()
            .filter(|outcome| !outcome.is_flawless())
            .count()
    }

    pub fn solves_every_task(&self) -> bool {
        self.waiting.is_empty() && self.failures() == 0
    }

    /// Plays tasks, and leaves it to the caller to count them.
    pub async fn run(
        &self,
        label: &str,
        harness: &Arc<Harness>,
        places: &[usize],
    ) -> Result<Vec<Outcome>, Fault> {
        if places.is_empty() {
            return Ok(Vec::new());
        }
        let tasks: Vec<Task> = places
            .iter()
            .map(|place| self.tasks[*place].clone())
            .collect();
        self.evolution
            .runner
            .run(label, &self.evolution.env, harness, &tasks)
            .await
    }

    pub async fn play(
        &mut self,
        label: &str,
        harness: &Arc<Harness>,
        places: &[usize],
    ) -> Result<BTreeMap<usize, Outcome>, Fault> {
        let outcomes = self.run(label, harness, places).await?;
        self.spent += outcomes.len();
        self.history.extend(masked(scored(&outcomes)));
        Ok(places.iter().copied().zip(outcomes).collect())
    }

    /// Plays up to `count` more tasks with the best harness.
    pub async fn widen_by(&mut self, count: usize) -> Result<(), Fault> {
        let places: Vec<usize> = self
            .waiting
            .drain(..count.min(self.waiting.len()))
            .collect();
        let outcomes = self.play("train", &self.best.clone(), &places).await?;
        self.outcomes.extend(outcomes);
        Ok(())
    }

    pub fn can_widen(&self) -> bool {
        !self.waiting.is_empty() && self.left() >= 2
    }

    /// Plays one more round, but no more than an edit could then be tried on.
    pub async fn widen(&mut self) -> Result<(), Fault> {
        self.widen_by(ROUND.min(self.left() / 2)).await
    }

    /// Plays on until there are enough failures to learn from. That takes at most half of what is left of the budget.
    pub async fn find_failures(&mut self) -> Result<(), Fault> {
        let kept_back = self.left().div_ceil(2);
        let wanted = FAILURES_WANTED.min(self.evolution.search_tasks);
        while self.failures() < wanted
            && !self.waiting.is_empty()
            && self.left() >= kept_back + ROUND / 2
        {
            self.widen_by(ROUND.min(self.left() - kept_back)).await?;
        }
        Ok(())
    }

    /// Adds to `effects` the played tasks that it does not have yet.
    pub fn sort_by_effect(&self, candidate: &Arc<Harness>, effects: &mut Effects) {
        for (place, outcome) in &self.outcomes {
            if [&effects.failures, &effects.successes, &effects.untouched]
                .iter()
                .any(|list| list.contains(place))
            {
                continue;
            }
            let is_changed =
                |episode: &Episode| self.conditions.changes(&self.best, candidate, episode);
            if !Episode::all_of(outcome).iter().any(is_changed) {
                effects.untouched.push(*place);
            } else if outcome.is_flawless() {
                effects.successes.push(*place);
            } else {
                effects.failures.push(*place);
            }
        }
    }

    /// Makes `harness` the best one. The tasks that `outcomes` leaves out have to be played again.
    pub fn move_to(&mut self, harness: Arc<Harness>, outcomes: BTreeMap<usize, Outcome>) {
        let earlier = std::mem::replace(&mut self.outcomes, outcomes);
        for (place, outcome) in earlier.into_iter().rev() {
            if self.outcomes.contains_key(&place) {
                continue;
            }
            if outcome.is_flawless() {
                self.waiting.push_back(place);
            } else {
                self.waiting.push_front(place);
            }
        }
        self.best = harness;
    }
}
