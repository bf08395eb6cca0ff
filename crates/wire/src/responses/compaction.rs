//! `/responses/compact` for an upstream that has no such route. The model writes a summary, which the client keeps in
//! the item that would hold OpenAI's encrypted one.

use serde_json::{Value, json};

use crate::chat::missing_part;
use crate::json::{carry, list, string};

/// Opens the content of an item that Snaffle has written.
const OWN: &str = "snaffle-summary:";
const REQUEST: &str = "The conversation above is about to be replaced by your summary of it. Write that summary, so that \
    the work can go on: the task, what has been learned, what has been changed, what failed, and what remains. Keep exact \
    names, paths and values. Call no tool.";

fn input_of(body: &Value) -> Vec<Value> {
    match body["input"].as_str() {
        Some(text) => vec![json!({"role": "user", "content": text})],
        None => list(&body["input"]).to_vec(),
    }
}

/// The Responses request that asks for a summary of the conversation in a request to compact.
pub fn request_for_summary(body: &Value) -> Value {
    let mut input = input_of(body);
    input.retain(|item| item["type"] != "additional_tools");
    input.push(json!({"role": "user", "content": REQUEST}));
    let mut request = json!({"input": input});
    carry(
        &mut request,
        body,
        &["model", "instructions", "previous_response_id"].map(|name| (name, name)),
    );
    request
}

/// The answer to a request to compact: the user's messages, and then the summary. `response` is the model's.
pub fn compacted(body: &Value, response: &Value, summary: &str) -> Value {
    let mut output = input_of(body);
    output.retain(|item| item["role"] == "user");
    for message in &mut output {
        message["type"] = json!("message");
        if let Some(text) = message["content"].as_str() {
            message["content"] = json!([{"type": "input_text", "text": text}]);
        }
    }
    let id = format!(
        "cmp_{}",
        string(&response["id"]).trim_start_matches("resp_")
    );
    output.push(
        json!({"type": "compaction", "id": id, "encrypted_content": format!("{OWN}{summary}")}),
    );
    let mut compacted = json!({"object": "response.compaction", "output": output});
    carry(
        &mut compacted,
        response,
        &["id", "created_at", "usage"].map(|name| (name, name)),
    );
    compacted
}

/// A compaction item as a part of a Chat Completions message.
pub(super) fn to_part(item: &Value) -> Value {
    match string(&item["encrypted_content"]).strip_prefix(OWN) {
        Some(summary) => {
            json!({"type": "text", "text": format!("A summary of the work so far:\n{summary}")})
        }
        None => missing_part("another provider's summary of the work so far"),
    }
}
