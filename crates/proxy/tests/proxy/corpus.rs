//! The shared tool-call cases, through the proxy.

use serde_json::{Value, json};
use snaffle_wire::Protocol;

use crate::client::Client;
use crate::support::*;

const CASES: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../../shared/data/calls/cases.jsonl"
);

/// `1000.0` is `1000`.
fn plain(value: &Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() && number.as_f64().unwrap().fract() == 0.0 => {
            json!(number.as_f64().unwrap() as i64)
        }
        Value::Array(items) => items.iter().map(plain).collect(),
        Value::Object(fields) => Value::Object(
            fields
                .iter()
                .map(|(name, field)| (name.clone(), plain(field)))
                .collect(),
        ),
        other => other.clone(),
    }
}

#[tokio::test]
#[cfg_attr(not(has_shared_data), ignore = "../shared is absent")]
async fn every_shared_case_comes_out_right_whole_and_however_the_stream_is_cut() {
    let file = std::fs::read_to_string(CASES).unwrap();
    let rig = Rig::start(harness("")).await;
    let mut wrong = Vec::new();
    for (case, piece) in file
        .lines()
        .flat_map(|line| [0, 1, 7].map(|piece| (line.parse::<Value>().unwrap(), piece)))
    {
        let mut client = Client::new(Protocol::Chat, piece > 0);
        client.body["tools"] = case["tools"].clone();
        let mut message = case["reply"].clone();
        message["finish_reason"] = case["finish_reason"].clone();
        *rig.mock.piece.lock().unwrap() = piece;
        rig.mock.script.lock().unwrap().clear();
        rig.script([message, say("I give up.")]);
        let reply = client.ask(&rig).await;
        let calls: Value = reply
            .calls
            .iter()
            .map(|call| json!({"name": call.name, "arguments": call.arguments.value()}))
            .collect();
        let outcome = match (
            reply.calls.is_empty(),
            rig.mock.script.lock().unwrap().is_empty(),
        ) {
            (false, _) => json!({"outcome": "calls", "calls": calls}),
            (true, true) => json!({"outcome": "reject"}),
            (true, false) => {
                json!({"outcome": if reply.text == case["reply"]["content"].as_str().unwrap_or_default() { "text" } else { "changed" }})
            }
        };
        if plain(&outcome) != plain(&case["expect"]) {
            wrong.push(format!("{} in pieces of {piece}: {outcome}", case["id"]));
        }
    }
    assert_eq!(wrong, Vec::<String>::new());
}
