//! What guards have counted. It outlives the history that a client trims away.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Session;

/// The running totals of a conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// The state of each hook file.
    pub(crate) hooks: BTreeMap<String, serde_json::Value>,
    /// How often each tool has been called with success.
    called: BTreeMap<String, i64>,
}

impl Session {
    /// What a later part of this conversation starts from, as [`Setup::tally`](super::Setup::tally).
    pub fn tally(&self) -> Tally {
        let mut called: BTreeMap<String, i64> = self
            .facts
            .called
            .iter()
            .map(|(tool, count)| (tool.clone(), count.as_i64().unwrap_or(0)))
            .collect();
        // The client may have run these, although their results never came.
        for pending in &self.pending {
            *called.entry(pending.call.name.clone()).or_default() += 1;
        }
        Tally {
            hooks: self.facts.hook_states.by_file(),
            called,
        }
    }

    /// Takes over the earlier counts, once the first messages have been read. The calls among those are in both.
    pub(super) fn take_over_counts(&mut self) {
        let Some(earlier) = self.earlier.take() else {
            return;
        };
        let called = Arc::make_mut(&mut self.facts.called);
        for (tool, count) in earlier.called {
            let in_history = called
                .get(&tool)
                .and_then(minijinja::Value::as_i64)
                .unwrap_or(0);
            called.insert(tool, count.max(in_history).into());
        }
    }
}
