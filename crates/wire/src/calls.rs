//! Spotting a call anywhere in an upstream's answer, without reading it as a reply.

use serde_json::Value;

use crate::Protocol;
use crate::json::{list, string};
use crate::responses::is_client_search;

/// The items of Responses that the client is to run.
const CLIENT_ITEMS: [&str; 6] = [
    "function_call",
    "custom_tool_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
    "computer_call",
];

fn is_set(value: &Value) -> bool {
    value.is_object() || !list(value).is_empty()
}

impl Protocol {
    /// Whether a whole response, or one event of a stream, has any part of a call for the client to run.
    pub fn holds_call(self, body: &Value) -> bool {
        match self {
            Self::Chat => list(&body["choices"])
                .iter()
                .flat_map(|choice| [&choice["message"], &choice["delta"]])
                .any(|message| {
                    is_set(&message["tool_calls"]) || message["function_call"].is_object()
                }),
            Self::Messages => list(&body["content"])
                .iter()
                .chain(list(&body["message"]["content"]))
                .chain([&body["content_block"]])
                .any(|block| block["type"] == "tool_use"),
            Self::Responses => list(&body["output"])
                .iter()
                .chain(list(&body["response"]["output"]))
                .chain([&body["item"]])
                .any(|item| {
                    CLIENT_ITEMS.contains(&string(&item["type"])) || is_client_search(item)
                }),
        }
    }

    /// Whether a response acts or ends in a way that a harness has no terms for. Rules would take it for a call to a
    /// tool that does not exist, or for an empty reply.
    pub fn is_beyond_harness(self, body: &Value) -> bool {
        match self {
            Self::Chat => {
                let choice = &body["choices"][0];
                let message = &body["choices"][0]["message"];
                list(&message["tool_calls"])
                    .iter()
                    .any(|call| call["function"].is_null() && call["type"] != "function")
                    || choice["finish_reason"] == "content_filter"
                    || is_set(&message["audio"])
                    || is_set(&message["images"])
            }
            Self::Messages => {
                list(&body["content"])
                    .iter()
                    .any(|block| block["toolset_name"].is_string())
                    || ["pause_turn", "refusal", "compaction"]
                        .contains(&string(&body["stop_reason"]))
            }
            Self::Responses => {
                let last = list(&body["output"]).last().unwrap_or(&Value::Null);
                let is_known = [
                    "",
                    "message",
                    "reasoning",
                    "function_call",
                    "custom_tool_call",
                ]
                .contains(&string(&last["type"]));
                !(is_known || is_client_search(last)) || last["content"][0]["type"] == "refusal"
            }
        }
    }

    /// Whether a whole response gives a reason for its end that does not fit its calls.
    pub fn mislabels_ending(self, body: &Value) -> bool {
        match self {
            Self::Chat => crate::chat::mislabels_ending(&body["choices"][0]),
            Self::Messages => body["stop_reason"] == "end_turn" && self.holds_call(body),
            Self::Responses => false,
        }
    }
}
