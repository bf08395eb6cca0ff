//! Chat Completions chunks.

use serde_json::{Value, json};

use super::REASONING_FIELDS;
use super::fragments::Fragments;
use super::response::{text_of, thought_in};
use crate::json::{append_item, append_string, list, merge, remove, set, string};
use crate::sse::write_data;
use crate::stream::{Assemble, Delta, Emit};

pub(super) struct Assembler {
    envelope: Value,
    choice: Value,
    message: Value,
    calls: Fragments,
    /// A call in the form that came before `tool_calls`.
    legacy_call: Fragments,
    started: bool,
}

impl Default for Assembler {
    fn default() -> Self {
        Self {
            envelope: json!({}),
            choice: json!({"index": 0}),
            message: json!({"role": "assistant", "content": null}),
            calls: Fragments::default(),
            legacy_call: Fragments::default(),
            started: false,
        }
    }
}

impl Assembler {
    /// Takes out of `delta` all that must wait until the reply has been judged.
    fn hold_calls(&mut self, delta: &mut Value) {
        match remove(delta, "tool_calls") {
            Value::Array(fragments) => {
                for fragment in fragments {
                    self.calls.push(fragment);
                }
            }
            fragment @ Value::Object(_) => self.calls.push(fragment),
            _ => {}
        }
        if let function @ Value::Object(_) = remove(delta, "function_call") {
            self.legacy_call.push(json!({"function": function}));
        }
    }

    /// OpenRouter streams each of its `reasoning_details` in pieces, and wants it back whole.
    fn add_item(&mut self, name: &str, item: &Value) {
        let last = self
            .message
            .get_mut(name)
            .and_then(Value::as_array_mut)
            .and_then(|items| items.last_mut());
        match last {
            Some(last)
                if item["type"] == "reasoning.text"
                    && last["type"] == item["type"]
                    && last["index"] == item["index"] =>
            {
                let mut rest = item.clone();
                append_string(last, "text", string(&remove(&mut rest, "text")));
                merge(last, &rest);
            }
            _ => append_item(&mut self.message, name, item.clone()),
        }
    }
}

impl Assemble for Assembler {
    fn push(&mut self, mut chunk: Value, deltas: &mut Vec<Delta>) {
        let mut choice = remove(&mut chunk, "choices")
            .get_mut(0)
            .map(Value::take)
            .unwrap_or_default();
        merge(&mut self.envelope, &chunk);
        if !choice.is_object() {
            return;
        }
        let mut delta = remove(&mut choice, "delta");
        let whole = remove(&mut choice, "message");
        // Some servers answer a request for a stream with one event that holds the whole reply.
        if !self.started && delta.is_null() {
            delta = whole;
        }
        let logprobs = remove(&mut choice, "logprobs");
        if choice["finish_reason"] == "" {
            remove(&mut choice, "finish_reason");
        }
        merge(&mut self.choice, &choice);
        remove(&mut delta, "role");
        self.hold_calls(&mut delta);
        let content = remove(&mut delta, "content");
        let thought = thought_in(&content);
        if !thought.is_empty() {
            append_string(&mut delta, "reasoning_content", &thought);
        }

        let mut has_more = !logprobs.is_null();
        for (name, value) in delta
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null())
        {
            has_more = true;
            match value {
                Value::String(more) => append_string(&mut self.message, name, more),
                Value::Array(items) => {
                    for item in items.iter() {
                        self.add_item(name, item);
                    }
                }
                other => set(&mut self.message, name, other.clone()),
            }
        }
        let thought = REASONING_FIELDS
            .iter()
            .find_map(|field| delta[field].as_str());
        deltas.extend(thought.map(|thought| Delta::Reasoning(thought.to_owned())));
        if !std::mem::replace(&mut self.started, true) || has_more {
            remove(&mut chunk, "usage");
            let delta = if delta.is_object() { delta } else { json!({}) };
            chunk["choices"] =
                json!([{"index": 0, "delta": delta, "logprobs": logprobs, "finish_reason": null}]);
            deltas.push(Delta::Native(chunk));
        }
        if !content.is_null() {
            let text = text_of(&content);
            append_string(&mut self.message, "content", &text);
            deltas.push(Delta::Text(text));
        }
    }

    fn finish(mut self: Box<Self>, done: bool) -> Option<Value> {
        if !self.started || (!done && self.choice["finish_reason"].is_null()) {
            return None;
        }
        let calls = self.calls.finish();
        if !calls.is_empty() {
            self.message["tool_calls"] = calls.into();
        } else if let Some(call) = self.legacy_call.finish().first_mut() {
            self.message["function_call"] = call["function"].take();
        }
        self.choice["message"] = self.message;
        self.envelope["object"] = json!("chat.completion");
        self.envelope["choices"] = json!([self.choice]);
        Some(self.envelope)
    }
}

pub(super) struct Emitter {
    /// The fields that every chunk repeats.
    envelope: Value,
    wants_usage: bool,
    opened: bool,
}

impl Emitter {
    pub fn new(mut envelope: Value, wants_usage: bool) -> Self {
        remove(&mut envelope, "choices");
        remove(&mut envelope, "usage");
        set(&mut envelope, "object", "chat.completion.chunk");
        Self {
            envelope,
            wants_usage,
            opened: false,
        }
    }

    fn write(&mut self, mut choice: Value, out: &mut String) {
        if !std::mem::replace(&mut self.opened, true) {
            set(&mut choice["delta"], "role", "assistant");
        }
        self.envelope["choices"] = json!([choice]);
        write_data(&self.envelope, out);
    }

    fn write_delta(&mut self, delta: Value, out: &mut String) {
        self.write(
            json!({"index": 0, "delta": delta, "finish_reason": null}),
            out,
        );
    }
}

impl Emit for Emitter {
    fn delta(&mut self, delta: Delta, out: &mut String) {
        match delta {
            Delta::Text(text) => self.write_delta(json!({"content": text}), out),
            Delta::Reasoning(thought) => {
                self.write_delta(json!({"reasoning_content": thought}), out)
            }
            Delta::Native(mut chunk) => {
                let choice = remove(&mut chunk, "choices")[0].take();
                if !self.opened {
                    merge(&mut self.envelope, &chunk);
                }
                self.write(choice, out);
            }
        }
    }

    fn keep_alive(&mut self, out: &mut String) {
        out.push_str(": keep-alive\n\n");
    }

    fn finish(&mut self, mut response: Value, out: &mut String) {
        let mut choice = remove(&mut response, "choices")[0].take();
        let usage = remove(&mut response, "usage");
        let mut message = remove(&mut choice, "message");
        let calls = remove(&mut message, "tool_calls");
        if message["function_call"].is_object() {
            self.write_delta(json!({"function_call": message["function_call"]}), out);
        }
        for (index, call) in list(&calls).iter().enumerate() {
            let mut call = call.clone();
            set(&mut call, "index", index);
            self.write_delta(json!({"tool_calls": [call]}), out);
        }
        // All chunks of a reply share one id, even across attempts.
        for shared in ["id", "object", "created"] {
            remove(&mut response, shared);
        }
        merge(&mut self.envelope, &response);
        if choice["finish_reason"].is_null() {
            set(
                &mut choice,
                "finish_reason",
                if list(&calls).is_empty() {
                    "stop"
                } else {
                    "tool_calls"
                },
            );
        }
        set(&mut choice, "delta", json!({}));
        let has_usage = !usage.is_null();
        if has_usage && !self.wants_usage {
            self.envelope["usage"] = usage.clone();
        }
        self.write(choice, out);
        if has_usage && self.wants_usage {
            merge(&mut self.envelope, &json!({"choices": [], "usage": usage}));
            write_data(&self.envelope, out);
        }
        out.push_str("data: [DONE]\n\n");
    }

    fn fail(&mut self, error: Value, out: &mut String) {
        write_data(&error, out);
    }
}
