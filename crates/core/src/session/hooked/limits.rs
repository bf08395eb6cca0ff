//! What an agent's own hooks cannot carry. They see one call at a time, and never a request to the model.

use std::slice::from_ref;

use super::HookProfile;
use super::profile::Spelling;
use crate::harness::rule::Rule;
use crate::mechanisms::{Behaviour, Narrowing, Verdict};
use crate::session::Session;
use crate::session::retry::Veto;
use crate::{Call, Effect, Grant, Harness, Reply};

/// How a rule falls short through an agent's hooks.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct HookLimit {
    pub rule: String,
    /// If false, only a part of it is lost or changed.
    pub only_observes: bool,
    pub reason: &'static str,
}

impl Harness {
    pub fn hook_limits(&self) -> Vec<HookLimit> {
        let mut limits = Vec::new();
        for rule in &self.rules {
            let whole = why_it_only_observes(rule);
            if let Some(reason) = whole.or_else(|| what_it_loses(rule)) {
                limits.push(HookLimit {
                    rule: rule.id.clone(),
                    only_observes: whole.is_some(),
                    reason,
                });
            }
        }
        limits
    }
}

pub(in crate::session) fn why_it_only_observes(rule: &Rule) -> Option<&'static str> {
    match &rule.behaviour {
        Behaviour::Compaction(_) => Some("hooks cannot rewrite earlier turns"),
        Behaviour::Fusion(_) => Some("hooks cannot give a tool another argument"),
        behaviour if behaviour.removes_text() => {
            Some("hooks cannot offer the tool that recalls what it hides")
        }
        _ if rule.mechanism == "whole_functions" => Some("hooks do not see the text beside a call"),
        _ if rule.mechanism == "drop_stutter" => Some("hooks see one call at a time"),
        _ => None,
    }
}

fn what_it_loses(rule: &Rule) -> Option<&'static str> {
    let makes_calls = rule
        .effect_grants
        .iter()
        .any(|grant| matches!(grant, Grant::Probe | Grant::Force));
    match &rule.behaviour {
        _ if rule.mechanism == "call_rescue" => {
            Some("hooks cannot make a call, so the model is asked to make it")
        }
        behaviour if behaviour.consults() => {
            Some("there is no helper model, so what needs a review is refused")
        }
        _ if makes_calls => why_it_is_withheld(Effect::Issue),
        Behaviour::Regulation(_) if rule.mechanism == "hook" => {
            Some("its `replace` and `force` are only observed")
        }
        _ => None,
    }
}

pub(in crate::session) fn why_it_is_withheld(effect: Effect) -> Option<&'static str> {
    match effect {
        Effect::Issue => Some("hooks cannot make a call"),
        Effect::Reshape => Some("hooks cannot replace a result"),
        Effect::Constrain => Some("hooks cannot constrain a reply"),
        _ => None,
    }
}

impl Session {
    /// Hooks can change a call's arguments, and only before it has failed. For any other repair, this gives the words
    /// that ask the model to make it.
    pub(in crate::session) fn repair_beyond_hooks(
        &self,
        calls: &[Call],
        mended: &[Call],
    ) -> Option<String> {
        let profile = self.recorder.agent_hooks?;
        let keeps_tools = calls
            .iter()
            .map(|call| &call.name)
            .eq(mended.iter().map(|call| &call.name));
        if mended.is_empty() || (keeps_tools && !self.is_too_late_to_mend) {
            return None;
        }
        let problem = if calls.is_empty() {
            "You wrote a call as text, so it did not run."
        } else {
            "That call cannot work."
        };
        let wanted: Vec<String> = mended
            .iter()
            .map(|call| profile.respell(call, Spelling::Model).to_string())
            .collect();
        Some(format!(
            "{problem} Call this instead:\n{}",
            wanted.join("\n")
        ))
    }

    pub(in crate::session) fn carry_call_verdict(
        &self,
        call: &Call,
        verdict: Verdict<Call>,
    ) -> Verdict<Call> {
        if let Verdict::Repair(mended) = &verdict
            && let Some(reason) = self.repair_beyond_hooks(from_ref(call), from_ref(mended))
        {
            return Verdict::Veto {
                reason,
                narrowing: Narrowing::Anything,
            };
        }
        verdict
    }

    pub(in crate::session) fn carry_text_verdict(&self, verdict: Verdict<Reply>) -> Verdict<Reply> {
        if let Verdict::Repair(mended) = &verdict
            && let Some(reason) = self.repair_beyond_hooks(&[], &mended.calls)
        {
            return Verdict::Veto {
                reason,
                narrowing: Narrowing::Anything,
            };
        }
        verdict
    }

    /// A guard holds under either name of the shell, whichever the other rules use.
    pub(in crate::session) fn guard_hook_spelling(&mut self, reply: &Reply) -> Option<Veto> {
        let profile: &HookProfile = self.recorder.agent_hooks?;
        let call = reply.calls.first()?;
        let mut respelled = Reply::calls(vec![profile.respell(call, Spelling::Hook)]);
        if respelled.calls[0].name == call.name {
            return None;
        }
        let harness = self.harness.clone();
        for rule in harness.placed_rules() {
            if let Behaviour::Realization(mechanism) = &rule.behaviour
                && rule.is_guard()
                && profile.is_only_spelling_of(&rule, Spelling::Hook)
                && let Some(veto) = self.judge_call(rule, mechanism.as_ref(), &mut respelled, 0)
            {
                return Some(veto);
            }
        }
        None
    }
}
