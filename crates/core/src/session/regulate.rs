//! The regulation layer: what follows a tool result.

use super::recorder::Act;
use super::{Pending, Session};
use crate::facts::Context;
use crate::mechanisms::{Behaviour, Guidance};
use crate::{Call, Effect, Grant, StopReason};

/// A note that competes for this turn.
#[derive(Clone)]
pub(super) struct Note {
    pub rule: usize,
    pub about: Call,
    pub text: String,
}

pub(super) type Notes = Vec<Note>;

impl Session {
    /// Consults the rules about the newest result. Returns what the model sees in its place, if anything.
    pub(super) fn regulate(&mut self, stop: &mut Option<StopReason>) -> Option<String> {
        let exchange = self.facts.newest()?;
        let context = Context::new(&self.facts).about(&exchange.call);
        let mut reshaped = None;
        for rule in self.harness.placed_rules() {
            let Behaviour::Regulation(mechanism) = &rule.behaviour else {
                continue;
            };
            if reshaped.is_some() && mechanism.removes_text() {
                continue;
            }
            let tracked = mechanism.track(&context, self.recorder.states[rule.place].progress);
            let Some(progress) = self.recorder.or_fault(rule, &context, tracked) else {
                continue;
            };
            self.recorder.states[rule.place].progress = progress;
            let note = match self.recorder.consult(rule, context, |context| {
                mechanism.regulate(context, exchange, progress)
            }) {
                Some(Guidance::Note(note)) => note,
                Some(Guidance::Reshape(text)) if reshaped.is_none() => {
                    reshaped = self
                        .recorder
                        .fire(
                            rule,
                            context,
                            Act::new(Effect::Reshape, &exchange.result, &text),
                        )
                        .then_some(text);
                    continue;
                }
                Some(Guidance::Force { call, otherwise }) if self.queued.is_empty() => {
                    if !self.recorder.fire(
                        rule,
                        context,
                        Act::new(Effect::Issue, "", &call).needing(Some(Grant::Force)),
                    ) {
                        otherwise
                    } else {
                        self.queued.push_back(Pending {
                            call,
                            probe_of: None,
                        });
                        continue;
                    }
                }
                Some(Guidance::Stop(detail)) if stop.is_none() => {
                    let message = self.recorder.word(rule, context, &detail);
                    if self.recorder.fire(
                        rule,
                        context,
                        Act::new(Effect::Stop, &exchange.call, &message),
                    ) {
                        *stop = Some(StopReason::Rule {
                            rule: rule.id.clone(),
                            message,
                        });
                    }
                    continue;
                }
                Some(Guidance::Abort(cause)) if stop.is_none() => {
                    if self.recorder.fire(
                        rule,
                        context,
                        Act::new(Effect::Stop, &exchange.call, cause),
                    ) {
                        let message = self.harness.refusal().to_owned();
                        *stop = Some(StopReason::Rule {
                            rule: rule.id.clone(),
                            message,
                        });
                    }
                    continue;
                }
                _ => continue,
            };
            let text = self.recorder.word(rule, context, &note);
            self.notes.push(Note {
                rule: rule.place,
                about: exchange.call.clone(),
                text,
            });
        }
        reshaped
    }

    /// The one note of this turn: the most urgent that has not been given before.
    pub(super) fn choose_note(&mut self) -> Option<String> {
        let mut notes = std::mem::take(&mut self.notes);
        notes
            .sort_by_key(|note| std::cmp::Reverse(self.harness.rules[note.rule].controls.priority));
        let mut chosen = None;
        for Note { rule, about, text } in notes {
            let rule = self.harness.placed_rule(rule);
            // An observed note takes nobody's place, and is recorded whoever wins.
            let observed = self.recorder.withholding(rule, None).is_some();
            let key = if observed {
                format!("{}\0{text}", rule.id)
            } else {
                text.clone()
            };
            if text.is_empty() || (chosen.is_some() && !observed) || !self.given_notes.insert(key) {
                continue;
            }
            if self.recorder.fire(
                rule,
                Context::new(&self.facts).about(&about),
                Act::new(Effect::Note, &about, &text),
            ) {
                chosen = Some(text);
            }
        }
        chosen
    }
}
