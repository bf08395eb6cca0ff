//! The session's bookkeeping: the transcript, and the controls that decide whether a rule may act.

use std::collections::{BTreeSet, HashSet};

use super::hooked::{HookProfile, limits};
use super::outline::Lineage;
use crate::facts::Context;
use crate::harness::rule::{Mode, PlacedRule, Rule};
use crate::harness::switch::Switch;
use crate::language::EvalError;
use crate::mechanisms::{Answer, Progress};
use crate::text::{first_words, shorten};
use crate::transcript::Side;
use crate::{Effect, Event, Grant, Harness, Intervention, Layer, Setup, Transcript, View};

/// The transcript holds whole texts already; an intervention needs enough to be recognised.
const MAX_QUOTED_CHARS: usize = 2000;

#[derive(Clone, Default)]
pub(super) struct RuleState {
    fires: u32,
    last_fired: Option<u32>,
    used_keys: HashSet<String>,
    faulted: bool,
    pub progress: Progress,
    pub position: crate::mechanisms::runbook::Position,
    /// Switched off for this episode.
    off: bool,
    /// Why it only observes in this episode.
    benched: Option<String>,
}

/// What a rule wants to do.
pub(super) struct Act {
    pub effect: Effect,
    pub before: String,
    pub after: String,
    pub needs: Option<Grant>,
    /// A reason of the session's own not to apply it.
    pub withheld: Option<&'static str>,
}

impl Act {
    pub fn new(effect: Effect, before: impl ToString, after: impl ToString) -> Self {
        Self {
            effect,
            before: before.to_string(),
            after: after.to_string(),
            needs: None,
            withheld: None,
        }
    }

    pub fn needing(self, needs: Option<Grant>) -> Self {
        Self { needs, ..self }
    }
}

#[derive(Clone)]
pub(super) struct Recorder {
    pub transcript: Transcript,
    pub view: View,
    pub lineage: Lineage,
    pub states: Vec<RuleState>,
    pub grants: BTreeSet<Grant>,
    pub observe: bool,
    /// The agent whose own hooks drive the session, if no proxy does.
    pub agent_hooks: Option<&'static HookProfile>,
}

impl Recorder {
    pub fn new(harness: &Harness, setup: Setup) -> Self {
        let agent_hooks = setup.agent_hooks.as_deref().and_then(HookProfile::named);
        // Hooks are not shown the tools' schemas, and so cannot tell that one has changed.
        let drift = if agent_hooks.is_some() {
            Vec::new()
        } else {
            harness.drift(&setup.tools)
        };
        let state = |rule: &Rule| {
            let switch = harness
                .manifest
                .switch
                .iter()
                .rfind(|switch| switch.covers(rule, &setup.model));
            let drifted = drift
                .iter()
                .find(|drift| drift.rule == rule.id && !drift.is_guard);
            let drifted = drifted.map(|drift| drift.reason.clone());
            let switched = switch
                .filter(|switch| switch.mode == Mode::Observe)
                .map(Switch::reason);
            let too_frequent = if !rule.is_guard() {
                setup.benched.get(&rule.id)
            } else {
                None
            };
            let beyond_hooks = agent_hooks
                .and_then(|_| limits::why_it_only_observes(rule))
                .map(str::to_owned);
            let benched = too_frequent
                .cloned()
                .or(switched)
                .or(drifted)
                .or(beyond_hooks);
            RuleState {
                off: switch.is_some_and(|switch| switch.mode == Mode::Off),
                benched,
                ..RuleState::default()
            }
        };
        let states = harness.rules.iter().map(state).collect();
        let Setup {
            agent,
            system,
            tools,
            grants,
            observe,
            ..
        } = setup;
        let mut recorder = Self {
            transcript: Transcript::default(),
            view: View::default(),
            lineage: Lineage::default(),
            states,
            grants,
            observe,
            agent_hooks,
        };
        recorder.write(Event::Start {
            agent,
            system,
            tools,
        });
        recorder
    }

    pub fn write(&mut self, event: Event) {
        event.project(Side::Model, &mut self.view);
        self.lineage.follow(
            &event,
            self.transcript.events().len(),
            self.view.messages.len(),
        );
        self.transcript.push(event);
    }

    /// Asks a rule, if its controls allow. A failing expression is recorded, and the turn goes on without the rule.
    pub fn consult<T>(
        &mut self,
        rule: PlacedRule,
        context: Context,
        ask: impl FnOnce(&Context) -> Answer<T>,
    ) -> Option<T> {
        let answer = self.try_consult(rule, context, ask);
        self.or_fault(rule, &context, answer).flatten()
    }

    /// Like `consult`, but a failure is the caller's to handle.
    pub fn try_consult<T>(
        &self,
        rule: PlacedRule,
        context: Context,
        ask: impl FnOnce(&Context) -> Answer<T>,
    ) -> Answer<T> {
        let context = Context {
            fires: self.states[rule.place].fires,
            ..context
        };
        if self.may_fire(rule, &context)? {
            ask(&context)
        } else {
            Ok(None)
        }
    }

    pub fn or_fault<T>(
        &mut self,
        rule: PlacedRule,
        context: &Context,
        outcome: Result<T, EvalError>,
    ) -> Option<T> {
        let error = match outcome {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        if !std::mem::replace(&mut self.states[rule.place].faulted, true) {
            self.record(
                &rule,
                context,
                Act::new(Effect::Fault, "", error),
                Some("it failed".into()),
            );
        }
        None
    }

    /// Whether the controls that need no expression let the rule look at this.
    pub fn covers(&self, rule: PlacedRule, context: &Context) -> bool {
        let state = &self.states[rule.place];
        let controls = &rule.controls;
        let facts = context.facts;
        !state.off
            && controls.max_fires.is_none_or(|most| state.fires < most)
            && state
                .last_fired
                .is_none_or(|step| facts.steps - step >= controls.cooldown)
            && controls
                .tools
                .as_ref()
                .zip(context.tool)
                .is_none_or(|(tools, tool)| tools.matches(tool))
            && controls
                .models
                .as_ref()
                .is_none_or(|models| models.matches(&facts.model))
            && !controls
                .except_models
                .as_ref()
                .is_some_and(|models| models.matches(&facts.model))
    }

    fn may_fire(&self, rule: PlacedRule, context: &Context) -> Result<bool, EvalError> {
        let state = &self.states[rule.place];
        let controls = &rule.controls;
        let allowed = self.covers(rule, context)
            && controls
                .when
                .as_ref()
                .map_or(Ok(true), |when| when.holds(context))?;
        match &controls.once_per {
            Some(key) if allowed => Ok(!state.used_keys.contains(&key.eval(context)?.to_string())),
            _ => Ok(allowed),
        }
    }

    /// Refuses an action that a guard could not judge, and says whether that applies. It is not one of the firings
    /// that `max_fires` and `cooldown` count, so the guard is asked again about the next action.
    pub fn refuse_unjudged(
        &mut self,
        rule: PlacedRule,
        context: &Context,
        action: impl ToString,
        reason: &str,
    ) -> bool {
        let withheld = self.withholding(rule, None);
        let applied = withheld.is_none();
        self.record(
            &rule,
            context,
            Act::new(Effect::Veto, action, reason),
            withheld,
        );
        applied
    }

    /// The rule's wording of `detail`, at its present rung of escalation.
    pub fn word(&mut self, rule: PlacedRule, context: Context, detail: &str) -> String {
        let controls = &rule.controls;
        let fires = self.states[rule.place].fires;
        let context = Context {
            fires,
            detail: Some(detail),
            ..context
        };
        let rung = (fires as usize).min(controls.escalate.len()).checked_sub(1);
        let template = rung
            .map(|rung| &controls.escalate[rung])
            .or(controls.message.as_ref());
        let worded =
            template.and_then(|template| self.or_fault(rule, &context, template.render(&context)));
        first_words(
            worded.as_deref().unwrap_or(detail),
            controls.max_words.unwrap_or(usize::MAX),
        )
    }

    /// Why an effect of this rule would only be observed.
    pub fn withholding(&self, rule: PlacedRule, needs: Option<Grant>) -> Option<String> {
        if let Some(reason) = &self.states[rule.place].benched {
            return Some(reason.clone());
        }
        if self.observe || rule.controls.mode == Mode::Observe {
            return Some("only observing".into());
        }
        let missing = rule
            .controls
            .needs
            .iter()
            .chain(&needs)
            .find(|grant| !self.grants.contains(grant));
        missing.map(|grant| format!("needs --grant {grant}"))
    }

    /// Whether the rule may change anything in this episode.
    pub fn is_live(&self, rule: PlacedRule) -> bool {
        !self.states[rule.place].off && self.withholding(rule, None).is_none()
    }

    /// Counts and records a firing, and says whether to apply it.
    pub fn fire(&mut self, rule: PlacedRule, context: Context, act: Act) -> bool {
        let beyond_hooks = self
            .agent_hooks
            .and_then(|_| limits::why_it_is_withheld(act.effect));
        let withheld = self
            .withholding(rule, act.needs)
            .or(act.withheld.or(beyond_hooks).map(str::to_owned));
        let applied = withheld.is_none();
        // Asking for a call is not the veto that caps and escalation count.
        if act.effect != Effect::Constrain {
            self.count(rule, context);
        }
        self.record(&rule, &context, act, withheld);
        applied
    }

    pub fn count(&mut self, rule: PlacedRule, context: Context) {
        let state = &mut self.states[rule.place];
        let key = rule.controls.once_per.as_ref().and_then(|key| {
            key.eval(&Context {
                fires: state.fires,
                ..context
            })
            .ok()
        });
        state.used_keys.extend(key.map(|key| key.to_string()));
        state.fires += 1;
        state.last_fired = Some(context.facts.steps);
    }

    pub fn record(&mut self, rule: &Rule, context: &Context, act: Act, withheld: Option<String>) {
        self.write(Event::Intervention(Intervention {
            rule: rule.id.clone(),
            layer: rule.behaviour.layer().unwrap_or(Layer::Contract),
            turn: context.facts.steps,
            effect: act.effect,
            before: shorten(&act.before, MAX_QUOTED_CHARS),
            after: shorten(&act.after, MAX_QUOTED_CHARS),
            applied: withheld.is_none(),
            withheld,
        }));
    }
}
