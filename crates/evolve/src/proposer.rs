//! What a proposer is given, and what it gives back.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use serde::Serialize;
use snaffle_core::{Grant, Harness, Layer};
use snaffle_rollout::Fault;

use crate::{Episode, Trial};

/// Where the solved episodes came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    References,
    OwnSuccesses,
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::References => "reference solutions of training tasks",
            Self::OwnSuccesses => "the model's own successes on training tasks",
        })
    }
}

/// All of it comes from training tasks.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Evidence<'a> {
    /// The best harness so far.
    pub harness: &'a Harness,
    /// The episodes played with it.
    pub runs: &'a [Episode],
    /// Every episode of the search, under any harness.
    pub history: &'a [Episode],
    /// At most one successful episode for each task, without its failed calls.
    pub solutions: &'a [Episode],
    pub origin: Origin,
    pub grants: &'a BTreeSet<Grant>,
    /// The edits tried so far, and what became of them.
    pub trials: &'a [Trial],
}

/// A proposed change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Edit {
    pub title: String,
    pub layer: Layer,
    /// How many training tasks speak for it.
    pub support: usize,
    /// The whole harness folder with the change made.
    pub files: BTreeMap<String, String>,
}

impl Edit {
    pub fn new(title: impl Into<String>, layer: Layer, support: usize, files: BTreeMap<String, String>) -> Self {
        Self { title: title.into(), layer, support, files }
    }
}

#[async_trait]
pub trait Proposer: Send {
    /// The next edit of `evidence.harness` to try, or `None` when it has no more.
    async fn propose(&mut self, evidence: Evidence<'_>) -> Result<Option<Edit>, Fault>;
}
