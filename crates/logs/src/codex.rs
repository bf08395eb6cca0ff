//! Codex's rollout logs.

use serde_json::{Value, json};
use snaffle_core::Usage;
use snaffle_wire::Protocol;

use crate::Run;
use crate::chat::{read_view, replies};

pub(crate) fn is_line(record: &Value) -> bool {
    record["type"].is_string() && record["payload"].is_object()
}

pub(crate) fn read(lines: &[Value]) -> Result<Run, String> {
    let payloads =
        |kind: &'static str| lines.iter().filter(move |line| line["type"] == kind).map(|line| &line["payload"]);
    let session = payloads("session_meta").next().unwrap_or(&Value::Null);
    let instructions = session.pointer("/base_instructions/text").unwrap_or(&session["instructions"]);
    let body = json!({"instructions": instructions, "input": payloads("response_item").collect::<Vec<_>>()});
    let mut view = read_view(Protocol::Responses, body.clone())?;
    // A count is repeated until the next model call changes it.
    let mut counts: Vec<&Value> =
        payloads("event_msg").map(|event| &event["info"]).filter(|info| info["last_token_usage"].is_object()).collect();
    counts.dedup();
    for (reply, info) in replies(&mut view).zip(counts) {
        let count = |name: &str| info["last_token_usage"][name].as_u64().unwrap_or(0);
        reply.usage = Usage::new(count("input_tokens"), count("output_tokens"));
        reply.usage.cache_read = count("cached_input_tokens");
    }
    let model = payloads("turn_context").next().map_or(&Value::Null, |context| &context["model"]);
    Ok(Run::new("codex", &body, view).scored(&session["id"], model, &Value::Null))
}
