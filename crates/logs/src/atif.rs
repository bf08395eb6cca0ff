//! ATIF, Harbor's trajectory format. It has no field for a reward, which therefore goes in `extra`.

use serde_json::{Value, json};
use snaffle_core::{Message, Reply, Transcript, View};
use snaffle_wire::chat::encode_tool;

use crate::chat::add_findings;
use crate::messages::{add_paragraph, link_results, read_reply, read_tools, text_of};
use crate::run::Entry;
use crate::{Run, first, list, name, string};

/// The trajectory, then those of its sub-agents.
pub(crate) fn read(record: &Value) -> Vec<Result<Run, String>> {
    let sub_agents = list(&record["subagent_trajectories"]).iter().flat_map(read);
    [read_one(record)].into_iter().chain(sub_agents).collect()
}

fn read_one(record: &Value) -> Result<Run, String> {
    let agent = &record["agent"];
    let extra = &record["extra"];
    let run = Run::new(
        "atif",
        record,
        View::new("", read_tools(&agent["tool_definitions"]), Vec::new()),
    );
    let mut run = run.scored(
        extra.get("task").unwrap_or(&record["session_id"]),
        &agent["model_name"],
        &extra["reward"],
    );
    add_findings(&mut run, extra);
    for step in record["steps"].as_array().ok_or("it has no `steps`")? {
        let messages = read_step(step);
        if step["extra"]["context_management"]["boundary"] == "replace" {
            let exact = serde_json::from_value(step["extra"]["context"].clone());
            run.entries
                .push(Entry::Compaction(exact.unwrap_or(messages)));
        } else if step["source"] == "system" && run.entries.is_empty() {
            add_paragraph(&mut run.system, &text_of(&step["message"]));
        } else if step["is_copied_context"] == true {
            // The model saw it, but it was done and paid for in another trajectory.
            match run.entries.last_mut() {
                Some(Entry::Compaction(context)) => context.extend(messages),
                _ => run.entries.push(Entry::Compaction(messages)),
            }
        } else {
            run.entries.extend(messages.into_iter().map(Entry::Message));
        }
    }
    Ok(run)
}

fn read_step(step: &Value) -> Vec<Message> {
    let mut messages = vec![match string(&step["source"]) {
        "agent" => {
            let message = json!({"content": step["message"], "tool_calls": step["tool_calls"], "usage": step["metrics"]});
            Message::Assistant(read_reply(&message))
        }
        _ => Message::user(text_of(&step["message"])),
    }];
    let has_calls = !list(&step["tool_calls"]).is_empty();
    for result in list(&step["observation"]["results"]) {
        let text = text_of(&result["content"]);
        messages.push(if has_calls {
            let id = name(&result["source_call_id"]).unwrap_or_default();
            Message::tool(id, text)
                .with_error(first(&result["extra"], &["is_error", "tool_result_is_error"]) == true)
        } else {
            Message::user(text)
        });
    }
    link_results(messages.iter_mut());
    messages
}

/// One conversation as the client saw it. `extra` gains the harness's interventions.
pub fn to_atif(
    id: &str,
    model: &str,
    transcript: &Transcript,
    mut extra: serde_json::Map<String, Value>,
) -> Value {
    let view = transcript.client_view();
    let mut steps = Vec::new();
    // A trajectory must have a step.
    if !view.system.is_empty() || view.messages.is_empty() {
        steps.push(json!({"source": "system", "message": view.system}));
    }
    for (place, context) in transcript.contexts().iter().enumerate() {
        if place > 0 || !context.carried.is_empty() {
            let extra = json!({"context_management": {"type": "compaction", "boundary": "replace"}, "context": context.carried});
            steps.push(
                json!({"source": "system", "message": "The context was replaced.", "extra": extra}),
            );
        }
        for message in &context.messages {
            add_message(&mut steps, message);
        }
    }
    for (step, number) in steps.iter_mut().zip(1..) {
        step["step_id"] = json!(number);
    }
    extra.insert(
        "interventions".into(),
        json!(transcript.interventions().collect::<Vec<_>>()),
    );
    let usage = transcript.usage();
    let tools = view.tools.iter().map(encode_tool).collect::<Value>();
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

fn add_message(steps: &mut Vec<Value>, message: &Message) {
    match message {
        Message::Assistant(reply) => steps.push(agent_step(reply)),
        Message::Tool {
            call_id,
            content,
            is_error,
        } => {
            let made_it = |step: &&mut Value| {
                list(&step["tool_calls"])
                    .iter()
                    .any(|call| call["tool_call_id"] == *call_id)
            };
            // Hooks see parallel calls one by one, so other calls may have come since.
            let mut since_user = steps
                .iter_mut()
                .rev()
                .take_while(|step| step["source"] == "agent");
            let Some(step) = since_user.find(made_it) else {
                return steps.push(json!({"source": "user", "message": content}));
            };
            let mut result = json!({"source_call_id": call_id, "content": content});
            if *is_error {
                result["extra"] = json!({"is_error": true});
            }
            let results = [list(&step["observation"]["results"]), &[result]].concat();
            step["observation"] = json!({"results": results});
        }
        other => steps.push(json!({"source": "user", "message": other.to_text()})),
    }
}

fn agent_step(reply: &Reply) -> Value {
    let metrics = json!({"prompt_tokens": reply.usage.input, "completion_tokens": reply.usage.output, "cached_tokens": reply.usage.cache_read});
    let mut step = json!({"source": "agent", "message": reply.text, "metrics": metrics});
    if let Some(reasoning) = &reply.reasoning {
        step["reasoning_content"] = json!(reasoning);
    }
    let call = |call: &snaffle_core::Call| {
        let object = call
            .arguments
            .value()
            .filter(|arguments| arguments.is_object())
            .cloned();
        let arguments =
            object.unwrap_or_else(|| json!({"malformed_arguments": call.arguments_text()}));
        json!({"tool_call_id": call.id, "function_name": call.name, "arguments": arguments})
    };
    if !reply.calls.is_empty() {
        step["tool_calls"] = reply.calls.iter().map(call).collect();
    }
    step
}
