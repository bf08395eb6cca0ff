//! The body of a response as a reply.

use serde_json::{Map, Value, json};
use snaffle_core::{Call, Reply, Usage};

use super::{
    OPAQUE_CALL_FIELDS, OPAQUE_MESSAGE_FIELDS, OPAQUE_REASONING_FIELD, REASONING_FIELDS,
    SIGNED_FIELDS,
};
use crate::DecodeError;
use crate::json::{count, list, read_call, string};

/// Reads the first choice. `max_tokens` is the cap that the request set: some servers label a
/// cut-off reply as finished, and only the count gives it away.
pub fn decode_response(body: &Value, max_tokens: Option<u32>) -> Result<Reply, DecodeError> {
    let choice = &body["choices"][0];
    let message = &choice["message"];
    if !message.is_object() {
        return Err(DecodeError(
            "the response has no `choices[0].message`".into(),
        ));
    }

    let mut reply = Reply::text(text_of(&message["content"]));
    if reply.text.is_empty() {
        reply.text = text_of(&message["refusal"]);
    }
    reply.usage = decode_usage(&body["usage"]);
    reply.cut_off = choice["finish_reason"] == "length"
        || max_tokens.is_some_and(|cap| reply.usage.output >= u64::from(cap));

    let mut opaque = json!({});
    if let Some(field) = REASONING_FIELDS
        .into_iter()
        .find(|field| !text_of(&message[field]).is_empty())
    {
        reply.reasoning = Some(text_of(&message[field]));
        opaque[OPAQUE_REASONING_FIELD] = json!(field);
    }
    if reply.reasoning.is_none() {
        reply.reasoning =
            Some(thought_in(&message["content"])).filter(|thought| !thought.is_empty());
    }
    for field in SIGNED_FIELDS
        .into_iter()
        .filter(|field| !message[field].is_null())
    {
        opaque[OPAQUE_MESSAGE_FIELDS][field] = message[field].clone();
    }
    reply.calls = decode_calls(message);
    for (call, encoded) in reply.calls.iter().zip(list(&message["tool_calls"])) {
        let unknown = unknown_fields(encoded);
        if !unknown.is_empty() {
            opaque[OPAQUE_CALL_FIELDS][&call.id] = unknown.into();
        }
    }
    reply.opaque = (opaque != json!({})).then_some(opaque);
    Ok(reply)
}

/// Content is a string, a list of parts, or null.
pub(super) fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts
            .iter()
            .filter(|part| !is_thought(part))
            .filter_map(|part| part["text"].as_str().or(part.as_str()))
            .collect(),
        part => string(&part["text"]).to_owned(),
    }
}

fn is_thought(part: &Value) -> bool {
    part["type"] == "thinking" || part["type"] == "reasoning"
}

/// Mistral and Databricks put reasoning among the parts of the content.
pub(super) fn thought_in(content: &Value) -> String {
    let thoughts = list(content).iter().filter(|part| is_thought(part));
    thoughts
        .flat_map(|part| ["thinking", "summary", "text"].map(|field| text_of(&part[field])))
        .collect()
}

pub(crate) fn decode_calls(message: &Value) -> Vec<Call> {
    match list(&message["tool_calls"]) {
        [] if message["function_call"].is_object() => {
            vec![decode_call(
                0,
                &json!({"function": message["function_call"]}),
            )]
        }
        calls => calls
            .iter()
            .enumerate()
            .map(|(index, call)| decode_call(index, call))
            .collect(),
    }
}

fn decode_call(index: usize, call: &Value) -> Call {
    let id = call["id"]
        .as_str()
        .filter(|id| !id.is_empty())
        .map_or_else(|| format!("call_{index}"), str::to_owned);
    match &call["custom"] {
        custom @ Value::Object(_) if call["function"].is_null() => Call::new(
            id,
            string(&custom["name"]),
            json!({"input": custom["input"]}),
        ),
        _ => read_call(
            &id,
            string(&call["function"]["name"]),
            &call["function"]["arguments"],
        ),
    }
}

/// Thought signatures and the like, which a server wants back.
fn unknown_fields(call: &Value) -> Map<String, Value> {
    let fields = call.as_object().into_iter().flatten();
    fields
        .filter(|(name, value)| {
            !value.is_null() && !["id", "type", "function", "index"].contains(&name.as_str())
        })
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

pub(super) fn encode_usage(usage: Usage) -> Value {
    let mut encoded = json!({
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input.saturating_add(usage.output),
        "prompt_tokens_details": {"cached_tokens": usage.cache_read},
    });
    if usage.cache_write > 0 {
        encoded["prompt_tokens_details"]["cache_write_tokens"] = usage.cache_write.into();
    }
    encoded
}

fn decode_usage(usage: &Value) -> Usage {
    let mut decoded = Usage::new(
        count(&usage["prompt_tokens"]),
        count(&usage["completion_tokens"]),
    );
    let details = &usage["prompt_tokens_details"];
    // The second names are DeepSeek's and LiteLLM's.
    decoded.cache_read =
        count(&details["cached_tokens"]).max(count(&usage["prompt_cache_hit_tokens"]));
    decoded.cache_write =
        count(&details["cache_write_tokens"]).max(count(&usage["cache_creation_input_tokens"]));
    decoded
}
