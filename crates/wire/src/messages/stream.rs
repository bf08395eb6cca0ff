//! Messages events.

use serde_json::{Value, json};

use crate::json::{append_item, append_string, list, merge, remove, set, string};
use crate::sse::write_named;
use crate::stream::{Assemble, Delta, Emit};

#[derive(Default)]
pub(super) struct Assembler {
    message: Value,
    blocks: Vec<OpenBlock>,
    /// From the first call on, everything waits, so that the order of the blocks stays.
    holding: bool,
    stopped: bool,
}

struct OpenBlock {
    index: Value,
    block: Value,
    /// The JSON text of its input, so far.
    input: String,
}

impl Assemble for Assembler {
    fn push(&mut self, mut event: Value, deltas: &mut Vec<Delta>) {
        let mut text = None;
        match string(&event["type"]) {
            "message_start" => self.message = event["message"].clone(),
            "content_block_start" => {
                let block = event["content_block"].clone();
                self.holding |= block["type"] == "tool_use";
                if let Some(opening) = block["text"].as_str() {
                    text = Some(opening.to_owned());
                    set(&mut event["content_block"], "text", "");
                }
                self.blocks.push(OpenBlock {
                    index: event["index"].clone(),
                    block,
                    input: String::new(),
                });
            }
            "content_block_delta" => {
                let Some(OpenBlock { block, input, .. }) = self
                    .blocks
                    .iter_mut()
                    .rfind(|open| open.index == event["index"])
                else {
                    return;
                };
                let delta = &event["delta"];
                match string(&delta["type"]) {
                    "text_delta" => {
                        append_string(block, "text", string(&delta["text"]));
                        if !self.holding {
                            deltas.push(Delta::Text(string(&delta["text"]).to_owned()));
                        }
                        return;
                    }
                    "thinking_delta" => {
                        let thought = string(&delta["thinking"]);
                        append_string(block, "thinking", thought);
                        deltas.push(Delta::Reasoning(thought.to_owned()));
                    }
                    "signature_delta" => {
                        append_string(block, "signature", string(&delta["signature"]))
                    }
                    "input_json_delta" => input.push_str(string(&delta["partial_json"])),
                    "citations_delta" => append_item(block, "citations", delta["citation"].clone()),
                    _ => {}
                }
            }
            "message_delta" => {
                merge(&mut self.message, &event["delta"]);
                let mut usage = Some(remove(&mut self.message, "usage"))
                    .filter(Value::is_object)
                    .unwrap_or(json!({}));
                merge(&mut usage, &event["usage"]);
                set(&mut self.message, "usage", usage);
                for known in ["type", "delta", "usage"] {
                    remove(&mut event, known);
                }
                return merge(&mut self.message, &event);
            }
            "message_stop" => {
                self.stopped = true;
                return;
            }
            _ => {}
        }
        if !self.holding {
            deltas.push(Delta::Native(event));
            deltas.extend(text.map(Delta::Text));
        }
    }

    fn finish(mut self: Box<Self>, _: bool) -> Option<Value> {
        let blocks = self.blocks.into_iter().map(|open| {
            let OpenBlock {
                mut block, input, ..
            } = open;
            if !input.trim().is_empty() {
                // Broken JSON stays as text, for the harness to repair.
                set(
                    &mut block,
                    "input",
                    serde_json::from_str(&input).unwrap_or(Value::String(input)),
                );
            }
            block
        });
        set(&mut self.message, "content", blocks.collect::<Value>());
        (self.stopped && self.message.is_object()).then_some(self.message)
    }
}

pub(super) struct Emitter {
    /// The opening message, until it has been sent.
    opening: Option<Value>,
    started_blocks: usize,
    /// The type of the open block.
    open: Option<String>,
    /// A text block is announced only with its first text: an empty one could not be sent back.
    unannounced: Option<Value>,
}

impl Emitter {
    pub fn new(mut blank: Value) -> Self {
        set(&mut blank, "stop_reason", Value::Null);
        Self {
            opening: Some(blank),
            started_blocks: 0,
            open: None,
            unannounced: None,
        }
    }

    fn write(&mut self, event: Value, out: &mut String) {
        if let Some(message) = self.opening.take() {
            write_named(&json!({"type": "message_start", "message": message}), out);
        }
        write_named(&event, out);
    }

    fn start(&mut self, block: Value, out: &mut String) {
        self.stop(out);
        self.open = Some(string(&block["type"]).to_owned());
        self.started_blocks += 1;
        self.write(
            json!({"type": "content_block_start", "index": self.started_blocks - 1, "content_block": block}),
            out,
        );
    }

    fn add(&mut self, delta: Value, out: &mut String) {
        if self.open.is_some() {
            self.write(json!({"type": "content_block_delta", "index": self.started_blocks - 1, "delta": delta}), out);
        }
    }

    fn stop(&mut self, out: &mut String) {
        self.unannounced = None;
        if self.open.take().is_some() {
            self.write(
                json!({"type": "content_block_stop", "index": self.started_blocks - 1}),
                out,
            );
        }
    }

    fn enter(&mut self, blank: Value, out: &mut String) {
        if self.open.as_deref() != blank["type"].as_str() {
            let block = self
                .unannounced
                .take()
                .filter(|block| block["type"] == blank["type"]);
            self.start(block.unwrap_or(blank), out);
        }
    }

    fn native(&mut self, mut event: Value, out: &mut String) {
        match string(&event["type"]) {
            "message_start" => {
                if self.opening.take().is_some() {
                    write_named(&event, out);
                }
            }
            "content_block_start" if event["content_block"]["type"] == "text" => {
                self.stop(out);
                self.unannounced = Some(remove(&mut event, "content_block"));
            }
            "content_block_start" => self.start(remove(&mut event, "content_block"), out),
            "content_block_delta" => {
                if let Some(block) = self.unannounced.take() {
                    self.start(block, out);
                }
                self.add(remove(&mut event, "delta"), out);
            }
            "content_block_stop" => self.stop(out),
            _ => self.write(event, out),
        }
    }
}

impl Emit for Emitter {
    fn delta(&mut self, delta: Delta, out: &mut String) {
        match delta {
            Delta::Text(text) => {
                self.enter(json!({"type": "text", "text": ""}), out);
                self.add(json!({"type": "text_delta", "text": text}), out);
            }
            Delta::Reasoning(thought) => {
                self.enter(
                    json!({"type": "thinking", "thinking": "", "signature": ""}),
                    out,
                );
                self.add(json!({"type": "thinking_delta", "thinking": thought}), out);
            }
            Delta::Native(event) => self.native(event, out),
        }
    }

    fn keep_alive(&mut self, out: &mut String) {
        self.write(json!({"type": "ping"}), out);
    }

    fn finish(&mut self, mut response: Value, out: &mut String) {
        let content = remove(&mut response, "content");
        let held = list(&content)
            .iter()
            .skip_while(|block| block["type"] != "tool_use");
        for mut block in held.filter(|block| block["type"] != "text").cloned() {
            let input = block
                .get_mut("input")
                .map(|input| std::mem::replace(input, json!({})));
            self.start(block, out);
            if let Some(input) = input {
                self.add(
                    json!({"type": "input_json_delta", "partial_json": input.to_string()}),
                    out,
                );
            }
        }
        self.stop(out);
        let usage = remove(&mut response, "usage");
        for announced in ["id", "type", "role", "model"] {
            remove(&mut response, announced);
        }
        self.write(
            json!({"type": "message_delta", "delta": response, "usage": usage}),
            out,
        );
        self.write(json!({"type": "message_stop"}), out);
    }

    fn fail(&mut self, error: Value, out: &mut String) {
        write_named(&error, out);
    }
}
