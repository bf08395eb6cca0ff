//! The main loop, which is the loop that reaches both a model call and a tool's execution.

use std::collections::BTreeSet;

use super::{Finder, IN_PASSING, MIN_KEY_SCORE, MIN_MEMBER_SCORE, ranked};
use crate::facts::Looping;
use crate::graph::Id;
use crate::stages::Step;
use crate::vocabulary::VOCABULARY;
use crate::words::{exact, parts, term};

/// How many calls deep a loop's work is looked for, and what is left of the evidence after each.
const REACH_DEPTH: usize = 5;
const REACH_DECAY: f32 = 0.85;
/// Below this, the tree has no agent's loop.
const MIN_LOOP_SCORE: f32 = 0.2;
/// What is left after each call of the evidence of a name, by which a loop is close to a step.
const CLOSENESS_DECAY: f32 = 0.75;
/// What the words of a loop's own body count for there. Many loops only pass a model's tool calls along.
const CLOSE_IN_PASSING: f32 = 0.3;
/// A loop this close to both the model and the tools plainly drives them. Below the minimum it is not known to.
const PLAINLY_CLOSE: f32 = 0.35;
const MIN_CLOSENESS: f32 = 0.2;
/// How surely a recursion is the agent's repeating, where an open loop has 1.
const RECURSION: f32 = 0.8;

/// How many calls may lie between a loop and its round, or between a function and its call of itself.
const ROUND_DEPTH: usize = 3;
const MIN_ROUND_SCORE: f32 = 0.12;

pub(super) struct MainLoop {
    /// Best first.
    pub loops: Vec<Id>,
    /// What the best one calls for each round, if that is a function of its own.
    pub round: Option<Id>,
}

impl Finder<'_> {
    /// For each unit, the best evidence of a step in it or in what it calls. A body's counts for `in_passing`.
    fn reach(&self, step: Step, in_passing: f32, decay: f32) -> Vec<f32> {
        let own = |id: Id| {
            self.evidence(id, step)
                .max(in_passing * self.code.unit(id).evidence.in_body(step))
        };
        let mut reach: Vec<f32> = self.code.ids().map(own).collect();
        for _ in 0..REACH_DEPTH {
            let before = reach.clone();
            for id in &self.functions {
                let through_calls = self.graph.callees[*id as usize]
                    .iter()
                    .map(|callee| before[*callee as usize]);
                reach[*id as usize] =
                    through_calls.fold(before[*id as usize], |best, next| best.max(next * decay));
            }
        }
        reach
    }

    pub(super) fn main_loop(&self) -> MainLoop {
        let named = &self.pinned(Step::MainLoop).named;
        if !named.is_empty() {
            return MainLoop {
                loops: named.clone(),
                round: None,
            };
        }
        let model = self.reach(Step::ModelCall, IN_PASSING, REACH_DECAY);
        let tools = self.reach(Step::ToolExecution, IN_PASSING, REACH_DECAY);
        let loops = self.loops(&model, &tools);
        let round = loops
            .first()
            .and_then(|best| self.round(*best, &model, &tools));
        MainLoop { loops, round }
    }

    /// The functions that are at most `depth` calls below this one. It is among them if it calls itself through others.
    pub(super) fn below(&self, id: Id, depth: usize) -> BTreeSet<Id> {
        let mut found: BTreeSet<Id> = self.calls(id).collect();
        for _ in 1..depth {
            let next: Vec<Id> = found
                .iter()
                .flat_map(|caller| self.calls(*caller))
                .collect();
            found.extend(next);
        }
        found
    }

    /// Many loops only repeat a step, a turn or a cycle, and a reader needs that function as much as the loop.
    fn round(&self, main_loop: Id, model: &[f32], tools: &[f32]) -> Option<Id> {
        let is_named_so = |id: Id| {
            parts(self.code.unit(id).own_name())
                .iter()
                .any(|part| VOCABULARY.rounds.has(term(part)))
        };
        let score = |id: Id| {
            (
                id,
                self.evidence(id, Step::MainLoop) * self.forking(id, model, tools),
            )
        };
        let below = self
            .below(main_loop, ROUND_DEPTH)
            .into_iter()
            .filter(|id| *id != main_loop && is_named_so(*id));
        let (best, _) = *ranked(below.map(score), MIN_ROUND_SCORE).first()?;
        (self.forking(best, model, tools) >= self.forking(main_loop, model, tools)).then_some(best)
    }

    /// How surely the ways to the model and to the tools part in this function: each is its own work, or lies behind
    /// a call that leads there more than to the other.
    fn forking(&self, id: Id, model: &[f32], tools: &[f32]) -> f32 {
        let branch = |step: Step, this: &[f32], other: &[f32]| {
            let calls = self
                .calls(id)
                .map(|callee| callee as usize)
                .filter(|callee| this[*callee] > other[*callee]);
            let own = IN_PASSING * self.code.unit(id).evidence.in_body(step);
            calls.map(|callee| this[callee]).fold(own, f32::max)
        };
        (branch(Step::ModelCall, model, tools) * branch(Step::ToolExecution, tools, model)).sqrt()
    }

    /// What a function calls again and again. Without a loop of its own, that may be anything.
    fn repeated_calls(&self, id: Id) -> impl Iterator<Item = Id> {
        let unit = self.code.unit(id);
        let repeats_all = unit.looping != Looping::Open || unit.calls_itself();
        self.calls(id).filter(move |callee| {
            repeats_all || unit.looped.has(exact(self.code.unit(*callee).own_name()))
        })
    }

    /// How surely a function repeats its work until something ends it.
    fn repeats(&self, id: Id) -> f32 {
        let unit = self.code.unit(id);
        match unit.looping {
            Looping::Open => 1.0,
            _ if unit.calls_itself() => RECURSION,
            _ if self.evidence(id, Step::MainLoop) >= MIN_KEY_SCORE
                && self.below(id, ROUND_DEPTH).contains(&id) =>
            {
                RECURSION
            }
            Looping::OverItems => 0.4,
            Looping::None => 0.3,
        }
    }

    /// For each unit, how closely what it repeats leads to the further of the model and the tools.
    fn closeness(&self) -> Vec<f32> {
        let model = self.reach(Step::ModelCall, 0.0, CLOSENESS_DECAY);
        let tools = self.reach(Step::ToolExecution, 0.0, CLOSENESS_DECAY);
        let closeness = |id: Id| {
            let own = |step: Step| CLOSE_IN_PASSING * self.code.unit(id).evidence.in_body(step);
            let best = |reach: &[f32], own: f32| {
                self.repeated_calls(id)
                    .map(|callee| reach[callee as usize])
                    .fold(own, f32::max)
            };
            // A model call speaks of tool calls because it hands them on.
            let is_model_call = self.evidence(id, Step::ModelCall)
                > self.evidence(id, Step::MainLoop).max(MIN_KEY_SCORE);
            let own_tools = if is_model_call {
                0.0
            } else {
                own(Step::ToolExecution)
            };
            best(&model, own(Step::ModelCall)).min(best(&tools, own_tools))
        };
        self.code.ids().map(closeness).collect()
    }

    /// The best evidence that it is one of the steps within a loop.
    fn other_work(&self, id: Id) -> f32 {
        let other_steps = [Step::ModelCall, Step::Parsing, Step::ToolExecution];
        other_steps
            .into_iter()
            .map(|step| self.evidence(id, step))
            .fold(0.0, f32::max)
    }

    fn loop_score(&self, id: Id, model: &[f32], tools: &[f32], closeness: f32) -> f32 {
        let unit = self.code.unit(id);
        let named = self.evidence(id, Step::MainLoop);
        let work = |step: Step, reach: &[f32]| {
            let through_calls = self.repeated_calls(id).map(|callee| reach[callee as usize]);
            through_calls.fold(IN_PASSING * unit.evidence.in_body(step), f32::max)
        };
        let model = work(Step::ModelCall, model);
        let tools = work(Step::ToolExecution, tools);
        // Not every call can be followed, so for a function that is named as a loop, words on the way will do.
        let reaches_both = if named >= MIN_KEY_SCORE {
            closeness.max(model.min(tools))
        } else {
            closeness
        };
        if reaches_both < self.least(Step::MainLoop, MIN_CLOSENESS) {
            return 0.0;
        }
        // A loop that retries a model call has that call's words, and is no agent's loop.
        let other_work = self.other_work(id);
        let work = (0.7 * (model * tools).sqrt() + 0.3 * model)
            * (1.0 - 0.5 * (other_work - named).max(0.0));
        let words = (named.max(IN_PASSING * unit.evidence.in_body(Step::MainLoop))
            - 0.5 * other_work)
            .max(0.0);
        // Of several loops, the main one has the most callers.
        let callers = (self.graph.callers[id as usize].len().min(3) as f32).mul_add(0.05, 0.85);
        // Whatever its name, a loop that itself calls what plainly does both is the agent's.
        let plainly = |step: Step| {
            self.repeated_calls(id)
                .map(|callee| self.evidence(callee, step))
                .fold(0.0, f32::max)
        };
        let both = plainly(Step::ModelCall).min(plainly(Step::ToolExecution));
        let close = (closeness / PLAINLY_CLOSE).min(1.0).powi(2);
        let merit = 0.35 * work + 0.25 * words + 0.6 * work * words + 0.3 * both + 0.3 * close;
        let is_retry = VOCABULARY
            .retries
            .iter()
            .any(|word| unit.name_terms.has(*word));
        let merit = if is_retry { 0.5 * merit } else { merit };
        self.repeats(id) * callers * unit.evidence.standing() * merit
    }

    fn loops(&self, model: &[f32], tools: &[f32]) -> Vec<Id> {
        let closeness = self.closeness();
        let score = |id: Id| {
            (
                id,
                self.loop_score(id, model, tools, closeness[id as usize]),
            )
        };
        let mut loops = ranked(
            self.candidates(Step::MainLoop).map(score),
            self.least(Step::MainLoop, MIN_LOOP_SCORE),
        );
        let Some((best, _)) = loops.first().copied() else {
            return Vec::new();
        };
        // Many loops pass tool calls along. Beside the best, those count whose name says what they are, and those
        // that plainly do its work for another kind of request.
        let is_named_so = |id: Id| {
            self.evidence(id, Step::MainLoop) >= MIN_KEY_SCORE
                && self.forking(id, model, tools) > 0.0
        };
        let is_peer = |id: Id| {
            closeness[id as usize] >= PLAINLY_CLOSE
                && self.repeats(id) >= RECURSION
                && self.other_work(id) < MIN_MEMBER_SCORE
                && !self.below(id, ROUND_DEPTH).contains(&best)
        };
        loops.retain(|(id, _)| *id == best || is_named_so(*id) || is_peer(*id));
        self.key_units(&loops)
    }
}
