//! Questions for a helper model. A rule asks as if the answer were at hand. If it is not, the whole step is thrown
//! away, and taken again once the driver has fetched it.

use std::collections::HashMap;
use std::sync::OnceLock;

use sha2::{Digest, Sha256};

#[derive(Clone)]
pub(crate) struct Advice {
    has_helper: bool,
    pub answers: HashMap<String, Option<String>>,
    pub wanted: OnceLock<String>,
}

pub(crate) fn key(question: &str) -> String {
    format!("{:.16x}", Sha256::digest(question))
}

impl Advice {
    pub fn new(has_helper: bool) -> Self {
        Self {
            has_helper,
            answers: HashMap::new(),
            wanted: OnceLock::new(),
        }
    }

    pub fn has_helper(&self) -> bool {
        self.has_helper
    }

    /// The helper's whole answer, if there is a helper and it gave one.
    pub fn ask(&self, question: String) -> Option<&str> {
        let known = self.answers.get(&key(&question));
        if known.is_none() && self.has_helper {
            self.wanted.get_or_init(|| question);
        }
        known?.as_deref()
    }
}
