//! What guards have counted. A call that has run stays done, although a client may trim its history or go back in it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The running totals of a conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// The state of each hook file.
    pub(crate) hooks: BTreeMap<String, serde_json::Value>,
    /// How often each tool has been called with success.
    pub(crate) called: BTreeMap<String, i64>,
    /// How many calls of each tool the client has been given.
    pub(crate) handed: BTreeMap<String, u64>,
}

impl Tally {
    /// Whether it has counted every call that `other` has, and more.
    pub fn is_ahead_of(&self, other: &Self) -> bool {
        let has_counted = |(tool, count)| self.handed.get(tool) >= Some(count);
        self.handed != other.handed && other.handed.iter().all(has_counted)
    }
}
