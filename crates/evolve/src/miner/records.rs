//! Policies read off solutions: a tool was only ever used on records in one state.

use std::collections::BTreeSet;

use serde_json::{Map, Value};
use snaffle_core::Layer;

use super::change::{Change, Rule, literal, member, verbatim};
use super::corpus::{Corpus, ENOUGH, commonest};
use super::draft::Draft;
use crate::episode::scalars;
use crate::provenance::{Slot, Use};
use crate::{Episode, Exchange};

/// A field with more values than this is data, not a state.
const MAX_STATES: usize = 8;

type Record = Map<String, Value>;

fn record(exchange: &Exchange) -> Option<Record> {
    serde_json::from_str(&exchange.result).ok()
}

pub(super) fn record_guards(corpus: &Corpus, _: &Draft) -> Option<Change> {
    let rules = corpus.slots.iter().filter_map(|slot| guards(corpus, slot)).flatten();
    Change::of("act only on records in the right state", Layer::Realization, rules.collect())
}

/// The newest record that was fetched by the value: the tool that gave it, its key, and its fields.
fn fetched<'e>(used: &Use<'e>) -> Option<(&'e str, String, Record)> {
    let is_value = |value: &Value| scalars(value) == [used.value.as_str()];
    let earlier = used.episode.exchanges[..used.step].iter().rev();
    earlier.filter(|earlier| earlier.arguments().any(|(_, value)| is_value(value))).find_map(|earlier| {
        let record = record(earlier)?;
        let key = record.iter().find(|(_, value)| is_value(value))?.0.clone();
        Some((earlier.call.name.as_str(), key, record))
    })
}

fn guards(corpus: &Corpus, slot: &Slot) -> Option<Vec<Rule>> {
    let records: Vec<_> = slot.uses.iter().filter_map(fetched).collect();
    let (reader, key, first) = records.first().filter(|_| records.len() >= ENOUGH)?;
    let mut rules = Vec::new();
    for (field, value) in first {
        let Some(state) = value.as_str() else { continue };
        let states = |solution: &Episode| -> Vec<String> {
            let read = solution.exchanges.iter().filter(|exchange| exchange.call.name == *reader).filter_map(record);
            read.filter_map(|record| Some(record.get(field)?.as_str()?.to_owned())).collect()
        };
        let known: BTreeSet<String> = corpus.solutions.iter().flat_map(states).collect();
        if !(2..=MAX_STATES).contains(&known.len())
            || records.iter().any(|(.., record)| record.get(field) != Some(value))
        {
            continue;
        }
        let otherwise = corpus.solutions.iter().filter(|solution| states(solution).iter().any(|other| other != state));
        let endings = otherwise.filter_map(|solution| Some(solution.exchanges.last()?.call.name.as_str()));
        let way_out = commonest(endings.filter(|tool| corpus.is_way_out(tool))).map(|(tool, _)| tool);

        let id = format!("{} | string", member("args", slot.argument));
        let current = member(&format!("records[{id}]"), field);
        let advice = way_out.map(|tool| format!(" Call {}.", verbatim(tool))).unwrap_or_default();
        let message = format!("The {} is {{{{ {current} }}}}, so this is not allowed.{advice}", verbatim(field));
        rules.push(
            Rule::new(format!("remember-{reader}"), "remember")
                .set("tools", vec![*reader])
                .set("key", key.as_str())
                .because(corpus.calling(reader).len(), format!("{reader} gave a record that later calls depended on")),
        );
        rules.push(
            Rule::new(format!("{}-needs-{field}", slot.tool), "guard")
                .set("tools", vec![slot.tool])
                .set("when", format!("({id}) in records"))
                .set("require", format!("{current} == {}", literal(state)))
                .set_some("instead", way_out.map(|tool| vec![tool]))
                .set("message", message)
                .set("retry", "constrain")
                .because(records.len(), format!("{} was used, and the {field} was {state} every time", slot.tool)),
        );
    }
    Some(rules)
}
