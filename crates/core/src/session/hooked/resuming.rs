//! Rebuilding a hooked session from the events that an earlier process has stored.

use std::sync::Arc;

use super::profile::Spelling;
use super::{HookProfile, HookedSession};
use crate::{Event, Harness, Message, Setup};

impl HookedSession {
    /// The session that wrote `events`, unless this harness and setup would have written others.
    pub fn resume(
        harness: Arc<Harness>,
        profile: &'static HookProfile,
        setup: Setup,
        events: &[Event],
    ) -> Option<Self> {
        let mut resumed = Self::new(harness, profile, setup);
        for event in events {
            match event {
                Event::Tools { tools } => resumed.change_tools(tools),
                Event::Generated { reply, .. } => drop(resumed.judge(reply.clone())),
                Event::Received {
                    message: Message::Assistant(reply),
                    ..
                } => resumed.take_history(reply.clone()),
                Event::Received { message, .. } => resumed.take_message(message),
                _ => {}
            }
        }
        resumed.take_answer();
        (resumed.transcript().events() == events).then_some(resumed)
    }

    /// A new session with the history of another, such as one under an earlier version of the harness. So a cap still
    /// counts what has run, and a runbook knows of the edits.
    pub fn take_over(
        harness: Arc<Harness>,
        profile: &'static HookProfile,
        setup: Setup,
        events: &[Event],
    ) -> Self {
        let mut session = Self::new(harness, profile, setup);
        for event in events {
            if let Some(reply) = event.handed_reply() {
                for call in &reply.calls {
                    session.missed_call(&profile.respell(call, Spelling::Hook));
                }
                // What became of them is past, and needs no explaining.
                session.unjudged.clear();
                if reply.calls.is_empty() {
                    session.take_history(reply.clone());
                }
            } else if let Some(message) = event.received_message() {
                session.take_message(message);
            }
        }
        session.take_answer();
        session.remind();
        session
    }

    fn take_message(&mut self, message: &Message) {
        match message {
            Message::Tool {
                call_id,
                content,
                is_error,
            } => self.result(call_id, content, *is_error),
            other => self.prompt(&other.to_text()),
        }
    }
}
