//! Past calls and their results, which an interrupted or compacted session leaves out of step.

use std::collections::{HashMap, VecDeque};

use serde_json::{Value, json};

use super::{conversation, items, rewrite};
use crate::Protocol;
use crate::json::{list, object_arguments_text, read_call, set, string, text_of};

const NO_RESULT: &str = "[This call got no result.]";

pub(super) fn make_arguments_objects(body: &mut Value) {
    let mend = |holder: &mut Value| {
        let text = holder["arguments"].as_str().unwrap_or_default();
        if !serde_json::from_str::<Value>(text).is_ok_and(|arguments| arguments.is_object()) {
            set(
                holder,
                "arguments",
                object_arguments_text(&read_call("", "", &holder["arguments"])),
            );
        }
    };
    for item in conversation(body) {
        if item["type"] == "function_call" {
            mend(item);
        }
        for function in items(item, "tool_calls")
            .iter_mut()
            .filter_map(|call| call.get_mut("function"))
        {
            mend(function);
        }
    }
}

/// Every call is followed at once by one result. A result without a call is quoted in a user's turn.
pub(super) fn pair_results(body: &mut Value, protocol: Protocol) {
    match protocol {
        Protocol::Chat => rewrite(body, "messages", |messages| pair(messages, &CHAT)),
        // The calls are then on the server.
        Protocol::Responses
            if !body["previous_response_id"].is_null() || !body["conversation"].is_null() => {}
        Protocol::Responses => rewrite(body, "input", |input| pair(input, &RESPONSES)),
        Protocol::Messages => rewrite(body, "messages", |messages| {
            join_user_turns(pair(split(messages), &MESSAGES))
        }),
    }
}

/// How a protocol writes calls and results.
struct Form {
    calls: fn(&Value) -> Vec<&str>,
    /// If the item is a result: its call's id, and its content.
    result: fn(&Value) -> Option<(&str, &Value)>,
    missing: fn(&str) -> Value,
}

const CHAT: Form = Form {
    calls: |message| {
        list(&message["tool_calls"])
            .iter()
            .map(|call| string(&call["id"]))
            .collect()
    },
    result: |message| {
        (message["role"] == "tool").then(|| (string(&message["tool_call_id"]), &message["content"]))
    },
    missing: |id| json!({"role": "tool", "tool_call_id": id, "content": NO_RESULT}),
};
const RESPONSES: Form = Form {
    calls: |item| {
        Vec::from_iter((item["type"] == "function_call").then(|| string(&item["call_id"])))
    },
    result: |item| {
        (item["type"] == "function_call_output")
            .then(|| (string(&item["call_id"]), &item["output"]))
    },
    missing: |id| json!({"type": "function_call_output", "call_id": id, "output": NO_RESULT}),
};
/// For messages that have been [`split`].
const MESSAGES: Form = Form {
    calls: |message| {
        let calls = list(&message["content"])
            .iter()
            .filter(|block| block["type"] == "tool_use");
        calls.map(|call| string(&call["id"])).collect()
    },
    result: |message| {
        let block = &message["content"][0];
        (block["type"] == "tool_result").then(|| (string(&block["tool_use_id"]), &block["content"]))
    },
    missing: |id| json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": NO_RESULT}]}),
};

fn pair(items: Vec<Value>, form: &Form) -> Vec<Value> {
    // For each item with calls, the places of their results. Ids may recur, so a result answers the latest call.
    let mut results_of: HashMap<usize, Vec<usize>> = HashMap::new();
    let mut waiting: HashMap<&str, VecDeque<usize>> = HashMap::new();
    let mut has_call = vec![false; items.len()];
    for (place, item) in items.iter().enumerate() {
        for id in (form.calls)(item) {
            waiting.entry(id).or_default().push_back(place);
        }
        if let Some(caller) =
            (form.result)(item).and_then(|(id, _)| waiting.get_mut(id)?.pop_back())
        {
            results_of.entry(caller).or_default().push(place);
            has_call[place] = true;
        }
    }

    let mut paired = Vec::new();
    let mut due = Vec::new();
    for (place, item) in items
        .iter()
        .enumerate()
        .filter(|(place, _)| !has_call[*place])
    {
        paired.push(match (form.result)(item) {
            Some((_, content)) => {
                json!({"role": "user", "content": format!("[A tool's result:]\n{}", text_of(content))})
            }
            None => item.clone(),
        });
        let results: Vec<&Value> = results_of
            .get(&place)
            .into_iter()
            .flatten()
            .map(|place| &items[*place])
            .collect();
        let is_answered = |id: &&str| {
            results
                .iter()
                .filter_map(|item| (form.result)(item))
                .any(|(other, _)| other == *id)
        };
        due.extend(results.iter().copied().cloned());
        due.extend(
            (form.calls)(item)
                .into_iter()
                .filter(|id| !is_answered(id))
                .map(form.missing),
        );
        // In Responses, each of a turn's calls is an item of its own.
        if items
            .get(place + 1)
            .is_none_or(|next| next["type"] != "function_call")
        {
            paired.append(&mut due);
        }
    }
    paired
}

/// Gives each block of a user's turn with results a message of its own.
fn split(messages: Vec<Value>) -> Vec<Value> {
    let mut split = Vec::new();
    for message in messages {
        let blocks = list(&message["content"]);
        if blocks.iter().any(|block| block["type"] == "tool_result") {
            split.extend(
                blocks
                    .iter()
                    .map(|block| json!({"role": "user", "content": [block]})),
            );
        } else {
            split.push(message);
        }
    }
    split
}

/// Joins what follows a result to the result's message.
fn join_user_turns(messages: Vec<Value>) -> Vec<Value> {
    let mut joined: Vec<Value> = Vec::new();
    for message in messages {
        let open = joined
            .last_mut()
            .filter(|last| (MESSAGES.result)(last).is_some() && message["role"] == "user");
        match (
            open.and_then(|last| last["content"].as_array_mut()),
            &message["content"],
        ) {
            (Some(blocks), Value::Array(more)) => blocks.extend_from_slice(more),
            _ => joined.push(message),
        }
    }
    joined
}
