//! A played training task, as much as a proposer may know of it: no family, and of the scorer only its result.

use snaffle_core::{Call, Event, Message, ResultKind, Setup, Tool, Transcript};
use snaffle_runner::{Ending, Outcome};

/// A call that ran, with its result.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exchange {
    pub call: Call,
    pub result: String,
    pub kind: ResultKind,
}

impl Exchange {
    pub fn failed(&self) -> bool {
        self.kind == ResultKind::Failed
    }

    /// The result, if it is a JSON object.
    pub(crate) fn record(&self) -> Option<serde_json::Map<String, serde_json::Value>> {
        serde_json::from_str(&self.result).ok()
    }

    pub(crate) fn arguments(&self) -> impl Iterator<Item = (&String, &serde_json::Value)> {
        self.call
            .arguments
            .value()
            .and_then(|arguments| arguments.as_object())
            .into_iter()
            .flatten()
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Episode {
    pub task: String,
    /// The name that the agent gave, if it is one of several.
    pub agent: String,
    pub system: String,
    pub tools: Vec<Tool>,
    /// The first user message.
    pub request: String,
    pub exchanges: Vec<Exchange>,
    /// The last reply, if it made no call.
    pub closing: Option<String>,
    pub success: bool,
    /// False for a log without a reward, whose `success` then says nothing.
    pub is_scored: bool,
    pub wrong_write: bool,
    /// The scorer's words on why.
    pub feedback: Option<String>,
    pub ending: Ending,
    pub transcript: Transcript,
}

impl Episode {
    /// One for each of its conversations: several agents may have worked on the task.
    pub fn all_of(outcome: &Outcome) -> Vec<Self> {
        let episode = |transcript| Self {
            wrong_write: outcome.score.wrong_write,
            feedback: outcome.score.feedback.clone(),
            ending: outcome.ending.clone(),
            ..Self::new(
                &outcome.task.id,
                Some(f64::from(outcome.success())),
                transcript,
            )
        };
        outcome.transcript.conversations().map(episode).collect()
    }

    /// `transcript` is one conversation.
    pub fn new(task: &str, reward: Option<f64>, transcript: Transcript) -> Self {
        let view = transcript.client_view();
        let mut request = None;
        let mut closing = None;
        let mut exchanges = Vec::new();
        let mut open: &[Call] = &[];
        for message in &view.messages {
            match message {
                Message::User { text } => request = request.or(Some(text.clone())),
                Message::Assistant(reply) => {
                    open = &reply.calls;
                    closing = reply.calls.is_empty().then(|| reply.text.clone());
                }
                Message::Tool {
                    call_id, content, ..
                } => {
                    let call = open.iter().find(|call| call.id == *call_id).cloned();
                    exchanges.extend(call.map(|call| Exchange {
                        call,
                        result: content.clone(),
                        kind: message.result_kind(),
                    }));
                }
                _ => {}
            }
        }
        Self {
            task: task.to_owned(),
            agent: match transcript.events().first() {
                Some(Event::Start { agent, .. }) => agent.clone(),
                _ => String::new(),
            },
            system: view.system.clone(),
            tools: view.tools.clone(),
            request: request.unwrap_or_default(),
            exchanges,
            closing,
            success: reward >= Some(1.0),
            is_scored: reward.is_some(),
            wrong_write: false,
            feedback: None,
            ending: Ending::Finished,
            transcript,
        }
    }

    /// What a session needs in order to replay it.
    pub fn setup(&self, model: &str) -> Setup {
        let mut setup = Setup::new(&self.system, self.tools.clone());
        model.clone_into(&mut setup.model);
        setup.agent.clone_from(&self.agent);
        setup
    }

    pub(crate) fn is_flawless(&self) -> bool {
        self.success && !self.wrong_write
    }

    pub(crate) fn calls(&self, tool: &str) -> bool {
        self.exchanges
            .iter()
            .any(|exchange| exchange.call.name == tool)
    }

    pub(crate) fn ends_with(&self, tool: &str) -> bool {
        self.exchanges
            .last()
            .is_some_and(|exchange| exchange.call.name == tool)
    }
}

/// The strings and numbers of an argument, as text.
pub(crate) fn scalars(value: &serde_json::Value) -> Vec<String> {
    match value {
        serde_json::Value::String(text) => vec![text.clone()],
        serde_json::Value::Number(number) => vec![number.to_string()],
        serde_json::Value::Array(items) => items.iter().flat_map(scalars).collect(),
        _ => Vec::new(),
    }
}
