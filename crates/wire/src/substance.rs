//! What of a request decides its reply.

use serde_json::Value;

use crate::Protocol;
use crate::json::remove;

/// Fields that name a session or a user, and differ between two runs of one task.
const LABELS: [&str; 5] = [
    "metadata",
    "client_metadata",
    "prompt_cache_key",
    "safety_identifier",
    "user",
];
const ID_FIELDS: [&str; 4] = ["id", "call_id", "tool_call_id", "tool_use_id"];

/// A body without its labels, and without the ids of its calls, which servers and clients draw at random.
pub fn substance(protocol: Protocol, mut body: Value) -> Value {
    for label in LABELS {
        remove(&mut body, label);
    }
    for item in items(&mut body, protocol.dialect().conversation()) {
        // Such an item is nothing but its id.
        if item["type"] == "item_reference" {
            continue;
        }
        remove_ids(item);
        for list in ["tool_calls", "content"] {
            for part in items(item, list) {
                remove_ids(part);
            }
        }
    }
    body
}

fn items<'v>(holder: &'v mut Value, field: &str) -> &'v mut [Value] {
    holder
        .get_mut(field)
        .and_then(Value::as_array_mut)
        .map_or(&mut [], Vec::as_mut_slice)
}

fn remove_ids(object: &mut Value) {
    for field in ID_FIELDS {
        remove(object, field);
    }
}
