//! Anthropic Messages.

mod from_chat;
pub(crate) mod ids;
mod stream;
mod translate;

use serde_json::{Value, json};
use snaffle_core::{Call, Message, Reply, Tool, Usage};

use crate::blocks::{Kind, rewrite};
use crate::json::{self, append_item, count, list, set, set_text, string, text_of, text_of_parts};
use crate::protocol::{Dialect, Turn};
use crate::stream::{Assemble, Emit};
use crate::{ApiError, DecodeError, ErrorKind, Request, Sizes, Stamp};

/// The key of a reply's own blocks in `Reply::opaque`.
const OPAQUE_BLOCKS: &str = "messages_blocks";
/// Opens a system block that is meant for Anthropic's billing, and may change with every request.
const ATTRIBUTION: &str = "x-anthropic-billing-header:";

pub(crate) struct Messages;

fn is_result(block: &Value) -> bool {
    block["type"] == "tool_result"
}

/// Claude Code sends these beside results. They are not the user speaking.
fn is_reminder(block: &Value) -> bool {
    string(&block["text"])
        .trim_start()
        .starts_with("<system-reminder>")
}

fn kind(block: &Value) -> Kind {
    match string(&block["type"]) {
        "text" => Kind::Text(string(&block["text"]).to_owned()),
        "tool_use" => Kind::Call,
        _ => Kind::Other,
    }
}

fn read_reply(content: &Value) -> Reply {
    let mut reply = Reply::text(string(content));
    for block in list(content) {
        match kind(block) {
            Kind::Text(text) => reply.text.push_str(&text),
            Kind::Call => {
                reply.calls.push(json::read_call(
                    &ids::restore(string(&block["id"])),
                    string(&block["name"]),
                    &block["input"],
                ));
            }
            Kind::Other => {}
        }
    }
    reply
}

fn write_blocks(original: &[Value], reply: &Reply) -> Vec<Value> {
    let call_block = |call: &Call, original: Option<&Value>| {
        let mut block = original.cloned().unwrap_or(json!({"type": "tool_use"}));
        let fields = json!({"id": ids::escape(&call.id), "name": call.name, "input": json::object_arguments(call)});
        json::merge(&mut block, &fields);
        block
    };
    rewrite(
        original,
        reply,
        kind,
        |text| json!({"type": "text", "text": text}),
        call_block,
    )
}

fn user_turns(place: usize, item: &Value) -> Vec<Turn> {
    let blocks = list(&item["content"]);
    if !blocks.iter().any(is_result) {
        return vec![Turn::of_item(
            place,
            Some(Message::user(text_of(&item["content"]))),
        )];
    }
    let mut start = 0;
    let turn = |run: &[Value]| {
        let message = match &run[0] {
            result if is_result(result) => {
                let message = Message::tool(
                    ids::restore(string(&result["tool_use_id"])),
                    text_of(&result["content"]),
                );
                Some(message.with_error(result["is_error"] == true))
            }
            _ if run.iter().all(is_reminder) => None,
            _ => Some(Message::user(text_of_parts(run))),
        };
        start += run.len();
        Turn {
            blocks: Some(start - run.len()..start),
            ..Turn::of_item(place, message)
        }
    };
    blocks
        .chunk_by(|a, b| !is_result(a) && !is_result(b))
        .map(turn)
        .collect()
}

/// The tools that system messages add in the middle of the conversation.
fn added_tools(body: &Value) -> impl Iterator<Item = &Value> {
    let instructions = list(&body["messages"])
        .iter()
        .filter(|message| message["role"] == "system");
    let additions = instructions.flat_map(|message| list(&message["content"]));
    additions
        .filter(|block| block["type"] == "tool_addition")
        .map(|block| &block["tool"]["definition"])
}

impl Dialect for Messages {
    fn read_system(&self, body: &Value) -> String {
        let blocks = list(&body["system"])
            .iter()
            .map(|block| string(&block["text"]));
        let texts = body["system"]
            .as_str()
            .into_iter()
            .chain(blocks.filter(|text| !text.starts_with(ATTRIBUTION)));
        texts.collect::<Vec<_>>().join("\n\n")
    }

    fn read_tools(&self, body: &Value) -> Vec<Tool> {
        let tools = list(&body["tools"]).iter().chain(added_tools(body));
        tools
            .filter_map(|tool| {
                Some(json::read_tool(
                    tool["name"].as_str()?,
                    tool,
                    "input_schema",
                ))
            })
            .collect()
    }

    fn read_turns(&self, items: &[Value]) -> Vec<Turn> {
        let turns = |(place, item): (usize, &Value)| match string(&item["role"]) {
            "user" => user_turns(place, item),
            "assistant" => vec![Turn::of_item(
                place,
                Some(Message::Assistant(read_reply(&item["content"]))),
            )],
            _ => vec![Turn::of_item(place, None)],
        };
        items.iter().enumerate().flat_map(turns).collect()
    }

    fn show(&self, item: &mut Value, text: &str) {
        let holder = if is_result(&item["content"][0]) {
            &mut item["content"][0]
        } else {
            item
        };
        set_text(holder, "content", text, "text");
    }

    fn write_message(&self, _: &Request, message: &Message) -> Vec<Value> {
        let (role, content) = match message {
            Message::User { text } => ("user", json!(text)),
            Message::Tool {
                call_id,
                content,
                is_error,
            } => {
                let mut result = json!({"type": "tool_result", "tool_use_id": ids::escape(call_id), "content": content});
                if *is_error {
                    result["is_error"] = true.into();
                }
                ("user", json!([result]))
            }
            Message::Assistant(reply) => {
                let blocks = write_blocks(
                    reply
                        .opaque
                        .as_ref()
                        .map_or(&[], |opaque| list(&opaque[OPAQUE_BLOCKS])),
                    reply,
                );
                // An empty turn is refused.
                (
                    "assistant",
                    if blocks.is_empty() {
                        json!("(no reply)")
                    } else {
                        blocks.into()
                    },
                )
            }
            _ => return Vec::new(),
        };
        vec![json!({"role": role, "content": content})]
    }

    /// All results of a turn must be in one message.
    fn push(&self, items: &mut Vec<Value>, item: Value, continues: bool) {
        let holds_results = |item: &Value| is_result(&item["content"][0]);
        match items.last_mut() {
            Some(last) if continues || (holds_results(last) && holds_results(&item)) => {
                for block in list(&item["content"]).iter() {
                    append_item(last, "content", block.clone());
                }
            }
            _ => items.push(item),
        }
    }

    fn amend_system(&self, body: &mut Value, addition: &str) {
        if body["system"].is_array() {
            // A block of its own leaves the attribution line and the cache marks alone.
            append_item(body, "system", json!({"type": "text", "text": addition}));
        } else {
            json::add_paragraph(body, "system", addition, "text");
        }
    }

    fn amend_tool(&self, body: &mut Value, tool: &Tool) {
        if added_tools(body).any(|added| added["name"] == tool.name) {
            return;
        }
        let mut declared = body
            .get_mut("tools")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        match declared.find(|other| other["name"] == tool.name) {
            Some(declared) if declared["input_schema"].is_object() => {
                json::amend_tool(declared, tool, "input_schema")
            }
            // Anthropic's own tools take no description.
            Some(_) => {}
            None => {
                let tool = json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters});
                append_item(body, "tools", tool);
            }
        }
    }

    fn demand_call(&self, request: &Request, only: Option<&str>) -> Option<Value> {
        let thinking = &request.body["thinking"];
        let mut choice = only.map_or(
            json!({"type": "any"}),
            |name| json!({"type": "tool", "name": name}),
        );
        json::carry(
            &mut choice,
            &request.body["tool_choice"],
            &[("disable_parallel_tool_use", "disable_parallel_tool_use")],
        );
        // A forced call with thinking on is refused.
        (thinking.is_null() || thinking["type"] == "disabled").then_some(choice)
    }

    fn to_chat(&self, request: &Request) -> Result<Value, DecodeError> {
        Ok(translate::to_chat(request))
    }

    fn translate_chat(&self, chat: &Request) -> Value {
        from_chat::translate(chat)
    }

    fn read_response(&self, body: &Value, _: Option<u32>) -> Result<Reply, DecodeError> {
        if !body["content"].is_array() {
            return Err(DecodeError("the response has no `content`".into()));
        }
        let mut reply = read_reply(&body["content"]);
        let usage = &body["usage"];
        let thoughts: String = list(&body["content"])
            .iter()
            .map(|block| string(&block["thinking"]))
            .collect();
        reply.reasoning = Some(thoughts).filter(|thoughts| !thoughts.is_empty());
        reply.cut_off = matches!(
            string(&body["stop_reason"]),
            "max_tokens" | "model_context_window_exceeded"
        );
        let read = count(&usage["cache_read_input_tokens"]);
        let written = count(&usage["cache_creation_input_tokens"]);
        let input = count(&usage["input_tokens"])
            .saturating_add(read)
            .saturating_add(written);
        reply.usage = Usage::new(input, count(&usage["output_tokens"]));
        reply.usage.cache_read = read;
        reply.usage.cache_write = written;
        reply.opaque = Some(json!({OPAQUE_BLOCKS: body["content"]}));
        Ok(reply)
    }

    fn blank_response(&self, request: &Request, stamp: &Stamp, reply: &Reply) -> Value {
        let Usage {
            input,
            output,
            cache_read,
            cache_write,
            ..
        } = reply.usage;
        let thought = reply
            .reasoning
            .iter()
            .map(|thought| json!({"type": "thinking", "thinking": thought, "signature": ""}));
        json!({
            "id": format!("msg_{}", stamp.id),
            "type": "message",
            "role": "assistant",
            "model": request.model(),
            "content": thought.collect::<Value>(),
            "stop_reason": if reply.cut_off { "max_tokens" } else { "end_turn" },
            "stop_sequence": null,
            "usage": {
                "input_tokens": input.saturating_sub(cache_read).saturating_sub(cache_write),
                "cache_creation_input_tokens": cache_write,
                "cache_read_input_tokens": cache_read,
                "output_tokens": output,
            },
        })
    }

    fn put_reply(&self, _: &Request, response: &mut Value, reply: &Reply) {
        let blocks = write_blocks(list(&response["content"]), reply);
        set(response, "content", blocks);
        match (string(&response["stop_reason"]), reply.calls.is_empty()) {
            ("tool_use", true) => set(response, "stop_reason", "end_turn"),
            ("end_turn" | "stop_sequence", false) => set(response, "stop_reason", "tool_use"),
            _ => {}
        }
    }

    fn write_error(&self, status: u16, error: &ApiError) -> Value {
        let kind = match status {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            503 | 529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        // Claude Code compacts when it reads these words, and the figures tell it by how much.
        let opening = match (error.kind == ErrorKind::ContextFull).then(|| error.sizes()) {
            Some(Sizes {
                prompt: Some(prompt),
                window: Some(window),
                ..
            }) if prompt > window => {
                format!("prompt is too long: {prompt} tokens > {window} maximum. ")
            }
            Some(_) => "prompt is too long: ".to_owned(),
            None => String::new(),
        };
        json!({"type": "error", "error": {"type": kind, "message": format!("{opening}{}", error.message)}})
    }

    fn assembler(&self) -> Box<dyn Assemble> {
        Box::new(stream::Assembler::default())
    }

    fn emitter(&self, _: &Request, blank: Value) -> Box<dyn Emit> {
        Box::new(stream::Emitter::new(blank))
    }
}
