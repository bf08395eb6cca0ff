//! The harness being mined: the one that it started from, and the changes that were kept.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use snaffle_core::Harness;

use super::change::{Change, Rule};
use super::examples::Examples;

const MANIFEST: &str = "harness.toml";

#[derive(Clone)]
pub(super) struct Draft {
    base: BTreeMap<String, String>,
    ids: BTreeSet<String>,
    rules: Vec<Rule>,
    pub examples: Option<Examples>,
}

impl Draft {
    pub fn new(start: &Harness) -> Self {
        let base = start.files().clone();
        Self {
            base,
            ids: start.rules().map(|rule| rule.id).collect(),
            rules: Vec::new(),
            examples: None,
        }
    }

    /// `None` if the draft has all of the change already.
    pub fn with(&self, change: &Change) -> Option<Self> {
        let mut next = self.clone();
        for rule in &change.rules {
            if next.ids.insert(rule.id.clone()) {
                next.rules.push(rule.clone());
            }
        }
        next.examples = change.examples.clone().or(next.examples);
        (next.files() != self.files()).then_some(next)
    }

    pub fn files(&self) -> BTreeMap<String, String> {
        let mut files = self.base.clone();
        let manifest = files.entry(MANIFEST.into()).or_default();
        let sets_retrieval = manifest
            .parse::<toml::Table>()
            .is_ok_and(|table| table.contains_key("skills"));
        manifest.extend(self.rules.iter().map(Rule::to_toml));
        if let Some(examples) = &self.examples {
            if let Some(top_k) = examples.top_k
                && !sets_retrieval
            {
                manifest.push_str(&format!("\n[skills]\ntop_k = {top_k}\n"));
            }
            files.extend(examples.files(&self.style()));
        }
        files
    }

    /// The rules that worked examples are shown through, so that they look like the task that follows them.
    fn style(&self) -> Arc<Harness> {
        let rules: String = self
            .rules
            .iter()
            .filter(|rule| rule.restyles)
            .map(Rule::to_toml)
            .collect();
        let files = [(MANIFEST.to_owned(), format!("format = 1\n{rules}"))];
        Arc::new(Harness::from_files(files.into()).unwrap_or_else(|_| Harness::none()))
    }
}
