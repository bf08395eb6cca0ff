//! An episode's changes against those that its task expected. Reads are left out: an agent may look where it likes.

use serde_json::Value;
use snaffle_core::Call;

use super::signs::Action;
use super::tools::{ToolKind, kind_of};
use super::{Cause, Diagnosis};

pub(super) fn departures(
    expected: &[Call],
    actions: &[Action],
    last_step: usize,
) -> Vec<Diagnosis> {
    let is_change = |call: &Call| kind_of(&call.name) == ToolKind::Writes;
    let mut extra: Vec<&Action> = actions
        .iter()
        .filter(|action| is_change(action.call) && !action.failed())
        .collect();
    let mut missing = Vec::new();
    for wanted in expected.iter().filter(|call| is_change(call)) {
        match extra.iter().position(|made| {
            made.call.name == wanted.name && differing(wanted, made.call).is_empty()
        }) {
            Some(place) => drop(extra.remove(place)),
            None => missing.push(wanted),
        }
    }
    let mut found = Vec::new();
    for wanted in missing {
        let namesakes = extra
            .iter()
            .enumerate()
            .filter(|(_, made)| made.call.name == wanted.name);
        match namesakes
            .min_by_key(|(_, made)| differing(wanted, made.call).len())
            .map(|(place, _)| place)
        {
            Some(place) => found.push(wrong_arguments(wanted, extra.remove(place))),
            None => {
                let sign = Diagnosis::new(
                    Cause::Trajectory,
                    "left out a change that the task expected",
                    "a runbook, or a skill with the procedure",
                );
                found.push(sign.at_call(last_step, wanted));
            }
        }
    }
    for made in extra {
        let sign = Diagnosis::new(
            Cause::Contract,
            "made a change that the task did not expect",
            "guard, with remember for the record",
        );
        found.push(sign.at_call(made.step, made.call));
    }
    found
}

/// Whether the task expected this very call.
pub(super) fn includes(expected: &[Call], made: &Call) -> bool {
    expected
        .iter()
        .any(|wanted| wanted.name == made.name && differing(wanted, made).is_empty())
}

fn wrong_arguments(wanted: &Call, made: &Action) -> Diagnosis {
    let show = |call: &Call, name: &str| {
        call.argument(name)
            .map_or("nothing".into(), Value::to_string)
    };
    let describe = |name: &str| {
        format!(
            "{name} was {}, not {}",
            show(made.call, name),
            show(wanted, name)
        )
    };
    let detail: Vec<String> = differing(wanted, made.call)
        .into_iter()
        .map(describe)
        .collect();
    let sign = Diagnosis::new(
        Cause::Contract,
        "made an expected change with wrong arguments",
        "grounded_argument, guard or tool_note",
    );
    sign.at_call(made.step, made.call)
        .at(made.step, format!("{}: {}", wanted.name, detail.join("; ")))
}

/// The names of the expected arguments that `made` does not give as expected.
fn differing<'c>(wanted: &'c Call, made: &Call) -> Vec<&'c str> {
    let arguments = wanted
        .arguments
        .value()
        .and_then(Value::as_object)
        .into_iter()
        .flatten();
    let differs = |(name, value): &(&String, &Value)| {
        !made
            .argument(name)
            .is_some_and(|given| satisfies(given, value))
    };
    arguments
        .filter(differs)
        .map(|(name, _)| name.as_str())
        .collect()
}

/// 2 is 2.0, and an object may have more fields than were expected.
fn satisfies(given: &Value, wanted: &Value) -> bool {
    match (given, wanted) {
        (Value::Number(given), Value::Number(wanted)) => given.as_f64() == wanted.as_f64(),
        (Value::Array(given), Value::Array(wanted)) => {
            given.len() == wanted.len()
                && wanted
                    .iter()
                    .all(|wanted| given.iter().any(|given| satisfies(given, wanted)))
        }
        (Value::Object(_), Value::Object(wanted)) => wanted
            .iter()
            .all(|(name, wanted)| satisfies(&given[name], wanted)),
        _ => given == wanted,
    }
}
