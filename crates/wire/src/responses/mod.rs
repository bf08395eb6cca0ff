//! OpenAI Responses.

pub mod compaction;
mod from_chat;
mod stream;
mod tools;
mod translate;

use std::borrow::Cow;

use serde_json::{Value, json};
use snaffle_core::{Call, Message, Reply, Tool, Usage};

pub(crate) use self::tools::is_client_search;
use crate::blocks::{Kind, rewrite};
use crate::chat::{Chat, is_system, leading_system};
use crate::json::{self, add_paragraph, append_item, count, list, set, set_text, string, text_of};
use crate::protocol::{Dialect, Turn};
use crate::stream::{Assemble, Emit};
use crate::{ApiError, DecodeError, Request, Stamp};

/// The key of a reply's own items in `Reply::opaque`.
const OPAQUE_ITEMS: &str = "responses_items";

pub(crate) struct Responses;

fn is_result(item: &Value) -> bool {
    item["type"] == "function_call_output"
        || item["type"] == "custom_tool_call_output"
        || tools::is_search_result(item)
}

/// A result's content. That of a search is the tools that it has found.
fn output_of(result: &Value) -> Cow<'_, Value> {
    if tools::is_search_result(result) {
        Cow::Owned(tools::found_by(result).into())
    } else {
        Cow::Borrowed(&result["output"])
    }
}

fn is_from_model(item: &Value) -> bool {
    item["role"] == "assistant"
        || item["type"] == "reasoning"
        || string(&item["type"]).ends_with("_call")
}

/// A hosted model gives only a summary of its reasoning.
fn thought_in(item: &Value) -> String {
    let whole = text_of(&item["content"]);
    if !whole.is_empty() {
        return whole;
    }
    let parts = list(&item["summary"]).iter();
    parts.map(|part| string(&part["text"])).collect()
}

fn kind(item: &Value) -> Kind {
    if tools::is_call(item) {
        Kind::Call
    } else if item["role"] == "assistant" {
        let parts = list(&item["content"])
            .iter()
            .map(|part| string(&part["text"]));
        Kind::Text(item["content"].as_str().into_iter().chain(parts).collect())
    } else {
        Kind::Other
    }
}

fn read_reply(items: &[Value]) -> Reply {
    let mut reply = Reply::default();
    for item in items {
        match kind(item) {
            Kind::Text(text) => reply.text.push_str(&text),
            Kind::Call => reply.calls.push(tools::read_call(item)),
            Kind::Other => {}
        }
    }
    reply
}

fn text_part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": []})
}

fn write_items(
    request: &Request,
    original: &[Value],
    reply: &Reply,
    arguments: fn(&Call) -> String,
) -> Vec<Value> {
    let text_item =
        |text: &str| json!({"type": "message", "role": "assistant", "content": [text_part(text)]});
    rewrite(original, reply, kind, text_item, |call, item| {
        tools::write_call(&request.body, call, item, arguments)
    })
}

impl Dialect for Responses {
    fn conversation(&self) -> &'static str {
        "input"
    }

    fn read_system(&self, body: &Value) -> String {
        let items: Vec<Value> = list(&body["input"])
            .iter()
            .take_while(|item| is_system(item))
            .cloned()
            .collect();
        let texts = body["instructions"]
            .as_str()
            .map(str::to_owned)
            .into_iter()
            .chain(leading_system(&items));
        texts
            .filter(|text| !text.is_empty())
            .collect::<Vec<_>>()
            .join("\n\n")
    }

    fn read_tools(&self, body: &Value) -> Vec<Tool> {
        tools::declared(body)
            .iter()
            .map(tools::Declared::tool)
            .collect()
    }

    fn read_turns(&self, items: &[Value]) -> Vec<Turn> {
        let mut start = 0;
        let turn = |run: &[Value]| {
            let message = match &run[0] {
                item if is_from_model(item) => Some(Message::Assistant(read_reply(run))),
                item if is_result(item) => Some(Message::tool(
                    string(&item["call_id"]),
                    text_of(&output_of(item)),
                )),
                item if item["role"] == "user" => Some(Message::user(text_of(&item["content"]))),
                _ => None,
            };
            start += run.len();
            Turn {
                message,
                items: start - run.len()..start,
                blocks: None,
            }
        };
        items
            .chunk_by(|a, b| is_from_model(a) && is_from_model(b))
            .map(turn)
            .collect()
    }

    fn show(&self, item: &mut Value, text: &str) {
        // A search's result has no place for text.
        if !tools::is_search_result(item) {
            set_text(
                item,
                if is_result(item) { "output" } else { "content" },
                text,
                "input_text",
            );
        }
    }

    fn write_message(&self, request: &Request, message: &Message) -> Vec<Value> {
        match message {
            Message::User { text } => {
                vec![json!({"type": "message", "role": "user", "content": text})]
            }
            Message::Tool {
                call_id, content, ..
            } => {
                vec![json!({"type": "function_call_output", "call_id": call_id, "output": content})]
            }
            Message::Assistant(reply) => {
                let original = reply
                    .opaque
                    .as_ref()
                    .map_or(&[][..], |opaque| list(&opaque[OPAQUE_ITEMS]));
                let mut items = write_items(request, original, reply, json::object_arguments_text);
                if request.body["store"] == false {
                    // The server kept nothing, so an id would name an item that it cannot find.
                    items.retain(|item| {
                        item["type"] != "reasoning" || item["encrypted_content"].is_string()
                    });
                    for item in items.iter_mut() {
                        json::remove(item, "id");
                    }
                }
                items
            }
            _ => Vec::new(),
        }
    }

    /// A result's type follows its call's.
    fn push(&self, items: &mut Vec<Value>, mut item: Value, _: bool) {
        if item["type"] == "function_call_output"
            && let Some(call) = items
                .iter()
                .rfind(|call| tools::is_call(call) && call["call_id"] == item["call_id"])
        {
            if is_client_search(call) {
                item = json!({"type": "tool_search_output", "call_id": call["call_id"], "execution": "client", "tools": []});
            } else {
                set(
                    &mut item,
                    "type",
                    format!("{}_output", string(&call["type"])),
                );
            }
        }
        items.push(item);
    }

    fn amend_system(&self, body: &mut Value, addition: &str) {
        let leading = body["input"]
            .as_array_mut()
            .into_iter()
            .flatten()
            .take_while(|item| is_system(item));
        match leading.filter(|item| !item["content"].is_null()).last() {
            Some(item) => add_paragraph(item, "content", addition, "input_text"),
            None => add_paragraph(body, "instructions", addition, "input_text"),
        }
    }

    fn amend_tool(&self, body: &mut Value, tool: &Tool) {
        let pointer = tools::declared(body)
            .into_iter()
            .find(|other| other.name() == tool.name)
            .map(|tool| tool.pointer);
        match pointer.and_then(|pointer| body.pointer_mut(&pointer)) {
            Some(definition) => json::amend_tool(definition, tool, "parameters"),
            None => {
                let Tool {
                    name,
                    description,
                    parameters,
                    ..
                } = tool;
                let fields = json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false});
                append_item(body, "tools", fields);
            }
        }
    }

    fn demand_call(&self, request: &Request, only: Option<&str>) -> Option<Value> {
        let declared = tools::declared(&request.body);
        let only = declared
            .iter()
            .find(|tool| tool.namespace.is_none() && tool.definition["name"].as_str() == only);
        Some(only.map_or(
            json!("required"),
            |tool| json!({"type": tool.definition["type"], "name": tool.name()}),
        ))
    }

    fn to_chat(&self, request: &Request) -> Result<Value, DecodeError> {
        translate::to_chat(request)
    }

    fn translate_chat(&self, chat: &Request) -> Value {
        from_chat::translate(chat)
    }

    fn read_response(&self, body: &Value, _: Option<u32>) -> Result<Reply, DecodeError> {
        if !body["output"].is_array() || body["status"] == "failed" {
            return Err(DecodeError("the response has no `output`".into()));
        }
        let mut reply = read_reply(list(&body["output"]));
        let usage = &body["usage"];
        let thoughts = list(&body["output"])
            .iter()
            .filter(|item| item["type"] == "reasoning");
        reply.reasoning =
            Some(thoughts.map(thought_in).collect()).filter(|all: &String| !all.is_empty());
        reply.cut_off = body["status"] == "incomplete";
        reply.usage = Usage::new(
            count(&usage["input_tokens"]),
            count(&usage["output_tokens"]),
        );
        reply.usage.cache_read = count(&usage["input_tokens_details"]["cached_tokens"]);
        reply.usage.cache_write = count(&usage["input_tokens_details"]["cache_write_tokens"]);
        reply.opaque = Some(json!({OPAQUE_ITEMS: body["output"]}));
        Ok(reply)
    }

    fn blank_response(&self, request: &Request, stamp: &Stamp, reply: &Reply) -> Value {
        let Usage {
            input,
            output,
            cache_read,
            ..
        } = reply.usage;
        let thought = |thought| json!({"type": "reasoning", "summary": [{"type": "summary_text", "text": thought}]});
        json!({
            "id": format!("resp_{}", stamp.id),
            "object": "response",
            "created_at": stamp.created,
            "status": if reply.cut_off { "incomplete" } else { "completed" },
            "incomplete_details": reply.cut_off.then(|| json!({"reason": "max_output_tokens"})),
            "error": null,
            "model": request.model(),
            "output": reply.reasoning.iter().map(thought).collect::<Value>(),
            "parallel_tool_calls": request.body["parallel_tool_calls"] != false,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": input,
                "input_tokens_details": {"cached_tokens": cache_read},
                "output_tokens": output,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": input.saturating_add(output),
            },
        })
    }

    fn put_reply(&self, request: &Request, response: &mut Value, reply: &Reply) {
        let mut items = write_items(
            request,
            list(&response["output"]),
            reply,
            Call::arguments_text,
        );
        for (place, item) in items
            .iter_mut()
            .enumerate()
            .filter(|(_, item)| item["id"].is_null())
        {
            set(item, "id", item_id(item, response, place));
            set(item, "status", "completed");
        }
        set(response, "output", items);
    }

    fn write_error(&self, status: u16, error: &ApiError) -> Value {
        Chat.write_error(status, error)
    }

    fn assembler(&self) -> Box<dyn Assemble> {
        Box::new(stream::Assembler::default())
    }

    fn emitter(&self, _: &Request, blank: Value) -> Box<dyn Emit> {
        Box::new(stream::Emitter::new(blank))
    }
}

/// Servers check an item's id for its type's prefix.
fn item_id(item: &Value, response: &Value, place: usize) -> String {
    let prefix = match string(&item["type"]) {
        "message" => "msg",
        "reasoning" => "rs",
        "custom_tool_call" => "ctc",
        "tool_search_call" => "tsc",
        _ => "fc",
    };
    format!(
        "{prefix}_{:.40}{place}",
        string(&response["id"]).trim_start_matches("resp_")
    )
}
