//! The order and the content of messages, as strict chat templates want them.

use serde_json::{Value, json};

use super::{conversation, items, rewrite};
use crate::chat::{is_system, missing_part};
use crate::json::{add_paragraph, list, set, string, text_of, text_of_parts};

const AFTER_RESULTS: &str = "(I have the results.)";
const GO_ON: &str = "Continue.";
const EMPTY: &str = "(empty)";

fn has_calls(message: &Value) -> bool {
    !list(&message["tool_calls"]).is_empty()
}

pub(super) fn rename_developer(body: &mut Value) {
    for message in conversation(body)
        .iter_mut()
        .filter(|message| message["role"] == "developer")
    {
        set(message, "role", "system");
    }
}

/// A late instruction stays where it is, since moving it to the front would change the cached prefix.
pub(super) fn put_system_first(body: &mut Value) {
    rewrite(body, "messages", |messages| {
        let mut kept: Vec<Value> = Vec::new();
        for mut message in messages {
            match kept.last_mut() {
                Some(last) if is_system(&message) && last["role"] != "assistant" => {
                    add_paragraph(last, "content", &text_of(&message["content"]), "text");
                }
                Some(_) if is_system(&message) => {
                    set(&mut message, "role", "user");
                    kept.push(message);
                }
                _ => kept.push(message),
            }
        }
        kept
    });
}

pub(super) fn give_system_to_user(body: &mut Value) {
    let mut has_system = false;
    for message in items(body, "messages")
        .iter_mut()
        .filter(|message| is_system(message))
    {
        set(message, "role", "user");
        has_system = true;
    }
    if has_system {
        alternate(body);
    }
}

/// Joins turns of one side, and puts a short turn of the other side where one is missing.
pub(super) fn alternate(body: &mut Value) {
    rewrite(body, "messages", |messages| {
        let mut kept: Vec<Value> = Vec::new();
        for mut message in messages {
            let before = kept
                .last()
                .filter(|last| !is_system(last))
                .map(|last| string(&last["role"]).to_owned());
            match (before.as_deref(), string(&message["role"])) {
                (None, "assistant") => kept.push(json!({"role": "user", "content": GO_ON})),
                (Some("tool"), "user") => {
                    kept.push(json!({"role": "assistant", "content": AFTER_RESULTS}))
                }
                (Some("user"), "user") | (Some("assistant"), "assistant") => {
                    if let Some(earlier) = kept.pop_if(|last| !has_calls(last)) {
                        let content = joined(&earlier["content"], &message["content"]);
                        set(&mut message, "content", content);
                    }
                }
                _ => {}
            }
            kept.push(message);
        }
        kept
    });
}

fn joined(first: &Value, second: &Value) -> Value {
    if !first.is_array() && !second.is_array() {
        let texts: Vec<&str> = [string(first), string(second)]
            .into_iter()
            .filter(|text| !text.is_empty())
            .collect();
        return texts.join("\n\n").into();
    }
    let parts = |content: &Value| match content.as_str() {
        Some(text) => vec![json!({"type": "text", "text": text})],
        None => list(content).to_vec(),
    };
    [parts(first), parts(second)].concat().into()
}

pub(super) fn end_with_user(body: &mut Value) {
    if let Some(Value::Array(messages)) = body.get_mut("messages")
        && messages
            .last()
            .is_some_and(|last| last["role"] == "assistant" && !has_calls(last))
    {
        messages.push(json!({"role": "user", "content": GO_ON}));
    }
}

pub(super) fn fill_empty_messages(body: &mut Value) {
    let is_blank_text =
        |part: &Value| part["type"] == "text" && string(&part["text"]).trim().is_empty();
    for message in items(body, "messages") {
        rewrite(message, "content", |parts| {
            parts
                .into_iter()
                .filter(|part| !is_blank_text(part))
                .collect()
        });
        let is_empty =
            string(&message["content"]).trim().is_empty() && list(&message["content"]).is_empty();
        if is_empty && !has_calls(message) && message["function_call"].is_null() {
            set(message, "content", EMPTY);
        }
    }
}

pub(super) fn replace_null_content(body: &mut Value) {
    for message in items(body, "messages")
        .iter_mut()
        .filter(|message| message["content"].is_null())
    {
        set(message, "content", "");
    }
}

pub(super) fn join_text_parts(body: &mut Value) {
    for message in items(body, "messages") {
        if let Value::Array(parts) = &message["content"]
            && parts.iter().all(|part| part["text"].is_string())
        {
            set(message, "content", text_of_parts(parts));
        }
    }
}

pub(super) fn replace_images(body: &mut Value) {
    for item in conversation(body).iter_mut() {
        replace_images_in(item);
    }
}

fn replace_images_in(holder: &mut Value) {
    for field in ["content", "output"] {
        for part in items(holder, field) {
            match string(&part["type"]) {
                "image_url" | "image" => *part = missing_part("image"),
                "input_image" => {
                    *part = json!({"type": "input_text", "text": missing_part("image")["text"]})
                }
                _ => replace_images_in(part),
            }
        }
    }
}
