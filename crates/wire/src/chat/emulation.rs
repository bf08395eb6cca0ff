//! Tools for a model or server that has none: they are shown in the prompt, and calls are read from the text.

use serde_json::{Value, json};
use snaffle_core::Tool;

use super::response::decode_calls;
use super::{Chat, Conversation};
use crate::json::{add_paragraph, append_item, list, remove, text_of};
use crate::protocol::Dialect;

const HOW_TO_CALL: &str = "To use a tool, write this and then stop. Its result comes in the next message.\n\
    <tool_call>{\"name\": \"TOOL_NAME\", \"arguments\": {\"PARAMETER\": \"VALUE\"}}</tool_call>\n\
    When you need no tool, answer in plain words.";

/// Rewrites a request so that it holds no `tools`, `tool_calls` or `tool` message.
pub fn emulate_tools(body: &mut Value) {
    let tools = remove(body, "tools");
    let forbids_calls = remove(body, "tool_choice") == "none";
    remove(body, "parallel_tool_calls");
    let mut conversation = Conversation::default();
    for mut message in list(&body["messages"]).iter().cloned() {
        if message["role"] == "tool" {
            // A result must not be able to close its own frame.
            let result =
                text_of(&message["content"]).replace("</tool_response>", "<\\/tool_response>");
            conversation
                .user(vec![json!({"type": "text", "text": format!("<tool_response>\n{result}\n</tool_response>")})]);
            continue;
        }
        for call in decode_calls(&message) {
            let call = format!(
                r#"{{"name": {}, "arguments": {}}}"#,
                json!(call.name),
                call.arguments_text()
            );
            add_paragraph(
                &mut message,
                "content",
                &format!("<tool_call>{call}</tool_call>"),
                "text",
            );
        }
        remove(&mut message, "tool_calls");
        conversation.messages.push(message);
    }
    body["messages"] = conversation.messages.into();
    if !list(&tools).is_empty() {
        let lines: Vec<String> = list(&tools)
            .iter()
            .map(|tool| tool.get("function").unwrap_or(tool).to_string())
            .collect();
        Chat.amend_system(
            body,
            &format!(
                "You have these tools:\n{}\n\n{HOW_TO_CALL}",
                lines.join("\n")
            ),
        );
    }
    if forbids_calls
        && let Some(last) = body["messages"]
            .as_array_mut()
            .and_then(|messages| messages.last_mut())
    {
        add_paragraph(
            last,
            "content",
            "Answer in plain words, and use no tool.",
            "text",
        );
    }
}

/// Makes the whole reply one call of these tools, as a JSON object, on a server that decodes to a JSON Schema.
/// The prompt stays as it is, and so does the server's prefix cache.
pub fn constrain_to_calls(body: &mut Value, tools: &[Tool]) {
    let mut schema = json!({"anyOf": []});
    for tool in tools {
        let mut arguments = tool.parameters.clone();
        // References start at the root of the whole schema.
        for section in ["$defs", "definitions"] {
            for (name, definition) in remove(&mut arguments, section)
                .as_object()
                .into_iter()
                .flatten()
            {
                schema[section][name] = definition.clone();
            }
        }
        let call = json!({
            "type": "object",
            "properties": {"name": {"const": tool.name}, "arguments": arguments},
            "required": ["name", "arguments"],
            "additionalProperties": false,
        });
        append_item(&mut schema, "anyOf", call);
    }
    remove(body, "tool_choice");
    body["response_format"] =
        json!({"type": "json_schema", "json_schema": {"name": "call", "schema": schema}});
}
