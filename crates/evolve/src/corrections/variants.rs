//! The calls of an episode, with its first fault corrected in each way that the conversation and the tools suggest.

use serde_json::{Map, Value, json};
use snaffle_core::{Call, Tool, mentions};

use crate::diagnosis::tools::is_named_as_way_out;
use crate::episode::scalars;
use crate::looking::{is_write, look_ups};
use crate::{Episode, Exchange};

const REASON: &str = "The policy does not allow this.";

/// The likeliest come first.
pub(super) fn variants(episode: &Episode) -> Vec<Vec<Call>> {
    let exchanges = &episode.exchanges;
    if !episode.is_flawless()
        && let Some(step) = exchanges.iter().position(Exchange::failed)
    {
        return after_failed_call(episode, step);
    }
    if let Some(calls) = with_look(episode) {
        return vec![calls];
    }
    match exchanges.iter().position(is_write) {
        Some(step) if !episode.is_flawless() => after_wrong_write(episode, step),
        _ => Vec::new(),
    }
}

fn calls_of(exchanges: &[Exchange]) -> Vec<Call> {
    let accepted = exchanges.iter().filter(|exchange| !exchange.failed());
    accepted.map(|exchange| exchange.call.clone()).collect()
}

/// The calls before `step`, and then these. What the model did afterwards was its answer to the fault.
fn up_to(episode: &Episode, step: usize, rest: impl IntoIterator<Item = Call>) -> Vec<Call> {
    let mut calls = calls_of(&episode.exchanges[..step]);
    calls.extend(rest);
    calls
}

/// With a look at the record before the first write that had none. `None` if every write had one.
pub(super) fn with_look(episode: &Episode) -> Option<Vec<Call>> {
    for (step, write) in episode.exchanges.iter().enumerate() {
        if !is_write(write) {
            continue;
        }
        for (reader, key) in look_ups(&episode.tools) {
            let Some(value) = write.call.argument(key) else {
                continue;
            };
            let has_looked = episode.exchanges[..step].iter().any(|earlier| {
                earlier.call.name == reader.name && earlier.call.argument(key) == Some(value)
            });
            if !has_looked {
                let mut calls = up_to(episode, step, [look(reader, key, value)]);
                calls.extend(calls_of(&episode.exchanges[step..]));
                return Some(calls);
            }
        }
    }
    None
}

fn look(reader: &Tool, key: &str, value: &Value) -> Call {
    Call::new("", &reader.name, json!({key: value}))
}

/// The call may have had a part of an id, an id that was made up, or something that an id has to be looked up by.
fn after_failed_call(episode: &Episode, step: usize) -> Vec<Vec<Call>> {
    let failed = &episode.exchanges[step];
    let fetched = fetched_fields(&episode.exchanges[..step]);
    let (mut replaced, mut looked_up) = (Vec::new(), Vec::new());
    for (argument, value) in failed.arguments() {
        let Some(text) = value.as_str() else { continue };
        let named_alike = fetched.iter().filter(|(name, _)| name == argument);
        let mut others: Vec<Value> = named_alike.map(|(_, other)| other.clone()).collect();
        others.extend(words_around(&episode.request, text));
        for other in others.into_iter().filter(|other| other != value) {
            replaced.push(up_to(
                episode,
                step,
                [with_argument(failed, argument, other)],
            ));
        }
        if step == 0 && mentions(&episode.request, text) {
            for (reader, key) in look_ups(&episode.tools) {
                if key != argument {
                    looked_up.push(vec![look(reader, key, value), failed.call.clone()]);
                }
            }
        }
    }
    if replaced.is_empty() {
        looked_up
    } else {
        replaced
    }
}

/// The write may have had a number that was guessed, or it should not have been made at all.
fn after_wrong_write(episode: &Episode, step: usize) -> Vec<Vec<Call>> {
    let write = &episode.exchanges[step];
    let earlier = &episode.exchanges[..step];
    let mut variants = Vec::new();
    for (argument, value) in write.arguments().filter(|(_, value)| value.is_number()) {
        if scalars(value)
            .iter()
            .any(|text| mentions(&episode.request, text))
        {
            continue;
        }
        for (_, other) in fetched_fields(earlier) {
            if other.is_number() && other != *value {
                let mut calls = up_to(episode, step, [with_argument(write, argument, other)]);
                calls.extend(calls_of(&episode.exchanges[step + 1..]));
                variants.push(calls);
            }
        }
    }
    if episode.wrong_write {
        let way_out = episode.tools.iter().find_map(call_of_way_out);
        variants.push(up_to(episode, step, way_out));
    }
    variants
}

fn call_of_way_out(tool: &Tool) -> Option<Call> {
    if !is_named_as_way_out(&tool.name) {
        return None;
    }
    let required = tool.parameters["required"].as_array().into_iter().flatten();
    let arguments: Map<String, Value> = required
        .filter_map(Value::as_str)
        .map(|name| (name.to_owned(), REASON.into()))
        .collect();
    Some(Call::new("", &tool.name, arguments.into()))
}

fn with_argument(exchange: &Exchange, argument: &str, value: Value) -> Call {
    let mut arguments: Map<String, Value> = exchange
        .arguments()
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    arguments.insert(argument.to_owned(), value);
    Call::new("", &exchange.call.name, arguments.into())
}

/// The fields of the records among these results, newest first.
fn fetched_fields(exchanges: &[Exchange]) -> Vec<(String, Value)> {
    let accepted = exchanges.iter().rev().filter(|exchange| !exchange.failed());
    accepted.filter_map(Exchange::record).flatten().collect()
}

/// The words of the request that hold `part`, as `A-17` holds `17`.
fn words_around(request: &str, part: &str) -> Vec<Value> {
    let words = request
        .split_whitespace()
        .map(|word| word.trim_matches(|letter: char| !letter.is_alphanumeric()));
    words
        .filter(|word| !part.is_empty() && word.contains(part))
        .map(Value::from)
        .collect()
}
