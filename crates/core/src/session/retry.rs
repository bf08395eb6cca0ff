//! What follows a veto: the model is told why, and the next try is steered away from the fault.

use serde_json::{Value, json};

use super::quotes::NOT_RUN;
use super::{Enforcement, Session, Step};
use crate::harness::rule::Retry;
use crate::mechanisms::Narrowing;
use crate::text::{marked, mentions};
use crate::{Call, Effect, Event, Fate, Grant, Message, Reply, StopReason, Tool};

const MAX_LISTED_CHOICES: usize = 12;

pub(super) struct Veto {
    pub reason: String,
    pub narrowing: Narrowing,
    pub retry: Retry,
    pub call: Option<Culprit>,
    /// What the model sees in place of its reply.
    pub stand_in: Option<&'static str>,
    /// Whether a user who has seen the reply's words should disregard them.
    pub takes_back: bool,
}

/// The call at fault.
pub(super) struct Culprit {
    /// Its place in the reply.
    position: usize,
    /// As mended so far.
    call: Call,
}

impl Culprit {
    pub fn new(position: usize, call: &Call) -> Self {
        let call = call.clone();
        Self { position, call }
    }
}

impl Veto {
    /// A veto that only gives its reason.
    pub fn explained(reason: String, call: Option<Culprit>) -> Self {
        Self {
            reason,
            narrowing: Narrowing::Anything,
            retry: Retry::Explain,
            call,
            stand_in: None,
            takes_back: true,
        }
    }

    /// See [`Verdict::GoOn`](crate::mechanisms::Verdict::GoOn).
    pub fn going_on(reason: String, stand_in: Option<&'static str>, call: Option<Culprit>) -> Self {
        Self {
            stand_in,
            takes_back: false,
            ..Self::explained(reason, call)
        }
    }
}

impl Session {
    /// Whether the words of the reply that was just refused are wrong, and not only short of a call.
    pub fn takes_back_last_try(&self) -> bool {
        self.takes_back
    }

    pub(super) fn refuse(&mut self, reply: Reply, veto: Veto) -> Step {
        // Warnings about calls that will not run are moot.
        self.notes.clear();
        self.takes_back = veto.takes_back;
        self.facts.hook_states.roll_back();
        // Hooks cannot put words in the place of a call, so they go on refusing it.
        let may_end_turn = self.recorder.agent_hooks.is_none() || reply.calls.is_empty();
        let culprit = veto.call.as_ref().map(|culprit| culprit.position);
        self.steering.avoid.extend(
            culprit
                .and_then(|position| reply.calls.get(position))
                .or(veto.call.as_ref().map(|culprit| &culprit.call))
                .cloned(),
        );
        let mut is_narrowed = false;
        if veto.retry != Retry::Explain {
            self.steering.must_call = true;
            if let Some(Culprit { call, .. }) = &veto.call {
                is_narrowed = self.narrow(&call.name, &veto.narrowing);
            }
        }
        let is_held_to_better = match self.enforcement {
            Enforcement::None => false,
            Enforcement::Schema => is_narrowed || veto.call.is_none(),
            Enforcement::Full => true,
        };
        if veto.retry == Retry::Silent && is_held_to_better {
            self.recorder.write(Event::Generated {
                reply,
                fate: Fate::Withdrawn,
            });
        } else {
            self.remember_reason(&veto.reason);
            let reason = with_choices(&veto.reason, &veto.narrowing);
            let mut answers: Vec<Message> = Vec::new();
            let seen_calls = if veto.stand_in.is_some() {
                &[]
            } else {
                &reply.calls[..]
            };
            for (position, call) in seen_calls.iter().enumerate() {
                let cause = if Some(position) == culprit {
                    &reason
                } else {
                    "Another call of this turn was refused."
                };
                answers.push(Message::tool(
                    &call.id,
                    marked(&format!("{NOT_RUN}{cause}")),
                ));
            }
            if answers.is_empty() {
                answers.push(Message::user(marked(&reason)));
            }
            let fate = if veto.stand_in.is_some() {
                Fate::Withdrawn
            } else {
                Fate::Vetoed
            };
            self.recorder.write(Event::Generated { reply, fate });
            if let Some(words) = veto.stand_in {
                self.facts.withdrawn_call = veto.call.map(|culprit| culprit.call);
                answers.insert(0, Message::Assistant(Reply::text(words)));
            }
            for message in answers {
                self.recorder.write(Event::Hidden { message });
            }
        }
        if may_end_turn && self.retries_are_spent() && self.queued.is_empty() {
            let reply = Reply::text(self.harness.refusal());
            self.recorder.write(Event::Issued {
                reply: reply.clone(),
            });
            return self.hand_on(reply);
        }
        self.steering.retry += 1;
        self.next_step()
    }

    /// If the last step gave the harness's [`refusal`](crate::Harness::refusal) in place of a reply: the cause, which is
    /// for the agent's owner and not for its users.
    pub fn cause_of_refusal(&self) -> Option<String> {
        let events = self.transcript().events();
        let effect = match events.last()? {
            Event::Issued { reply } if reply.calls.is_empty() => Effect::Veto,
            Event::Stop {
                reason: StopReason::Rule { message, .. },
            } if message == self.harness.refusal() => Effect::Stop,
            Event::Stop {
                reason: StopReason::OutOfSteps,
            } => return Some("no steps are left".into()),
            _ => return None,
        };
        let cause = events.iter().rev().find_map(|event| match event {
            Event::Intervention(done)
                if done.applied && done.effect == effect && done.turn == self.steps() =>
            {
                Some(format!("{}: {}", done.rule, done.after))
            }
            _ => None,
        });
        Some(cause.unwrap_or_else(|| "the turn's retries are spent".into()))
    }

    /// Narrows the choice further, so that a turn's vetoes add up. A choice of nothing is no constraint.
    /// Says whether the choice has changed.
    fn narrow(&mut self, refused: &str, narrowing: &Narrowing) -> bool {
        let before = self.steering.allowed.take();
        let mut tools = before.clone().unwrap_or_else(|| self.facts.tools.to_vec());
        match narrowing {
            Narrowing::Anything => {}
            Narrowing::Tools(names) if self.recorder.grants.contains(&Grant::Redirect) => {
                tools = self
                    .facts
                    .tools
                    .iter()
                    .filter(|tool| names.contains(&tool.name))
                    .cloned()
                    .collect();
            }
            Narrowing::Tools(_) | Narrowing::OtherTool => tools.retain(|tool| tool.name != refused),
            Narrowing::Values { argument, values } => {
                tools.retain(|tool| tool.name == refused);
                for tool in tools.iter_mut() {
                    restrict(tool, argument, values);
                }
            }
        }
        self.steering.allowed =
            Some(tools).filter(|tools| !tools.is_empty() && tools[..] != self.facts.tools[..]);
        self.steering.allowed.is_some() && self.steering.allowed != before
    }
}

/// A rule's own message may leave out the values that would do, and nothing else would tell the model of them.
fn with_choices(reason: &str, narrowing: &Narrowing) -> String {
    let Narrowing::Values { argument, values } = narrowing else {
        return reason.to_owned();
    };
    let as_text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let choices: Vec<String> = values
        .iter()
        .take(MAX_LISTED_CHOICES)
        .map(as_text)
        .collect();
    if choices.is_empty() || choices.iter().any(|choice| mentions(reason, choice)) {
        return reason.to_owned();
    }
    format!(
        "{reason} Valid values for `{argument}`: {}.",
        choices.join(", ")
    )
}

fn restrict(tool: &mut Tool, argument: &str, values: &[Value]) {
    let Some(schema) = tool
        .parameters
        .get_mut("properties")
        .and_then(|properties| properties.get_mut(argument))
    else {
        return;
    };
    let choices = json!({ "enum": values });
    *schema = if schema["type"] == "array" {
        json!({ "type": "array", "items": choices, "minItems": 1 })
    } else {
        choices
    };
}
