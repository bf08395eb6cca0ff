//! A refusal for a client that would parse a reply's text as JSON.

use serde_json::{Value, json};

use crate::json::set;
use crate::{Delta, Protocol, Request};

impl Request {
    /// If this asks for JSON and its protocol has a field for refusals, moves the text of a response from
    /// [`respond`](Self::respond) there. Returns what says the same in a stream.
    pub fn move_to_refusal_field(&self, response: &mut Value) -> Option<Delta> {
        let is_json =
            |format: &Value| format["type"] == "json_schema" || format["type"] == "json_object";
        match self.protocol() {
            Protocol::Chat if is_json(&self.body["response_format"]) => {
                let message = response.pointer_mut("/choices/0/message")?;
                let words = message.get_mut("content")?.take();
                set(message, "refusal", words.clone());
                let choice =
                    json!({"index": 0, "delta": {"refusal": words}, "finish_reason": null});
                Some(Delta::Native(json!({"choices": [choice]})))
            }
            Protocol::Responses if is_json(&self.body["text"]["format"]) => {
                let item = response.pointer_mut("/output/0")?;
                let part = item.pointer_mut("/content/0")?;
                *part = json!({"type": "refusal", "refusal": part["text"]});
                Some(Delta::Native(
                    json!({"type": "response.output_item.done", "item": item}),
                ))
            }
            _ => None,
        }
    }
}
