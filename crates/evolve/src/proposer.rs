//! What a proposer is given, and what it gives back.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use serde::Serialize;
use snaffle_core::{Grant, Harness, Layer};
use snaffle_runner::Fault;

use crate::{Episode, Trial, Workbench};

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
            Self::OwnSuccesses => {
                "of the model's own episodes on training tasks, solved or corrected"
            }
        })
    }
}

/// All of it comes from training tasks, with well-known forms of secret masked.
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
    /// The mechanisms of the rules that were taken out because they had drifted. Only those need mending.
    pub stale: &'a BTreeSet<String>,
    /// More files for a proposer that has a folder, such as the handbook.
    pub guide: Option<&'a BTreeMap<String, String>>,
    /// The owner's written policy.
    pub policy: Option<&'a str>,
    /// Plays an edit on training tasks before it is handed in.
    pub workbench: Option<&'a Workbench<'a>>,
}

/// A proposed change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Edit {
    pub title: String,
    /// `None` for an edit across layers.
    pub layer: Option<Layer>,
    /// How many training tasks speak for it. If `None`, those that it would change are counted, and it must keep
    /// to its layer.
    pub support: Option<usize>,
    /// The whole harness folder with the change made.
    pub files: BTreeMap<String, String>,
}

impl Edit {
    pub fn new(
        title: impl Into<String>,
        layer: Layer,
        support: usize,
        files: BTreeMap<String, String>,
    ) -> Self {
        Self {
            title: title.into(),
            layer: Some(layer),
            support: Some(support),
            files,
        }
    }

    /// An edit that comes with no evidence of its own.
    pub fn written(
        title: impl Into<String>,
        layer: Option<Layer>,
        files: BTreeMap<String, String>,
    ) -> Self {
        Self {
            title: title.into(),
            layer,
            support: None,
            files,
        }
    }
}

#[async_trait]
pub trait Proposer: Send {
    /// Whether it can use [`Evidence::guide`], which takes time to make.
    fn reads_files(&self) -> bool {
        false
    }
    /// The next edit of `evidence.harness` to try, or `None` when it has no more.
    async fn propose(&mut self, evidence: Evidence<'_>) -> Result<Option<Edit>, Fault>;
}
