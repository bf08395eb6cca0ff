//! Tools for a model or server that has none: they are shown in the prompt, and calls are read from the text.

use serde_json::{Value, json};

use super::response::decode_calls;
use super::{Chat, Conversation};
use crate::json::{add_paragraph, list, remove, text_of};
use crate::protocol::Dialect;

const HOW_TO_CALL: &str = "To use a tool, write this and then stop. Its result comes in the next message.\n\
    <tool_call>{\"name\": \"TOOL_NAME\", \"arguments\": {\"PARAMETER\": \"VALUE\"}}</tool_call>\n\
    When you need no tool, answer in plain words.";

/// Rewrites a request so that it holds no `tools`, `tool_calls` or `tool` message.
pub fn emulate_tools(body: &mut Value) {
    let tools = remove(body, "tools");
    remove(body, "tool_choice");
    remove(body, "parallel_tool_calls");
    let mut conversation = Conversation::default();
    for mut message in list(&body["messages"]).iter().cloned() {
        if message["role"] == "tool" {
            // A result must not be able to close its own frame.
            let result = text_of(&message["content"]).replace("</tool_response>", "<\\/tool_response>");
            conversation
                .user(vec![json!({"type": "text", "text": format!("<tool_response>\n{result}\n</tool_response>")})]);
            continue;
        }
        for call in decode_calls(&message) {
            let call = format!(r#"{{"name": {}, "arguments": {}}}"#, json!(call.name), call.arguments_text());
            add_paragraph(&mut message, "content", &format!("<tool_call>{call}</tool_call>"), "text");
        }
        remove(&mut message, "tool_calls");
        conversation.messages.push(message);
    }
    body["messages"] = conversation.messages.into();
    if !list(&tools).is_empty() {
        let lines: Vec<String> = list(&tools).iter().map(|tool| tool["function"].to_string()).collect();
        Chat.amend_system(body, &format!("You have these tools:\n{}\n\n{HOW_TO_CALL}", lines.join("\n")));
    }
}
