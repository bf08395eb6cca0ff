//! Chat Completions as a client's protocol.

use serde_json::{Value, json};
use snaffle_core::{Message, Reply, Tool};

use super::request::encode_message;
use super::response::{decode_calls, encode_usage};
use super::{decode_response, encode_tool, stream};
use crate::json::{self, add_paragraph, append_item, list, remove, set, set_text, string, text_of};
use crate::protocol::{Dialect, Turn};
use crate::stream::{Assemble, Emit};
use crate::{ApiError, DecodeError, ErrorKind, Request, Stamp};

pub(crate) struct Chat;

pub(crate) fn is_system(item: &Value) -> bool {
    item["role"] == "system" || item["role"] == "developer"
}

pub(crate) fn leading_system(items: &[Value]) -> impl Iterator<Item = String> {
    items
        .iter()
        .take_while(|item| is_system(item))
        .map(|item| text_of(&item["content"]))
}

/// Whether a choice's `finish_reason` would make a client overlook its calls, or wait for calls that it does not have.
pub(crate) fn mislabels_ending(choice: &Value) -> bool {
    let reason = string(&choice["finish_reason"]);
    let message = &choice["message"];
    if list(&message["tool_calls"]).is_empty() {
        reason == "tool_calls" && message["function_call"].is_null()
    } else {
        !["tool_calls", "length", "content_filter"].contains(&reason)
    }
}

impl Dialect for Chat {
    fn read_system(&self, body: &Value) -> String {
        leading_system(list(&body["messages"]))
            .collect::<Vec<_>>()
            .join("\n\n")
    }

    fn read_tools(&self, body: &Value) -> Vec<Tool> {
        let functions = list(&body["tools"]).iter().map(|tool| &tool["function"]);
        functions
            .filter_map(|function| {
                Some(json::read_tool(
                    function["name"].as_str()?,
                    function,
                    "parameters",
                ))
            })
            .collect()
    }

    fn read_turns(&self, items: &[Value]) -> Vec<Turn> {
        let read = |item: &Value| match string(&item["role"]) {
            "user" => Some(Message::user(text_of(&item["content"]))),
            "tool" => {
                let result =
                    Message::tool(string(&item["tool_call_id"]), text_of(&item["content"]));
                // No part of the protocol, but frameworks that also speak Messages send it.
                Some(result.with_error(item["is_error"] == true))
            }
            "assistant" => {
                let mut reply = Reply::text(text_of(&item["content"]));
                reply.calls = decode_calls(item);
                Some(Message::Assistant(reply))
            }
            _ => None,
        };
        items
            .iter()
            .enumerate()
            .map(|(place, item)| Turn::of_item(place, read(item)))
            .collect()
    }

    fn show(&self, item: &mut Value, text: &str) {
        set_text(item, "content", text, "text");
    }

    fn write_message(&self, _: &Request, message: &Message) -> Vec<Value> {
        encode_message(message).into_iter().collect()
    }

    fn amend_system(&self, body: &mut Value, addition: &str) {
        let Some(items) = body["messages"].as_array_mut() else {
            return;
        };
        match items.iter_mut().take_while(|item| is_system(item)).last() {
            Some(item) => add_paragraph(item, "content", addition, "text"),
            None => items.insert(0, json!({"role": "system", "content": addition})),
        }
    }

    fn amend_tool(&self, body: &mut Value, tool: &Tool) {
        let mut declared = body
            .get_mut("tools")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        match declared.find(|other| other["function"]["name"] == tool.name) {
            Some(declared) => json::amend_tool(&mut declared["function"], tool, "parameters"),
            None => append_item(body, "tools", encode_tool(tool)),
        }
    }

    fn demand_call(&self, _: &Request, only: Option<&str>) -> Option<Value> {
        Some(only.map_or(
            json!("required"),
            |name| json!({"type": "function", "function": {"name": name}}),
        ))
    }

    fn to_chat(&self, request: &Request) -> Result<Value, DecodeError> {
        Ok(request.body.clone())
    }

    fn translate_chat(&self, chat: &Request) -> Value {
        chat.body.clone()
    }

    fn read_response(&self, body: &Value, max_tokens: Option<u32>) -> Result<Reply, DecodeError> {
        decode_response(body, max_tokens)
    }

    fn blank_response(&self, request: &Request, stamp: &Stamp, reply: &Reply) -> Value {
        let mut message = json!({"role": "assistant", "content": null});
        if let Some(reasoning) = &reply.reasoning {
            message["reasoning_content"] = json!(reasoning);
        }
        json!({
            "id": format!("chatcmpl-{}", stamp.id),
            "object": "chat.completion",
            "created": stamp.created,
            "model": request.model(),
            "choices": [{"index": 0, "message": message, "finish_reason": if reply.cut_off { "length" } else { "stop" }}],
            "usage": encode_usage(reply.usage),
        })
    }

    fn put_reply(&self, _: &Request, response: &mut Value, reply: &Reply) {
        let Some(choice) = response
            .pointer_mut("/choices/0")
            .filter(|choice| choice["message"].is_object())
        else {
            return;
        };
        let message = &mut choice["message"];
        let had_calls = !decode_calls(message).is_empty();
        if text_of(&message["content"]) != reply.text
            || (reply.calls.is_empty() && message["content"].is_null())
        {
            set(
                message,
                "content",
                Some(reply.text.as_str()).filter(|text| !text.is_empty() || reply.calls.is_empty()),
            );
        }
        if decode_calls(message) != reply.calls {
            remove(message, "function_call");
            let originals = remove(message, "tool_calls");
            for (place, call) in reply.calls.iter().enumerate() {
                let mut encoded = Some(&originals[place])
                    .filter(|call| call.is_object())
                    .cloned()
                    .unwrap_or(json!({}));
                set(&mut encoded, "id", call.id.as_str());
                if encoded["custom"]["name"] != call.name {
                    set(&mut encoded, "type", "function");
                    set(
                        &mut encoded,
                        "function",
                        json!({"name": call.name, "arguments": call.arguments_text()}),
                    );
                }
                append_item(message, "tool_calls", encoded);
            }
        }
        let has_lost_calls =
            had_calls && reply.calls.is_empty() && choice["finish_reason"] != "length";
        if has_lost_calls || mislabels_ending(choice) {
            choice["finish_reason"] = json!(if reply.calls.is_empty() {
                "stop"
            } else {
                "tool_calls"
            });
        }
    }

    fn write_error(&self, status: u16, error: &ApiError) -> Value {
        let code = match error.kind {
            ErrorKind::ContextFull => Some("context_length_exceeded"),
            ErrorKind::UnknownModel => Some("model_not_found"),
            ErrorKind::OutOfQuota => Some("insufficient_quota"),
            ErrorKind::Unparsed | ErrorKind::Other => {
                (status == 429).then_some("rate_limit_exceeded")
            }
        };
        let kind = if status < 500 {
            "invalid_request_error"
        } else {
            "server_error"
        };
        let mut message = error.message.clone();
        // LiteLLM and LangChain go by OpenAI's words, and not by the code.
        if error.kind == ErrorKind::ContextFull
            && !error.says(&["models maximum context length is"])
        {
            message = format!("This model's maximum context length is exceeded: {message}");
        }
        json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
    }

    fn assembler(&self) -> Box<dyn Assemble> {
        Box::new(stream::Assembler::default())
    }

    fn emitter(&self, request: &Request, blank: Value) -> Box<dyn Emit> {
        Box::new(stream::Emitter::new(
            blank,
            request.body["stream_options"]["include_usage"] == true,
        ))
    }
}
