//! The evidence, with what several ideas need to know of it.

use std::collections::{BTreeMap, BTreeSet};

use super::shapes::{self, Feature};
use crate::provenance::{Slot, slots};
use crate::{Episode, Evidence};

/// The fewest tasks from which "always" or "never" is concluded.
pub(super) const ENOUGH: usize = 3;

/// Nine in ten: solutions can be sloppy.
pub(super) fn nearly_all(count: usize, total: usize) -> bool {
    total > 0 && 10 * count >= 9 * total
}

/// The most frequent item and its count. Ties go to the first in order.
pub(super) fn commonest<T: Ord>(items: impl IntoIterator<Item = T>) -> Option<(T, usize)> {
    let mut counts = BTreeMap::new();
    for item in items {
        *counts.entry(item).or_insert(0) += 1;
    }
    counts.into_iter().rev().max_by_key(|(_, count)| *count)
}

pub(super) struct Corpus<'e> {
    pub evidence: Evidence<'e>,
    pub solutions: &'e [Episode],
    pub slots: Vec<Slot<'e>>,
    pub features: Vec<Feature>,
}

impl<'e> Corpus<'e> {
    pub fn new(evidence: Evidence<'e>) -> Self {
        let slots = slots(evidence.solutions);
        let features = shapes::features(&slots, evidence.solutions);
        Self {
            evidence,
            solutions: evidence.solutions,
            slots,
            features,
        }
    }

    /// The tools that solutions call.
    pub fn tools(&self) -> BTreeSet<&'e str> {
        let exchanges = self
            .solutions
            .iter()
            .flat_map(|solution| &solution.exchanges);
        exchanges
            .map(|exchange| exchange.call.name.as_str())
            .collect()
    }

    pub fn calling(&self, tool: &str) -> Vec<&'e Episode> {
        self.solutions
            .iter()
            .filter(|solution| solution.calls(tool))
            .collect()
    }

    /// A tool that ends solutions and takes only free text, so it fits any request: giving up, or handing over.
    pub fn is_way_out(&self, tool: &str) -> bool {
        self.calling(tool)
            .iter()
            .all(|solution| solution.ends_with(tool))
            && self
                .slots
                .iter()
                .filter(|slot| slot.tool == tool)
                .all(Slot::is_free_text)
    }
}
