//! Agents without tools: their actions are in the model's text, and the results come back as user turns.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::pattern::Pattern;
use crate::{Call, Message, Reply, Tool};

/// The `[text]` table. With it, the harness also applies to requests that offer no tools.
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
    pub(crate) fn tools(&self) -> Vec<Tool> {
        let schema = json!({"type": "object", "properties": {&self.argument: {"type": "string"}}, "required": [self.argument]});
        self.pattern
            .iter()
            .map(|_| Tool::new(&self.tool, "", schema.clone()))
            .collect()
    }

    /// Whether an agent with these tools is a text-only one. A recorded one has the tool that stood for its actions.
    pub(crate) fn stand_in_for(&self, tools: &[Tool]) -> bool {
        tools.is_empty() || tools == self.tools()
    }

    fn find(&self, text: &str) -> Option<std::ops::Range<usize>> {
        let found = self.pattern.as_ref()?.captures(text)?;
        Some(found.get(1).or(found.get(0))?.range())
    }

    /// A reply with its action as a call. `place` is the reply's among the client's messages.
    pub(crate) fn lift_reply(&self, mut reply: Reply, place: usize) -> Reply {
        if reply.calls.is_empty()
            && let Some(range) = self.find(&reply.text)
        {
            let arguments = json!({&self.argument: reply.text[range]});
            reply
                .calls
                .push(Call::new(format!("t{place:08}"), &self.tool, arguments));
        }
        reply
    }

    /// Messages with their actions as calls, and the turns that answer those as results. `awaited` is the id of a call
    /// that came just before them.
    pub(crate) fn lift(
        &self,
        messages: Vec<Message>,
        first_place: usize,
        mut awaited: Option<String>,
    ) -> Vec<Message> {
        let mut lifted = Vec::new();
        for (place, message) in (first_place..).zip(messages) {
            lifted.push(match (message, awaited.take()) {
                (Message::User { text }, Some(id)) => Message::tool(id, text),
                (Message::Assistant(reply), _) => {
                    let reply = self.lift_reply(reply, place);
                    awaited = reply.calls.last().map(|call| call.id.clone());
                    Message::Assistant(reply)
                }
                (other, _) => other,
            });
        }
        lifted
    }

    /// A reply with its call as text.
    pub(crate) fn lower_reply(&self, mut reply: Reply) -> Reply {
        let calls = std::mem::take(&mut reply.calls);
        if let Some(action) = calls
            .first()
            .and_then(|call| call.argument(&self.argument)?.as_str())
        {
            match self.find(&reply.text) {
                Some(range) => reply.text.replace_range(range, action),
                None => {
                    crate::text::append_paragraph(&mut reply.text, &self.form.replace("{}", action))
                }
            }
        }
        reply
    }

    /// A message as the agent would have written it.
    pub(crate) fn lower(&self, message: Message) -> Message {
        match message {
            Message::Tool { content, .. } => Message::user(content),
            Message::Assistant(reply) => Message::Assistant(self.lower_reply(reply)),
            other => other,
        }
    }
}
