//! One recorded episode.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use snaffle_core::{Call, Event, Fate, Message, Tool, Transcript, View};

use crate::{hash, name};

/// One thing that a log records.
#[derive(Clone, Debug)]
pub(crate) enum Entry {
    Message(Message),
    /// The agent replaced its whole context by these messages.
    Compaction(Vec<Message>),
}

/// How a log says that its episode ended, where that was not by the agent's own choice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoggedEnding {
    OutOfSteps,
    ContextFull,
    TimedOut,
    /// In the log's own words.
    Crashed(String),
}

impl LoggedEnding {
    /// Reads a status such as `max_steps`, `LimitsExceeded` or `task limit reached`.
    pub(crate) fn of(status: &Value) -> Option<Self> {
        let words = status.as_str()?.to_lowercase();
        let has = |parts: &[&str]| parts.iter().any(|part| words.contains(part));
        if has(&["context"]) {
            Some(Self::ContextFull)
        } else if has(&["timeout", "timed"]) {
            Some(Self::TimedOut)
        } else if has(&["limit", "max_", "maxturns", "exit_cost", "out_of_steps"]) {
            Some(Self::OutOfSteps)
        } else if has(&["error", "exception", "invalid", "crash", "validation"]) {
            Some(Self::Crashed(status.as_str()?.to_owned()))
        } else {
            None
        }
    }
}

/// What a session is known by, however much it grows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionName {
    pub name: String,
    /// Rises as the session goes on, so that an old copy of its log is known for one.
    pub revision: u64,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Run {
    /// A hash of the record, the same whenever and from wherever it is read.
    pub fingerprint: String,
    pub session: Option<SessionName>,
    pub format: &'static str,
    pub task: Option<String>,
    pub model: Option<String>,
    /// As the log has it, on whatever scale.
    pub reward: Option<f64>,
    pub wrong_write: bool,
    pub ending: Option<LoggedEnding>,
    /// What the scorer found wrong, one finding each.
    pub feedback: Vec<String>,
    /// The calls that the task expected of the agent, if the log says.
    pub expected: Option<Vec<Call>>,
    pub system: String,
    /// Empty if the log does not declare them.
    pub tools: Vec<Tool>,
    /// For each reply in order, a name that its copies in other sessions share. Empty if the format makes no copies.
    pub reply_names: Vec<Option<String>>,
    pub(crate) entries: Vec<Entry>,
}

impl Run {
    pub(crate) fn new(format: &'static str, record: &Value, view: View) -> Self {
        let entries = view.messages.into_iter().map(Entry::Message).collect();
        Self {
            fingerprint: hash(record),
            format,
            system: view.system,
            tools: view.tools,
            entries,
            ..Self::default()
        }
    }

    pub(crate) fn scored(mut self, task: &Value, model: &Value, reward: &Value) -> Self {
        self.task = name(task);
        self.model = name(model);
        self.reward = read_reward(reward);
        self
    }

    /// Where the log declares no tools, those that were called stand in, with schemas that accept anything.
    pub fn into_transcript(self) -> Transcript {
        let tools = if self.tools.is_empty() {
            called_tools(&self.entries)
        } else {
            self.tools
        };
        let mut events = vec![Event::Start {
            agent: String::new(),
            system: self.system,
            tools,
        }];
        let mut has_begun = self.session.is_some();
        let mut context_length = 0;
        for entry in self.entries {
            match entry {
                // A greeting before the user speaks is a script's, not the model's.
                Entry::Message(Message::Assistant(reply))
                    if has_begun || !reply.calls.is_empty() =>
                {
                    context_length += 1;
                    events.push(Event::Generated {
                        reply,
                        fate: Fate::Passed,
                    });
                }
                Entry::Message(message) => {
                    context_length += 1;
                    has_begun |= !matches!(message, Message::Assistant(_));
                    events.push(Event::Received {
                        message,
                        shown: None,
                    });
                }
                Entry::Compaction(digest) => {
                    let end = std::mem::replace(&mut context_length, digest.len());
                    has_begun = true;
                    events.push(Event::Compacted {
                        start: 0,
                        end,
                        digest,
                    });
                }
            }
        }
        events.into()
    }
}

/// A number, a boolean, or either in quotes.
pub(crate) fn read_reward(reward: &Value) -> Option<f64> {
    match reward {
        Value::Bool(passed) => Some(f64::from(*passed)),
        Value::String(text) => match text.trim().to_lowercase().as_str() {
            "true" | "pass" | "passed" => Some(1.0),
            "false" | "fail" | "failed" => Some(0.0),
            number => number
                .parse()
                .ok()
                .filter(|number: &f64| number.is_finite()),
        },
        other => other.as_f64(),
    }
}

fn called_tools(entries: &[Entry]) -> Vec<Tool> {
    const UNKNOWN: [&str; 5] = [
        "unknown tool",
        "unknown function",
        "invalid function",
        "no such tool",
        "unknown action",
    ];
    let denies = |entry: &Entry| {
        let Entry::Message(Message::Tool { content, .. }) = entry else {
            return false;
        };
        let opening = snaffle_core::shorten(content, 100).to_lowercase();
        UNKNOWN.iter().any(|phrase| opening.contains(phrase))
    };
    let mut tools: BTreeMap<&str, Map<String, Value>> = BTreeMap::new();
    for (place, entry) in entries.iter().enumerate() {
        let Entry::Message(Message::Assistant(reply)) = entry else {
            continue;
        };
        for (offset, call) in reply.calls.iter().enumerate() {
            if !entries.get(place + 1 + offset).is_some_and(denies) {
                let names = call
                    .arguments
                    .value()
                    .and_then(Value::as_object)
                    .into_iter()
                    .flat_map(Map::keys);
                tools
                    .entry(&call.name)
                    .or_default()
                    .extend(names.map(|name| (name.clone(), json!({}))));
            }
        }
    }
    tools
        .into_iter()
        .map(|(name, properties)| {
            Tool::new(
                name,
                "",
                json!({"type": "object", "properties": properties}),
            )
        })
        .collect()
}
