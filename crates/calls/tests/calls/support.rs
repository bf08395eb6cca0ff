//! A caller's loop, and the tools that the invented cases use.

use serde_json::{Value, json};
use snaffle_calls::{RawCall, Repair, Rescue, Toolset};

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Text,
    /// A list of `[name, arguments]`.
    Calls(Value),
    Refused(String),
}

pub fn handle(
    tools: &Toolset,
    content: &str,
    reasoning: Option<&str>,
    mut calls: Vec<RawCall>,
    cut_off: bool,
) -> Outcome {
    if calls.is_empty() {
        match tools.rescue(content, reasoning, cut_off) {
            Rescue::Text => return Outcome::Text,
            Rescue::Refused { reason } => return Outcome::Refused(reason),
            Rescue::Calls { calls: rescued, .. } => calls = rescued,
        }
    }
    let mut handed_on = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        handed_on.push(
            match tools.repair(
                &call.name,
                &call.arguments,
                cut_off && index + 1 == calls.len(),
            ) {
                Repair::Valid => json!([call.name, call.arguments.parse::<Value>().unwrap()]),
                Repair::Repaired {
                    name, arguments, ..
                } => json!([name, arguments]),
                Repair::Refused { reason } => return Outcome::Refused(reason),
            },
        );
    }
    Outcome::Calls(handed_on.into())
}

pub fn reply(content: &str) -> Outcome {
    handle(&tools(), content, None, Vec::new(), false)
}

pub fn call(tools: &Toolset, name: &str, arguments: &str) -> Outcome {
    handle(
        tools,
        "",
        None,
        vec![RawCall {
            name: name.into(),
            arguments: arguments.into(),
        }],
        false,
    )
}

pub fn one_tool(schema: Value) -> Toolset {
    Toolset::new([("tool".to_owned(), schema)])
}

pub fn tools() -> Toolset {
    let (string, integer) = (json!({"type": "string"}), json!({"type": "integer"}));
    let tools = [
        (
            "find_train",
            json!({"to": string, "seats": integer}),
            json!(["to"]),
        ),
        (
            "save_note",
            json!({"title": string, "body": string}),
            json!(["title", "body"]),
        ),
        (
            "tag_photo",
            json!({"id": integer, "tags": {"type": "array", "items": string}}),
            json!(["id"]),
        ),
        ("ping", json!({}), json!([])),
    ];
    Toolset::new(tools.map(|(name, properties, required)| {
        let schema =
            json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        (name.to_owned(), schema)
    }))
}

/// Checks every case before failing, so that one run shows all that is wrong.
#[track_caller]
pub fn assert_replies(contents: &[&str], is_right: impl Fn(&Outcome) -> bool) {
    let outcomes = contents.iter().map(|content| (content, reply(content)));
    let wrong: Vec<String> = outcomes
        .filter(|(_, outcome)| !is_right(outcome))
        .map(|pair| format!("{pair:?}"))
        .collect();
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

/// Property tests run from a fixed seed, so that a failure repeats.
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

/// Text made of the pieces of calls, which meet the readers far more often than random bytes do.
pub fn fragments() -> impl proptest::strategy::Strategy<Value = String> {
    use proptest::prelude::*;
    let pieces = vec![
        "<tool_call>",
        "</tool_call>",
        "<think>",
        "</think>",
        "<function=ping>",
        "</function>",
        "<parameter=to>",
        "</parameter>",
        "```",
        "```json\n",
        "`",
        "\n",
        "\n",
        " ",
        "> ",
        "\"",
        "\\",
        "{",
        "}",
        "[",
        "]",
        "(",
        ")",
        ",",
        ":",
        "<",
        "é",
        "｜",
        "日本",
        "ping",
        "ping()",
        "Let me look. ",
        "For example:",
        "Action: ",
        "Action Input: ",
        "to=functions.",
        "<|channel|>",
        "analysis",
        "assistant",
        "<|end|>",
        "<|start|>",
        "<|message|>",
        "to=self",
        "<|open|>",
        "]<]minimax[>[",
        "[TOOL_CALLS]",
        "[ARGS]",
        "<code>",
        "</code>",
        "<ping>",
        "</ping>",
        "Observation:",
        "<arg_key>",
        "<|\"|>",
        "\\ud83d",
        "12",
        r#"{"name": "ping", "arguments": {}}"#,
        r#"<tool_call>{"name": "ping"}</tool_call>"#,
    ];
    prop::collection::vec(prop::sample::select(pieces), 0..14).prop_map(|pieces| pieces.concat())
}
