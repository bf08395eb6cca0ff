//! The append-only record of an episode, and its two projections.

use serde::{Deserialize, Serialize};

use crate::{Intervention, Message, Reply, Tally, Tool, Usage, View};

/// What happened since the last step. The same inputs always give the same session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Input {
    /// The client's new messages: user turns and tool results. Assistant turns among them are
    /// history, and are taken as they are.
    Messages(Vec<Message>),
    /// The model's answer to [`Step::Ask`](crate::Step::Ask).
    Reply(Reply),
    /// A helper model's answer to [`Step::Consult`](crate::Step::Consult), or `None` if it gave none.
    Advice(Option<Reply>),
}

/// What became of a model's reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Fate {
    /// Handed on as it was.
    Passed,
    /// Handed on, and shown to the model from now on, in this form.
    Repaired(Reply),
    /// Refused. The model goes on seeing it, followed by the reason.
    Vetoed,
    /// Refused and withdrawn: neither side sees it.
    Withdrawn,
    /// It asked something of the harness. The model goes on seeing `shown`, and the client gets the rest, if any.
    Divided { shown: Reply, handed: Option<Reply> },
}

/// Why a session ended by itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    OutOfSteps,
    Rule { rule: String, message: String },
}

/// One thing that happened in an episode.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "most events are the large ones")]
pub enum Event {
    /// The client's system text and tools.
    Start {
        #[serde(default, skip_serializing_if = "String::is_empty")]
        agent: String,
        system: String,
        tools: Vec<Tool>,
    },
    /// The system text and tools as the harness amended them.
    Contract {
        system: String,
        tools: Vec<Tool>,
    },
    /// The client's tools from here on.
    Tools {
        tools: Vec<Tool>,
    },
    /// What guards had counted in another part of the client's session, which this episode goes on from.
    Counted {
        tally: Tally,
    },
    /// A message from the client: a user turn, a tool result or history. `shown` is the model's version, if it differs.
    Received {
        message: Message,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        shown: Option<String>,
    },
    /// A model call, as it came back.
    Generated {
        reply: Reply,
        fate: Fate,
    },
    /// A turn that the harness took in the model's place. Both sides see it.
    Issued {
        reply: Reply,
    },
    /// A turn that only the model sees: a worked example, or the reason for a veto.
    Hidden {
        message: Message,
    },
    /// A result from the client that the model sees only as part of a later hidden one.
    Withheld {
        message: Message,
    },
    /// The second half of a fused call. Only the client sees it.
    Relayed {
        reply: Reply,
    },
    /// Some of the model's view was replaced.
    Compacted {
        start: usize,
        end: usize,
        digest: Vec<Message>,
    },
    /// A helper model's answer, if it gave one, to the question with this hash.
    Consulted {
        question: String,
        reply: Option<Reply>,
    },
    Intervention(Intervention),
    Stop {
        reason: StopReason,
    },
}

/// The side of the harness from which a conversation is seen.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Model,
    Client,
}

impl Event {
    /// Adds this event to one side's view. The only place where projection is defined.
    pub(crate) fn project(&self, side: Side, view: &mut View) {
        let for_model = side == Side::Model;
        let message = match self {
            Self::Contract { .. } | Self::Hidden { .. } | Self::Compacted { .. } if !for_model => {
                return;
            }
            Self::Withheld { .. } | Self::Relayed { .. } if for_model => return,
            Self::Compacted { start, end, digest } => {
                let end = (*end).min(view.messages.len());
                view.messages
                    .splice((*start).min(end)..end, digest.iter().cloned());
                return;
            }
            Self::Generated {
                fate: Fate::Divided { shown, .. },
                ..
            } if for_model => Message::Assistant(shown.clone()),
            Self::Start { system, tools, .. } | Self::Contract { system, tools } => {
                view.system.clone_from(system);
                view.tools.clone_from(tools);
                return;
            }
            Self::Tools { tools } => {
                view.tools.clone_from(tools);
                return;
            }
            Self::Received {
                message,
                shown: Some(shown),
            } if for_model => match message {
                Message::Tool {
                    call_id, is_error, ..
                } => Message::tool(call_id, shown).with_error(*is_error),
                _ => Message::user(shown),
            },
            Self::Received { message, .. }
            | Self::Hidden { message }
            | Self::Withheld { message } => message.clone(),
            Self::Generated {
                fate: Fate::Repaired(reply),
                ..
            }
            | Self::Generated {
                reply,
                fate: Fate::Passed,
            }
            | Self::Generated {
                fate:
                    Fate::Divided {
                        handed: Some(reply),
                        ..
                    },
                ..
            }
            | Self::Relayed { reply }
            | Self::Issued { reply } => Message::Assistant(reply.clone()),
            Self::Generated {
                reply,
                fate: Fate::Vetoed,
            } if for_model => Message::Assistant(reply.clone()),
            Self::Generated { .. }
            | Self::Counted { .. }
            | Self::Consulted { .. }
            | Self::Intervention(_)
            | Self::Stop { .. } => return,
        };
        view.messages.push(message);
    }

    /// The reply that the client got by this event.
    pub fn handed_reply(&self) -> Option<&Reply> {
        match self {
            Self::Received {
                message: Message::Assistant(reply),
                ..
            }
            | Self::Generated {
                reply,
                fate: Fate::Passed,
            }
            | Self::Generated {
                fate:
                    Fate::Repaired(reply)
                    | Fate::Divided {
                        handed: Some(reply),
                        ..
                    },
                ..
            }
            | Self::Issued { reply }
            | Self::Relayed { reply } => Some(reply),
            _ => None,
        }
    }

    /// The message that came from the client by this event.
    pub fn received_message(&self) -> Option<&Message> {
        match self {
            Self::Received { message, .. } | Self::Withheld { message } => Some(message),
            _ => None,
        }
    }
}

/// The events of one episode, in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Transcript {
    events: Vec<Event>,
}

impl Transcript {
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    pub(crate) fn push(&mut self, event: Event) {
        self.events.push(event);
    }

    /// The conversation with everything that the harness added.
    pub fn model_view(&self) -> View {
        self.view(Side::Model)
    }

    /// The conversation as the agent or environment knows it.
    pub fn client_view(&self) -> View {
        self.view(Side::Client)
    }

    pub fn interventions(&self) -> impl Iterator<Item = &Intervention> {
        self.events.iter().filter_map(|event| match event {
            Event::Intervention(intervention) => Some(intervention),
            _ => None,
        })
    }

    /// The rules that fired, or would have.
    pub fn fired_rules(&self) -> std::collections::BTreeSet<String> {
        self.interventions()
            .filter(|done| done.effect != crate::Effect::Fault)
            .map(|done| done.rule.clone())
            .collect()
    }

    /// An episode of several agents holds their conversations one after another.
    pub fn conversations(&self) -> impl Iterator<Item = Transcript> {
        self.events
            .chunk_by(|_, next| !matches!(next, Event::Start { .. }))
            .map(|events| events.to_vec().into())
    }

    /// What a session was given, in order, apart from a helper model's answers.
    pub fn inputs(&self) -> Vec<Input> {
        let mut inputs = Vec::new();
        let mut in_batch = false;
        for event in &self.events {
            match (event.received_message(), event, inputs.last_mut()) {
                (Some(message), _, Some(Input::Messages(batch))) if in_batch => {
                    batch.push(message.clone())
                }
                (Some(message), ..) => inputs.push(Input::Messages(vec![message.clone()])),
                (_, Event::Generated { reply, .. }, _) => inputs.push(Input::Reply(reply.clone())),
                (_, Event::Issued { .. } | Event::Relayed { .. } | Event::Stop { .. }, _) => {}
                _ => continue,
            }
            in_batch = event.received_message().is_some();
        }
        inputs
    }

    /// The tokens of a helper model's calls.
    pub fn helper_usage(&self) -> Usage {
        let mut total = Usage::default();
        for event in &self.events {
            if let Event::Consulted {
                reply: Some(reply), ..
            } = event
            {
                total += reply.usage;
            }
        }
        total
    }

    /// The tokens of every model call, hidden retries and recalls included.
    pub fn usage(&self) -> Usage {
        let mut total = Usage::default();
        for event in &self.events {
            if let Event::Generated { reply, .. } = event {
                total += reply.usage;
            }
        }
        total
    }

    fn view(&self, side: Side) -> View {
        let mut view = View::default();
        for event in &self.events {
            event.project(side, &mut view);
        }
        view
    }
}

impl From<Vec<Event>> for Transcript {
    fn from(events: Vec<Event>) -> Self {
        Self { events }
    }
}
