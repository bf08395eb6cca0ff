//! Responses events.

use serde_json::{Value, json};

use super::{item_id, kind, text_part, tools};
use crate::blocks::Kind;
use crate::json::{list, merge, set, string};
use crate::sse::write_named;
use crate::stream::{Assemble, Delta, Emit};

const ADDED: &str = "response.output_item.added";
const DONE: &str = "response.output_item.done";

#[derive(Default)]
pub(super) struct Assembler {
    response: Option<Value>,
    items: Vec<Value>,
    /// The text of the open message that has come as deltas.
    streamed: String,
    /// From the first call on, everything waits, so that the order of the items stays.
    holding: bool,
}

impl Assemble for Assembler {
    fn push(&mut self, mut event: Value, deltas: &mut Vec<Delta>) {
        self.holding |= tools::is_call(&event["item"]);
        let mut text = String::new();
        match string(&event["type"]) {
            "response.completed" | "response.incomplete" => {
                return self.response = Some(event["response"].take());
            }
            "response.output_text.delta" => {
                self.streamed.push_str(string(&event["delta"]));
                if !self.holding {
                    deltas.push(Delta::Text(string(&event["delta"]).to_owned()));
                }
                return;
            }
            "response.reasoning_text.delta" | "response.reasoning_summary_text.delta" => {
                deltas.push(Delta::Reasoning(string(&event["delta"]).to_owned()));
            }
            DONE => {
                // Some servers send a message only whole.
                if let Kind::Text(whole) = kind(&event["item"]) {
                    whole
                        .strip_prefix(&std::mem::take(&mut self.streamed))
                        .unwrap_or_default()
                        .clone_into(&mut text);
                }
                self.items.push(event["item"].clone());
            }
            _ => {}
        }
        if !self.holding {
            deltas.extend([Delta::Text(text), Delta::Native(event)]);
        }
    }

    fn finish(self: Box<Self>, _: bool) -> Option<Value> {
        let mut response = self.response.filter(Value::is_object)?;
        if !self.items.is_empty() || !response["output"].is_array() {
            response["output"] = self.items.into();
        }
        Some(response)
    }
}

/// An item whose events are written here, because its text may differ from the upstream's.
struct Open {
    item: Value,
    text: String,
}

impl Open {
    fn is_thought(&self) -> bool {
        self.item["type"] == "reasoning"
    }

    fn part(&self, text: &str) -> Value {
        if self.is_thought() {
            json!({"type": "summary_text", "text": text})
        } else {
            text_part(text)
        }
    }
}

pub(super) struct Emitter {
    response: Value,
    sequence: u64,
    /// The items that are done. The next one's `output_index` is their count.
    output: Vec<Value>,
    open: Option<Open>,
    /// A message is announced only with its first text.
    unannounced: Option<Value>,
    /// An upstream's message that ended with all of its text held back. Text that comes later goes under its id.
    held: Option<Value>,
    /// An upstream's item is passing through.
    relaying: bool,
}

impl Emitter {
    pub fn new(mut response: Value) -> Self {
        set(&mut response, "status", "in_progress");
        set(&mut response, "usage", Value::Null);
        Self {
            response,
            sequence: 0,
            output: Vec::new(),
            open: None,
            unannounced: None,
            held: None,
            relaying: false,
        }
    }

    fn write(&mut self, mut event: Value, out: &mut String) {
        if self.sequence == 0 && event["type"] != "response.created" {
            self.write_status("response.created", out);
            self.write_status("response.in_progress", out);
        }
        set(&mut event, "sequence_number", self.sequence);
        self.sequence += 1;
        write_named(&event, out);
    }

    fn write_status(&mut self, kind: &str, out: &mut String) {
        self.write(json!({"type": kind, "response": self.response}), out);
    }

    fn write_item(&mut self, kind: &str, item: Value, out: &mut String) {
        self.write(
            json!({"type": kind, "output_index": self.output.len(), "item": item}),
            out,
        );
        if kind == DONE {
            self.output.push(item);
        }
    }

    /// An event about the part (`step` is `added` or `done`) or the text (`delta` or `done`) of an open item.
    fn write_inner(
        &mut self,
        open: &Open,
        step: &str,
        field: &str,
        value: Value,
        out: &mut String,
    ) {
        let (name, index) = match (open.is_thought(), field == "part") {
            (true, true) => ("reasoning_summary_part", "summary_index"),
            (true, false) => ("reasoning_summary_text", "summary_index"),
            (false, true) => ("content_part", "content_index"),
            (false, false) => ("output_text", "content_index"),
        };
        let kind = format!("response.{name}.{step}");
        let mut event = json!({"type": kind, "item_id": open.item["id"], "output_index": self.output.len(), index: 0, field: value});
        if name == "output_text" {
            event["logprobs"] = json!([]);
        }
        self.write(event, out);
    }

    fn add_text(&mut self, blank: Value, text: &str, out: &mut String) {
        if self
            .open
            .as_ref()
            .is_some_and(|open| open.item["type"] != blank["type"])
        {
            self.close(None, out);
        }
        let mut open = self.open.take().unwrap_or_else(|| {
            let mut item = json!({"id": item_id(&blank, &self.response, self.output.len())});
            let held = self
                .held
                .clone()
                .filter(|held| held["type"] == blank["type"]);
            merge(
                &mut item,
                &self.unannounced.take().or(held).unwrap_or_default(),
            );
            merge(&mut item, &blank);
            self.write_item(ADDED, item.clone(), out);
            let open = Open {
                item,
                text: String::new(),
            };
            self.write_inner(&open, "added", "part", open.part(""), out);
            open
        });
        open.text.push_str(text);
        self.write_inner(&open, "delta", "delta", json!(text), out);
        self.open = Some(open);
    }

    /// `original` is the upstream's version of the item, which is used if all of its text was sent.
    fn close(&mut self, original: Option<Value>, out: &mut String) {
        self.unannounced = None;
        let Some(mut open) = self.open.take() else {
            return;
        };
        let part = open.part(&open.text);
        self.write_inner(&open, "done", "text", json!(open.text), out);
        self.write_inner(&open, "done", "part", part.clone(), out);
        let field = if open.is_thought() {
            "summary"
        } else {
            "content"
        };
        merge(
            &mut open.item,
            &json!({field: [part], "status": "completed"}),
        );
        let is_same = |item: &Value| {
            item["id"] == open.item["id"]
                && matches!(kind(item), Kind::Text(text) if text == open.text)
        };
        let original = original.or(self.held.take());
        self.write_item(DONE, original.filter(is_same).unwrap_or(open.item), out);
    }

    fn write_whole(&mut self, item: &Value, out: &mut String) {
        let (field, name) = match string(&item["type"]) {
            "function_call" => ("arguments", "function_call_arguments"),
            "custom_tool_call" => ("input", "custom_tool_call_input"),
            _ => ("", ""),
        };
        let mut opening = item.clone();
        if !field.is_empty() {
            merge(&mut opening, &json!({field: "", "status": "in_progress"}));
        }
        self.write_item(ADDED, opening, out);
        if !field.is_empty() {
            for (step, key) in [("delta", "delta"), ("done", field)] {
                let kind = format!("response.{name}.{step}");
                let place = self.output.len();
                let event = json!({
                    "type": kind,
                    "item_id": item["id"],
                    "output_index": place,
                    "name": item["name"],
                    key: item[field],
                });
                self.write(event, out);
            }
        }
        self.write_item(DONE, item.clone(), out);
    }

    fn native(&mut self, mut event: Value, out: &mut String) {
        let item = event["item"].clone();
        let is_message = item["type"] == "message";
        match string(&event["type"]) {
            "response.created" if self.sequence == 0 => {
                merge(&mut self.response, &event["response"]);
                self.write_status("response.created", out);
            }
            "response.created" => {}
            "response.in_progress" => self.keep_alive(out),
            ADDED if is_message => {
                self.close(None, out);
                self.unannounced = Some(item);
            }
            ADDED => {
                self.close(None, out);
                self.relaying = true;
                self.write_item(ADDED, item, out);
            }
            DONE if std::mem::take(&mut self.relaying) => self.write_item(DONE, item, out),
            // A message with no text, such as a refusal, goes whole.
            DONE if is_message && !matches!(kind(&item), Kind::Text(text) if text.is_empty()) => {
                if self.open.is_none() {
                    self.held = Some(item.clone());
                }
                self.close(Some(item), out);
            }
            DONE => {
                self.close(None, out);
                self.write_whole(&item, out);
            }
            _ if event["output_index"].is_null() => self.write(event, out),
            _ if self.relaying => {
                event["output_index"] = json!(self.output.len());
                self.write(event, out);
            }
            _ => {}
        }
    }
}

impl Emit for Emitter {
    fn delta(&mut self, delta: Delta, out: &mut String) {
        match delta {
            Delta::Text(text) => {
                let blank = json!({"type": "message", "role": "assistant", "status": "in_progress", "content": []});
                self.add_text(blank, &text, out);
            }
            Delta::Reasoning(thought) => {
                self.add_text(json!({"type": "reasoning", "summary": []}), &thought, out)
            }
            Delta::Native(event) => self.native(event, out),
        }
    }

    /// Codex counts only real events.
    fn keep_alive(&mut self, out: &mut String) {
        self.write_status("response.in_progress", out);
    }

    fn finish(&mut self, mut response: Value, out: &mut String) {
        self.close(None, out);
        let held = list(&response["output"])
            .iter()
            .skip_while(|item| !tools::is_call(item));
        for item in held.filter(|item| item["type"] != "message") {
            self.write_whole(item, out);
        }
        set(&mut response, "output", std::mem::take(&mut self.output));
        if self.sequence > 0 {
            set(&mut response, "id", self.response["id"].clone());
        }
        let kind = if response["status"] == "incomplete" {
            "response.incomplete"
        } else {
            "response.completed"
        };
        self.write(json!({"type": kind, "response": response}), out);
    }

    fn fail(&mut self, error: Value, out: &mut String) {
        let mut response = self.response.clone();
        let details = error
            .get("error")
            .filter(|details| details.is_object())
            .unwrap_or(&error);
        let code = details["code"].as_str().unwrap_or("server_error");
        merge(
            &mut response,
            &json!({"status": "failed", "error": {"code": code, "message": string(&details["message"])}}),
        );
        self.write(
            json!({"type": "response.failed", "response": response}),
            out,
        );
    }
}
