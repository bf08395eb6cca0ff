//! A Chat Completions request as a Responses one.

use serde_json::{Value, json};

use super::Responses;
use crate::Request;
use crate::chat::{decode_calls, missing_part, requested_tool};
use crate::json::{carry, list, merge, object_arguments_text, string, text_of};
use crate::protocol::Dialect;

pub(super) fn translate(chat: &Request) -> Value {
    let source = &chat.body;
    let input: Vec<Value> = list(&source["messages"]).iter().flat_map(items).collect();
    // Chat Completions keeps nothing on the server unless it is asked to.
    let mut body =
        json!({"model": source["model"], "input": input, "store": source["store"] == true});
    carry(
        &mut body,
        source,
        &["temperature", "top_p", "stream"].map(|name| (name, name)),
    );
    if let Some(cap) = chat.max_tokens() {
        body["max_output_tokens"] = cap.into();
    }
    if let Some(kind) = source["response_format"]["type"].as_str() {
        let mut format = json!({"type": kind});
        merge(&mut format, &source["response_format"]["json_schema"]);
        body["text"] = json!({"format": format});
    }
    for tool in chat.tools() {
        Responses.amend_tool(&mut body, tool);
    }
    if !chat.tools().is_empty() {
        carry(
            &mut body,
            source,
            &["tool_choice", "parallel_tool_calls"].map(|name| (name, name)),
        );
        if let Some(name) = requested_tool(source) {
            body["tool_choice"] = json!({"type": "function", "name": name});
        }
    }
    body
}

fn items(message: &Value) -> Vec<Value> {
    match string(&message["role"]) {
        "assistant" => {
            let mut items = Vec::new();
            let text = text_of(&message["content"]);
            if !text.is_empty() {
                items.push(json!({"type": "message", "role": "assistant", "content": text}));
            }
            for call in decode_calls(message) {
                let arguments = object_arguments_text(&call);
                items.push(
                    json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}),
                );
            }
            items
        }
        "tool" => {
            let output = content(&message["content"]);
            vec![
                json!({"type": "function_call_output", "call_id": message["tool_call_id"], "output": output}),
            ]
        }
        role => {
            vec![json!({"type": "message", "role": role, "content": content(&message["content"])})]
        }
    }
}

fn content(content: &Value) -> Value {
    match content {
        Value::Array(parts) => parts.iter().map(part).collect(),
        other => text_of(other).into(),
    }
}

fn part(part: &Value) -> Value {
    match (part["text"].as_str(), part["image_url"]["url"].as_str()) {
        (Some(text), _) => json!({"type": "input_text", "text": text}),
        (_, Some(url)) => {
            let detail = part["image_url"]["detail"].as_str().unwrap_or("auto");
            json!({"type": "input_image", "image_url": url, "detail": detail})
        }
        _ => json!({"type": "input_text", "text": missing_part(string(&part["type"]))["text"]}),
    }
}
