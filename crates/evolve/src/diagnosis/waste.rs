//! What episodes without a score waste. Nothing says whether they succeeded, so signs are ranked by their tokens.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use snaffle_core::{Event, Message};

use super::contrast::{Example, add_example};
use super::signs::{Step, UNVERIFIED};
use super::{Cause, Diagnosis};
use crate::Episode;

/// A result of more estimated tokens is bulky.
const BULKY_TOKENS: u64 = 4000;

/// One sign, over the episodes that have no score.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Waste {
    pub cause: Cause,
    pub kind: String,
    pub remedy: &'static str,
    pub episodes: usize,
    pub tasks: usize,
    /// How often it happened.
    pub times: usize,
    /// Of the model calls that it took. For a bulky result, its excess in each request that carried it.
    pub tokens: u64,
    pub examples: Vec<Example>,
}

#[derive(Default)]
pub(super) struct Wastes(BTreeMap<String, (Waste, BTreeSet<String>)>);

impl Wastes {
    /// Returns the first sign of each kind that it has counted.
    pub fn add(
        &mut self,
        episode: &Episode,
        steps: &[Step],
        signs: Vec<Diagnosis>,
    ) -> Vec<Diagnosis> {
        let costs = costs_of(episode);
        let mut priced = bulky_results(steps, &costs);
        let mut steps_counted = BTreeSet::new();
        for sign in signs
            .into_iter()
            .filter(|sign| steps_counted.insert((sign.kind.clone(), sign.step)))
        {
            let from_its_step = &costs[sign.step.saturating_sub(1).min(costs.len())..];
            // All that follows an unverified edit may have to be done again.
            let spent = if sign.kind == UNVERIFIED {
                from_its_step.len()
            } else {
                1
            };
            priced.push((
                sign,
                from_its_step
                    .iter()
                    .take(spent)
                    .map(|cost| cost.tokens)
                    .fold(0, u64::saturating_add),
            ));
        }
        let mut firsts: Vec<Diagnosis> = Vec::new();
        for (sign, tokens) in priced {
            let Diagnosis { cause, remedy, .. } = sign;
            let kind = sign.kind.clone();
            let empty = Waste {
                cause,
                kind,
                remedy,
                episodes: 0,
                tasks: 0,
                times: 0,
                tokens: 0,
                examples: Vec::new(),
            };
            let (waste, tasks) = self
                .0
                .entry(sign.kind.clone())
                .or_insert((empty, BTreeSet::new()));
            waste.times += 1;
            waste.tokens = waste.tokens.saturating_add(tokens);
            tasks.insert(episode.task.clone());
            waste.tasks = tasks.len();
            add_example(&mut waste.examples, &episode.task, &sign);
            if firsts.iter().all(|first| first.kind != sign.kind) {
                waste.episodes += 1;
                firsts.push(sign);
            }
        }
        firsts
    }

    /// The dearest first.
    pub fn finish(self) -> Vec<Waste> {
        let mut wastes: Vec<Waste> = self.0.into_values().map(|(waste, _)| waste).collect();
        wastes.sort_by_key(|waste| std::cmp::Reverse(waste.tokens));
        wastes
    }
}

/// One model call.
struct Cost {
    /// Input and output: as logged, or else estimated.
    tokens: u64,
    /// The calls that follow it before the context is next compacted.
    later_calls: u64,
}

fn costs_of(episode: &Episode) -> Vec<Cost> {
    let mut costs: Vec<Cost> = Vec::new();
    let mut context_tokens = episode.system.len() as u64 / 4;
    let mut context_start = 0;
    let mut close_context = |costs: &mut Vec<Cost>| {
        for (later_calls, cost) in (0..).zip(costs[context_start..].iter_mut().rev()) {
            cost.later_calls = later_calls;
        }
        context_start = costs.len();
    };
    for event in episode.transcript.events() {
        match event {
            Event::Generated { reply, .. } => {
                context_tokens += Message::Assistant(reply.clone()).estimate_tokens();
                let logged = reply.usage.input.saturating_add(reply.usage.output);
                costs.push(Cost {
                    tokens: if logged > 0 { logged } else { context_tokens },
                    later_calls: 0,
                });
            }
            Event::Compacted { digest, .. } => {
                context_tokens = episode.system.len() as u64 / 4
                    + digest.iter().map(Message::estimate_tokens).sum::<u64>();
                close_context(&mut costs);
            }
            other => context_tokens += other.received_message().map_or(0, Message::estimate_tokens),
        }
    }
    close_context(&mut costs);
    costs
}

fn bulky_results(steps: &[Step], costs: &[Cost]) -> Vec<(Diagnosis, u64)> {
    let mut found = Vec::new();
    for (step, cost) in steps.iter().zip(costs) {
        for action in step.actions() {
            let excess = action
                .result
                .map_or(0, Message::estimate_tokens)
                .saturating_sub(BULKY_TOKENS);
            if excess > 0 && cost.later_calls > 0 {
                let sign = Diagnosis::new(
                    Cause::Trajectory,
                    "carried a bulky result through later requests",
                    "shorten_result or compact",
                );
                found.push((
                    sign.at_call(step.number, action.call),
                    excess * cost.later_calls,
                ));
            }
        }
    }
    found
}
