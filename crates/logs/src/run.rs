//! One recorded episode.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use snaffle_core::{Event, Fate, Message, Tool, Transcript, View};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// A hash of the record, the same whenever and from wherever it is read.
    pub fingerprint: String,
    pub format: &'static str,
    pub task: Option<String>,
    pub model: Option<String>,
    pub reward: Option<f64>,
    /// Its tools are empty if the log does not declare them.
    pub view: View,
}

impl Run {
    pub(crate) fn new(format: &'static str, record: &Value, view: View) -> Self {
        let fingerprint = format!("{:.32x}", Sha256::digest(record.to_string()));
        Self { fingerprint, format, task: None, model: None, reward: None, view }
    }

    pub(crate) fn scored(mut self, task: &Value, model: &Value, reward: &Value) -> Self {
        (self.task, self.model) = (crate::name(task), crate::name(model));
        let written =
            reward.as_str().and_then(|text| text.trim().parse().ok()).filter(|number: &f64| number.is_finite());
        self.reward = reward.as_f64().or(reward.as_bool().map(f64::from)).or(written);
        self
    }

    /// Where the log declares no tools, those that were called stand in, with schemas that accept anything.
    pub fn into_transcript(self) -> Transcript {
        let View { system, tools, messages, .. } = self.view;
        let tools = if tools.is_empty() { called_tools(&messages) } else { tools };
        let mut has_begun = false;
        let event = |message| match message {
            // A greeting before the user speaks is a script's, not the model's.
            Message::Assistant(reply) if has_begun || !reply.calls.is_empty() => {
                Event::Generated { reply, fate: Fate::Passed }
            }
            message => {
                has_begun |= !matches!(message, Message::Assistant(_));
                Event::Received { message, shown: None }
            }
        };
        let start = Event::Start { agent: String::new(), system, tools };
        Transcript::from([start].into_iter().chain(messages.into_iter().map(event)).collect::<Vec<_>>())
    }
}

fn called_tools(messages: &[Message]) -> Vec<Tool> {
    const UNKNOWN: [&str; 5] =
        ["unknown tool", "unknown function", "invalid function", "no such tool", "unknown action"];
    let denies = |message: &Message| {
        let opening = snaffle_core::shorten(&message.to_text(), 100).to_lowercase();
        matches!(message, Message::Tool { .. }) && UNKNOWN.iter().any(|phrase| opening.contains(phrase))
    };
    let mut tools: BTreeMap<&str, Map<String, Value>> = BTreeMap::new();
    for (place, message) in messages.iter().enumerate() {
        let Message::Assistant(reply) = message else { continue };
        for (offset, call) in reply.calls.iter().enumerate() {
            if !messages.get(place + 1 + offset).is_some_and(denies) {
                let names = call.arguments.value().and_then(Value::as_object).into_iter().flat_map(Map::keys);
                tools.entry(&call.name).or_default().extend(names.map(|name| (name.clone(), json!({}))));
            }
        }
    }
    tools
        .into_iter()
        .map(|(name, properties)| Tool::new(name, "", json!({"type": "object", "properties": properties})))
        .collect()
}
