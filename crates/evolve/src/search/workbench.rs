//! Letting a proposer try an edit on training tasks before it hands the edit in.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use snaffle_runner::Fault;

use super::contest::Contest;
use super::standing::Standing;
use super::{Moved, moved};
use crate::replay::Conditions;
use crate::{Edit, Episode, Paired, gate};

/// The most episodes in one try.
const EPISODES_PER_TRY: usize = 12;

/// What a try has shown.
pub(crate) enum Tried {
    /// Why it was not played.
    Refused(String),
    Played {
        paired: Box<Paired>,
        episodes: Vec<Moved>,
    },
}

/// Plays edits for a proposer, within a part of the search's budget.
pub struct Workbench<'s> {
    standing: &'s Standing<'s>,
    solutions: &'s [Episode],
    allowance: usize,
    spent: AtomicUsize,
}

impl<'s> Workbench<'s> {
    pub(super) fn new(standing: &'s Standing<'s>, solutions: &'s [Episode]) -> Self {
        // The rest is for judging this edit, and for later rounds.
        let allowance = (standing.left() / 4).min(3 * EPISODES_PER_TRY);
        Self {
            standing,
            solutions,
            allowance,
            spent: AtomicUsize::new(0),
        }
    }

    pub(crate) fn conditions(&self) -> &Conditions {
        &self.standing.conditions
    }

    pub(crate) fn spent(&self) -> usize {
        self.spent.load(Ordering::Relaxed)
    }

    pub(crate) fn left(&self) -> usize {
        self.allowance.saturating_sub(self.spent())
    }

    /// Counts episodes against the budget. A resumed search counts those of the tries that it does not repeat.
    pub(crate) fn charge(&self, episodes: usize) {
        self.spent.fetch_add(episodes, Ordering::Relaxed);
    }

    pub(crate) async fn try_out(&self, files: BTreeMap<String, String>) -> Result<Tried, Fault> {
        let Standing {
            evolution,
            conditions,
            best,
            ..
        } = self.standing;
        let edit = Edit::written("try", None, files);
        let candidate = match gate::admit(
            &edit,
            best,
            self.solutions,
            &self.standing.runs(),
            conditions,
            evolution,
        ) {
            Ok(candidate) => candidate,
            Err(reason) => return Ok(Tried::Refused(reason)),
        };
        if self.left() == 0 {
            return Ok(Tried::Refused(
                "it passes the free checks, but this round has no episodes left".into(),
            ));
        }
        let mut contest = Contest::new(self.standing, candidate);
        let places = contest.mixed_sample(EPISODES_PER_TRY.min(self.left()));
        let outcomes = self
            .standing
            .run(&edit.title, &contest.candidate, &places)
            .await?;
        self.charge(outcomes.len());
        contest.played.extend(places.into_iter().zip(outcomes));
        let paired = Box::new(contest.paired(self.standing));
        Ok(Tried::Played {
            paired,
            episodes: moved(self.standing, &contest),
        })
    }
}

impl std::fmt::Debug for Workbench<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Workbench")
            .field("left", &self.left())
            .finish_non_exhaustive()
    }
}
