//! The append-only record of an episode, and its two projections.

use serde::{Deserialize, Serialize};

use crate::{Intervention, Message, Reply, Tool, Usage, View};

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
pub enum Event {
    /// The client's system text and tools.
    Start {
        system: String,
        tools: Vec<Tool>,
    },
    /// The system text and tools as the harness amended them.
    Contract {
        system: String,
        tools: Vec<Tool>,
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
            Self::Contract { .. } | Self::Hidden { .. } if !for_model => return,
            Self::Start { system, tools } | Self::Contract { system, tools } => {
                view.system.clone_from(system);
                view.tools.clone_from(tools);
                return;
            }
            Self::Received { message, shown: Some(shown) } if for_model => match message {
                Message::Tool { call_id, .. } => Message::tool(call_id, shown),
                _ => Message::user(shown),
            },
            Self::Received { message, .. } | Self::Hidden { message } => message.clone(),
            Self::Generated { fate: Fate::Repaired(reply), .. }
            | Self::Generated { reply, fate: Fate::Passed }
            | Self::Issued { reply } => Message::Assistant(reply.clone()),
            Self::Generated { reply, fate: Fate::Vetoed } if for_model => Message::Assistant(reply.clone()),
            Self::Generated { .. } | Self::Intervention(_) | Self::Stop { .. } => return,
        };
        view.messages.push(message);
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

    /// The tokens of every model call, hidden retries included.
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
