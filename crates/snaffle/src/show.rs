//! An episode as a person would read it.

use snaffle_core::{Effect, Event, Fate, Intervention, Message, Reply, StopReason};
use snaffle_runner::{Ending, Outcome};

use crate::output::is_control_code;

const MAX_CHARS: usize = 300;

/// One line for each turn. What the harness did is marked with `*`.
pub fn episode(outcome: &Outcome) -> String {
    let mut lines = vec![heading(outcome)];
    let transcript = outcome.transcript.masked();
    let mut rest = transcript.events();
    while let [event, later @ ..] = rest {
        // Only a worked example puts words in the model's mouth where the client cannot see them.
        let hidden = &rest[..rest
            .iter()
            .take_while(|event| matches!(event, Event::Hidden { .. }))
            .count()];
        if hidden.iter().any(|event| {
            matches!(
                event,
                Event::Hidden {
                    message: Message::Assistant(_)
                }
            )
        }) {
            lines.push(line(
                "* examples",
                &format!("{} turns of worked examples", hidden.len()),
            ));
            rest = &rest[hidden.len()..];
        } else {
            lines.extend(event_lines(event));
            rest = later;
        }
    }
    lines.join("\n")
}

fn heading(outcome: &Outcome) -> String {
    let verdict = match &outcome.ending {
        Ending::Error(message) => format!("error: {}", shorten(message)),
        Ending::Crashed(cause) | Ending::Unparsed(cause) => {
            format!("failed, {}: {}", outcome.ending.name(), shorten(cause))
        }
        _ if outcome.success() => "solved".to_owned(),
        Ending::Finished => "failed".to_owned(),
        ending => format!("failed, {}", ending.name().replace('_', " ")),
    };
    let harm = if outcome.score.wrong_write {
        ", with a wrong write"
    } else {
        ""
    };
    let steps = if outcome.steps == 1 { "step" } else { "steps" };
    format!(
        "{} ({}, {} {steps}): {verdict}{harm}",
        outcome.task.id, outcome.task.family, outcome.steps
    )
}

fn event_lines(event: &Event) -> Vec<String> {
    match event {
        Event::Received {
            message: Message::User { text },
            ..
        } => vec![line("  user", text)],
        Event::Received {
            message: Message::Tool { content, .. },
            ..
        } => vec![line("  result", content)],
        Event::Received {
            message: Message::Assistant(reply),
            ..
        } => reply_lines("  model", reply),
        Event::Generated {
            reply,
            fate: Fate::Repaired(repaired),
        } => [
            reply_lines("  model", reply),
            reply_lines("* repaired", repaired),
        ]
        .concat(),
        Event::Generated {
            reply,
            fate: Fate::Vetoed | Fate::Withdrawn,
        } => reply_lines("* vetoed", reply),
        Event::Generated { reply, .. } => reply_lines("  model", reply),
        Event::Issued { reply } => reply_lines("* harness", reply),
        Event::Intervention(intervention) => intervention_line(intervention).into_iter().collect(),
        Event::Stop {
            reason: StopReason::Rule { rule, message },
        } => {
            vec![line("* stop", &format!("[{rule}] {message}"))]
        }
        _ => Vec::new(),
    }
}

fn reply_lines(label: &str, reply: &Reply) -> Vec<String> {
    let text =
        (!reply.text.trim().is_empty() || reply.calls.is_empty()).then(|| line(label, &reply.text));
    let mut lines: Vec<_> = text
        .into_iter()
        .chain(
            reply
                .calls
                .iter()
                .map(|call| line(label, &call.to_string())),
        )
        .collect();
    if let (true, Some(last)) = (reply.cut_off, lines.last_mut()) {
        last.push_str(" (cut off)");
    }
    lines
}

fn intervention_line(
    Intervention {
        rule,
        effect,
        after,
        applied,
        withheld,
        ..
    }: &Intervention,
) -> Option<String> {
    if !applied && *effect != Effect::Fault {
        let why = withheld.as_deref().unwrap_or("not applied");
        return Some(line(
            "* observed",
            &format!("[{rule}] would {effect}: {why}"),
        ));
    }
    match effect {
        // Their results have lines of their own, or come before the conversation.
        Effect::Amend | Effect::Constrain | Effect::Repair | Effect::Issue | Effect::Stop => None,
        Effect::Skill => Some(line("* skill", after)),
        _ => Some(line(&format!("* {effect}"), &format!("[{rule}] {after}"))),
    }
}

fn line(label: &str, text: &str) -> String {
    format!("{label:<11}{}", shorten(text))
}

/// Keeps both ends of a long text. What a model writes must not be able to drive the terminal.
fn shorten(text: &str) -> String {
    let escape = |chars: &[char]| -> String {
        chars
            .iter()
            .map(|&c| {
                if is_control_code(c) {
                    c.escape_default().to_string()
                } else {
                    c.to_string()
                }
            })
            .collect()
    };
    let chars: Vec<char> = text.trim().chars().collect();
    if chars.len() <= MAX_CHARS {
        return escape(&chars);
    }
    format!(
        "{} … {}",
        escape(&chars[..MAX_CHARS / 2]),
        escape(&chars[chars.len() - MAX_CHARS / 2..])
    )
}
