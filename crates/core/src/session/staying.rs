//! The names in the part of the model's view that no compaction will touch again. A digest need not list them.

use std::collections::HashSet;
use std::sync::Arc;

use crate::mechanisms::savers::KnownNames;
use crate::{Message, names_in};

/// It is extended as that part grows, so that a long episode does not read it again at every turn.
#[derive(Clone, Default)]
pub(super) struct StayingNames {
    names: Arc<HashSet<String>>,
    /// How many messages they are from.
    messages: usize,
}

impl StayingNames {
    /// Takes in `settled`, of which the messages before `first_changed` are as they were the last time.
    pub fn settle(&mut self, settled: &[Message], first_changed: usize) {
        if first_changed.min(settled.len()) < self.messages {
            *self = Self::default();
        }
        Arc::make_mut(&mut self.names).extend(names_of(&settled[self.messages..]));
        self.messages = settled.len();
    }

    /// The names in these first messages of the view.
    pub fn known_in(&self, messages: &[Message]) -> KnownNames {
        match messages.get(self.messages..) {
            Some(later) => KnownNames {
                settled: self.names.clone(),
                later: names_of(later),
            },
            None => KnownNames {
                settled: Arc::default(),
                later: names_of(messages),
            },
        }
    }
}

fn names_of(messages: &[Message]) -> HashSet<String> {
    let mut names = HashSet::new();
    for message in messages {
        names.extend(names_in(&message.to_text()).map(str::to_owned));
    }
    names
}
