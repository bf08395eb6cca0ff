//! What a response holds besides text, thoughts and calls of the client's functions.

use serde_json::Value;

use crate::Protocol;
use crate::json::{list, string};

impl Protocol {
    /// Whether a response that may look empty as a reply says or does something all the same.
    pub(crate) fn holds_unread(self, body: &Value) -> bool {
        let is_other = |item: &Value, known: &[&str]| !known.contains(&string(&item["type"]));
        match self {
            Self::Chat => {
                let choice = &body["choices"][0];
                let message = &choice["message"];
                choice["finish_reason"] == "content_filter"
                    || !string(&message["refusal"]).is_empty()
                    || message["audio"].is_object()
                    || message["function_call"].is_object()
                    || !list(&message["images"]).is_empty()
                    || list(&message["content"])
                        .iter()
                        .any(|part| is_other(part, &["text", "thinking"]))
                    || list(&message["tool_calls"])
                        .iter()
                        .any(|call| !call["function"].is_object())
            }
            Self::Messages => {
                let known = ["text", "thinking", "redacted_thinking", "tool_use"];
                [
                    "refusal",
                    "pause_turn",
                    "stop_sequence",
                    "model_context_window_exceeded",
                ]
                .contains(&string(&body["stop_reason"]))
                    || list(&body["content"])
                        .iter()
                        .any(|block| is_other(block, &known))
            }
            Self::Responses => {
                let known = ["message", "reasoning", "function_call", "custom_tool_call"];
                let refuses = |item: &Value| {
                    list(&item["content"])
                        .iter()
                        .any(|part| part["type"] == "refusal")
                };
                ["queued", "in_progress"].contains(&string(&body["status"]))
                    || body["incomplete_details"]["reason"] == "content_filter"
                    || list(&body["output"])
                        .iter()
                        .any(|item| is_other(item, &known) || refuses(item))
            }
        }
    }
}
