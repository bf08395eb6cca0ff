//! A thought that a chat server leaves at the start of its text goes where the client's protocol has a place for it.

use snaffle_calls::{LeadingThought, Split};
use snaffle_core::Reply;
use snaffle_wire::{Delta, Protocol};

use crate::gateway::exchange::Exchange;

impl Exchange {
    /// `None` unless the reply is translated from Chat Completions, whose own clients expect such thoughts.
    pub(crate) fn inline_thought(&self) -> Option<InlineThought> {
        let is_translated =
            !self.is_native() && self.upstream_request().protocol() == Protocol::Chat;
        is_translated.then(InlineThought::default)
    }
}

#[derive(Default)]
pub(crate) struct InlineThought(LeadingThought);

impl InlineThought {
    pub fn sort_deltas(&mut self, deltas: &mut Vec<Delta>) {
        for delta in std::mem::take(deltas) {
            let Delta::Text(text) = delta else {
                deltas.push(delta);
                continue;
            };
            let Split { thought, answer } = self.0.push(&text);
            if !thought.is_empty() {
                deltas.push(Delta::Reasoning(thought));
            }
            deltas.push(Delta::Text(answer));
        }
    }

    pub fn sort_reply(reply: &mut Reply) {
        let Split { thought, answer } = LeadingThought::split(&reply.text);
        reply.text = answer;
        if !thought.trim().is_empty() {
            reply.reasoning.get_or_insert_default().push_str(&thought);
        }
    }
}
