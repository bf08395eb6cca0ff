//! Code that does the same as a changed function, and so may need the same change.

use crate::Handbook;
use crate::facts::{Kind, Unit};
use crate::graph::Id;
use crate::words::{Terms, parts};

/// The share of their terms that two functions must have in common: if their names are variants, and if they are not.
const MIN_OVERLAP_OF_VARIANTS: f32 = 0.35;
const MIN_OVERLAP: f32 = 0.7;
/// Functions with fewer different terms are alike by chance, and so are lines.
const MIN_FUNCTION_TERMS: usize = 12;
const MIN_LINE_TERMS: usize = 4;
/// A line that more functions than this may hold is an idiom.
const MAX_LINE_HOLDERS: usize = 40;
/// What tells the variants of one function apart.
const VARIANT_WORDS: [&str; 7] = [
    "async",
    "sync",
    "stream",
    "streamed",
    "streaming",
    "blocking",
    "impl",
];

fn overlap(one: &Terms, other: &Terms) -> f32 {
    let shared = one.iter().filter(|term| other.has(**term)).count();
    shared as f32 / (one.len() + other.len() - shared).max(1) as f32
}

/// `run`, `arun` and `run_async` are variants.
fn are_variants(one: &Unit, other: &Unit) -> bool {
    let core = |unit: &Unit| -> String {
        parts(unit.own_name())
            .into_iter()
            .filter(|part| !VARIANT_WORDS.contains(&part.as_str()))
            .collect()
    };
    let one = core(one);
    let other = core(other);
    one == other || one.strip_prefix('a') == Some(&other) || other.strip_prefix('a') == Some(&one)
}

fn extends(one: &Unit, other: &Unit) -> bool {
    one.implements
        .iter()
        .any(|base| other.owner() == Some(base) || other.implements.contains(base))
}

impl Handbook {
    pub(super) fn other_implementations(&self, id: Id) -> Vec<Id> {
        let unit = self.unit(id);
        self.namesakes(id)
            .filter(|other| extends(unit, self.unit(*other)) || extends(self.unit(*other), unit))
            .collect()
    }

    /// The functions that read like this one did before its change. `added` and `removed` are the terms of that change.
    pub(super) fn lookalikes(&self, id: Id, added: &Terms, removed: &Terms) -> Vec<Id> {
        let unit = self.unit(id);
        if unit.kind != Kind::Function {
            return Vec::new();
        }
        let before: Terms = unit
            .terms
            .iter()
            .filter(|term| !added.has(**term))
            .chain(removed.iter())
            .copied()
            .collect();
        let is_alike = |other: &Id| {
            let other = self.unit(*other);
            let sizes = [unit.terms.len(), other.terms.len()];
            if other.kind != Kind::Function || sizes[0] > 3 * sizes[1] || sizes[1] > 3 * sizes[0] {
                return false;
            }
            let overlap = overlap(&unit.terms, &other.terms).max(overlap(&before, &other.terms));
            (overlap >= MIN_OVERLAP && sizes[1] >= MIN_FUNCTION_TERMS)
                || (overlap >= MIN_OVERLAP_OF_VARIANTS && are_variants(unit, other))
        };
        self.code()
            .linked()
            .filter(|other| *other != id)
            .filter(is_alike)
            .collect()
    }

    /// The units that still have a line which the change took out, each with that line's number.
    pub(super) fn holders_of_line(&self, removed: &str) -> Vec<(Id, u32)> {
        let terms = Terms::of(removed);
        if terms.len() < MIN_LINE_TERMS {
            return Vec::new();
        }
        let may_hold = |id: &Id| {
            self.unit(*id).kind != Kind::Module
                && terms.iter().all(|term| self.unit(*id).terms.has(*term))
        };
        let holders: Vec<Id> = self
            .code()
            .linked()
            .filter(may_hold)
            .take(MAX_LINE_HOLDERS + 1)
            .collect();
        if holders.len() > MAX_LINE_HOLDERS {
            return Vec::new();
        }
        let find = |id: Id| {
            let place = self
                .source_of(id)
                .lines()
                .position(|line| line.trim() == removed.trim())?;
            Some((id, self.unit(id).lines.first + place as u32))
        };
        holders.into_iter().filter_map(find).collect()
    }
}
