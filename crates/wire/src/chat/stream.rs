//! Chat Completions chunks.

use serde_json::{Value, json};

use super::REASONING_FIELDS;
use crate::json::{append_item, append_string, list, merge, remove, set, string};
use crate::sse::write_data;
use crate::stream::{Assemble, Delta, Emit};

pub(super) struct Assembler {
    envelope: Value,
    choice: Value,
    message: Value,
    /// Each call with the index that the server gave it.
    calls: Vec<(Value, Value)>,
    started: bool,
}

impl Default for Assembler {
    fn default() -> Self {
        let message = json!({"role": "assistant", "content": null});
        Self { envelope: json!({}), choice: json!({"index": 0}), message, calls: Vec::new(), started: false }
    }
}

impl Assembler {
    fn push_call(&mut self, mut piece: Value) {
        let (index, function) = (remove(&mut piece, "index"), remove(&mut piece, "function"));
        let (id, name) = (string(&piece["id"]).to_owned(), string(&function["name"]));
        // Some servers put every call at index 0. A new id, or a second name, then starts another.
        let continues = |call: &Value| match id.as_str() {
            "" => name.is_empty() || serde_json::from_str::<Value>(string(&call["function"]["arguments"])).is_err(),
            id => call["id"] == id || call["id"].is_null(),
        };
        let open = self.calls.iter().rposition(|(at, _)| *at == index || index.is_null());
        let place = open.filter(|place| continues(&self.calls[*place].1)).unwrap_or_else(|| {
            self.calls
                .push((index, json!({"id": null, "type": "function", "function": {"name": "", "arguments": ""}})));
            self.calls.len() - 1
        });
        let call = &mut self.calls[place].1;
        if id.is_empty() {
            remove(&mut piece, "id");
        }
        merge(call, &piece);
        if call["function"]["name"] != name {
            append_string(&mut call["function"], "name", name);
        }
        match &function["arguments"] {
            Value::Null => {}
            Value::String(more) => append_string(&mut call["function"], "arguments", more),
            parsed => append_string(&mut call["function"], "arguments", &parsed.to_string()),
        }
    }
}

impl Assemble for Assembler {
    fn push(&mut self, mut chunk: Value, deltas: &mut Vec<Delta>) {
        let mut choice = remove(&mut chunk, "choices").get_mut(0).map(Value::take).unwrap_or_default();
        merge(&mut self.envelope, &chunk);
        if !choice.is_object() {
            return;
        }
        let mut delta = remove(&mut choice, "delta");
        let logprobs = remove(&mut choice, "logprobs");
        merge(&mut self.choice, &choice);
        remove(&mut delta, "role");
        let text = remove(&mut delta, "content");
        list(&remove(&mut delta, "tool_calls")).iter().for_each(|piece| self.push_call(piece.clone()));

        let mut has_more = !logprobs.is_null();
        for (name, value) in delta.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            has_more = true;
            match value {
                Value::String(more) => append_string(&mut self.message, name, more),
                Value::Array(items) => items.iter().for_each(|item| append_item(&mut self.message, name, item.clone())),
                other => set(&mut self.message, name, other.clone()),
            }
        }
        let thought = REASONING_FIELDS.iter().find_map(|field| delta[field].as_str());
        deltas.extend(thought.map(|thought| Delta::Reasoning(thought.to_owned())));
        if !std::mem::replace(&mut self.started, true) || has_more {
            remove(&mut chunk, "usage");
            let delta = if delta.is_object() { delta } else { json!({}) };
            chunk["choices"] = json!([{"index": 0, "delta": delta, "logprobs": logprobs, "finish_reason": null}]);
            deltas.push(Delta::Native(chunk));
        }
        if let Value::String(text) = text {
            append_string(&mut self.message, "content", &text);
            deltas.push(Delta::Text(text));
        }
    }

    fn finish(mut self: Box<Self>, done: bool) -> Option<Value> {
        if !self.started || (!done && self.choice["finish_reason"].is_null()) {
            return None;
        }
        for (place, (_, mut call)) in self.calls.into_iter().enumerate() {
            if call["id"].is_null() {
                call["id"] = json!(format!("call_{place}"));
            }
            if call["function"]["arguments"] == "" {
                call["function"]["arguments"] = json!("{}");
            }
            append_item(&mut self.message, "tool_calls", call);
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
        Self { envelope, wants_usage, opened: false }
    }

    fn write(&mut self, mut choice: Value, out: &mut String) {
        if !std::mem::replace(&mut self.opened, true) {
            set(&mut choice["delta"], "role", "assistant");
        }
        self.envelope["choices"] = json!([choice]);
        write_data(&self.envelope, out);
    }

    fn write_delta(&mut self, delta: Value, out: &mut String) {
        self.write(json!({"index": 0, "delta": delta, "finish_reason": null}), out);
    }
}

impl Emit for Emitter {
    fn delta(&mut self, delta: Delta, out: &mut String) {
        match delta {
            Delta::Text(text) => self.write_delta(json!({"content": text}), out),
            Delta::Reasoning(thought) => self.write_delta(json!({"reasoning_content": thought}), out),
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
        let calls = remove(&mut remove(&mut choice, "message"), "tool_calls");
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
            set(&mut choice, "finish_reason", if list(&calls).is_empty() { "stop" } else { "tool_calls" });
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
