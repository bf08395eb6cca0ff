//! The signs that one episode shows by itself.

use snaffle_calls::{Repair, Rescue, Toolset};
use snaffle_core::{Call, Event, Fate, Message, Reply, ResultKind};
use snaffle_runner::Ending;

use super::tools::{self, ToolKind};
use super::{Cause, Diagnosis};
use crate::Episode;

const KIND_WORDS: usize = 5;
pub(super) const NO_ARGUMENTS: &str = "called a tool with no arguments";
pub(super) const CRASH: &str = "made the agent crash";
pub(super) const UNVERIFIED: &str = "ended with an edit that nothing had verified";

/// One model call, and what came back to it.
pub(super) struct Step<'e> {
    /// From 1.
    pub number: usize,
    pub reply: &'e Reply,
    pub was_refused: bool,
    pub answers: Vec<&'e Message>,
}

/// One call of a step.
#[derive(Clone, Copy)]
pub(super) struct Action<'e> {
    pub step: usize,
    pub call: &'e Call,
    pub result: Option<&'e Message>,
}

impl Action<'_> {
    pub fn failed(&self) -> bool {
        self.result
            .is_some_and(|result| result.result_kind() == ResultKind::Failed)
    }
}

impl<'e> Step<'e> {
    pub fn actions(&self) -> impl Iterator<Item = Action<'e>> {
        self.reply.calls.iter().map(|call| {
            let answers_it = |answer: &&Message| matches!(answer, Message::Tool { call_id, .. } if *call_id == call.id);
            Action { step: self.number, call, result: self.answers.iter().copied().find(answers_it) }
        })
    }
}

pub(super) fn steps_of(episode: &Episode) -> Vec<Step<'_>> {
    let mut steps: Vec<Step> = Vec::new();
    for event in episode.transcript.events() {
        if let Event::Generated { reply, fate } = event {
            let reply = event.handed_reply().unwrap_or(reply);
            let was_refused = matches!(fate, Fate::Vetoed | Fate::Withdrawn);
            steps.push(Step {
                number: steps.len() + 1,
                reply,
                was_refused,
                answers: Vec::new(),
            });
        } else if let (Some(message), Some(step)) = (event.received_message(), steps.last_mut()) {
            step.answers.push(message);
        }
    }
    steps
}

/// The calls that were handed on, in order.
pub(super) fn actions_of<'e>(steps: &[Step<'e>]) -> Vec<Action<'e>> {
    steps
        .iter()
        .filter(|step| !step.was_refused)
        .flat_map(Step::actions)
        .collect()
}

/// What went wrong at each step, in order.
pub(super) fn faults(episode: &Episode, steps: &[Step]) -> Vec<Diagnosis> {
    let toolset = Toolset::new(
        episode
            .tools
            .iter()
            .map(|tool| (tool.name.clone(), tool.parameters.clone())),
    );
    let never_acts = episode.is_scored && steps.iter().all(|step| step.reply.calls.is_empty());
    let mut found = Vec::new();
    let mut last_call: Option<&Call> = None;
    for step in steps {
        if step.reply.calls.is_empty() {
            let has_not_acted =
                never_acts || (episode.is_scored && step.was_refused && last_call.is_none());
            found.extend(fault_of_text(step, &toolset, has_not_acted));
        }
        for action in step.actions() {
            let is_repeat = last_call.is_some_and(|last| {
                last.name == action.call.name && last.arguments == action.call.arguments
            });
            found.extend(
                fault_of_call(episode, &toolset, action.call, step.was_refused)
                    .map(|sign| sign.at_call(step.number, action.call)),
            );
            if is_repeat {
                found.push(
                    Diagnosis::new(Cause::Trajectory, "repeated a call", "repeat_guard")
                        .at_call(step.number, action.call),
                );
            }
            found.extend(error_of(action));
            last_call = Some(action.call);
        }
    }
    found
}

fn fault_of_text(step: &Step, toolset: &Toolset, has_not_acted: bool) -> Option<Diagnosis> {
    let complaint = step
        .answers
        .iter()
        .find(|answer| answer.result_kind() == ResultKind::Failed);
    let sign = if step.reply.cut_off {
        Diagnosis::new(
            Cause::Action,
            "the reply was cut off",
            "a higher token cap, or a prompt_note that asks for brevity",
        )
    } else if !matches!(toolset.rescue(&step.reply.text, None, false), Rescue::Text) {
        Diagnosis::new(Cause::Action, "left a call in its text", "call_rescue")
    } else if has_not_acted {
        Diagnosis::new(
            Cause::Action,
            "made no readable call",
            "require_call, or a skill with a worked example",
        )
    } else if step.was_refused {
        Diagnosis::new(
            Cause::Trajectory,
            "tried to stop before the work was done",
            "stages, or a skill with a worked example",
        )
    } else {
        let sign = Diagnosis::new(
            Cause::Action,
            "the agent could not use the reply",
            "call_rescue or require_call",
        );
        return complaint.map(|complaint| sign.at(step.number, complaint.to_text()));
    };
    Some(sign.at(step.number, &step.reply.text))
}

pub(super) fn has_no_arguments(call: &Call) -> bool {
    call.arguments
        .value()
        .and_then(|arguments| arguments.as_object())
        .is_some_and(|arguments| arguments.is_empty())
}

pub(super) fn no_arguments() -> Diagnosis {
    Diagnosis::new(Cause::Action, NO_ARGUMENTS, "schema_check")
}

fn fault_of_call(
    episode: &Episode,
    toolset: &Toolset,
    call: &Call,
    was_refused: bool,
) -> Option<Diagnosis> {
    if !episode.tools.iter().any(|tool| tool.name == call.name) {
        Some(Diagnosis::new(
            Cause::Action,
            "called a tool that does not exist",
            "schema_check",
        ))
    } else if call.arguments.value().is_none() {
        Some(Diagnosis::new(
            Cause::Action,
            "gave a tool broken JSON",
            "schema_check",
        ))
    } else if toolset.repair(&call.name, &call.arguments.to_text(), false) != Repair::Valid {
        let broken = Diagnosis::new(
            Cause::Action,
            "gave a tool arguments that break its schema",
            "schema_check",
        );
        Some(if has_no_arguments(call) {
            no_arguments()
        } else {
            broken
        })
    } else if was_refused {
        let kind = format!("a rule refused its call of {}", call.name);
        Some(Diagnosis::new(
            Cause::Contract,
            kind,
            "tool_note, or a skill with a worked example",
        ))
    } else {
        None
    }
}

fn error_of(action: Action) -> Option<Diagnosis> {
    if !action.failed() {
        return None;
    }
    let text = action.result?.to_text();
    let sign = if tools::edits(action.call) {
        Diagnosis::new(
            Cause::Contract,
            "an edit failed",
            "result_hint, or requires_prior for a read of the file",
        )
    } else {
        let kind = format!("{} failed: {}", action.call.name, gist(&text));
        Diagnosis::new(
            Cause::Contract,
            kind,
            "result_hint, guard or requires_prior",
        )
    };
    Some(Diagnosis {
        tool: Some(action.call.name.clone()),
        ..sign.at(action.step, text)
    })
}

/// An error's first plain words. What is quoted or numbered belongs to one task.
pub(super) fn gist(error: &str) -> String {
    let error = error.replace("\\n", "\n");
    let line = error
        .lines()
        .rfind(|line| line.contains("Error"))
        .or(error.lines().next())
        .unwrap_or_default();
    let is_plain = |word: &&str| {
        word.trim_end_matches([':', '.', ','])
            .chars()
            .all(char::is_alphabetic)
    };
    let words: Vec<&str> = line
        .split_whitespace()
        .filter(|word| *word != "Error:")
        .skip_while(|word| !is_plain(word))
        .take_while(is_plain)
        .take(KIND_WORDS)
        .collect();
    if words.is_empty() {
        "an error".into()
    } else {
        words.join(" ").trim_end_matches([':', '.', ',']).to_owned()
    }
}

pub(super) fn at_the_end(sign: Diagnosis, steps: &[Step]) -> Diagnosis {
    let last = steps
        .iter()
        .rev()
        .find_map(|step| step.reply.calls.last().map(ToString::to_string));
    sign.at(
        steps.len(),
        last.or(steps.last().map(|step| step.reply.text.clone()))
            .unwrap_or_default(),
    )
}

/// How the log says that it ended.
pub(super) fn ending(episode: &Episode, steps: &[Step]) -> Option<Diagnosis> {
    let sign = match episode.ending {
        Ending::OutOfSteps | Ending::TimedOut => Diagnosis::new(
            Cause::Trajectory,
            "ran out of steps or time",
            "budget or stages",
        ),
        Ending::ContextFull => Diagnosis::new(
            Cause::Trajectory,
            "filled the context",
            "shorten_result or compact",
        ),
        Ending::Unparsed(_) => Diagnosis::new(
            Cause::Action,
            "wrote a call that the server could not parse",
            "a worked example",
        ),
        Ending::Crashed(_) => Diagnosis::new(Cause::Action, CRASH, "schema_check or require_call"),
        _ => return None,
    };
    Some(at_the_end(sign, steps))
}

pub(super) fn unexplained(steps: &[Step]) -> Diagnosis {
    at_the_end(
        Diagnosis::new(
            Cause::Reasoning,
            "ended with the task not done",
            "a skill with a worked example",
        ),
        steps,
    )
}

/// Ways of finishing too soon, for an episode that ended by its own choice.
pub(super) fn early_finishes(actions: &[Action]) -> Vec<Diagnosis> {
    let mut found = Vec::new();
    let last_work = actions
        .iter()
        .rfind(|action| tools::kind_of(&action.call.name) != ToolKind::Ends);
    match (last_work, actions.last()) {
        (Some(work), _) if work.failed() => {
            let sign = Diagnosis::new(
                Cause::Trajectory,
                "finished right after a call had failed",
                "a guard on finishing, or result_hint",
            );
            found.push(sign.at_call(work.step, work.call));
        }
        (None, Some(last)) => {
            let sign = Diagnosis::new(
                Cause::Trajectory,
                "finished without having looked or acted",
                "requires_prior",
            );
            found.push(sign.at_call(last.step, last.call));
        }
        _ => {}
    }
    let is_verified = |action: &&Action| tools::verifies(action.call) && !action.failed();
    let mut since_verified = actions
        .iter()
        .rev()
        .take_while(|action| !is_verified(action))
        .collect::<Vec<_>>()
        .into_iter()
        .rev();
    if let Some(edit) = since_verified.find(|action| tools::edits(action.call) && !action.failed())
    {
        found.push(
            Diagnosis::new(
                Cause::Trajectory,
                UNVERIFIED,
                "a runbook, as in the coding harness",
            )
            .at_call(edit.step, edit.call),
        );
    }
    found
}

/// One sign for each kind of finding. What follows a colon, and anything numbered or quoted, belongs to one task.
pub(super) fn findings(feedback: &str, steps: &[Step]) -> Vec<Diagnosis> {
    let sign = |line: &str| {
        let topic = line.split_once(": ").map_or(line, |(topic, _)| topic);
        let is_plain = |word: &&str| {
            word.trim_end_matches(['.', ','])
                .chars()
                .all(char::is_alphabetic)
        };
        let words: Vec<&str> = topic
            .split_whitespace()
            .map(|word| {
                if word.parse::<u64>().is_ok() {
                    "N"
                } else {
                    word
                }
            })
            .filter(is_plain)
            .take(2 * KIND_WORDS)
            .collect();
        let kind = format!(
            "the scorer says: {}",
            words.join(" ").trim_end_matches(['.', ','])
        );
        Diagnosis::new(
            Cause::Contract,
            kind,
            "a prompt_note or a skill that says so",
        )
        .at(steps.len(), line)
    };
    feedback
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(sign)
        .collect()
}
