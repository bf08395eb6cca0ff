//! The ledger of candidates: every version that a search tried, and how it differs from its parent.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use snaffle_core::Harness;
use snaffle_runner::Fault;
use snaffle_store::Store;

use crate::{Evolution, Trial};

const PREFIX: &str = "evolution ";

impl Evolution {
    /// Adds an entry to this evolution's ledger, unless a run that this one resumes has done so.
    pub fn record(&self, entry: &Value) -> Result<(), Fault> {
        let about = json!({"env": self.env.name(), "tasks": self.env.fingerprint(), "model": self.runner.model_name(), "baseline": self.baseline.version()});
        let key = format!("{PREFIX}{about}");
        let store = &self.runner.store;
        if !store.ledger(&key)?.contains(entry) {
            store.append_ledger(&key, entry)?;
        }
        Ok(())
    }

    pub(crate) fn record_trial(
        &self,
        trial: &Trial,
        parent: &Harness,
        candidate: Option<&Harness>,
    ) -> Result<(), Fault> {
        if let Some(candidate) = candidate {
            self.runner.store.save_harness(candidate)?;
        }
        self.runner.store.save_harness(parent)?;
        self.record(&json!({"trial": trial}))
    }
}

/// Each evolution in a store: `env`, `model` and `baseline`, its `trials` in order, and its `results`.
pub fn evolutions(store: &Store) -> Result<Vec<Value>, Fault> {
    let read = |key: String| {
        let mut about: Value = serde_json::from_str(&key[PREFIX.len()..]).map_err(Fault::new)?;
        let entries = store.ledger(&key)?;
        for (kind, list) in [("trial", "trials"), ("result", "results")] {
            about[list] = entries
                .iter()
                .filter_map(|entry| entry.get(kind).cloned())
                .collect();
        }
        Ok(about)
    };
    store.ledger_keys(PREFIX)?.into_iter().map(read).collect()
}

/// A unified diff of two folders' files.
pub fn diff(before: &BTreeMap<String, String>, after: &BTreeMap<String, String>) -> String {
    let file = |path: &String| {
        let old = before.get(path);
        let new = after.get(path);
        let name = |side: &str, text: Option<&String>| {
            text.map_or("/dev/null".to_owned(), |_| format!("{side}/{path}"))
        };
        let lines = similar::TextDiff::from_lines(
            old.map_or("", String::as_str),
            new.map_or("", String::as_str),
        );
        lines
            .unified_diff()
            .header(&name("a", old), &name("b", new))
            .to_string()
    };
    before
        .keys()
        .chain(after.keys())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(file)
        .collect()
}
