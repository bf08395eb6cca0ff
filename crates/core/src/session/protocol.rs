//! What goes into a session and what comes out of it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Tally;
use crate::{Call, Grant, Message, Prices, Reply, StopReason, Tool};

/// What a session needs to know before its first turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Setup {
    pub system: String,
    pub tools: Vec<Tool>,
    /// The model's name, for rules that are switched by model.
    pub model: String,
    /// Which of several agents this is.
    pub agent: String,
    /// The driver can answer [`Step::Consult`].
    pub has_helper: bool,
    /// Rules that only observe, each with the reason.
    pub benched: BTreeMap<String, String>,
    /// Model calls, hidden retries and calls of the harness's own each cost one step.
    pub max_steps: Option<u32>,
    pub grants: BTreeSet<Grant>,
    /// Change nothing, and record what would have changed.
    pub observe: bool,
    /// How much of a [`Steering`] the model is held to.
    pub enforcement: Enforcement,
    /// How many tokens fit in the model's context, if its server tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<u64>,
    /// What the model's tokens cost, in money or in time, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prices: Option<Prices>,
    /// The agent whose own hooks drive the session. A [`HookedSession`](super::HookedSession) sets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_hooks: Option<String>,
    /// What guards had counted in the part of the conversation that the client has dropped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tally: Option<Tally>,
}

/// What a model's server can make it do. A veto may go unexplained only if the retry is held to something better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Enforcement {
    /// It can be asked for a call, and may not obey.
    #[default]
    None,
    /// The reply is a call that fits the narrowed schemas.
    Schema,
    /// The same, and it is none of the calls that were refused.
    Full,
}

impl Setup {
    pub fn new(system: impl Into<String>, tools: Vec<Tool>) -> Self {
        Self {
            system: system.into(),
            tools,
            ..Self::default()
        }
    }
}

/// What happened since the last step. The same inputs always give the same session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Input {
    /// The client's new messages: user turns and tool results. Assistant turns among them are
    /// history, and are taken as they are.
    Messages(Vec<Message>),
    /// The model's answer to [`Step::Ask`].
    Reply(Reply),
    /// A helper model's answer to [`Step::Consult`], or `None` if it gave none.
    Advice(Option<Reply>),
}

/// What the driver must do next.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Send [`Session::view`](crate::Session::view) to the model, and give its reply.
    Ask(Steering),
    /// Run this reply's calls, and give their results.
    Execute(Reply),
    /// Show this reply to the user, and give the user's answer if there is one.
    Say(Reply),
    /// Put this question, alone, to the helper model. Only a session that has one asks.
    Consult(String),
    Stop(StopReason),
}

/// How to decode the next reply. None of it changes the prompt, and a back end honours what it can.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Steering {
    /// The reply must be a tool call.
    pub must_call: bool,
    /// The tools that may be called, their schemas perhaps narrowed. `None` is all of them.
    pub allowed: Option<Vec<Tool>>,
    /// Calls that were refused this turn.
    pub avoid: Vec<Call>,
    /// How many replies were refused this turn. A back end that cannot honour the other fields
    /// must sample when this is above zero, or the model will repeat itself.
    pub retry: u32,
}

impl Steering {
    /// Whether the constraints alone keep the next reply from being a refused one again.
    pub fn rules_out_a_repeat(&self, enforcement: Enforcement) -> bool {
        match enforcement {
            Enforcement::None => false,
            Enforcement::Schema => {
                self.must_call && (self.avoid.is_empty() || self.allowed.is_some())
            }
            Enforcement::Full => self.must_call || !self.avoid.is_empty(),
        }
    }
}

/// An input that does not answer the last step.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    #[error("the session got a reply that it did not ask for")]
    UnexpectedReply,
    #[error("the session got an empty list of messages")]
    NoMessages,
}
