//! Shorthand for requests and responses.

use serde_json::{Value, json};

pub fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

pub fn ask(text: &str, max_tokens: usize) -> Value {
    json!({"messages": [user(text)], "max_tokens": max_tokens})
}

pub fn with(mut request: Value, field: &str, value: impl Into<Value>) -> Value {
    request[field] = value.into();
    request
}

pub fn tool(name: &str, parameters: Value) -> Value {
    json!({"type": "function", "function": {"name": name, "parameters": parameters}})
}

/// An object in which every property is required.
pub fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().unwrap().keys().cloned().collect();
    json!({"type": "object", "properties": properties, "required": required})
}

pub fn demand_call(text: &str, tools: &[Value]) -> Value {
    json!({"messages": [user(text)], "tools": tools, "tool_choice": "required", "max_tokens": 1500})
}

pub fn content(response: &Value) -> &str {
    response["choices"][0]["message"]["content"]
        .as_str()
        .unwrap_or_default()
}

pub fn finish_reason(response: &Value) -> &str {
    response["choices"][0]["finish_reason"].as_str().unwrap()
}

pub fn cached_tokens(response: &Value) -> usize {
    response["usage"]["prompt_tokens_details"]["cached_tokens"]
        .as_u64()
        .unwrap() as usize
}

/// Each call as its name and parsed arguments: the form that `avoid` takes.
pub fn calls(response: &Value) -> Vec<Value> {
    let calls = response["choices"][0]["message"]["tool_calls"]
        .as_array()
        .into_iter()
        .flatten();
    let parsed = calls.map(|call| {
        let arguments: Value =
            serde_json::from_str(call["function"]["arguments"].as_str().unwrap()).unwrap();
        json!({"name": call["function"]["name"], "arguments": arguments})
    });
    parsed.collect()
}

#[track_caller]
pub fn only_call(response: &Value) -> Value {
    let mut calls = calls(response);
    assert_eq!(calls.len(), 1, "{response}");
    calls.remove(0)
}

/// What must not depend on how a reply was computed. The id is a hash of every token.
pub fn outcome(response: &Value) -> Value {
    json!([response["id"], response["choices"]])
}
