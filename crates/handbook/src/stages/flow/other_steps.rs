//! Choosing a step's functions by their words, and by how near the main loop they are.

use super::{Finder, FoundStep, MIN_KEY_SCORE, MIN_MEMBER_SCORE, ranked};
use crate::graph::Id;
use crate::stages::Step;
use crate::words::{exact, parts};

/// What a minor step's key function needs: within five calls of the loop, and further off.
const NEAR: f32 = 0.375;
const MIN_SURE_EVIDENCE: f32 = 0.5;
const MIN_SURE_EVIDENCE_AFAR: f32 = 0.75;
/// What is left of the evidence of a function that no call from the loop is known to reach.
const UNREACHED: f32 = 0.5;
/// With this many implementations of a step, each keeps only a share of its evidence, and their caller gains some.
const MANY_IMPLEMENTATIONS: usize = 3;
const ONE_OF_MANY: f32 = 0.8;
const DISPATCH_BONUS: f32 = 0.25;
const DISPATCH_IN_PASSING: f32 = 0.45;

impl Finder<'_> {
    /// Whether it calls one of many implementations of a step.
    fn dispatches(&self, id: Id, step: Step) -> bool {
        // Wrappers of an agent have a `run` each, and that is no tool's.
        let performs = |callee: &Id| {
            self.evidence(*callee, step)
                >= MIN_MEMBER_SCORE.max(self.evidence(*callee, Step::MainLoop))
        };
        let performers = self.calls(id).filter(performs);
        let mut names: Vec<&str> = performers
            .map(|callee| self.code.unit(callee).own_name())
            .collect();
        names.sort_unstable();
        names
            .chunk_by(|a, b| a == b)
            .any(|namesakes| namesakes.len() >= MANY_IMPLEMENTATIONS)
    }

    /// Where a step has many implementations, such as providers or tools, the function that picks one says more than any.
    fn fit(&self, id: Id, step: Step) -> f32 {
        let unit = self.code.unit(id);
        let evidence = unit.evidence.of(step);
        if evidence + unit.evidence.in_body(step) == 0.0 {
            return 0.0;
        }
        let performs = |other: &Id| self.evidence(*other, step) >= MIN_MEMBER_SCORE;
        if self.dispatches(id, step) {
            return evidence.max(DISPATCH_IN_PASSING * unit.evidence.in_body(step))
                + DISPATCH_BONUS * unit.evidence.standing();
        }
        let namesakes = self
            .graph
            .by_name
            .get(&exact(unit.own_name()))
            .into_iter()
            .flatten();
        let is_one_of_many = namesakes
            .filter(|other| performs(other))
            .nth(MANY_IMPLEMENTATIONS)
            .is_some();
        if is_one_of_many {
            ONE_OF_MANY * evidence
        } else {
            evidence
        }
    }

    /// Many agents have no function for a minor step, and its words are common. A name alone would be a guess.
    fn is_sure(&self, id: Id, step: Step, nearness: &[f32]) -> bool {
        let least = if nearness[id as usize] >= NEAR {
            MIN_SURE_EVIDENCE
        } else {
            MIN_SURE_EVIDENCE_AFAR
        };
        self.code.unit(id).evidence.is_proven(step) && self.evidence(id, step) >= least
    }

    /// Whether it serves only to put the history into a provider's form. Such functions are often called `parse` too.
    fn encodes_history(&self, id: Id) -> bool {
        let converts_history = |caller: &Id| {
            let name = parts(self.code.unit(*caller).own_name());
            name.last()
                .is_some_and(|last| last == "messages" || last == "history")
                && self
                    .evidence(*caller, Step::ModelCall)
                    .max(self.evidence(*caller, Step::MainLoop))
                    < MIN_KEY_SCORE
        };
        let callers = &self.graph.callers[id as usize];
        !callers.is_empty() && callers.iter().all(converts_history)
    }

    /// If the loop is known to call the best of a step's functions, then those that it does not call serve others.
    pub(super) fn drop_unreached(&self, found: &mut FoundStep, loops: &[Id]) {
        const DEPTH: usize = 5;
        let mut reached: Vec<Id> = loops.iter().flat_map(|id| self.below(*id, DEPTH)).collect();
        reached.extend(loops);
        if !self.is_pinned(found.step)
            && found
                .key_units
                .first()
                .is_some_and(|best| reached.contains(best))
        {
            found.key_units.retain(|id| reached.contains(id));
        }
    }

    pub(super) fn step(&self, step: Step, nearness: &[f32], taken: &[Id]) -> FoundStep {
        let is_pinned = self.is_pinned(step);
        let fits_best = |(id, _): &(Id, f32)| {
            let others = Step::ALL
                .into_iter()
                .filter(|other| ![step, Step::Input, Step::MainLoop].contains(other));
            is_pinned
                || others
                    .map(|other| self.evidence(*id, other))
                    .all(|other| other <= self.fit(*id, step))
        };
        // A history is often shortened between requests, or at the user's word, and so far from the loop.
        let unreached = if step == Step::Context {
            UNREACHED.sqrt()
        } else {
            UNREACHED
        };
        let score = |id: Id| {
            (
                id,
                self.fit(id, step) * (unreached + (1.0 - unreached) * nearness[id as usize]),
            )
        };
        // One function may call both the model and the tools.
        let candidates = self
            .candidates(step)
            .filter(|id| !taken.contains(id) || self.dispatches(*id, step));
        let mut members = ranked(candidates.map(score), self.least(step, MIN_MEMBER_SCORE));
        members.retain(fits_best);
        if step == Step::Parsing && !is_pinned {
            members.retain(|(id, _)| !self.encodes_history(*id));
        }
        let strong =
            members.partition_point(|(_, score)| *score >= self.least(step, MIN_KEY_SCORE));
        let mut strong = members[..strong].to_vec();
        if step.is_minor() && !is_pinned {
            strong.retain(|(id, _)| self.is_sure(*id, step, nearness));
        }
        let mut key_units = self.key_units(&strong);
        if key_units.is_empty() && matches!(step, Step::ModelCall | Step::ToolExecution) {
            // Every agent does these two, if only within its loop.
            let in_passing = |id: Id| {
                (
                    id,
                    self.code.unit(id).evidence.in_body(step) * nearness[id as usize],
                )
            };
            key_units.extend(
                ranked(self.candidates(step).map(in_passing), MIN_KEY_SCORE)
                    .first()
                    .map(|(id, _)| *id),
            );
        }
        let others = members
            .iter()
            .map(|(id, _)| *id)
            .filter(|id| !key_units.contains(id));
        FoundStep {
            step,
            members: key_units.iter().copied().chain(others).collect(),
            key_units,
        }
    }
}
