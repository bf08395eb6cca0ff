//! ATIF, Harbor's trajectory format. It has no field for a reward, which therefore goes in `extra`.

use serde_json::{Value, json};
use snaffle_core::{Message, Reply, Transcript};
use snaffle_wire::chat::encode_tool;

use crate::chat::read_messages;
use crate::{Run, list};

pub(crate) fn read(record: &Value) -> Result<Run, String> {
    let mut messages = Vec::new();
    for step in record["steps"].as_array().ok_or("it has no `steps`")? {
        let role = if step["source"] == "agent" { &json!("assistant") } else { &step["source"] };
        let calls = list(&step["tool_calls"]);
        let call = |call: &Value| json!({"id": call["tool_call_id"], "function": {"name": call["function_name"], "arguments": call["arguments"]}});
        let metrics = &step["metrics"];
        let usage = json!({
            "prompt_tokens": metrics["prompt_tokens"],
            "completion_tokens": metrics["completion_tokens"],
            "prompt_tokens_details": {"cached_tokens": metrics["cached_tokens"]},
        });
        messages.push(json!({"role": role, "content": step["message"], "tool_calls": calls.iter().map(call).collect::<Value>(), "usage": usage}));
        for (place, result) in list(&step["observation"]["results"]).iter().enumerate() {
            let id = Some(&result["source_call_id"])
                .filter(|id| id.is_string())
                .or(calls.get(place).map(|call| &call["tool_call_id"]));
            messages.push(json!({"role": if id.is_some() { "tool" } else { "user" }, "tool_call_id": id, "content": result["content"]}));
        }
    }
    let (agent, extra) = (&record["agent"], &record["extra"]);
    let run = Run::new("atif", record, read_messages(&messages.into(), &agent["tool_definitions"])?);
    Ok(run.scored(extra.get("task").unwrap_or(&record["session_id"]), &agent["model_name"], &extra["reward"]))
}

/// One conversation as the client saw it. `extra` gains the harness's interventions.
pub fn to_atif(id: &str, model: &str, transcript: &Transcript, mut extra: serde_json::Map<String, Value>) -> Value {
    let view = transcript.client_view();
    let mut steps = Vec::new();
    // A trajectory must have a step.
    if !view.system.is_empty() || view.messages.is_empty() {
        steps.push(json!({"source": "system", "message": view.system}));
    }
    for message in &view.messages {
        match message {
            Message::Assistant(reply) => steps.push(agent_step(reply)),
            Message::Tool { call_id, content } => {
                let made_it =
                    |step: &&mut Value| list(&step["tool_calls"]).iter().any(|call| call["tool_call_id"] == *call_id);
                match steps.last_mut().filter(made_it) {
                    Some(step) => {
                        let result = json!({"source_call_id": call_id, "content": content});
                        let results = [list(&step["observation"]["results"]), &[result]].concat();
                        step["observation"] = json!({"results": results});
                    }
                    None => steps.push(json!({"source": "user", "message": content})),
                }
            }
            other => steps.push(json!({"source": "user", "message": other.to_text()})),
        }
    }
    steps.iter_mut().zip(1..).for_each(|(step, number)| step["step_id"] = json!(number));
    extra.insert("interventions".into(), json!(transcript.interventions().collect::<Vec<_>>()));
    let (usage, tools) = (transcript.usage(), view.tools.iter().map(encode_tool).collect::<Value>());
    json!({
        "schema_version": "ATIF-v1.8",
        "session_id": id,
        "agent": {"name": "snaffle", "version": env!("CARGO_PKG_VERSION"), "model_name": model, "tool_definitions": tools},
        "final_metrics": {
            "total_prompt_tokens": usage.input,
            "total_completion_tokens": usage.output,
            "total_cached_tokens": usage.cache_read,
            "total_steps": steps.len(),
        },
        "steps": steps,
        "extra": extra,
    })
}

fn agent_step(reply: &Reply) -> Value {
    let metrics = json!({"prompt_tokens": reply.usage.input, "completion_tokens": reply.usage.output, "cached_tokens": reply.usage.cache_read});
    let mut step = json!({"source": "agent", "message": reply.text, "metrics": metrics});
    if let Some(reasoning) = &reply.reasoning {
        step["reasoning_content"] = json!(reasoning);
    }
    let call = |call: &snaffle_core::Call| {
        let object = call.arguments.value().filter(|arguments| arguments.is_object()).cloned();
        let arguments = object.unwrap_or_else(|| json!({"malformed_arguments": call.arguments_text()}));
        json!({"tool_call_id": call.id, "function_name": call.name, "arguments": arguments})
    };
    if !reply.calls.is_empty() {
        step["tool_calls"] = reply.calls.iter().map(call).collect();
    }
    step
}
