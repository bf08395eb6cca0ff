//! Carrying totals from one part of a conversation to another.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Session;
use crate::hook_states::HookStates;
use crate::{Event, Tally};

impl Session {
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
            handed: self.handed.clone(),
        }
    }

    /// Goes on from the totals of another part of the conversation. Call it just before giving the next messages.
    pub fn take_over(&mut self, tally: Tally) {
        self.facts.hook_states = HookStates::new(&tally.hooks);
        self.earlier = Some(tally.clone());
        self.recorder.write(Event::Counted { tally });
    }

    /// Takes over the earlier counts, once the next messages have been read. The calls among those are in both.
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
        for (tool, count) in earlier.handed {
            let in_history = self.handed.entry(tool).or_default();
            *in_history = count.max(*in_history);
        }
    }
}
