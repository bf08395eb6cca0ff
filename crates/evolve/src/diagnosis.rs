//! Sorting a failure by the earliest thing that went wrong. Later faults are mostly its consequences.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use snaffle_core::{Call, Event, Fate, Message, Reply, ResultKind, shorten};
use snaffle_rollout::Ending;

use crate::Episode;

const EXAMPLES: usize = 3;
const KIND_WORDS: usize = 5;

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
    /// What went wrong, without the words of any one task.
    pub kind: String,
    pub detail: String,
    /// The mechanisms that address it.
    pub remedy: &'static str,
}

fn found(cause: Cause, kind: impl Into<String>, detail: impl ToString, remedy: &'static str) -> Diagnosis {
    Diagnosis {
        cause,
        step: 0,
        kind: kind.into(),
        detail: shorten(&detail.to_string().replace(char::is_control, " "), 160),
        remedy,
    }
}

/// `None` for a success, for a fault of the machinery, and for an episode with no score and no visible fault.
pub fn diagnose(episode: &Episode) -> Option<Diagnosis> {
    if episode.success || matches!(episode.ending, Ending::Error(_)) {
        return None;
    }
    let (mut step, mut made, mut spoke) = (0, Vec::<&Call>::new(), false);
    for event in episode.transcript.events() {
        let fault = match (event, event.received_message()) {
            (Event::Generated { reply, fate }, _) => {
                step += 1;
                let reply = event.handed_reply().unwrap_or(reply);
                spoke = reply.calls.is_empty();
                let fault = judge_reply(episode, reply, &made, matches!(fate, Fate::Vetoed | Fate::Withdrawn));
                made.extend(&reply.calls);
                fault
            }
            (_, Some(message)) if step > 0 && ResultKind::of(&message.to_text()) == ResultKind::Failed => {
                let text = message.to_text();
                let tool =
                    made.iter().rfind(|call| matches!(message, Message::Tool { call_id, .. } if *call_id == call.id));
                Some(match tool.filter(|_| !spoke) {
                    Some(call) => found(
                        Cause::Contract,
                        format!("{} failed: {}", call.name, gist(&text)),
                        text,
                        "result_hint, guard or requires_prior",
                    ),
                    None => {
                        found(Cause::Action, "the agent could not use the reply", text, "call_rescue or require_call")
                    }
                })
            }
            _ => None,
        };
        if let Some(fault) = fault {
            return Some(Diagnosis { step, ..fault });
        }
    }
    let (cause, kind, remedy) = match episode.ending {
        Ending::OutOfSteps | Ending::TimedOut => (Cause::Trajectory, "ran out of steps or time", "budget or stages"),
        Ending::ContextFull => (Cause::Trajectory, "filled the context", "shorten_result or compact"),
        _ if !episode.is_scored => return None,
        _ if episode.wrong_write => {
            (Cause::Reasoning, "made a change that the task did not call for", "guard or grounded_argument")
        }
        _ => (Cause::Reasoning, "ended with the task not done", "a skill with a worked example"),
    };
    let last = made.last().map(ToString::to_string).or(episode.closing.clone()).unwrap_or_default();
    Some(Diagnosis { step, ..found(cause, kind, last, remedy) })
}

/// An error's first plain words. What is quoted or numbered belongs to one task.
fn gist(error: &str) -> String {
    let line = error.lines().rfind(|line| line.contains("Error")).or(error.lines().next()).unwrap_or_default();
    let is_plain = |word: &&str| word.trim_end_matches([':', '.', ',']).chars().all(char::is_alphabetic);
    let words: Vec<&str> = line
        .split_whitespace()
        .filter(|word| *word != "Error:")
        .skip_while(|word| !is_plain(word))
        .take_while(is_plain)
        .take(KIND_WORDS)
        .collect();
    if words.is_empty() { "an error".into() } else { words.join(" ").trim_end_matches([':', '.', ',']).to_owned() }
}

fn judge_reply(episode: &Episode, reply: &Reply, made: &[&Call], refused: bool) -> Option<Diagnosis> {
    if reply.calls.is_empty() {
        // Talking first is fine in a dialogue, as long as a call comes.
        let never_acts = made.is_empty() && (refused || episode.exchanges.is_empty()) && episode.is_scored;
        let tools =
            snaffle_calls::Toolset::new(episode.tools.iter().map(|tool| (tool.name.clone(), tool.parameters.clone())));
        let (cause, kind, remedy) = if reply.cut_off {
            (Cause::Action, "the reply was cut off", "a higher token cap, or a prompt_note that asks for brevity")
        } else if !matches!(tools.rescue(&reply.text, None, false), snaffle_calls::Rescue::Text) {
            (Cause::Action, "left a call in its text", "call_rescue")
        } else if never_acts {
            (Cause::Action, "made no readable call", "require_call, or a skill with a worked example")
        } else if refused {
            (Cause::Trajectory, "tried to stop before the work was done", "stages, or a skill with a worked example")
        } else {
            return None;
        };
        return Some(found(cause, kind, &reply.text, remedy));
    }
    reply.calls.iter().find_map(|call| {
        if !episode.tools.iter().any(|tool| tool.name == call.name) {
            Some(found(Cause::Action, "called a tool that does not exist", call, "schema_check"))
        } else if call.arguments.value().is_none() {
            Some(found(Cause::Action, format!("gave {} broken JSON", call.name), call, "schema_check"))
        } else if made.last().is_some_and(|last| last.name == call.name && last.arguments == call.arguments) {
            Some(found(Cause::Trajectory, format!("repeated a call of {}", call.name), call, "repeat_guard"))
        } else {
            refused.then(|| {
                found(
                    Cause::Contract,
                    format!("a rule refused its call of {}", call.name),
                    call,
                    "tool_note, or a skill with a worked example",
                )
            })
        }
    })
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Example {
    pub task: String,
    pub step: usize,
    pub detail: String,
}

/// Failures of one kind.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Group {
    pub cause: Cause,
    pub kind: String,
    pub remedy: &'static str,
    pub episodes: usize,
    pub tasks: usize,
    pub examples: Vec<Example>,
}

/// Sorts failures as they come, without keeping them.
#[derive(Default)]
pub struct Grouping(BTreeMap<(Cause, String), (Group, BTreeSet<String>)>);

impl Grouping {
    pub fn add(&mut self, episode: &Episode) {
        let Some(Diagnosis { cause, step, kind, detail, remedy }) = diagnose(episode) else { return };
        let empty = || {
            (Group { cause, kind: kind.clone(), remedy, episodes: 0, tasks: 0, examples: Vec::new() }, BTreeSet::new())
        };
        let (group, tasks) = self.0.entry((cause, kind.clone())).or_insert_with(empty);
        if tasks.insert(episode.task.clone()) && group.examples.len() < EXAMPLES {
            group.examples.push(Example { task: episode.task.clone(), step, detail });
        }
        (group.episodes, group.tasks) = (group.episodes + 1, tasks.len());
    }

    /// Those with the most distinct tasks first.
    pub fn finish(self) -> Vec<Group> {
        let mut groups: Vec<Group> = self.0.into_values().map(|(group, _)| group).collect();
        groups.sort_by_key(|group| std::cmp::Reverse((group.tasks, group.episodes)));
        groups
    }
}

pub fn group_failures(episodes: &[Episode]) -> Vec<Group> {
    let mut grouping = Grouping::default();
    episodes.iter().for_each(|episode| grouping.add(episode));
    grouping.finish()
}
