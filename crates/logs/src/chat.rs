//! A record that is a list of messages with a few facts beside it, as in fine-tuning files and request logs.

use serde_json::Value;
use snaffle_core::{Message, View};

use crate::messages::{
    add_paragraph, read_call, read_conversation, read_reply, read_tools, read_usage, text_of,
};
use crate::{LoggedEnding, Run, first, list};

const LISTS: [&str; 6] = [
    "messages",
    "contents",
    "conversations",
    "conversation",
    "history",
    "input",
];

/// The part of a record that holds its messages: itself, or the request that it logs.
pub(crate) fn request_in(record: &Value) -> Option<&Value> {
    let holders = [
        record,
        &record["request"],
        &record["request"]["body"],
        &record["body"],
        &record["outputs"],
    ];
    holders
        .into_iter()
        .find(|holder| first(holder, &LISTS).is_array())
}

pub(crate) fn read_view(messages: &Value, tools: &Value) -> Result<View, String> {
    let mut view = read_conversation(messages.as_array().ok_or("its messages are no list")?)?;
    view.tools = read_tools(tools);
    Ok(view)
}

pub(crate) fn read(record: &Value) -> Result<Run, String> {
    let request = request_in(record).ok_or("it has no messages")?;
    let mut view = read_view(
        first(request, &LISTS),
        first(request, &["tools", "functions"]),
    )?;
    let system = first(
        request,
        &[
            "system",
            "instructions",
            "systemInstruction",
            "system_instruction",
        ],
    );
    add_paragraph(
        &mut view.system,
        &text_of(system.get("parts").unwrap_or(system)),
    );
    view.messages.extend(read_response(&record["response"])?);
    if view.messages.is_empty() {
        return Err("it holds no message".into());
    }
    let task = first(record, &["task", "task_id", "id"]);
    let mut run = Run::new("chat", record, view).scored(
        task,
        &request["model"],
        first(record, &["reward", "score"]),
    );
    add_findings(&mut run, record);
    Ok(run)
}

/// The fields in which a record of any format may say more than its reward.
pub(crate) fn add_findings(run: &mut Run, record: &Value) {
    run.wrong_write = record["wrong_write"] == true;
    run.ending = LoggedEnding::of(first(
        record,
        &["ending", "termination_reason", "exit_status", "status"],
    ));
    let feedback = &record["feedback"];
    run.feedback = list(feedback)
        .iter()
        .chain([feedback])
        .filter_map(Value::as_str)
        .map(str::to_owned)
        .collect();
    run.expected = record["expected_actions"]
        .as_array()
        .map(|actions| actions.iter().map(read_call).collect());
}

/// The reply that a request log keeps beside its request.
fn read_response(response: &Value) -> Result<Vec<Message>, String> {
    let response = response.get("body").unwrap_or(response);
    let message = [
        &response["choices"][0]["message"],
        &response["candidates"][0]["content"],
    ]
    .into_iter()
    .find(|message| message.is_object())
    .or(response.get("content").map(|_| response));
    let mut messages = match message {
        Some(message) => vec![Message::Assistant(read_reply(message))],
        None => read_conversation(list(&response["output"]))?.messages,
    };
    if let Some(Message::Assistant(reply)) = messages.last_mut() {
        reply.usage = read_usage(first(response, &["usage", "usageMetadata"]));
    }
    Ok(messages)
}
