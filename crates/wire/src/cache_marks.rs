//! Marks for a prefix cache. Only what comes before a mark is cached, so one must outlive the turn that carried it.

use serde_json::{Value, json};

use crate::json::{list, set};

const MARK: &str = "cache_control";

/// The last mark on these messages or blocks.
pub(crate) fn find(parts: &[Value]) -> Option<&Value> {
    parts
        .iter()
        .rev()
        .find_map(|part| part.get(MARK).or_else(|| find(list(&part["content"]))))
}

/// Puts the mark at the end of a message.
pub(crate) fn put(message: &mut Value, mark: Value) {
    if let Some(text) = message["content"].as_str().filter(|text| !text.is_empty()) {
        set(message, "content", json!([{"type": "text", "text": text}]));
    }
    let last = message
        .get_mut("content")
        .and_then(Value::as_array_mut)
        .and_then(|blocks| blocks.last_mut());
    // A thought cannot be marked.
    if let Some(last) =
        last.filter(|block| block["type"] != "thinking" && block["type"] != "redacted_thinking")
    {
        set(last, MARK, mark);
    }
}
