//! Policies read off solutions: a tool was only ever used on records in one state.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use snaffle_core::Layer;

use super::change::{Change, Rule, literal, member, verbatim};
use super::corpus::{Corpus, ENOUGH, commonest};
use super::draft::Draft;
use crate::episode::scalars;
use crate::provenance::Slot;
use crate::{Episode, Exchange};

/// A field with more values than this is data, not a state.
pub(super) const MAX_STATES: usize = 8;

type Record = Map<String, Value>;

pub(super) fn record_guards(corpus: &Corpus, _: &Draft) -> Option<Change> {
    let rules = corpus
        .slots
        .iter()
        .filter_map(|slot| guards(corpus, slot))
        .flatten();
    Change::of(
        "act only on records in the right state",
        Layer::Realization,
        rules.collect(),
    )
}

pub(super) struct Fetched<'e> {
    /// The tool that gave the record.
    pub reader: &'e str,
    /// The field that it was fetched by.
    pub key: String,
    pub record: Record,
}

/// The newest record that was fetched by `value` before this step.
pub(super) fn fetched_before<'e>(
    episode: &'e Episode,
    step: usize,
    value: &str,
) -> Option<Fetched<'e>> {
    let is_value = |other: &Value| scalars(other) == [value];
    let earlier = episode.exchanges[..step].iter().rev();
    earlier
        .filter(|earlier| earlier.arguments().any(|(_, other)| is_value(other)))
        .find_map(|earlier| {
            let record = earlier.record()?;
            let key = record.iter().find(|(_, other)| is_value(other))?.0.clone();
            Some(Fetched {
                reader: &earlier.call.name,
                key,
                record,
            })
        })
}

/// A guard on one field of the record that a call's argument names.
pub(super) struct StateGuard<'g> {
    pub tool: &'g str,
    pub argument: &'g str,
    pub reader: &'g str,
    pub key: &'g str,
    pub field: &'g str,
    /// The tool to call in its place.
    pub way_out: Option<&'g str>,
}

impl StateGuard<'_> {
    /// `test` is what the field must meet, such as `== 'open'`.
    pub fn rules(&self, corpus: &Corpus, test: &str, support: usize, finding: String) -> [Rule; 2] {
        let Self {
            tool,
            reader,
            field,
            way_out,
            ..
        } = *self;
        let id = format!("{} | string", member("args", self.argument));
        let current = member(&format!("records[{id}]"), field);
        let advice = match way_out {
            Some(tool) => format!("Call {}.", verbatim(tool)),
            None => "Change nothing, and decline the request with that reason.".to_owned(),
        };
        let message = format!(
            "The {} is {{{{ {current} }}}}, so this is not allowed. {advice}",
            verbatim(field)
        );
        let remember = Rule::new(format!("remember-{reader}"), "remember")
            .set("tools", vec![reader])
            .set("key", self.key)
            .because(
                corpus.calling(reader).len(),
                format!("{reader} gave a record that later calls depended on"),
            );
        let guard = Rule::new(format!("{tool}-needs-{field}"), "guard")
            .set("tools", vec![tool])
            .set("when", format!("({id}) in records"))
            .set("require", format!("{current} {test}"))
            .set_some("instead", way_out.map(|tool| vec![tool]))
            .set("message", message)
            // A demand for a call would push the model to another write, where words may be the right reply.
            .set(
                "retry",
                if way_out.is_some() {
                    "constrain"
                } else {
                    "explain"
                },
            )
            .because(support, finding);
        [remember, guard]
    }
}

fn guards(corpus: &Corpus, slot: &Slot) -> Option<Vec<Rule>> {
    let records: Vec<Fetched> = slot
        .uses
        .iter()
        .filter_map(|used| fetched_before(used.episode, used.step, &used.value))
        .collect();
    if records.len() < ENOUGH {
        return None;
    }
    let Fetched {
        reader,
        key,
        record: first,
    } = records.first()?;
    let mut rules = Vec::new();
    for (field, value) in first {
        let Some(state) = value.as_str() else {
            continue;
        };
        let states = |solution: &Episode| -> Vec<String> {
            let read = solution
                .exchanges
                .iter()
                .filter(|exchange| exchange.call.name == *reader)
                .filter_map(Exchange::record);
            read.filter_map(|record| Some(record.get(field)?.as_str()?.to_owned()))
                .collect()
        };
        // A model that never handles the other states shows them only in its failures.
        let known: BTreeSet<String> = corpus
            .solutions
            .iter()
            .chain(corpus.evidence.history)
            .flat_map(states)
            .collect();
        if !(2..=MAX_STATES).contains(&known.len())
            || records
                .iter()
                .any(|fetched| fetched.record.get(field) != Some(value))
        {
            continue;
        }
        let otherwise = corpus
            .solutions
            .iter()
            .filter(|solution| states(solution).iter().any(|other| other != state));
        let endings =
            otherwise.filter_map(|solution| Some(solution.exchanges.last()?.call.name.as_str()));
        let way_out =
            commonest(endings.filter(|tool| corpus.is_way_out(tool))).map(|(tool, _)| tool);

        let guard = StateGuard {
            tool: slot.tool,
            argument: slot.argument,
            reader,
            key,
            field,
            way_out,
        };
        let finding = format!(
            "{} was used, and the {field} was {state} every time",
            slot.tool
        );
        rules.extend(guard.rules(
            corpus,
            &format!("== {}", literal(state)),
            records.len(),
            finding,
        ));
    }
    Some(rules)
}
