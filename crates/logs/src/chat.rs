//! Conversations in a protocol's own form.

use serde_json::{Value, json};
use snaffle_core::{Message, View};
use snaffle_wire::{Protocol, Request};

use crate::Run;

pub(crate) fn read_view(protocol: Protocol, body: Value) -> Result<View, String> {
    let request = Request::read(protocol, body).map_err(|error| error.to_string())?;
    Ok(View::new(request.system(), request.tools().to_vec(), request.messages().cloned().collect()))
}

pub(crate) fn replies(view: &mut View) -> impl Iterator<Item = &mut snaffle_core::Reply> {
    view.messages
        .iter_mut()
        .filter_map(|message| if let Message::Assistant(reply) = message { Some(reply) } else { None })
}

/// Reads Chat Completions messages, with the usage that mini-swe-agent and tau2 put beside each reply.
pub(crate) fn read_messages(messages: &Value, tools: &Value) -> Result<View, String> {
    let mut view = read_view(Protocol::Chat, json!({"messages": messages, "tools": tools}))?;
    let recorded = crate::list(messages).iter().filter(|message| message["role"] == "assistant");
    for (reply, message) in replies(&mut view).zip(recorded) {
        let usage = message.pointer("/extra/response/usage").unwrap_or(&message["usage"]);
        let response = json!({"choices": [{"message": {}}], "usage": usage});
        reply.usage = Protocol::Chat.read_response(&response, None).unwrap_or_default().usage;
    }
    Ok(view)
}

/// `{"messages": [...]}`, as in fine-tuning files and request logs.
pub(crate) fn read(record: &Value) -> Result<Run, String> {
    let first =
        |names: &[&str]| names.iter().map(|name| &record[name]).find(|value| !value.is_null()).unwrap_or(&Value::Null);
    let run = Run::new("chat", record, read_messages(&record["messages"], &record["tools"])?);
    Ok(run.scored(first(&["task", "task_id", "id"]), &record["model"], first(&["reward", "score"])))
}
