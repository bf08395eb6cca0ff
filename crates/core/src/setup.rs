//! The conditions of an episode.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Grant, Prices, Tool};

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
    /// The driver can answer [`Step::Consult`](crate::Step::Consult).
    pub has_helper: bool,
    /// Rules that only observe, each with the reason.
    pub benched: BTreeMap<String, String>,
    /// Model calls, hidden retries and calls of the harness's own each cost one step.
    pub max_steps: Option<u32>,
    pub grants: BTreeSet<Grant>,
    /// Change nothing, and record what would have changed.
    pub observe: bool,
    /// How much of a [`Steering`](crate::Steering) the model is held to.
    pub enforcement: Enforcement,
    /// How many tokens fit in the model's context, if its server tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<u64>,
    /// What the model's tokens cost, in money or in time, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prices: Option<Prices>,
    /// The agent whose own hooks drive the session. A [`HookedSession`](crate::HookedSession) sets it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_hooks: Option<String>,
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
