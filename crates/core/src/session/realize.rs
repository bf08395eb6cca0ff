//! The realization layer: what becomes of a reply before anything runs.

use std::sync::Arc;

use super::recorder::{Act, Recorder};
use super::regulate::Note;
use super::retry::{Culprit, Veto};
use super::{Session, Steering, Step};
use crate::facts::Context;
use crate::harness::rule::{Exhausted, PlacedRule};
use crate::mechanisms::{Behaviour, Realize, Verdict};
use crate::{Call, Effect, Event, Fate, Harness, Reply};

impl Session {
    pub(super) fn realize(&mut self, reply: Reply) -> Step {
        self.facts.steps += 1;
        self.takes_back = true;
        self.facts.hook_states.save();
        let mut mended = reply.clone();
        let veto = self.judge(&mut mended);
        self.facts.withdrawn_call = None;
        if let Some(path) = mended
            .calls
            .iter()
            .find_map(|call| self.facts.edited_path(call))
        {
            self.facts.file_being_edited = Some(path.to_owned());
        }
        if let Some(veto) = veto.or_else(|| self.guard_finish(&mended)) {
            return self.refuse(reply, veto);
        }
        self.remove_quotes(&mut mended);
        self.admit_failures(&mut mended);
        if self.is_divided(&mended) {
            return self.divide(reply, mended);
        }
        let fate = if mended == reply {
            Fate::Passed
        } else {
            Fate::Repaired(mended.clone())
        };
        self.recorder.write(Event::Generated { reply, fate });
        self.hand_on(mended)
    }

    /// Lets each rule mend the reply, until one refuses it.
    pub(super) fn judge(&mut self, mended: &mut Reply) -> Option<Veto> {
        let harness = Arc::clone(&self.harness);
        for rule in harness.placed_rules() {
            let Behaviour::Realization(mechanism) = &rule.behaviour else {
                continue;
            };
            let veto = if mended.calls.is_empty() {
                self.judge_text(rule, mechanism.as_ref(), mended)
            } else {
                self.mend_calls(rule, mechanism.as_ref(), mended)
                    .or_else(|| {
                        (0..mended.calls.len()).find_map(|position| {
                            self.judge_call(rule, mechanism.as_ref(), mended, position)
                        })
                    })
            };
            if veto.is_some() {
                return veto;
            }
        }
        self.refuse_ambiguous(mended)
            .or_else(|| self.guard_hook_spelling(mended))
    }

    /// Under guards, refuses a call that a client could read as another than the one which they have judged.
    fn refuse_ambiguous(&mut self, reply: &Reply) -> Option<Veto> {
        if !self.harness.guards_calls() {
            return None;
        }
        let (position, cause) = reply
            .calls
            .iter()
            .enumerate()
            .find_map(|(position, call)| Some((position, self.ambiguity(call)?)))?;
        let call = &reply.calls[position];
        let reason = format!("This {} call could not be checked: {cause}.", call.name);
        // With no tool named, since the call could be meant for that of any guard.
        let context = Context::new(&self.facts);
        let mut guards = self
            .harness
            .placed_rules()
            .filter(|rule| rule.guards_calls());
        let applied = guards.any(|rule| {
            self.recorder.covers(rule, &context)
                && self.recorder.refuse_unjudged(rule, &context, call, &reason)
        });
        let call = Some(Culprit::new(position, call));
        applied.then_some(Veto::explained(reason, call))
    }

    fn ambiguity(&self, call: &Call) -> Option<&'static str> {
        // A log that is replayed may not say which tools there were.
        if !self.facts.tools.is_empty()
            && self.facts.tool(&call.name).is_none()
            && !self.is_recall(call)
        {
            return Some("no tool has exactly that name");
        }
        call.repeats_a_key()
            .then_some("its arguments give a key twice")
    }

    /// Shows a reply from the client's history to the hooks, whose state may be a guard's running total.
    pub(super) fn remind_hooks(&self, reply: &Reply) {
        for rule in self
            .harness
            .placed_rules()
            .filter(|rule| rule.mechanism == "hook")
        {
            let Behaviour::Realization(hook) = &rule.behaviour else {
                continue;
            };
            for call in &reply.calls {
                let context = Context {
                    reply: Some(reply),
                    ..Context::new(&self.facts).about(call)
                };
                // The call has run already, so the verdict comes too late.
                let _ = self
                    .recorder
                    .try_consult(rule, context, |context| hook.judge_call(context, call));
            }
        }
    }

    pub(super) fn hand_on(&mut self, reply: Reply) -> Step {
        self.steering = Steering::default();
        self.archive.recalls_this_turn = 0;
        self.expect_results(&reply);
        if reply.calls.is_empty() {
            Step::Say(reply)
        } else {
            Step::Execute(reply)
        }
    }

    pub(super) fn retries_are_spent(&self) -> bool {
        self.steering.retry >= self.harness.manifest.retries
    }

    fn why_no_retry(&self) -> Option<&'static str> {
        self.retries_are_spent()
            .then_some("the turn's retries are spent")
    }

    fn mend_calls(
        &mut self,
        rule: PlacedRule,
        mechanism: &dyn Realize,
        reply: &mut Reply,
    ) -> Option<Veto> {
        let context = Context {
            reply: Some(reply),
            refused: &self.steering.avoid,
            ..Context::new(&self.facts)
        };
        // The controls come second, since they may be about one call, and most rules have nothing to say here.
        let mended = mechanism.mend_calls(&context, reply)?;
        self.recorder.consult(rule, context, |_| Ok(Some(())))?;
        if let Some(reason) = self.repair_beyond_hooks(&reply.calls, &mended.calls) {
            let withheld = self.why_no_retry();
            let applied = self.recorder.fire(
                rule,
                context,
                Act {
                    withheld,
                    ..Act::new(Effect::Veto, &reply, &reason)
                },
            );
            return applied
                .then(|| Veto::explained(reason, Some(Culprit::new(0, &reply.calls[0]))));
        }
        if self
            .recorder
            .fire(rule, context, Act::new(Effect::Repair, &reply, &mended))
        {
            *reply = mended;
        }
        None
    }

    fn judge_text(
        &mut self,
        rule: PlacedRule,
        mechanism: &dyn Realize,
        reply: &mut Reply,
    ) -> Option<Veto> {
        let context = Context {
            reply: Some(reply),
            refused: &self.steering.avoid,
            ..Context::new(&self.facts)
        };
        let retry = rule.controls.retry;
        let verdict = self.recorder.consult(rule, context, |context| {
            mechanism.judge_text(context, reply)
        })?;
        let mut veto = match self.carry_text_verdict(verdict) {
            Verdict::Repair(mended) => {
                if self
                    .recorder
                    .fire(rule, context, Act::new(Effect::Repair, &reply, &mended))
                {
                    *reply = mended;
                }
                return None;
            }
            Verdict::Veto { reason, narrowing } => Veto {
                narrowing,
                retry,
                ..Veto::explained(reason, None)
            },
            Verdict::GoOn { reason, stand_in } => Veto {
                retry,
                ..Veto::going_on(reason, stand_in, None)
            },
            Verdict::Warn(_) => return None,
        };
        veto.reason = self.recorder.word(rule, context, &veto.reason);
        // Text runs nothing, so in the end it is always handed on.
        let withheld = self.why_no_retry();
        self.recorder
            .fire(
                rule,
                context,
                Act {
                    withheld,
                    ..Act::new(Effect::Veto, &reply, &veto.reason)
                },
            )
            .then_some(veto)
    }

    pub(super) fn judge_call(
        &mut self,
        rule: PlacedRule,
        mechanism: &dyn Realize,
        reply: &mut Reply,
        position: usize,
    ) -> Option<Veto> {
        let call = &reply.calls[position];
        let context = Context {
            reply: Some(reply),
            refused: &self.steering.avoid,
            ..Context::new(&self.facts).about(call)
        };
        let verdict = if rule.is_guard() {
            match ask_guard(&self.harness, &mut self.recorder, rule, mechanism, context) {
                Ok(verdict) => verdict,
                Err(reason) => {
                    let applied = self.recorder.refuse_unjudged(rule, &context, call, &reason);
                    let call = Some(Culprit::new(position, call));
                    let veto = Veto::explained(reason, call);
                    return applied.then_some(veto);
                }
            }
        } else {
            self.recorder
                .consult(rule, context, |context| mechanism.judge_call(context, call))
        };
        match self.carry_call_verdict(call, verdict?) {
            Verdict::Repair(mended) => {
                if self.recorder.fire(
                    rule,
                    context,
                    Act::new(Effect::Repair, call, &mended).needing(mechanism.repair_needs()),
                ) {
                    reply.calls[position] = mended;
                }
                None
            }
            Verdict::Veto { reason, narrowing } => {
                let reason = self.recorder.word(rule, context, &reason);
                let lets_pass = self.retries_are_spent()
                    && match rule.controls.exhausted {
                        Some(chosen) => chosen == Exhausted::Pass,
                        None => !mechanism.insists(&context, call),
                    };
                let withheld = lets_pass.then_some("the turn's retries are spent");
                let applied = self.recorder.fire(
                    rule,
                    context,
                    Act {
                        withheld,
                        ..Act::new(Effect::Veto, call, &reason)
                    },
                );
                applied.then(|| Veto {
                    narrowing,
                    retry: rule.controls.retry,
                    ..Veto::explained(reason, Some(Culprit::new(position, call)))
                })
            }
            Verdict::GoOn { reason, stand_in } => {
                let reason = self.recorder.word(rule, context, &reason);
                let act = Act {
                    withheld: self.why_no_retry(),
                    ..Act::new(Effect::Veto, call, &reason)
                };
                let applied = self.recorder.fire(rule, context, act);
                applied
                    .then(|| Veto::going_on(reason, stand_in, Some(Culprit::new(position, call))))
            }
            Verdict::Warn(warning) => {
                let text = self.recorder.word(rule, context, &warning);
                self.notes.push(Note {
                    rule: rule.place,
                    about: call.clone(),
                    text,
                });
                None
            }
        }
    }
}

/// A guard's verdict on the call in `context`, or the reason why it could not give one.
fn ask_guard(
    harness: &Harness,
    recorder: &mut Recorder,
    rule: PlacedRule,
    mechanism: &dyn Realize,
    context: Context,
) -> Result<Option<Verdict<Call>>, String> {
    let call = match context.call {
        Some(call) if recorder.covers(rule, &context) => call,
        _ => return Ok(None),
    };
    let unchecked = |cause: &str| format!("This {} call could not be checked: {cause}.", call.name);
    // To an expression, arguments that it cannot read are missing, and a missing amount is under any cap.
    if !call
        .arguments
        .value()
        .is_some_and(|arguments| arguments.is_object())
    {
        return Err(unchecked("its arguments are not a JSON object"));
    }
    if let Some(lost) = context
        .facts
        .tool(&call.name)
        .and_then(|tool| harness.lost_argument(&rule, tool))
    {
        return Err(unchecked(&format!(
            "the check reads `{lost}`, which the tool no longer has"
        )));
    }
    let answer = recorder.try_consult(rule, context, |context| mechanism.judge_call(context, call));
    recorder
        .or_fault(rule, &context, answer)
        .ok_or_else(|| unchecked("see that each argument is there, in its plain form"))
}
