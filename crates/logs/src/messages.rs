//! Messages in any of the forms that logs keep them in: Chat Completions, Messages, Responses, Gemini, LangChain, the
//! AI SDK, pi and OpenTelemetry. They differ in the names of their fields, and in little else.

use serde_json::{Value, json};
use snaffle_core::{Call, Message, Reply, Tool, Usage, View};

use crate::{count, first, list, name, string};

const CALL_TYPES: [&str; 7] = [
    "tool_use",
    "tool_call",
    "toolCall",
    "tool-call",
    "function_call",
    "custom_tool_call",
    "local_shell_call",
];
const RESULT_TYPES: [&str; 6] = [
    "tool_result",
    "tool_call_response",
    "tool-result",
    "function_call_output",
    "custom_tool_call_output",
    "local_shell_call_output",
];

/// What one item of a list of messages holds.
pub(crate) enum Item {
    System(String),
    Messages(Vec<Message>),
    /// One of the items that make up a reply in Responses.
    PartOfReply(Reply),
}

/// A list of messages as one conversation. It fails on an item that it does not understand.
pub(crate) fn read_conversation(items: &[Value]) -> Result<View, String> {
    let mut view = View::default();
    let mut is_in_reply = false;
    for (number, item) in (1..).zip(items) {
        let item = read_item(item).map_err(|cause| format!("message {number} {cause}"))?;
        let was_in_reply =
            std::mem::replace(&mut is_in_reply, matches!(item, Item::PartOfReply(_)));
        match item {
            Item::System(text) if view.messages.is_empty() => {
                add_paragraph(&mut view.system, &text)
            }
            Item::System(text) => view.messages.push(Message::user(text)),
            Item::Messages(messages) => view.messages.extend(messages),
            Item::PartOfReply(part) => match view.messages.last_mut() {
                Some(Message::Assistant(reply)) if was_in_reply => extend_reply(reply, part),
                _ => view.messages.push(Message::Assistant(part)),
            },
        }
    }
    link_results(view.messages.iter_mut());
    Ok(view)
}

pub(crate) fn read_item(item: &Value) -> Result<Item, String> {
    if let Some([role, content]) = item.as_array().map(Vec::as_slice) {
        return read_item(&json!({"role": role, "content": content}));
    }
    let kind = string(&item["type"]);
    if CALL_TYPES.contains(&kind) {
        return Ok(Item::PartOfReply(Reply::calls(vec![read_call(item)])));
    }
    if RESULT_TYPES.contains(&kind) {
        return Ok(Item::Messages(vec![read_result(item)]));
    }
    // The server's own tools, and the model's thoughts.
    if kind == "reasoning" || kind.ends_with("_call") {
        return Ok(Item::PartOfReply(Reply::default()));
    }
    // LangChain wraps a message in one of two ways, and may name its role only by its class.
    let body = ["kwargs", "data"]
        .into_iter()
        .map(|field| &item[field])
        .find(|body| body.is_object())
        .unwrap_or(item);
    let class = list(&item["id"]).last().unwrap_or(&Value::Null);
    let names = [&body["role"], class, &item["from"], &item["type"]];
    let role = names
        .into_iter()
        .find_map(Value::as_str)
        .ok_or("has no role")?
        .to_lowercase();
    match role.trim_end_matches("chunk").trim_end_matches("message") {
        "system" | "developer" => Ok(Item::System(text_of(content_of(body)))),
        "user" | "human" => Ok(Item::Messages(read_user_turn(body))),
        "assistant"
            if kind == "message"
                && list(&body["content"])
                    .iter()
                    .any(|part| part["type"] == "output_text") =>
        {
            Ok(Item::PartOfReply(read_reply(body)))
        }
        "assistant" | "ai" | "model" | "gpt" | "agent" | "gemini" => {
            Ok(Item::Messages(vec![Message::Assistant(read_reply(body))]))
        }
        "tool" | "function" | "toolresult" | "ipython" | "observation" => {
            let has_blocks = list(content_of(body))
                .iter()
                .any(|block| result_in(block).is_some());
            Ok(Item::Messages(if has_blocks {
                read_user_turn(body)
            } else {
                vec![read_result(body)]
            }))
        }
        // mini-swe-agent's note of how the run ended, which no model saw.
        "exit" => Ok(Item::Messages(Vec::new())),
        _ => Err(format!(
            "has the unknown role `{}`",
            snaffle_core::shorten(&role, 40)
        )),
    }
}

fn content_of(message: &Value) -> &Value {
    first(message, &["content", "parts", "text", "value"])
}

/// A single block counts as a list of one.
fn blocks_of(content: &Value) -> &[Value] {
    if content.is_array() {
        list(content)
    } else {
        std::slice::from_ref(content)
    }
}

/// The words of a content field, without thoughts, images or calls.
pub(crate) fn text_of(content: &Value) -> String {
    let words: Vec<&str> = blocks_of(content).iter().filter_map(words_in).collect();
    words.join("\n")
}

fn words_in(block: &Value) -> Option<&str> {
    match string(&block["type"]) {
        "reasoning" | "thinking" => None,
        _ if block["thought"] == true => None,
        "text" => first(block, &["text", "content"]).as_str(),
        _ => block.as_str().or(block["text"].as_str()),
    }
}

pub(crate) fn add_paragraph(text: &mut String, paragraph: &str) {
    if !text.is_empty() && !paragraph.is_empty() {
        text.push_str("\n\n");
    }
    text.push_str(paragraph);
}

pub(crate) fn read_reply(message: &Value) -> Reply {
    let content = content_of(message);
    let mut reply = Reply::text(text_of(content));
    let listed = list(first(message, &["tool_calls", "toolCalls"]))
        .iter()
        .chain(list(&message["invalid_tool_calls"]));
    reply.calls = listed
        .chain(message.get("function_call").filter(|call| call.is_object()))
        .map(read_call)
        .collect();
    // LangChain repeats a provider's own form of the same calls.
    if reply.calls.is_empty() {
        reply.calls = list(&message["additional_kwargs"]["tool_calls"])
            .iter()
            .map(read_call)
            .collect();
    }
    if reply.calls.is_empty() {
        reply.calls = blocks_of(content)
            .iter()
            .filter_map(call_in)
            .map(read_call)
            .collect();
    }
    let finish = first(message, &["stop_reason", "stopReason", "finish_reason"]);
    reply.cut_off = finish == "max_tokens" || finish == "length";
    let usage = first(
        message,
        &["usage", "usage_metadata", "usageMetadata", "tokens"],
    );
    reply.usage = read_usage(message.pointer("/extra/response/usage").unwrap_or(usage));
    reply
}

/// Adds a later part of the same reply, whose count of tokens is the newer.
pub(crate) fn extend_reply(reply: &mut Reply, part: Reply) {
    add_paragraph(&mut reply.text, &part.text);
    reply.calls.extend(part.calls);
    reply.cut_off |= part.cut_off;
    if part.usage.input > 0 || part.usage.output > reply.usage.output {
        reply.usage = part.usage;
    }
}

fn call_in(block: &Value) -> Option<&Value> {
    let is_call = CALL_TYPES.contains(&string(&block["type"]));
    block
        .get("functionCall")
        .or(block.get("toolUse"))
        .or(is_call.then_some(block))
}

fn result_in(block: &Value) -> Option<&Value> {
    let is_result = RESULT_TYPES.contains(&string(&block["type"]));
    block
        .get("functionResponse")
        .or(block.get("toolResult"))
        .or(is_result.then_some(block))
}

pub(crate) fn read_call(call: &Value) -> Call {
    let id = name(first(
        call,
        &["call_id", "tool_call_id", "toolCallId", "toolUseId", "id"],
    ))
    .unwrap_or_default();
    let function = call
        .get("function")
        .filter(|function| function.is_object())
        .unwrap_or(call);
    let tool = string(first(
        function,
        &["name", "function_name", "toolName", "type"],
    ));
    match first(
        function,
        &["arguments", "args", "kwargs", "input", "action"],
    ) {
        // A custom tool takes free text, such as a patch.
        Value::String(text) if call["type"] == "custom_tool_call" => {
            Call::new(id, tool, json!({"input": text}))
        }
        Value::String(text) if !text.trim().is_empty() => Call::from_text(id, tool, text),
        Value::String(_) | Value::Null => Call::new(id, tool, json!({})),
        parsed => Call::new(id, tool, parsed.clone()),
    }
}

pub(crate) fn read_result(result: &Value) -> Message {
    let id = first(
        result,
        &[
            "tool_call_id",
            "tool_use_id",
            "toolCallId",
            "toolUseId",
            "call_id",
            "id",
        ],
    );
    let id = name(id)
        .or(name(&result["tool_call_ids"][0]))
        .unwrap_or_default();
    let content = first(
        result,
        &["content", "output", "response", "result", "parts", "value"],
    );
    // Gemini and the AI SDK put the text in an object that says whether it is an error.
    let is_wrapped = result.get("response").is_some() || content.get("value").is_some();
    let inner = first(content, &["output", "error", "value"]);
    let is_block =
        |item: &Value| item.is_string() || item["type"].is_string() || item["text"].is_string();
    let text = match if is_wrapped && !inner.is_null() {
        inner
    } else {
        content
    } {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        blocks @ Value::Array(items) if items.iter().all(is_block) => text_of(blocks),
        data => data.to_string(),
    };
    let is_flagged =
        first(result, &["is_error", "isError", "error"]) == true || result["status"] == "error";
    let is_error = is_flagged || (is_wrapped && !content["error"].is_null());
    Message::tool(id, text).with_error(is_error)
}

/// A user's message may hold results, and then perhaps words.
pub(crate) fn read_user_turn(message: &Value) -> Vec<Message> {
    let blocks = blocks_of(content_of(message));
    let mut messages: Vec<Message> = blocks
        .iter()
        .filter_map(result_in)
        .map(read_result)
        .collect();
    // Claude Code sends reminders beside results. They are not the user speaking.
    let is_reminder =
        |words: &&str| !messages.is_empty() && words.trim_start().starts_with("<system-reminder>");
    let words: Vec<&str> = blocks
        .iter()
        .filter_map(words_in)
        .filter(|words| !is_reminder(words))
        .collect();
    if messages.is_empty() || !words.is_empty() {
        messages.push(Message::user(words.join("\n")));
    }
    messages
}

/// Gives ids to calls that have none, and gives a result without one to the first call that is still open.
pub(crate) fn link_results<'m>(messages: impl Iterator<Item = &'m mut Message>) {
    let mut open: Vec<String> = Vec::new();
    for (place, message) in messages.enumerate() {
        match message {
            Message::Assistant(reply) => {
                for (number, call) in reply
                    .calls
                    .iter_mut()
                    .enumerate()
                    .filter(|(_, call)| call.id.is_empty())
                {
                    call.id = format!("call_{place}_{number}");
                }
                open = reply
                    .calls
                    .iter()
                    .rev()
                    .map(|call| call.id.clone())
                    .collect();
            }
            Message::Tool { call_id, .. } => match open.iter().rposition(|id| id == call_id) {
                Some(position) => drop(open.remove(position)),
                None => {
                    let is_unnamed = open
                        .last()
                        .is_some_and(|id| call_id.is_empty() || id.starts_with("call_"));
                    if is_unnamed {
                        *call_id = open.pop().unwrap_or_default();
                    }
                }
            },
            _ => {}
        }
    }
}

/// Messages, pi and opencode count cached tokens apart from the input. The others count them in.
pub(crate) fn read_usage(usage: &Value) -> Usage {
    let field = |names: &[&str]| count(first(usage, names));
    let read_apart =
        field(&["cache_read_input_tokens", "cacheRead"]).max(count(&usage["cache"]["read"]));
    let written_apart =
        field(&["cache_creation_input_tokens", "cacheWrite"]).max(count(&usage["cache"]["write"]));
    let details = first(
        usage,
        &[
            "prompt_tokens_details",
            "input_tokens_details",
            "input_token_details",
        ],
    );
    let read_within = field(&[
        "cached_input_tokens",
        "cached_tokens",
        "cachedContentTokenCount",
        "cached",
    ]);

    let plain = field(&["input_tokens", "promptTokenCount", "input"]);
    let input = usage["prompt_tokens"].as_u64().unwrap_or(
        plain
            .saturating_add(read_apart)
            .saturating_add(written_apart),
    );
    let output = field(&[
        "completion_tokens",
        "output_tokens",
        "candidatesTokenCount",
        "output",
    ]);
    let mut total = Usage::new(
        input,
        output.saturating_add(field(&["thoughtsTokenCount", "thoughts", "reasoning"])),
    );
    total.cache_read = read_apart
        .max(read_within)
        .max(count(first(details, &["cached_tokens", "cache_read"])));
    total.cache_write = written_apart
        .max(field(&["cache_write_input_tokens"]))
        .max(count(&details["cache_creation"]));
    total
}

/// The tools of a list in any provider's form.
pub fn read_tools(tools: &Value) -> Vec<Tool> {
    let declarations = list(tools).iter().flat_map(|tool| {
        match first(tool, &["functionDeclarations"]).as_array() {
            Some(several) => several.as_slice(),
            None => std::slice::from_ref(tool.get("function").unwrap_or(tool)),
        }
    });
    let read = |tool: &Value| {
        let schema = first(
            tool,
            &[
                "parameters",
                "input_schema",
                "inputSchema",
                "parametersJsonSchema",
            ],
        );
        let schema = if schema.is_object() {
            schema.clone()
        } else {
            json!({"type": "object"})
        };
        Some(Tool::new(
            tool["name"].as_str()?,
            string(&tool["description"]),
            schema,
        ))
    };
    declarations.filter_map(read).collect()
}
