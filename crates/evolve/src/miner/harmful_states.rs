//! Policies read off failures: whenever a tool was used on a record in some state, that was a wrong write. Unlike
//! `records`, this needs only one success of the tool, which suits a model with few.

use std::collections::{BTreeMap, BTreeSet};

use snaffle_core::Layer;

use super::change::{Change, Rule, literal};
use super::corpus::Corpus;
use super::draft::Draft;
use super::records::{Fetched, MAX_STATES, StateGuard, fetched_before};
use crate::episode::scalars;
use crate::looking::only_reads;

/// The fewest tasks in which a tool must have done harm on records in its forbidden states.
const MIN_HARMED_TASKS: usize = 2;

/// One field of the records that an argument of a writing tool names.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Field<'e> {
    tool: &'e str,
    argument: &'e str,
    reader: &'e str,
    key: String,
    name: String,
}

#[derive(Default)]
struct States<'e> {
    /// Those in which the write did no harm.
    harmless: BTreeSet<String>,
    /// Those in which it came with harm, and in which tasks.
    harmful: BTreeMap<String, BTreeSet<&'e str>>,
}

/// A status is a word or two. Anything with a digit in it is data.
fn is_state(text: &str) -> bool {
    text.len() <= 20
        && text
            .chars()
            .all(|letter| letter.is_alphabetic() || "_- ".contains(letter))
}

fn states_at_writes<'e>(corpus: &Corpus<'e>) -> BTreeMap<Field<'e>, States<'e>> {
    let mut fields: BTreeMap<Field, States> = BTreeMap::new();
    for episode in corpus.evidence.history.iter().chain(corpus.solutions) {
        for (step, write) in episode.exchanges.iter().enumerate() {
            if write.failed() || only_reads(&write.call.name) {
                continue;
            }
            for (argument, value) in write.arguments() {
                let [value] = &scalars(value)[..] else {
                    continue;
                };
                let Some(Fetched {
                    reader,
                    key,
                    record,
                }) = fetched_before(episode, step, value)
                else {
                    continue;
                };
                for (name, state) in record {
                    let Some(state) = state.as_str().filter(|state| is_state(state)) else {
                        continue;
                    };
                    let field = Field {
                        tool: &write.call.name,
                        argument,
                        reader,
                        key: key.clone(),
                        name,
                    };
                    let states = fields.entry(field).or_default();
                    if episode.wrong_write {
                        states
                            .harmful
                            .entry(state.to_owned())
                            .or_default()
                            .insert(&episode.task);
                    } else if episode.success {
                        states.harmless.insert(state.to_owned());
                    }
                }
            }
        }
    }
    fields
}

pub(super) fn guards(corpus: &Corpus, _: &Draft) -> Option<Change> {
    let mut rules: Vec<Rule> = Vec::new();
    for (field, mut states) in states_at_writes(corpus) {
        states
            .harmful
            .retain(|state, _| !states.harmless.contains(state));
        let harmed: BTreeSet<&str> = states.harmful.values().flatten().copied().collect();
        // A field that differs in every record, such as a name, tells harm from success only by chance.
        let state_count = states.harmful.len() + states.harmless.len();
        let recurs = states.harmful.len() < harmed.len();
        if states.harmless.is_empty()
            || harmed.len() < MIN_HARMED_TASKS
            || state_count > MAX_STATES
            || !recurs
        {
            continue;
        }
        let forbidden: Vec<String> = states.harmful.keys().map(|state| literal(state)).collect();
        let guard = StateGuard {
            tool: field.tool,
            argument: field.argument,
            reader: field.reader,
            key: &field.key,
            field: &field.name,
            way_out: corpus
                .tools()
                .into_iter()
                .find(|tool| !only_reads(tool) && corpus.is_way_out(tool)),
        };
        let finding = format!(
            "{} was a wrong write when the {} was one of these",
            field.tool, field.name
        );
        rules.extend(guard.rules(
            corpus,
            &format!("not in [{}]", forbidden.join(", ")),
            harmed.len(),
            finding,
        ));
    }
    Change::of(
        "leave records alone in the states where a change did harm",
        Layer::Realization,
        rules,
    )
}
