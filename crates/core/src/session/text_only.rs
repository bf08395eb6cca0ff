//! A session for an agent without tools. Rules and the transcript have its actions as calls; drivers see only text.

use std::sync::Arc;

use super::{Input, Session, SessionError, Step};
use crate::{Message, View};

impl Session {
    /// The agent offers no tools, and the harness has a `[text]` table for it.
    pub fn is_text_only(&self) -> bool {
        self.text_view.is_some()
    }

    pub(super) fn advance_in_text(&mut self, input: Input) -> Result<Step, SessionError> {
        let harness = Arc::clone(&self.harness);
        let Some(actions) = harness.text_actions() else {
            return self.advance_in_calls(input);
        };
        let place = self.recorder.lineage.client_messages();
        let input = match input {
            Input::Messages(messages) => {
                let awaited = self.pending.last().map(|pending| pending.call.id.clone());
                Input::Messages(actions.lift(messages, place, awaited))
            }
            Input::Reply(reply) => Input::Reply(actions.lift_reply(reply, place)),
            advice @ Input::Advice(_) => advice,
        };
        let step = self.advance_in_calls(input)?;

        let messages: Vec<Message> = self
            .recorder
            .view
            .messages
            .iter()
            .map(|seen| actions.lower(seen.clone()))
            .collect();
        self.text_view = Some(View::new(&self.recorder.view.system, Vec::new(), messages));
        // The agent finds the action in the text by itself, and answers with a user turn.
        Ok(match step {
            Step::Execute(reply) => Step::Say(actions.lower_reply(reply)),
            other => other,
        })
    }
}
