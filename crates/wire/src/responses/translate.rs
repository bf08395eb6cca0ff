//! A Responses request as a Chat Completions one.

use serde_json::{Value, json};

use super::{compaction, is_from_model, is_result, output_of, read_reply};
use crate::chat::{Conversation, finish_translation, image_part, is_system, missing_part};
use crate::json::{carry, list, remove, string, text_of};
use crate::{DecodeError, Request};

pub(super) fn to_chat(request: &Request) -> Result<Value, DecodeError> {
    let body = &request.body;
    if !request.is_one_turn()
        || list(&body["input"])
            .iter()
            .any(|item| item["type"] == "item_reference")
    {
        let cause = "a Chat Completions upstream keeps no responses: send the whole conversation in `input`, without \
                     `previous_response_id`, `conversation`, `background` or item references";
        return Err(DecodeError(cause.into()));
    }
    let mut conversation = Conversation::default();
    conversation.system(string(&body["instructions"]));
    for run in list(&body["input"]).chunk_by(|a, b| is_from_model(a) && is_from_model(b)) {
        match &run[0] {
            item if is_from_model(item) => {
                let reply = read_reply(run);
                conversation.assistant(&reply.text, reply.calls);
            }
            item if is_result(item) => {
                conversation.result(string(&item["call_id"]), parts(&output_of(item)))
            }
            item if is_system(item) => conversation.system(&text_of(&item["content"])),
            item if item["role"] == "user" => conversation.user(parts(&item["content"])),
            item if item["type"] == "compaction" => {
                conversation.user(vec![compaction::to_part(item)])
            }
            _ => {}
        }
    }

    let mut chat = json!({"model": body["model"], "messages": conversation.messages});
    carry(
        &mut chat,
        body,
        &["temperature", "top_p", "stream", "parallel_tool_calls"].map(|name| (name, name)),
    );
    carry(&mut chat, body, &[("max_output_tokens", "max_tokens")]);
    match &body["tool_choice"] {
        Value::String(mode) if mode != "auto" => chat["tool_choice"] = json!(mode),
        choice if choice["name"].is_string() => {
            chat["tool_choice"] = json!({"type": "function", "function": {"name": choice["name"]}});
        }
        _ => {}
    }
    let mut format = body["text"]["format"].clone();
    match string(&remove(&mut format, "type")) {
        "json_schema" => {
            chat["response_format"] = json!({"type": "json_schema", "json_schema": format})
        }
        "json_object" => chat["response_format"] = json!({"type": "json_object"}),
        _ => {}
    }
    Ok(finish_translation(chat, request.tools().iter()))
}

fn parts(content: &Value) -> Vec<Value> {
    let text_part = |text: &str| json!({"type": "text", "text": text});
    let part = |part: &Value| match (part["text"].as_str(), part["image_url"].as_str()) {
        (Some(text), _) => text_part(text),
        (_, Some(url)) => {
            let mut image = image_part(url);
            if let detail @ ("low" | "high") = string(&part["detail"]) {
                image["image_url"]["detail"] = detail.into();
            }
            image
        }
        _ => missing_part(string(&part["type"])),
    };
    content
        .as_str()
        .map(text_part)
        .into_iter()
        .chain(list(content).iter().map(part))
        .collect()
}
