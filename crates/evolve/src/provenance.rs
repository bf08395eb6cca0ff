//! Where the values in solved episodes' calls come from.

use std::collections::{BTreeMap, BTreeSet};

use snaffle_core::mentions;

use crate::Episode;
use crate::episode::scalars;

const FREE_TEXT_WORDS: usize = 3;
/// A value that this many tasks use is a convention, and needs no source.
const CONVENTION_TASKS: usize = 3;

/// One value that one call gave to one argument.
pub(crate) struct Use<'e> {
    pub episode: &'e Episode,
    /// The call's place in the episode.
    pub step: usize,
    pub value: String,
    pub in_request: bool,
    pub in_results: bool,
}

impl Use<'_> {
    pub fn is_grounded(&self) -> bool {
        self.in_request || self.in_results
    }
}

/// One argument of one tool, with every value that it was given.
pub(crate) struct Slot<'e> {
    pub tool: &'e str,
    pub argument: &'e str,
    pub uses: Vec<Use<'e>>,
}

impl Slot<'_> {
    /// It mostly holds something that the model composes, such as a query or a reason.
    pub fn is_free_text(&self) -> bool {
        let composed = |used: &&Use| {
            !used.is_grounded() && used.value.split_whitespace().count() >= FREE_TEXT_WORDS
        };
        2 * self.uses.iter().filter(composed).count() > self.uses.len()
    }
}

pub(crate) fn count_tasks<'e>(episodes: impl IntoIterator<Item = &'e Episode>) -> usize {
    episodes
        .into_iter()
        .map(|episode| &episode.task)
        .collect::<BTreeSet<_>>()
        .len()
}

pub(crate) fn slots(episodes: &[Episode]) -> Vec<Slot<'_>> {
    let mut slots: BTreeMap<(&str, &str), Vec<Use>> = BTreeMap::new();
    for episode in episodes {
        for (step, exchange) in episode.exchanges.iter().enumerate() {
            for (argument, value) in exchange.arguments() {
                let uses = scalars(value).into_iter().map(|value| Use {
                    episode,
                    step,
                    in_request: mentions(&episode.request, &value),
                    in_results: episode.exchanges[..step]
                        .iter()
                        .any(|earlier| mentions(&earlier.result, &value)),
                    value,
                });
                slots
                    .entry((&exchange.call.name, argument))
                    .or_default()
                    .extend(uses);
            }
        }
    }
    slots
        .into_iter()
        .map(|((tool, argument), uses)| Slot {
            tool,
            argument,
            uses,
        })
        .collect()
}

/// Drops solutions that state an answer with no working, if most have one: they would teach a model to guess.
pub(crate) fn without_guesses(mut solutions: Vec<Episode>) -> Vec<Episode> {
    let mut guessed = BTreeSet::new();
    for slot in slots(&solutions).iter().filter(|slot| !slot.is_free_text()) {
        for used in slot.uses.iter().filter(|used| !used.is_grounded()) {
            let alike = slot.uses.iter().filter(|other| other.value == used.value);
            if count_tasks(alike.map(|other| other.episode)) < CONVENTION_TASKS {
                guessed.insert(used.episode.task.clone());
            }
        }
    }
    if 2 * guessed.len() < solutions.len() {
        solutions.retain(|solution| !guessed.contains(&solution.task));
    }
    solutions
}
