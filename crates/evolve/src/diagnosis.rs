//! Sorting a failure by the earliest thing that went wrong. Later faults are mostly its consequences.

use serde::Serialize;
use snaffle_core::{Call, Event, Fate, Message, Reply, ResultKind, shorten};
use snaffle_rollout::Ending;

use crate::Episode;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// The model's reply was no action that could run.
    Action,
    /// The action ran against the tools' rules, or was refused for breaking them.
    Contract,
    /// The actions were sound, but looped or never came to an end.
    Trajectory,
    /// Nothing went wrong at the interface: the model did the wrong thing.
    Reasoning,
}

impl std::fmt::Display for Cause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    pub cause: Cause,
    /// The model call at which it happened, from 1.
    pub step: usize,
    pub detail: String,
}

/// `None` for a success, and for a fault of the machinery.
pub fn diagnose(episode: &Episode) -> Option<Diagnosis> {
    if episode.success || matches!(episode.ending, Ending::Error(_)) {
        return None;
    }
    let (mut step, mut made, mut spoke) = (0, Vec::<&Call>::new(), false);
    for event in episode.transcript.events() {
        let fault = match event {
            Event::Generated { reply, fate } => {
                step += 1;
                let reply = if let Fate::Repaired(mended) = fate { mended } else { reply };
                spoke = reply.calls.is_empty();
                let refused = matches!(fate, Fate::Vetoed | Fate::Withdrawn);
                let fault = judge_reply(episode, reply, &made, refused);
                made.extend(&reply.calls);
                fault
            }
            Event::Received { message: Message::Tool { content, .. }, .. }
            | Event::Received { message: Message::User { text: content }, .. }
                if step > 0 && ResultKind::of(content) == ResultKind::Failed =>
            {
                Some((if spoke { Cause::Action } else { Cause::Contract }, shorten(content, 100)))
            }
            _ => None,
        };
        if let Some((cause, detail)) = fault {
            return Some(Diagnosis { cause, step, detail });
        }
    }
    let (cause, detail) = match episode.ending {
        Ending::OutOfSteps => (Cause::Trajectory, "ran out of steps"),
        Ending::ContextFull => (Cause::Trajectory, "filled the context"),
        _ if episode.wrong_write => (Cause::Reasoning, "made a change that the task did not call for"),
        _ => (Cause::Reasoning, "ended with the task not done"),
    };
    Some(Diagnosis { cause, step, detail: detail.into() })
}

fn judge_reply(episode: &Episode, reply: &Reply, made: &[&Call], refused: bool) -> Option<(Cause, String)> {
    if reply.calls.is_empty() {
        return match (made.is_empty() && !episode.tools.is_empty(), reply.cut_off, refused) {
            (_, true, _) => Some((Cause::Action, "the reply was cut off".into())),
            (true, ..) => Some((Cause::Action, "made no readable call".into())),
            (.., true) => Some((Cause::Trajectory, "tried to stop before the work was done".into())),
            _ => None,
        };
    }
    reply.calls.iter().find_map(|call| {
        if !episode.tools.iter().any(|tool| tool.name == call.name) {
            Some((Cause::Action, format!("called `{}`, which is no tool", shorten(&call.name, 40))))
        } else if call.arguments.value().is_none() {
            Some((Cause::Action, format!("gave {} broken JSON", call.name)))
        } else if made.last().is_some_and(|last| last.name == call.name && last.arguments == call.arguments) {
            Some((Cause::Trajectory, format!("repeated a call of {}", call.name)))
        } else {
            refused.then(|| (Cause::Contract, format!("a rule refused its call of {}", call.name)))
        }
    })
}
