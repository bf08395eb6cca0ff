//! A Chat Completions request as a Messages one.

use serde_json::{Value, json};
use snaffle_core::Reply;

use super::{Messages, ids, write_blocks};
use crate::Request;
use crate::chat::{decode_calls, is_system, missing_part, requested_tool};
use crate::json::{carry, list, string, text_of};
use crate::protocol::Dialect;

/// Messages needs a cap. Every current model takes this one, and it leaves room to think.
const DEFAULT_MAX_TOKENS: u32 = 8192;

pub(super) fn translate(chat: &Request) -> Value {
    let source = &chat.body;
    let mut messages = Vec::new();
    for item in list(&source["messages"])
        .iter()
        .skip_while(|item| is_system(item))
    {
        Messages.push(&mut messages, message(chat, item), false);
    }
    let max_tokens = chat.max_tokens().unwrap_or(DEFAULT_MAX_TOKENS);
    let mut body =
        json!({"model": source["model"], "max_tokens": max_tokens, "messages": messages});
    if !chat.system().is_empty() {
        body["system"] = chat.system().into();
    }
    carry(
        &mut body,
        source,
        &["temperature", "top_p", "stream"].map(|name| (name, name)),
    );
    match &source["stop"] {
        Value::Null => {}
        Value::String(stop) => body["stop_sequences"] = json!([stop]),
        several => body["stop_sequences"] = several.clone(),
    }
    if let schema @ Value::Object(_) = &source["response_format"]["json_schema"]["schema"] {
        body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}});
    }
    for tool in chat.tools() {
        Messages.amend_tool(&mut body, tool);
    }
    if let Some(choice) = tool_choice(source)
        && !chat.tools().is_empty()
    {
        body["tool_choice"] = choice;
    }
    body
}

fn message(chat: &Request, item: &Value) -> Value {
    match string(&item["role"]) {
        "assistant" => {
            let mut reply = Reply::text(text_of(&item["content"]));
            reply.calls = decode_calls(item);
            let blocks = write_blocks(&[], &reply);
            // An empty turn is refused.
            json!({"role": "assistant", "content": if blocks.is_empty() { json!("(no reply)") } else { blocks.into() }})
        }
        "tool" => {
            let id = string(&item["tool_call_id"]);
            let mut result = json!({"type": "tool_result", "tool_use_id": ids::escape(id), "content": content(&item["content"])});
            if chat.failed_calls().any(|failed| failed == id) {
                result["is_error"] = true.into();
            }
            json!({"role": "user", "content": [result]})
        }
        // A late system message has no role of its own here.
        _ => json!({"role": "user", "content": content(&item["content"])}),
    }
}

fn content(content: &Value) -> Value {
    match content {
        Value::Array(parts) => parts.iter().map(block).collect(),
        other => text_of(other).into(),
    }
}

fn block(part: &Value) -> Value {
    if let Some(text) = part["text"].as_str() {
        return json!({"type": "text", "text": text});
    }
    let Some(url) = part["image_url"]["url"].as_str() else {
        return missing_part(string(&part["type"]));
    };
    let source = match url
        .strip_prefix("data:")
        .and_then(|rest| rest.split_once(";base64,"))
    {
        Some((media_type, data)) => {
            json!({"type": "base64", "media_type": media_type, "data": data})
        }
        None => json!({"type": "url", "url": url}),
    };
    json!({"type": "image", "source": source})
}

fn tool_choice(chat: &Value) -> Option<Value> {
    let is_serial = chat["parallel_tool_calls"] == false;
    let mut choice = match (requested_tool(chat), string(&chat["tool_choice"])) {
        (Some(name), _) => json!({"type": "tool", "name": name}),
        (None, "none") => return Some(json!({"type": "none"})),
        (None, "required") => json!({"type": "any"}),
        _ if is_serial => json!({"type": "auto"}),
        _ => return None,
    };
    if is_serial {
        choice["disable_parallel_tool_use"] = true.into();
    }
    Some(choice)
}
