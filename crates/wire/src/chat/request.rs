//! A view as the body of a request.

use serde_json::{Map, Value, json};
use snaffle_core::{Call, Message, Reply, Tool, View};

use super::{OPAQUE_CALL_FIELDS, OPAQUE_MESSAGE_FIELDS, OPAQUE_REASONING_FIELD};
use crate::json::{merge, object_arguments_text, remove};

/// The `messages` and `tools` of a request. The caller adds the model and how to sample.
pub fn encode_request(view: &View) -> Map<String, Value> {
    let system =
        (!view.system.is_empty()).then(|| json!({"role": "system", "content": view.system}));
    let messages = system
        .into_iter()
        .chain(view.messages.iter().filter_map(encode_message));
    let mut body = Map::new();
    body.insert("messages".into(), messages.collect());
    // Some servers refuse an empty list.
    if !view.tools.is_empty() {
        body.insert("tools".into(), view.tools.iter().map(encode_tool).collect());
    }
    body
}

pub fn encode_tool(tool: &Tool) -> Value {
    json!({
        "type": "function",
        "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters},
    })
}

/// The tool that a request's `tool_choice` names.
pub(crate) fn requested_tool(body: &Value) -> Option<&str> {
    body["tool_choice"]["function"]["name"].as_str()
}

/// Completes a request that was translated from another protocol.
pub(crate) fn finish_translation<'t>(
    mut body: Value,
    tools: impl Iterator<Item = &'t Tool>,
) -> Value {
    let tools: Vec<Value> = tools.map(encode_tool).collect();
    if tools.is_empty() {
        remove(&mut body, "tool_choice");
        remove(&mut body, "parallel_tool_calls");
    } else {
        body["tools"] = tools.into();
    }
    // The other protocols always report usage.
    if body["stream"] == true {
        body["stream_options"] = json!({"include_usage": true});
    }
    body
}

pub(super) fn encode_message(message: &Message) -> Option<Value> {
    match message {
        Message::User { text } => Some(json!({"role": "user", "content": text})),
        Message::Assistant(reply) => Some(encode_reply(reply)),
        Message::Tool {
            call_id, content, ..
        } => Some(json!({"role": "tool", "tool_call_id": call_id, "content": content})),
        _ => None,
    }
}

fn encode_reply(reply: &Reply) -> Value {
    let mut message = json!({"role": "assistant", "content": reply.text});
    if reply.calls.is_empty() {
        return message;
    }
    let opaque = reply.opaque.as_ref().unwrap_or(&Value::Null);
    // Some servers insist on getting a tool turn's reasoning back, under the name that they gave it.
    if let (Some(reasoning), Some(field)) =
        (&reply.reasoning, opaque[OPAQUE_REASONING_FIELD].as_str())
    {
        message[field] = json!(reasoning);
    }
    merge(&mut message, &opaque[OPAQUE_MESSAGE_FIELDS]);
    let calls = reply
        .calls
        .iter()
        .map(|call| encode_call(call, &opaque[OPAQUE_CALL_FIELDS][&call.id]));
    message["tool_calls"] = calls.collect();
    message
}

fn encode_call(call: &Call, unknown_fields: &Value) -> Value {
    let arguments = object_arguments_text(call);
    let mut encoded = json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}});
    for (name, value) in unknown_fields.as_object().into_iter().flatten() {
        encoded[name] = value.clone();
    }
    encoded
}
