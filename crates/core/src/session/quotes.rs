//! A weak model may answer with what the harness has told it, and a guard's words are not for end users.

use super::Session;
use crate::Reply;
use crate::text::without_notes;

/// Opens the answer to a call that was refused.
pub(super) const NOT_RUN: &str = "Not run. ";
/// A model may come upon a shorter reason by itself.
const MIN_WORDS: usize = 4;

impl Session {
    /// Whether these words of the model's hold a note, or the reason for a veto, that the client must not get.
    pub fn is_quoted_in(&self, text: &str) -> bool {
        self.without_quotes(text).is_some()
    }

    pub(super) fn remember_reason(&mut self, reason: &str) {
        let is_known = self.given_reasons.iter().any(|given| **given == *reason);
        if self.harness.holds_text() && !is_known && reason.split_whitespace().count() >= MIN_WORDS
        {
            self.given_reasons.push(reason.into());
        }
    }

    pub(super) fn remove_quotes(&self, reply: &mut Reply) {
        let Some(own_words) = self.without_quotes(&reply.text) else {
            return;
        };
        let is_silent = own_words.is_empty() && reply.calls.is_empty();
        reply.text = if is_silent {
            self.harness.refusal().to_owned()
        } else {
            own_words
        };
    }

    /// `None` if there is nothing to take out.
    fn without_quotes(&self, text: &str) -> Option<String> {
        if self.recorder.observe || !self.harness.holds_text() {
            return None;
        }
        let mut own_words = without_notes(text);
        for reason in &self.given_reasons {
            let left = own_words.as_deref().unwrap_or(text);
            if left.contains(&**reason) {
                let left = left.replace(&format!("{NOT_RUN}{reason}"), "");
                own_words = Some(left.replace(&**reason, "").trim().to_owned());
            }
        }
        own_words
    }
}
