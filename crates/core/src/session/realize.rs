//! The realization layer: what becomes of a reply before anything runs.

use std::sync::Arc;

use super::book::{Act, Placed};
use super::regulate::Note;
use super::retry::Veto;
use super::{Session, Steering, Step};
use crate::facts::Context;
use crate::harness::rule::Exhausted;
use crate::mechanisms::{Behaviour, Realize, Verdict};
use crate::{Effect, Event, Fate, Reply};

impl Session {
    pub(super) fn realize(&mut self, reply: Reply) -> Step {
        self.facts.steps += 1;
        let mut mended = reply.clone();
        if let Some(veto) = self.judge(&mut mended).or_else(|| self.guard_finish(&mended)) {
            return self.refuse(reply, veto);
        }
        if self.is_divided(&mended) {
            return self.divide(reply, mended);
        }
        let fate = if mended == reply { Fate::Passed } else { Fate::Repaired(mended.clone()) };
        self.book.write(Event::Generated { reply, fate });
        self.hand_on(mended)
    }

    /// Lets each rule mend the reply, until one refuses it.
    pub(super) fn judge(&mut self, mended: &mut Reply) -> Option<Veto> {
        let harness = Arc::clone(&self.harness);
        for rule in harness.rules.iter().enumerate() {
            let Behaviour::Realization(mechanism) = &rule.1.behaviour else { continue };
            let veto = if mended.calls.is_empty() {
                self.judge_text(rule, mechanism.as_ref(), mended)
            } else {
                (0..mended.calls.len()).find_map(|position| self.judge_call(rule, mechanism.as_ref(), mended, position))
            };
            if veto.is_some() {
                return veto;
            }
        }
        None
    }

    pub(super) fn hand_on(&mut self, reply: Reply) -> Step {
        self.steering = Steering::default();
        self.archive.recalls_this_turn = 0;
        self.expect_results(&reply);
        if reply.calls.is_empty() { Step::Say(reply) } else { Step::Execute(reply) }
    }

    pub(super) fn retries_are_spent(&self) -> bool {
        self.steering.retry >= self.harness.manifest.retries
    }

    fn judge_text(&mut self, rule: Placed, mechanism: &dyn Realize, reply: &mut Reply) -> Option<Veto> {
        let context = Context { reply: Some(reply), ..Context::new(&self.facts) };
        match self.book.consult(rule, context, |context| mechanism.judge_text(context, reply))? {
            Verdict::Repair(mended) => {
                if self.book.fire(rule, context, Act::new(Effect::Repair, &reply, &mended)) {
                    *reply = mended;
                }
                None
            }
            Verdict::Veto { reason, narrowing } => {
                let reason = self.book.word(rule, context, &reason);
                // Text runs nothing, so in the end it is always handed on.
                let withheld = self.retries_are_spent().then_some("the turn's retries are spent");
                let applied =
                    self.book.fire(rule, context, Act { withheld, ..Act::new(Effect::Veto, &reply, &reason) });
                applied.then_some(Veto { reason, narrowing, retry: rule.1.controls.retry, call: None })
            }
            Verdict::Warn(_) => None,
        }
    }

    fn judge_call(
        &mut self,
        rule: Placed,
        mechanism: &dyn Realize,
        reply: &mut Reply,
        position: usize,
    ) -> Option<Veto> {
        let call = &reply.calls[position];
        let context = Context { reply: Some(reply), ..Context::new(&self.facts).about(call) };
        match self.book.consult(rule, context, |context| mechanism.judge_call(context, call))? {
            Verdict::Repair(mended) => {
                if self.book.fire(
                    rule,
                    context,
                    Act::new(Effect::Repair, call, &mended).needing(mechanism.repair_needs()),
                ) {
                    reply.calls[position] = mended;
                }
                None
            }
            Verdict::Veto { reason, narrowing } => {
                let reason = self.book.word(rule, context, &reason);
                let lets_pass = rule.1.controls.exhausted == Exhausted::Pass && self.retries_are_spent();
                let withheld = lets_pass.then_some("the turn's retries are spent");
                let applied = self.book.fire(rule, context, Act { withheld, ..Act::new(Effect::Veto, call, &reason) });
                applied.then(|| Veto {
                    reason,
                    narrowing,
                    retry: rule.1.controls.retry,
                    call: Some((position, call.clone())),
                })
            }
            Verdict::Warn(warning) => {
                let text = self.book.word(rule, context, &warning);
                self.notes.push(Note { rule: rule.0, about: call.clone(), text });
                None
            }
        }
    }
}
