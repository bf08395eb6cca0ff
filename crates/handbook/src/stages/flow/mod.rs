//! Following one request through an agent. Once the main loop is found, each other step is the function near that loop
//! whose words fit the step best.
//!
//! The main loop is the loop, or the recursion, whose calls reach both a model call and a tool's execution most
//! closely. A retry wrapper ranks behind it, and a handler that only relays a model's tool calls does not count. If
//! nothing reaches both, the overview says that no loop was found. Folders of evaluations, benchmarks and experiments
//! are searched only if the rest of the tree has no loop. If the loop leaves each round to another function, that is
//! shown after it.
//!
//! Each other stage is the function near that loop whose name, documentation and body fit it best, by a built-in
//! vocabulary. Prompt, parsing, permission, tool results and ending are named only where the body bears the name out,
//! and are otherwise "not found".

mod around;
mod main_loop;
mod other_steps;
mod pinned;

use self::main_loop::MainLoop;
use self::pinned::Pinned;
use super::Step;
use crate::facts::Kind;
use crate::graph::{Code, Graph, Id};
use crate::paths::{Purpose, folder_of};
use crate::pins::Pin;
use crate::vocabulary::VOCABULARY_FILE;
use crate::words::{parts, words};

/// Below this, a function is not named as a step's place, or not counted to it at all.
const MIN_KEY_SCORE: f32 = 0.3;
const MIN_MEMBER_SCORE: f32 = 0.2;
/// A step's other key functions score at least this share of its best.
const MIN_SHARE_OF_BEST: f32 = 0.65;
const MAX_KEY_UNITS: usize = 3;
const MAX_DISTANCE: u8 = 8;

/// What the evidence of a body counts for, without that of a name.
const IN_PASSING: f32 = 0.6;

pub(crate) struct FoundStep {
    pub step: Step,
    /// Where to start reading, best first.
    pub key_units: Vec<Id>,
    /// All its functions, the key ones first.
    pub members: Vec<Id>,
}

impl FoundStep {
    fn of(step: Step, key_units: Vec<Id>) -> Self {
        Self {
            step,
            members: key_units.clone(),
            key_units,
        }
    }
}

#[derive(Default)]
pub(crate) struct Flow {
    /// In the order in which they run. A step that was not found is absent.
    pub steps: Vec<FoundStep>,
    /// Calls from an entry point down to the main loop.
    pub way_in: Vec<Id>,
    /// What the main loop calls for each round, if that is a function of its own.
    pub round: Option<Id>,
    /// For each unit, from 1 for the main loop down to 0 for what it is not known to reach.
    pub nearness: Vec<f32>,
}

struct Finder<'f> {
    code: Code<'f>,
    graph: &'f Graph,
    /// For each step.
    pinned: [Pinned; Step::ALL.len()],
    /// The product's functions.
    functions: Vec<Id>,
}

pub(super) fn find(code: Code, graph: &Graph, pins: &[Pin]) -> Flow {
    let is_function = |id: &Id| {
        code.unit(*id).kind == Kind::Function && code.file(*id).purpose == Purpose::Product
    };
    let functions: Vec<Id> = code.ids().filter(is_function).collect();
    let pinned = Step::ALL.map(|step| Pinned::find(code, pins, step));
    let outside_trials = functions
        .iter()
        .copied()
        .filter(|id| !is_in_trial(&code.file(*id).path))
        .collect();
    let mut finder = Finder {
        code,
        graph,
        pinned,
        functions: outside_trials,
    };
    let mut main_loop = finder.main_loop();
    // In a tree that is itself a benchmark, the only agent is there.
    if main_loop
        .loops
        .first()
        .is_none_or(|id| is_in_trial(&code.file(*id).path))
    {
        finder.functions = functions;
        main_loop = finder.main_loop();
    }
    let MainLoop { loops, round } = main_loop;
    let distances = finder.distances(&loops);
    let nearness: Vec<f32> = distances
        .iter()
        .map(|distance| 1.0 - f32::from(*distance) / f32::from(MAX_DISTANCE))
        .collect();
    let way_in = loops
        .iter()
        .map(|id| finder.way_in(*id))
        .find(|way| !way.is_empty())
        .unwrap_or_default();

    let mut steps = Vec::new();
    let mut taken: Vec<Id> = loops.clone();
    for step in Step::ALL {
        let found = match step {
            Step::MainLoop => {
                let mut key_units = loops.clone();
                if let Some(round) = round {
                    key_units.retain(|id| *id != round);
                    key_units.insert(1, round);
                    key_units.truncate(MAX_KEY_UNITS);
                }
                // One round may be where the model is called, too, so it is not taken.
                if !loops.is_empty() {
                    steps.push(FoundStep::of(step, key_units));
                }
                continue;
            }
            _ if !finder.pinned(step).named.is_empty() => {
                FoundStep::of(step, finder.pinned(step).named.clone())
            }
            _ if loops.is_empty() && !finder.is_pinned(step) => continue,
            Step::Input => finder.input(&way_in, &taken),
            // What sends a message down to the loop is not what sends it to the model.
            Step::ModelCall => {
                let mut found = finder.step(
                    step,
                    &nearness,
                    &[taken.as_slice(), &finder.only_above(&loops)].concat(),
                );
                finder.drop_unreached(&mut found, &loops);
                found
            }
            _ => finder.step(step, &nearness, &taken),
        };
        if !found.key_units.is_empty() {
            taken.extend(&found.key_units);
            steps.push(found);
        }
    }
    finder.add_helpers(&mut steps);
    Flow {
        steps,
        way_in,
        round,
        nearness,
    }
}

/// Whether the file is in a folder of evaluations, benchmarks or the like.
fn is_in_trial(path: &str) -> bool {
    let is_trial = |word: String| {
        VOCABULARY_FILE
            .trials
            .split_whitespace()
            .any(|trial| trial == word)
    };
    words(folder_of(path)).flat_map(parts).any(is_trial)
}

/// Best first. Of equals, the earlier stays first.
fn ranked(scores: impl Iterator<Item = (Id, f32)>, least: f32) -> Vec<(Id, f32)> {
    let mut ranked: Vec<(Id, f32)> = scores.filter(|(_, score)| *score >= least).collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked
}

impl Finder<'_> {
    fn evidence(&self, id: Id, step: Step) -> f32 {
        self.code.unit(id).evidence.of(step)
    }

    fn pinned(&self, step: Step) -> &Pinned {
        &self.pinned[step as usize]
    }

    fn is_pinned(&self, step: Step) -> bool {
        !self.pinned(step).in_files.is_empty()
    }

    /// The functions that may perform a step: those of its pin's files, if it has one.
    fn candidates(&self, step: Step) -> impl Iterator<Item = Id> {
        let functions = if self.is_pinned(step) {
            &self.pinned(step).in_files
        } else {
            &self.functions
        };
        functions.iter().copied()
    }

    /// The least score of a step's key function. A user who pins a step has said that it is there.
    fn least(&self, step: Step, usual: f32) -> f32 {
        if self.is_pinned(step) { 0.0 } else { usual }
    }

    fn calls(&self, id: Id) -> impl Iterator<Item = Id> {
        self.graph.callees[id as usize]
            .iter()
            .copied()
            .filter(|callee| self.code.unit(*callee).kind == Kind::Function)
    }

    /// The best few. Implementations of one method in many providers count as two at most.
    fn key_units(&self, ranked: &[(Id, f32)]) -> Vec<Id> {
        let least = ranked
            .first()
            .map_or(0.0, |(_, best)| best * MIN_SHARE_OF_BEST);
        let mut chosen: Vec<Id> = Vec::new();
        for (id, _) in ranked.iter().take_while(|(_, score)| *score >= least) {
            let is_namesake =
                |other: &&Id| self.code.unit(**other).own_name() == self.code.unit(*id).own_name();
            if chosen.len() < MAX_KEY_UNITS && chosen.iter().filter(is_namesake).count() < 2 {
                chosen.push(*id);
            }
        }
        chosen
    }

    /// The entry point, and what else on the way to the loop takes the user's words.
    fn input(&self, way_in: &[Id], loops: &[Id]) -> FoundStep {
        if self.is_pinned(Step::Input) {
            return self.step(Step::Input, &vec![1.0; self.code.ids().len()], loops);
        }
        let members: Vec<Id> = way_in
            .iter()
            .copied()
            .filter(|id| !loops.contains(id))
            .collect();
        let rest = ranked(
            members
                .iter()
                .skip(1)
                .map(|id| (*id, self.evidence(*id, Step::Input))),
            MIN_KEY_SCORE,
        );
        let key_units = members
            .first()
            .copied()
            .into_iter()
            .chain(rest.first().map(|(id, _)| *id))
            .collect();
        FoundStep {
            step: Step::Input,
            key_units,
            members,
        }
    }

    /// Gives each function to one step only, and adds what a step's key functions call and few others do.
    fn add_helpers(&self, steps: &mut [FoundStep]) {
        const MAX_HELPER_CALLERS: usize = 6;
        let mut is_placed = vec![false; self.code.ids().len()];
        for id in steps.iter().flat_map(|found| &found.key_units) {
            is_placed[*id as usize] = true;
        }
        for found in steps.iter_mut() {
            found.members.retain(|id| {
                !std::mem::replace(&mut is_placed[*id as usize], true)
                    || found.key_units.contains(id)
            });
        }
        // The entry point and the loop call all sorts, so the other steps choose first.
        for found in steps
            .iter_mut()
            .rev()
            .filter(|found| found.step != Step::Input)
        {
            for helper in found.key_units.iter().flat_map(|id| self.calls(*id)) {
                let is_special = self.graph.callers[helper as usize].len() <= MAX_HELPER_CALLERS
                    || self.code.unit(helper).paths.retries;
                if is_special && !is_placed[helper as usize] {
                    is_placed[helper as usize] = true;
                    found.members.push(helper);
                }
            }
        }
    }
}
