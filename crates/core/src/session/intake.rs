//! Taking in the client's messages, and deciding what the model sees of each.

use std::sync::Arc;

use super::Session;
use crate::facts::Context;
use crate::mechanisms::{Behaviour, Learned, Source};
use crate::text::{append_paragraph, escape_marker, marked};
use crate::{Event, Message, ResultKind, StopReason};

impl Session {
    /// Returns the reason to stop, if a rule gave one about the newest results.
    pub(super) fn take_in(&mut self, messages: Vec<Message>) -> Option<StopReason> {
        let mut stop = None;
        let mut messages = messages.into_iter().peekable();
        while let Some(message) = messages.next() {
            if !matches!(message, Message::Tool { .. }) {
                self.close_division();
            }
            match &message {
                Message::Tool {
                    call_id,
                    content,
                    is_error,
                } if self.division_awaits(call_id) => {
                    let shown = self.take_result(call_id, content, *is_error, &mut stop);
                    self.withhold(message, &shown);
                }
                Message::User { text } => {
                    stop = None;
                    let shown = self.take_user_turn(text);
                    self.receive(message, shown);
                }
                Message::Tool {
                    call_id,
                    content,
                    is_error,
                } => {
                    self.open();
                    let mut shown = self.take_result(call_id, content, *is_error, &mut stop);
                    if !matches!(messages.peek(), Some(Message::Tool { .. })) {
                        self.add_guidance(&mut shown);
                    }
                    self.receive(message, shown);
                }
                Message::Assistant(reply) => {
                    // History: whatever the harness meant to do before this turn has been overtaken.
                    stop = None;
                    self.queued.clear();
                    self.facts.steps += 1;
                    // An earlier tally has counted it already.
                    if self.earlier.is_none() {
                        self.remind_hooks(reply);
                    }
                    self.expect_results(reply);
                    self.recorder.write(Event::Received {
                        message,
                        shown: None,
                    });
                }
            }
        }
        self.open();
        self.take_over_counts();
        stop
    }

    /// Adds what the harness has to say to a turn's last result.
    pub(super) fn add_guidance(&mut self, shown: &mut String) {
        for note in self
            .choose_note()
            .into_iter()
            .chain(self.take_runbook_news())
        {
            append_paragraph(shown, &marked(&note));
        }
    }

    fn receive(&mut self, message: Message, shown: String) {
        let unchanged = matches!(&message, Message::User { text } | Message::Tool { content: text, .. } if *text == shown);
        self.recorder.write(Event::Received {
            message,
            shown: (!unchanged).then_some(shown),
        });
    }

    fn take_user_turn(&mut self, text: &str) -> String {
        self.facts.add_user_turn(text);
        self.learn(
            if self.facts.user_turns.len() == 1 {
                Source::Task
            } else {
                Source::User
            },
            text,
        );
        let cards = self.open();
        let mut shown = self.disarm(text);
        for addition in cards
            .iter()
            .chain(&self.recall_skills(text))
            .chain(&self.start_runbooks())
        {
            append_paragraph(&mut shown, &marked(addition));
        }
        shown
    }

    fn take_result(
        &mut self,
        call_id: &str,
        content: &str,
        is_error: bool,
        stop: &mut Option<StopReason>,
    ) -> String {
        // A result that answers no known call tells the rules nothing.
        let Some(position) = self
            .pending
            .iter()
            .position(|pending| pending.call.id == call_id)
        else {
            return self.disarm(content);
        };
        let pending = self.pending.remove(position);
        let patterns = &self.harness.manifest.results;
        let has_failed = is_error
            || (!patterns.knows_failure() && self.facts.profile.has_failed(&pending.call, content));
        let kind = if has_failed {
            ResultKind::Failed
        } else {
            patterns.classify(content)
        };
        self.facts.add_exchange(pending.call, content, kind);
        if self
            .facts
            .newest()
            .is_some_and(|exchange| !exchange.failed())
        {
            self.learn(Source::Result, content);
        }
        self.follow_runbooks();
        let reshaped = match pending.probe_of {
            Some(rule) => self.present_probe(rule),
            None => self.regulate(stop),
        };
        self.disarm(reshaped.as_deref().unwrap_or(content))
    }

    fn present_probe(&mut self, place: usize) -> Option<String> {
        let rule = self.harness.placed_rule(place);
        let context = Context::new(&self.facts);
        let Behaviour::Contract(mechanism) = &rule.behaviour else {
            return None;
        };
        self.facts.newest().filter(|exchange| !exchange.failed())?;
        self.recorder
            .or_fault(rule, &context, mechanism.present(&context))
            .flatten()
    }

    /// A harness that can say nothing has no marker to protect, and leaves the text alone.
    pub(super) fn disarm(&self, text: &str) -> String {
        if self.recorder.observe || self.harness.rules.is_empty() {
            text.to_owned()
        } else {
            escape_marker(text)
        }
    }

    fn learn(&mut self, source: Source, text: &str) {
        for rule in self.harness.placed_rules() {
            let Behaviour::Memory(mechanism) = &rule.behaviour else {
                continue;
            };
            let context = match self.facts.newest() {
                Some(exchange) if source == Source::Result => {
                    Context::new(&self.facts).about(&exchange.call)
                }
                _ => Context::new(&self.facts),
            };
            let Some(learned) = self.recorder.consult(rule, context, |context| {
                mechanism.learn(context, source, text)
            }) else {
                continue;
            };
            self.recorder.count(rule, context);
            match learned {
                Learned::Vars(vars) => Arc::make_mut(&mut self.facts.vars).extend(vars),
                Learned::Records(records) => Arc::make_mut(&mut self.facts.records).extend(records),
            }
        }
    }
}
