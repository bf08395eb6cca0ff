//! What a session asks of its driver.

use serde::{Deserialize, Serialize};

use crate::{Call, Enforcement, Reply, StopReason, Tool};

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
