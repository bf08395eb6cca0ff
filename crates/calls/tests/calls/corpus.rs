//! Scores the shared case file, which lives outside the repository.

use serde_json::{Value, json};
use snaffle_calls::{RawCall, Toolset};

use crate::support::{Outcome, handle};

const CASES: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../../shared/data/calls/cases.jsonl"
);

#[test]
#[cfg_attr(not(has_shared_data), ignore = "../shared is absent")]
fn shared_cases_score_97_percent_with_no_wrong_call() {
    let file = std::fs::read_to_string(CASES).unwrap();
    let (mut total, mut correct, mut wrong_calls) = (0, 0, 0);
    for line in file.lines() {
        let case: Value = line.parse().unwrap();
        let outcome = run(&case);
        let expected = &case["expect"];
        let is_correct = match &outcome {
            Outcome::Text => expected["outcome"] == "text",
            Outcome::Refused(_) => expected["outcome"] == "reject",
            Outcome::Calls(calls) => same(
                calls,
                &list(&expected["calls"])
                    .map(|call| json!([call["name"], call["arguments"]]))
                    .collect(),
            ),
        };
        total += 1;
        correct += usize::from(is_correct);
        wrong_calls += usize::from(!is_correct && matches!(outcome, Outcome::Calls(_)));
        if !is_correct {
            println!("{}: {outcome:?}", case["id"]);
        }
    }
    println!("{correct} of {total} correct, {wrong_calls} with a wrong call");
    assert_eq!(wrong_calls, 0);
    assert!(total > 0 && correct * 100 >= total * 97);
}

fn run(case: &Value) -> Outcome {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let functions = |items| list(items).map(|item| &item["function"]);
    let tools = Toolset::new(
        functions(&case["tools"]).map(|tool| (text(&tool["name"]), tool["parameters"].clone())),
    );
    let reply = &case["reply"];
    let calls = functions(&reply["tool_calls"]).map(|call| RawCall {
        name: text(&call["name"]),
        arguments: text(&call["arguments"]),
    });
    let cut_off = case["finish_reason"] == "length";
    handle(
        &tools,
        &text(&reply["content"]),
        reply["reasoning_content"].as_str(),
        calls.collect(),
        cut_off,
    )
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Equality in which `1000` is `1000.0`, but large integers must be exact.
fn same(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        (Value::Number(a), Value::Number(b)) => {
            a == b || a.as_f64() == b.as_f64() && a.as_f64().is_some_and(|a| a.abs() < 9e15)
        }
        _ => left == right,
    }
}
