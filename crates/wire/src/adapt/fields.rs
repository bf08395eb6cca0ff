//! Fields that a server does not know, or does not take with this model.

use serde_json::{Value, json};

use super::{Adaptation, Refusal, conversation, items, rewrite};
use crate::json::{list, remove, set};

/// Without one of these, the reply would not be what the client has asked for.
const ESSENTIAL: [&str; 17] = [
    "model",
    "messages",
    "input",
    "system",
    "instructions",
    "tools",
    "functions",
    "tool_choice",
    "stream",
    "n",
    "response_format",
    "text",
    "output_config",
    "previous_response_id",
    "conversation",
    "max_tokens",
    "max_completion_tokens",
];
/// What clients and other providers add to messages, their parts and tools. None holds the user's words.
const OPTIONAL_INNER: [&str; 22] = [
    "annotations",
    "audio",
    "cache_control",
    "caller",
    "citations",
    "defer_loading",
    "eager_input_streaming",
    "extra_content",
    "function_call",
    "index",
    "input_examples",
    "is_error",
    "name",
    "parsed",
    "provider_specific_fields",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "refusal",
    "status",
    "strict",
    "thinking_blocks",
];
const EFFORT_PATHS: [&str; 5] = [
    "reasoning_effort",
    "reasoning.effort",
    "output_config.effort",
    "reasoning",
    "thinking",
];

fn field_at<'v>(body: &'v Value, path: &str) -> &'v Value {
    path.split('.').fold(body, |holder, name| &holder[name])
}

/// Leaves out each field that the refusal names.
pub(super) fn remedies(refusal: &Refusal) -> Vec<Adaptation> {
    let is_about_inner = ["messages", "system", "tools", "input"]
        .iter()
        .any(|holder| refusal.names(holder));
    let inner = OPTIONAL_INNER
        .iter()
        .filter(|name| is_about_inner && refusal.names(name));
    // Gemini says "Unknown name" of any field.
    let inner = inner.filter(|name| **name != "name" || !refusal.error.says(&["unknown name"]));
    let mut remedies: Vec<_> = inner
        .map(|name| Adaptation::DropInnerField((*name).to_owned()))
        .collect();

    // Other values may be fine, and another client may send one.
    let is_about_value = refusal
        .error
        .says(&["unsupported_value", "unsupported value"]);
    let is_named = |name: &str| match name {
        // These are also plain words.
        "user" | "thinking" | "reasoning"
            if is_about_inner || refusal.error.says(&["tool_choice"]) =>
        {
            false
        }
        _ => refusal.names(name) && !ESSENTIAL.contains(&name),
    };
    for (name, value) in refusal
        .sent
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| is_named(name))
    {
        remedies.push(Adaptation::DropField {
            path: name.clone(),
            value: is_about_value.then(|| value.to_string()),
        });
    }
    remedies
}

/// Coding agents ask every model to think, and servers differ in the efforts that they know.
pub(super) fn effort_remedies(refusal: &Refusal) -> Vec<Adaptation> {
    let error = refusal.error;
    if error.says(&["function tools"]) && error.says(&["reasoning_effort"]) {
        return vec![Adaptation::NoEffortWithTools];
    }
    let cannot_think = error.says(&[
        "support thinking",
        "thinking is not supported",
        "think value",
    ]);
    if !cannot_think && !error.says(&["effort"]) {
        return Vec::new();
    }
    let mut remedies = Vec::new();
    for path in EFFORT_PATHS {
        let value = field_at(refusal.sent, path);
        if value.is_string() || (cannot_think && value.is_object()) {
            remedies.push(Adaptation::DropField {
                path: path.to_owned(),
                value: Some(value.to_string()),
            });
        }
    }
    remedies
}

pub(super) fn drop_field(body: &mut Value, path: &str, only_value: Option<&str>) {
    let is_meant = |text: &str| {
        serde_json::from_str::<Value>(text).is_ok_and(|value| value == *field_at(body, path))
    };
    // An agent that writes its actions as text needs its stop words, or the model invents the results too.
    let is_needed = ["stop", "stop_sequences"].contains(&path) && list(&body["tools"]).is_empty();
    if is_needed || !only_value.is_none_or(is_meant) {
        return;
    }
    match path.split_once('.') {
        Some((holder, name)) if body[holder].is_object() => drop(remove(&mut body[holder], name)),
        _ => drop(remove(body, path)),
    }
}

pub(super) fn drop_inner_field(body: &mut Value, name: &str) {
    // Only a message can do without its name.
    if name == "name" {
        for message in items(body, "messages") {
            remove(message, name);
        }
        return;
    }
    for item in conversation(body) {
        remove(item, name);
        for list in ["content", "tool_calls"] {
            for part in items(item, list).iter_mut() {
                remove(part, name);
            }
        }
    }
    for list in ["system", "tools"] {
        for item in items(body, list) {
            remove(item, name);
            if let Some(function) = item.get_mut("function") {
                remove(function, name);
            }
        }
    }
}

pub(super) fn drop_empty_lists(body: &mut Value) {
    if body["tools"] == json!([]) {
        for name in ["tools", "tool_choice", "parallel_tool_calls"] {
            remove(body, name);
        }
    }
    for message in items(body, "messages")
        .iter_mut()
        .filter(|message| message["tool_calls"] == json!([]))
    {
        remove(message, "tool_calls");
    }
}

pub(super) fn turn_effort_off_with_tools(body: &mut Value) {
    if !list(&body["tools"]).is_empty() {
        set(body, "reasoning_effort", "none");
    }
}

pub(super) fn require_without_name(body: &mut Value) {
    let Some(name) = crate::chat::requested_tool(body).map(str::to_owned) else {
        return;
    };
    rewrite(body, "tools", |tools| {
        tools
            .into_iter()
            .filter(|tool| tool["function"]["name"] == name)
            .collect()
    });
    set(body, "tool_choice", "required");
}

pub(super) fn never_force_call(body: &mut Value) {
    let choice = &body["tool_choice"];
    let kind = choice.as_str().or(choice["type"].as_str());
    if kind.is_some_and(|kind| kind != "auto" && kind != "none") {
        remove(body, "tool_choice");
    }
}
