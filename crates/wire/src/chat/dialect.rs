//! Chat Completions as a client's protocol.

use serde_json::{Value, json};
use snaffle_core::{Message, Reply, Tool};

use super::request::encode_message;
use super::response::{decode_calls, encode_usage};
use super::{ApiError, ErrorKind, decode_response, encode_tool, stream};
use crate::json::{self, add_paragraph, append_item, list, remove, set, set_text, string, text_of};
use crate::protocol::{Dialect, Turn};
use crate::stream::{Assemble, Emit};
use crate::{DecodeError, Request, Stamp};

pub(crate) struct Chat;

pub(crate) fn is_system(item: &Value) -> bool {
    item["role"] == "system" || item["role"] == "developer"
}

pub(crate) fn leading_system(items: &[Value]) -> impl Iterator<Item = String> {
    items.iter().take_while(|item| is_system(item)).map(|item| text_of(&item["content"]))
}

impl Dialect for Chat {
    fn read_system(&self, body: &Value) -> String {
        leading_system(list(&body["messages"])).collect::<Vec<_>>().join("\n\n")
    }

    fn read_tools(&self, body: &Value) -> Vec<Tool> {
        let functions = list(&body["tools"]).iter().map(|tool| &tool["function"]);
        functions
            .filter_map(|function| Some(json::read_tool(function["name"].as_str()?, function, "parameters")))
            .collect()
    }

    fn read_turns(&self, items: &[Value]) -> Vec<Turn> {
        let read = |item: &Value| match string(&item["role"]) {
            "user" => Some(Message::user(text_of(&item["content"]))),
            "tool" => Some(Message::tool(string(&item["tool_call_id"]), text_of(&item["content"]))),
            "assistant" => {
                let mut reply = Reply::text(text_of(&item["content"]));
                reply.calls = decode_calls(item);
                Some(Message::Assistant(reply))
            }
            _ => None,
        };
        items.iter().enumerate().map(|(place, item)| Turn::of_item(place, read(item))).collect()
    }

    fn show(&self, item: &mut Value, text: &str) {
        set_text(item, "content", text, "text");
    }

    fn write_message(&self, _: &Request, message: &Message) -> Vec<Value> {
        encode_message(message).into_iter().collect()
    }

    fn amend_system(&self, body: &mut Value, addition: &str) {
        let Some(items) = body["messages"].as_array_mut() else { return };
        match items.iter_mut().take_while(|item| is_system(item)).last() {
            Some(item) => add_paragraph(item, "content", addition, "text"),
            None => items.insert(0, json!({"role": "system", "content": addition})),
        }
    }

    fn amend_tool(&self, body: &mut Value, tool: &Tool) {
        let mut declared = body.get_mut("tools").and_then(Value::as_array_mut).into_iter().flatten();
        match declared.find(|other| other["function"]["name"] == tool.name) {
            Some(declared) => json::amend_tool(&mut declared["function"], tool, "parameters"),
            None => append_item(body, "tools", encode_tool(tool)),
        }
    }

    fn demand_call(&self, _: &Request, only: Option<&str>) -> Option<Value> {
        Some(only.map_or(json!("required"), |name| json!({"type": "function", "function": {"name": name}})))
    }

    fn to_chat(&self, request: &Request) -> Result<Value, DecodeError> {
        Ok(request.body.clone())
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
        let Some(choice) = response.pointer_mut("/choices/0").filter(|choice| choice["message"].is_object()) else {
            return;
        };
        let message = &mut choice["message"];
        let had_calls = !decode_calls(message).is_empty();
        if text_of(&message["content"]) != reply.text || (reply.calls.is_empty() && message["content"].is_null()) {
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
                let mut encoded = Some(&originals[place]).filter(|call| call.is_object()).cloned().unwrap_or(json!({}));
                let function = json!({"name": call.name, "arguments": call.arguments_text()});
                json::merge(&mut encoded, &json!({"id": call.id, "type": "function", "function": function}));
                append_item(message, "tool_calls", encoded);
            }
        }
        if had_calls == reply.calls.is_empty() && choice["finish_reason"] != "length" {
            choice["finish_reason"] = json!(if had_calls { "stop" } else { "tool_calls" });
        }
    }

    fn write_error(&self, status: u16, error: &ApiError) -> Value {
        let code = match error.kind {
            ErrorKind::ContextFull => Some("context_length_exceeded"),
            ErrorKind::UnknownModel => Some("model_not_found"),
            ErrorKind::OutOfQuota => Some("insufficient_quota"),
            ErrorKind::Other => (status == 429).then_some("rate_limit_exceeded"),
        };
        let kind = if status < 500 { "invalid_request_error" } else { "server_error" };
        json!({"error": {"message": error.message, "type": kind, "param": null, "code": code}})
    }

    fn assembler(&self) -> Box<dyn Assemble> {
        Box::new(stream::Assembler::default())
    }

    fn emitter(&self, request: &Request, blank: Value) -> Box<dyn Emit> {
        Box::new(stream::Emitter::new(blank, request.body["stream_options"]["include_usage"] == true))
    }
}
