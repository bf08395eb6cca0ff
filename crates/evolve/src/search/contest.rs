//! Playing a candidate against the best harness so far. Failures come first, since only they can be won. A sample of
//! successes follows, to catch harm.

use std::collections::BTreeMap;
use std::sync::Arc;

use snaffle_core::Harness;
use snaffle_runner::{Fault, Outcome};

use super::standing::{Effects, ROUND, Standing};
use crate::Paired;

/// How many successes are played again. If one of them is lost, the others are played too.
const SUCCESS_SAMPLE: usize = 8;
/// An edit that has changed this many failures, and has mended none and saved nothing, is given up.
const FAILURES_TO_GIVE_UP: usize = 16;

pub(super) struct Contest {
    pub candidate: Arc<Harness>,
    effects: Effects,
    /// The candidate's outcomes, by the task's place.
    pub played: BTreeMap<usize, Outcome>,
}

impl Contest {
    pub fn new(standing: &Standing, candidate: Arc<Harness>) -> Self {
        let mut effects = Effects::default();
        standing.sort_by_effect(&candidate, &mut effects);
        Self {
            candidate,
            effects,
            played: BTreeMap::new(),
        }
    }

    fn unplayed(&self, places: &[usize], most: usize) -> Vec<usize> {
        places
            .iter()
            .copied()
            .filter(|place| !self.played.contains_key(place))
            .take(most)
            .collect()
    }

    /// Up to `most` of the tasks that the candidate changes, a third of them successes if there are enough of each.
    pub fn mixed_sample(&self, most: usize) -> Vec<usize> {
        let for_successes = self.effects.successes.len().min(most / 3);
        let mut places = self.unplayed(&self.effects.failures, most - for_successes);
        places.extend(self.unplayed(&self.effects.successes, most - places.len()));
        places
    }

    /// All that is known of the candidate: what it has played, and the episodes that it leaves as they are.
    pub fn outcomes(&self, standing: &Standing) -> BTreeMap<usize, Outcome> {
        let mut outcomes = self.played.clone();
        outcomes.extend(
            self.effects
                .untouched
                .iter()
                .map(|place| (*place, standing.outcomes[place].clone())),
        );
        outcomes
    }

    pub fn paired(&self, standing: &Standing) -> Paired {
        let mut paired = Paired::new(standing.evolution.harm_weight);
        for (place, before) in &standing.outcomes {
            if let Some(after) = self.played.get(place) {
                paired.add(&[before], &[after]);
            } else if self.effects.untouched.contains(place) {
                paired.add(&[before], &[before]);
            }
        }
        paired
    }

    fn is_futile(&self, paired: &Paired) -> bool {
        let failures_played = self
            .effects
            .failures
            .iter()
            .filter(|place| self.played.contains_key(place))
            .count();
        failures_played >= FAILURES_TO_GIVE_UP
            && paired.better == 0
            && paired.after.tokens() >= paired.before.tokens()
    }

    /// How many more successes have to be played before the candidate may be kept.
    fn successes_owed(&self) -> usize {
        let replayed: Vec<&Outcome> = self
            .effects
            .successes
            .iter()
            .filter_map(|place| self.played.get(place))
            .collect();
        if replayed.iter().all(|outcome| outcome.is_flawless()) {
            SUCCESS_SAMPLE.saturating_sub(replayed.len())
        } else {
            usize::MAX
        }
    }

    /// Plays until the result is clear, or tasks or budget run out. `is_ahead` says when a lead is enough.
    pub async fn play(
        &mut self,
        standing: &mut Standing<'_>,
        label: &str,
        is_ahead: impl Fn(&Paired) -> bool,
    ) -> Result<(), Fault> {
        let most = standing.evolution.search_tasks;
        let for_successes = self
            .effects
            .successes
            .len()
            .min(SUCCESS_SAMPLE)
            .min(most.min(standing.left()) / 2);
        loop {
            let room = standing.left().min(most - self.played.len());
            let paired = self.paired(standing);
            if room == 0 || paired.is_clearly_behind() || self.is_futile(&paired) {
                return Ok(());
            }
            let owed = self.successes_owed();
            let room_for_failures = room.saturating_sub(for_successes.min(owed));
            let failures = self.unplayed(&self.effects.failures, ROUND.min(room_for_failures));
            let successes = self.unplayed(&self.effects.successes, ROUND.min(room).min(owed));
            let round = if !failures.is_empty() && !is_ahead(&paired) {
                failures
            } else if !successes.is_empty() && paired.may_be_kept() {
                successes
            } else if !is_ahead(&paired) && standing.outcomes.len() < most && standing.can_widen() {
                standing.widen().await?;
                standing.sort_by_effect(&self.candidate, &mut self.effects);
                continue;
            } else {
                return Ok(());
            };
            self.played
                .extend(standing.play(label, &self.candidate, &round).await?);
        }
    }

    /// Plays every task that the candidate changes, until one goes worse. False if the budget ends first.
    pub async fn look_for_a_loss(
        &mut self,
        standing: &mut Standing<'_>,
        label: &str,
    ) -> Result<bool, Fault> {
        let changed = [&self.effects.successes[..], &self.effects.failures[..]].concat();
        for round in changed.chunks(ROUND) {
            if self.paired(standing).worse > 0 {
                break;
            }
            if round.len() > standing.left() {
                return Ok(false);
            }
            self.played
                .extend(standing.play(label, &self.candidate, round).await?);
        }
        Ok(true)
    }
}
