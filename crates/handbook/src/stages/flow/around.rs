//! What lies around the main loop: the way to it, and how far from it each unit is.

use std::collections::{BTreeSet, VecDeque};

use super::{Finder, MAX_DISTANCE, MIN_KEY_SCORE};
use crate::graph::Id;
use crate::stages::Step;

/// A function with more callers than this serves everything, so what it calls is no nearer the loop for it.
const MAX_PASSING_CALLERS: usize = 20;

impl Finder<'_> {
    /// How many calls lie between a main loop and each unit. What the loop's callers prepare counts too.
    pub(super) fn distances(&self, loops: &[Id]) -> Vec<u8> {
        let mut distances = vec![MAX_DISTANCE; self.code.ids().len()];
        let mut queue: VecDeque<(Id, u8)> = VecDeque::new();
        for (rank, id) in loops.iter().enumerate() {
            queue.push_back((*id, u8::from(rank > 0)));
            for caller in &self.graph.callers[*id as usize] {
                queue.push_back((*caller, 2));
                // A method that overrides or wraps the loop under its name stands for it.
                if self.code.unit(*caller).own_name() == self.code.unit(*id).own_name() {
                    queue.extend(
                        self.graph.callers[*caller as usize]
                            .iter()
                            .map(|outer| (*outer, 2)),
                    );
                }
            }
        }
        while let Some((id, distance)) = queue.pop_front() {
            if distance < distances[id as usize] {
                distances[id as usize] = distance;
                if distance == 0 || self.graph.callers[id as usize].len() <= MAX_PASSING_CALLERS {
                    queue.extend(
                        self.graph.callees[id as usize]
                            .iter()
                            .map(|callee| (*callee, distance + 1)),
                    );
                }
            }
        }
        distances
    }

    /// The functions that lead to a main loop within a few calls, and that no loop leads back to as quickly.
    pub(super) fn only_above(&self, loops: &[Id]) -> Vec<Id> {
        const DEPTH: usize = 3;
        let within_reach = |links: &[Vec<Id>]| {
            let mut found: BTreeSet<Id> = loops.iter().copied().collect();
            for _ in 0..DEPTH {
                let next: Vec<Id> = found
                    .iter()
                    .flat_map(|id| &links[*id as usize])
                    .copied()
                    .collect();
                found.extend(next);
            }
            found
        };
        within_reach(&self.graph.callers)
            .difference(&within_reach(&self.graph.callees))
            .copied()
            .collect()
    }

    /// The shortest chain of calls to `main_loop` from the likeliest entry point.
    pub(super) fn way_in(&self, main_loop: Id) -> Vec<Id> {
        let mut next_step: Vec<Option<Id>> = vec![None; self.code.ids().len()];
        let mut queue = VecDeque::from([(main_loop, 0)]);
        let mut best = (main_loop, 0.0);
        while let Some((id, depth)) = queue.pop_front() {
            let callers = &self.graph.callers[id as usize];
            let is_main = matches!(self.code.unit(id).own_name(), "main" | "cli" | "Execute");
            let score = (f32::from(is_main)
                + self.evidence(id, Step::Input)
                + 0.1 * f32::from(callers.is_empty()))
                * 0.95_f32.powi(depth);
            if id != main_loop && !self.code.unit(id).is_constructor() && score > best.1 {
                best = (id, score);
            }
            for caller in callers
                .iter()
                .filter(|caller| self.functions.binary_search(caller).is_ok())
            {
                // A tool may start an agent, but no request enters that way.
                let is_override =
                    self.code.unit(*caller).own_name() == self.code.unit(id).own_name();
                let is_tool = self.evidence(*caller, Step::ToolExecution) >= MIN_KEY_SCORE
                    && !(is_override && id == main_loop);
                if depth < i32::from(MAX_DISTANCE)
                    && !is_tool
                    && *caller != main_loop
                    && next_step[*caller as usize].is_none()
                {
                    next_step[*caller as usize] = Some(id);
                    queue.push_back((*caller, depth + 1));
                }
            }
        }
        let chain: Vec<Id> =
            std::iter::successors(Some(best.0), |id| next_step[*id as usize]).collect();
        if chain.len() > 1 { chain } else { Vec::new() }
    }
}
