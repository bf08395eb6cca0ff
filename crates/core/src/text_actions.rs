//! Agents without tools: their actions are in the model's text, and the results come back as user turns.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::language::Pattern;
use crate::{Call, Message, Tool};

/// The `[text]` table. With it, the proxy also steers requests that offer no tools.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TextActions {
    /// Finds the action in a reply: its first group, or the whole match. Without it, replies hold no actions.
    pattern: Option<Pattern>,
    /// The tool's name, as rules see it.
    #[serde(default = "default_tool")]
    tool: String,
    /// The name of the argument that holds the action.
    #[serde(default = "default_argument")]
    argument: String,
    /// How the harness writes an action of its own; `{}` stands for it.
    #[serde(default = "default_form")]
    form: String,
}

fn default_tool() -> String {
    "act".into()
}

fn default_argument() -> String {
    "action".into()
}

fn default_form() -> String {
    "{}".into()
}

impl TextActions {
    pub fn tools(&self) -> Vec<Tool> {
        let schema =
            json!({"type": "object", "properties": {&self.argument: {"type": "string"}}, "required": [self.argument]});
        self.pattern.iter().map(|_| Tool::new(&self.tool, "", schema.clone())).collect()
    }

    fn find(&self, text: &str) -> Option<std::ops::Range<usize>> {
        let found = self.pattern.as_ref()?.captures(text)?;
        Some(found.get(1).or(found.get(0))?.range())
    }

    /// The call in a reply's text. `place` is the reply's among the client's messages.
    pub fn read_call(&self, text: &str, place: usize) -> Option<Call> {
        let action = &text[self.find(text)?];
        Some(Call::new(format!("t{place:08}"), &self.tool, json!({&self.argument: action})))
    }

    /// A conversation with its actions as calls, and the turns that answer them as results.
    pub fn lift<'m>(&self, messages: impl Iterator<Item = &'m Message>) -> Vec<Message> {
        let mut open = None;
        let lift = |(place, message): (usize, &Message)| match (message.clone(), open.take()) {
            (Message::User { text }, Some(id)) => Message::tool(id, text),
            (Message::Assistant(mut reply), _) => {
                reply.calls.extend(self.read_call(&reply.text, place));
                open = reply.calls.last().map(|call| call.id.clone());
                Message::Assistant(reply)
            }
            (other, _) => other,
        };
        messages.enumerate().map(lift).collect()
    }

    /// A message as the agent would have written it.
    pub fn lower(&self, message: Message) -> Message {
        match message {
            Message::Tool { content, .. } => Message::user(content),
            Message::Assistant(mut reply) => {
                let calls = std::mem::take(&mut reply.calls);
                if let Some(action) = calls.first().and_then(|call| call.argument(&self.argument)?.as_str()) {
                    match self.find(&reply.text) {
                        Some(range) => reply.text.replace_range(range, action),
                        None => crate::text::append_paragraph(&mut reply.text, &self.form.replace("{}", action)),
                    }
                }
                Message::Assistant(reply)
            }
            other => other,
        }
    }
}
