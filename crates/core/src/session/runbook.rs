//! Walking runbooks. The position is the session's, so it outlives compaction and is rebuilt by a replay.

use super::recorder::{Act, Recorder};
use super::retry::{Culprit, Veto};
use super::{Pending, Session};
use crate::facts::Context;
use crate::harness::rule::PlacedRule;
use crate::language::{EvalError, Expr};
use crate::mechanisms::Behaviour;
use crate::mechanisms::runbook::{CheckId, Finding, Position, Runbook, Trigger};
use crate::text::{append_paragraph, marked};
use crate::{Call, Effect, Grant, Harness, Reply};

fn runbooks(harness: &Harness) -> impl Iterator<Item = (PlacedRule<'_>, &Runbook)> {
    // Most harnesses have none, and need not be searched at every turn.
    let count = if harness.has_runbook {
        harness.rules.len()
    } else {
        0
    };
    harness
        .placed_rules()
        .take(count)
        .filter_map(|rule| match &rule.rule.behaviour {
            Behaviour::Runbook(runbook) => Some((rule, &**runbook)),
            _ => None,
        })
}

fn holds(expression: &Option<Expr>, context: &Context) -> Result<bool, EvalError> {
    expression
        .as_ref()
        .map_or(Ok(false), |expression| expression.holds(context))
}

fn instructions(runbook: &Runbook, position: &Position, context: &Context) -> Option<String> {
    let state = &runbook.states[position.state?];
    Some(format!(
        "Runbook step `{}`: {}",
        state.name,
        state.instructions.as_ref()?.render(context).ok()?
    ))
}

/// One runbook at one moment.
struct Walk<'w> {
    rule: PlacedRule<'w>,
    runbook: &'w Runbook,
    recorder: &'w mut Recorder,
    context: Context<'w>,
}

/// Why the agent may not finish.
struct Obstacle {
    reason: String,
    /// A call that would settle it.
    check: Option<Call>,
}

impl Obstacle {
    fn new(reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            check: None,
        }
    }
}

impl Walk<'_> {
    fn position(&mut self) -> &mut Position {
        &mut self.recorder.states[self.rule.place].position
    }

    fn enter(&mut self, name: &str) {
        let runbook = self.runbook;
        let context = self.context;
        let mut place = runbook.place_of(name).unwrap_or_default();
        let position = self.position();
        // Bounded, since two spent states may name each other.
        for _ in 0..runbook.states.len() {
            let state = &runbook.states[place];
            let visits = position.visits.entry(place).or_default();
            *visits += 1;
            let is_spent = state.max_visits.is_some_and(|most| *visits > most);
            match &state.exhausted {
                Some(route) if is_spent => place = runbook.place_of(route).unwrap_or_default(),
                _ => break,
            }
        }
        let from = position
            .state
            .replace(place)
            .map_or("", |from| &runbook.states[from].name);
        position.news = instructions(runbook, position, &context);
        let withheld = self.recorder.withholding(self.rule, None);
        self.recorder.record(
            &self.rule,
            &context,
            Act::new(Effect::Move, from, &runbook.states[place].name),
            withheld,
        );
    }

    fn mind_deadline(&mut self) {
        let runbook = self.runbook;
        let facts = self.context.facts;
        let position = self.position();
        let is_open = !position.is_late
            && position
                .state
                .is_some_and(|state| !runbook.states[state].is_final);
        if let Some(deadline) = runbook
            .deadline
            .as_ref()
            .filter(|deadline| is_open && deadline.is_due(facts, position.started))
        {
            position.is_late = true;
            self.enter(&deadline.to);
        }
    }

    /// Tries the first edge that one of `triggers` opens. `None` if there is no such edge.
    fn step(&mut self, triggers: &[Trigger]) -> Result<Option<Result<(), Obstacle>>, EvalError> {
        let runbook = self.runbook;
        let context = self.context;
        let Some(state) = self.position().state else {
            return Ok(None);
        };
        for (number, edge) in runbook.states[state].next.iter().enumerate() {
            if !triggers.contains(&edge.on)
                || (edge.when.is_some() && !holds(&edge.when, &context)?)
            {
                continue;
            }
            for (place, check) in edge.checks.iter().enumerate() {
                let id = CheckId {
                    state,
                    edge: number,
                    place,
                };
                match check.judge(id, runbook, self.position(), &context)? {
                    Finding::Passed => {}
                    Finding::Open(reason, check) => {
                        return Ok(Some(Err(Obstacle { reason, check })));
                    }
                    Finding::Failed(reason) => {
                        self.enter(
                            edge.otherwise
                                .as_ref()
                                .unwrap_or(&runbook.states[state].name),
                        );
                        return Ok(Some(Err(Obstacle::new(reason))));
                    }
                    Finding::Missing(reason, check) => {
                        self.enter(
                            edge.otherwise
                                .as_ref()
                                .unwrap_or(&runbook.states[state].name),
                        );
                        return Ok(Some(Err(Obstacle { reason, check })));
                    }
                }
            }
            self.enter(&edge.to);
            return Ok(Some(Ok(())));
        }
        Ok(None)
    }

    fn after_result(&mut self) -> Result<(), EvalError> {
        let runbook = self.runbook;
        let context = self.context;
        let has_succeeded = context
            .facts
            .newest()
            .is_some_and(|exchange| !exchange.failed());
        // In doubt it was an edit, so that the checks must pass again.
        let is_edit = has_succeeded
            && self
                .recorder
                .or_fault(self.rule, &context, holds(&runbook.edits, &context))
                .unwrap_or(true);
        if is_edit {
            // An edit is no evidence of its own soundness.
            self.position().evidence.clear();
        } else {
            for (id, check) in runbook.checks() {
                if let Some(found) = check.observe(runbook, &context)? {
                    self.position().evidence.insert(id, found);
                }
            }
        }
        let triggers = [Trigger::Result, Trigger::Edit];
        if let Some(Err(Obstacle { reason, .. })) =
            self.step(&triggers[..1 + usize::from(is_edit)])?
        {
            let news = &mut self.position().news;
            *news = Some(format!("{reason} {}", news.take().unwrap_or_default()));
        }
        self.mind_deadline();
        Ok(())
    }

    fn try_to_finish(&mut self) -> Result<Option<Obstacle>, EvalError> {
        let runbook = self.runbook;
        self.mind_deadline();
        for _ in 0..=runbook.states.len() {
            if self
                .position()
                .state
                .is_none_or(|state| runbook.states[state].is_final)
            {
                // Instructions that come with the way out, such as to say what is unverified, are given once.
                return Ok(self.position().news.as_ref().map(|_| Obstacle::new("")));
            }
            match self.step(&[Trigger::Finish])? {
                Some(Ok(())) => {}
                Some(Err(obstacle)) => return Ok(Some(obstacle)),
                None => break,
            }
        }
        Ok(Some(Obstacle::new("This step is not done.")))
    }
}

impl Session {
    /// Each request starts afresh. Returns the first instructions.
    pub(super) fn start_runbooks(&mut self) -> Vec<String> {
        let context = Context::new(&self.facts);
        for (rule, runbook) in runbooks(&self.harness) {
            // A runbook whose `when` fails is on.
            let answer = self.recorder.try_consult(rule, context, |_| Ok(Some(())));
            let applies = self
                .recorder
                .or_fault(rule, &context, answer)
                .is_none_or(|answer| answer.is_some());
            let mut walk = Walk {
                rule,
                runbook,
                recorder: &mut self.recorder,
                context,
            };
            *walk.position() = Position {
                started: self.facts.steps,
                ..Position::default()
            };
            if applies {
                walk.enter(&runbook.states[0].name);
            }
        }
        self.take_runbook_news()
    }

    pub(super) fn follow_runbooks(&mut self) {
        let Some(exchange) = self.facts.newest() else {
            return;
        };
        let context = Context::new(&self.facts).about(&exchange.call);
        for (rule, runbook) in runbooks(&self.harness) {
            let outcome = Walk {
                rule,
                runbook,
                recorder: &mut self.recorder,
                context,
            }
            .after_result();
            self.recorder.or_fault(rule, &context, outcome);
        }
    }

    pub(super) fn take_runbook_news(&mut self) -> Vec<String> {
        let mut all = Vec::new();
        for (rule, _) in runbooks(&self.harness) {
            let news = self.recorder.states[rule.place].position.news.take();
            if self.recorder.is_live(rule) {
                all.extend(news);
            }
        }
        all
    }

    /// The current instructions, for a digest that replaces the turn which gave them.
    pub(super) fn runbook_reminders(&self) -> impl Iterator<Item = String> {
        let live = runbooks(&self.harness).filter(|(rule, _)| self.recorder.is_live(*rule));
        live.filter_map(|(rule, runbook)| {
            instructions(
                runbook,
                &self.recorder.states[rule.place].position,
                &Context::new(&self.facts),
            )
        })
    }

    pub(super) fn guard_finish(&mut self, reply: &Reply) -> Option<Veto> {
        let context = Context {
            reply: Some(reply),
            ..Context::new(&self.facts)
        };
        // A refusal now would be the end of the turn, or leave no step to act on it.
        let is_last_chance =
            self.retries_are_spent() || self.facts.steps_left().is_some_and(|left| left <= 1);
        for (rule, runbook) in runbooks(&self.harness) {
            // A call on which `finish` fails may be the finishing one.
            let is_finish = |(_, call): &(usize, &Call)| {
                self.recorder
                    .or_fault(rule, &context, holds(&runbook.finish, &context.about(call)))
                    .unwrap_or(true)
            };
            let call = reply.calls.iter().enumerate().find(is_finish);
            if call.is_none() && !reply.calls.is_empty() {
                continue;
            }
            let mut walk = Walk {
                rule,
                runbook,
                recorder: &mut self.recorder,
                context,
            };
            // Calls beside the finishing one could edit after the checks have passed.
            let outcome = if reply.calls.len() > 1 && walk.position().state.is_some() {
                Ok(Some(Obstacle::new(
                    "Finish with one call, in a turn of its own.",
                )))
            } else {
                walk.try_to_finish()
            };
            let is_held = !matches!(outcome, Ok(None));
            let way_out = if is_held && is_last_chance {
                runbook.give_up.as_ref()
            } else {
                None
            };
            if let Some(state) = way_out {
                walk.enter(state);
            }
            let may_finish = !is_held || way_out.is_some();
            let position = walk.position();
            position.news = None;
            position.admission = if may_finish && position.state.is_some() {
                runbook.untested(context.facts)
            } else {
                None
            };
            if may_finish {
                continue;
            }
            let failure = || Some(Obstacle::new("A check could not be made."));
            let Some(Obstacle {
                reason: obstacle,
                check,
            }) = self
                .recorder
                .or_fault(rule, &context, outcome)
                .unwrap_or_else(failure)
            else {
                continue;
            };
            let advice = instructions(
                runbook,
                &self.recorder.states[rule.place].position,
                &context,
            )
            .unwrap_or_default();
            let reason = self.recorder.word(
                rule,
                context,
                format!("You cannot finish yet. {obstacle} {advice}").trim(),
            );
            if !self
                .recorder
                .fire(rule, context, Act::new(Effect::Veto, reply, &reason))
            {
                continue;
            }
            let issue = |check: &Call| {
                self.recorder.fire(
                    rule,
                    context,
                    Act::new(Effect::Issue, "", check).needing(Some(Grant::Force)),
                )
            };
            self.queued.extend(check.filter(issue).map(|call| Pending {
                call,
                probe_of: None,
            }));
            let call = call.map(|(position, call)| Culprit::new(position, call));
            for state in &mut self.recorder.states {
                state.position.admission = None;
            }
            return Some(Veto::explained(reason, call));
        }
        None
    }

    /// Adds to a finishing reply what still fails, whatever the model has said of it.
    pub(super) fn admit_failures(&mut self, reply: &mut Reply) {
        for (rule, _) in runbooks(&self.harness) {
            let Some(admission) = self.recorder.states[rule.place].position.admission.take() else {
                continue;
            };
            let note = marked(&format!("Not verified. {}", admission.trim_end()));
            if self.recorder.fire(
                rule,
                Context::new(&self.facts),
                Act::new(Effect::Repair, &reply.text, &note),
            ) {
                append_paragraph(&mut reply.text, &note);
            }
        }
    }
}
