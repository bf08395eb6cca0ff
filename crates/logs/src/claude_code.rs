//! Claude Code's session logs. One message may span several lines, and each subagent has its own conversation.

use serde_json::{Value, json};
use snaffle_wire::Protocol;

use crate::chat::{read_view, replies};
use crate::{Run, list};

pub(crate) fn is_line(record: &Value) -> bool {
    record["sessionId"].is_string() || ["summary", "file-history-snapshot"].iter().any(|kind| record["type"] == *kind)
}

pub(crate) fn read(lines: &[Value]) -> Vec<Result<Run, String>> {
    let is_turn = |line: &&Value| {
        (line["type"] == "user" || line["type"] == "assistant") && line["message"].is_object() && line["isMeta"] != true
    };
    let mut conversations: Vec<(Value, Vec<Value>)> = Vec::new();
    for line in lines.iter().filter(is_turn) {
        let key = json!([line["sessionId"], line["isSidechain"] == true, line["agentId"]]);
        let place = conversations.iter().position(|(other, _)| *other == key).unwrap_or_else(|| {
            conversations.push((key, Vec::new()));
            conversations.len() - 1
        });
        add(&mut conversations[place].1, &line["message"]);
    }
    let run = |(key, messages): (Value, Vec<Value>)| {
        let body = json!({"messages": messages});
        let mut view = read_view(Protocol::Messages, body.clone())?;
        let recorded: Vec<&Value> = messages.iter().filter(|message| message["role"] == "assistant").collect();
        for (reply, message) in replies(&mut view).zip(&recorded) {
            reply.usage = Protocol::Messages.read_response(message, None).unwrap_or_default().usage;
        }
        let model = recorded.first().map_or(&Value::Null, |message| &message["model"]);
        Ok(Run::new("claude-code", &body, view).scored(&key[0], model, &Value::Null))
    };
    conversations.into_iter().map(run).collect()
}

/// The parts of one reply share its id, and results of its first calls may come between them.
fn add(messages: &mut Vec<Value>, message: &Value) {
    let last_reply = messages.iter_mut().rfind(|earlier| earlier["role"] == "assistant");
    match last_reply.filter(|earlier| message["id"].is_string() && earlier["id"] == message["id"]) {
        Some(earlier) => {
            earlier["content"] = [list(&earlier["content"]), list(&message["content"])].concat().into();
            earlier["usage"] = message["usage"].clone();
        }
        None => messages.push(message.clone()),
    }
}
