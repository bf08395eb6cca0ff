//! Worked examples: fenced `example` blocks in a skill, one turn a line, continued by indented lines.

use sha2::{Digest, Sha256};

use super::Mistake;
use crate::{Call, Message, Reply};

const OPENING: &str = "```example";
const CLOSING: &str = "```";
const INDENT: &str = "  ";

/// Writes a conversation as an `example` block for a `SKILL.md`.
pub fn write_example(messages: &[Message]) -> String {
    let mut lines = vec![OPENING.to_owned()];
    let mut add = |role: &str, text: &str| {
        lines.push(format!(
            "{role}: {}",
            text.replace('\n', &format!("\n{INDENT}"))
        ))
    };
    for message in messages {
        match message {
            Message::User { text } => add("user", text),
            Message::Tool { content, .. } => add("result", content),
            Message::Assistant(reply) => {
                if !reply.text.is_empty() || reply.calls.is_empty() {
                    add("assistant", &reply.text);
                }
                for call in reply.calls.iter() {
                    add("call", &call.to_string());
                }
            }
        }
    }
    lines.push(CLOSING.to_owned());
    lines.join("\n") + "\n"
}

/// Parts a skill's body into its prose and the turns of its examples.
pub(super) fn split_body(
    skill: &str,
    lines: &[&str],
    first_line: usize,
) -> Result<(String, Vec<Message>), Mistake> {
    let mut prose = Vec::new();
    let mut messages = Vec::new();
    let mut at = 0;
    while at < lines.len() {
        if lines[at].trim_end() == OPENING {
            let end = (at + 1..lines.len()).find(|&line| lines[line].trim_end() == CLOSING);
            let end = end.ok_or((
                first_line + at,
                format!("this example has no closing {CLOSING}"),
            ))?;
            let turns = read_turns(&lines[at + 1..end], first_line + at + 1);
            messages.extend(assemble(skill, turns, first_line + at)?);
            at = end;
        } else {
            prose.push(lines[at]);
        }
        at += 1;
    }
    Ok((prose.join("\n").trim().to_owned(), messages))
}

struct Turn<'t> {
    line: usize,
    role: &'t str,
    text: String,
}

fn read_turns<'t>(lines: &[&'t str], first_line: usize) -> Vec<Turn<'t>> {
    let mut turns: Vec<Turn> = Vec::new();
    // Blank lines count only inside a turn, where an editor may have trimmed their indent.
    let mut blanks = 0;
    for (line, text) in (first_line..).zip(lines) {
        if let (Some(more), Some(turn)) = (
            text.strip_prefix(INDENT).or(text.strip_prefix('\t')),
            turns.last_mut(),
        ) {
            turn.text
                .push_str(&"\n".repeat(std::mem::take(&mut blanks) + 1));
            turn.text.push_str(more);
        } else if text.trim().is_empty() {
            blanks += 1;
        } else {
            let (role, rest) = text.split_once(':').unwrap_or((text, ""));
            turns.push(Turn {
                line,
                role,
                text: rest.strip_prefix(' ').unwrap_or(rest).to_owned(),
            });
            blanks = 0;
        }
    }
    turns
}

fn assemble(skill: &str, turns: Vec<Turn>, opening_line: usize) -> Result<Vec<Message>, Mistake> {
    let mut messages: Vec<Message> = Vec::new();
    let mut unanswered = std::collections::VecDeque::new();
    for Turn { line, role, text } in turns {
        match (role, unanswered.front()) {
            ("user" | "assistant", Some((_, call_line))) => {
                return Err((*call_line, "this call has no `result:`".into()));
            }
            ("user", None) => messages.push(Message::user(text)),
            ("assistant", None) => messages.push(Message::Assistant(Reply::text(text))),
            ("call", _) => {
                let (name, arguments) = text
                    .trim()
                    .split_once(char::is_whitespace)
                    .unwrap_or((text.trim(), "{}"));
                let arguments = serde_json::from_str(arguments)
                    .map_err(|error| (line, format!("the arguments are not JSON: {error}")))?;
                let id = format!("e{:.8x}", Sha256::digest(format!("{skill} {line}")));
                unanswered.push_back((id.clone(), line));
                let call = Call::new(id, name, arguments);
                match messages.last_mut() {
                    Some(Message::Assistant(reply)) => reply.calls.push(call),
                    _ => messages.push(Message::Assistant(Reply::calls(vec![call]))),
                }
            }
            ("result", _) => {
                let (id, _) = unanswered
                    .pop_front()
                    .ok_or((line, "this result answers no `call:`".to_owned()))?;
                messages.push(Message::tool(id, text));
            }
            _ => {
                let cause = "a turn starts with `user:`, `assistant:`, `call:` or `result:`; indent its further lines by two spaces";
                return Err((line, cause.into()));
            }
        }
    }
    match (unanswered.front(), messages.first()) {
        (Some((_, line)), _) => Err((*line, "this call has no `result:`".into())),
        (None, Some(Message::User { .. })) => Ok(messages),
        (None, _) => Err((opening_line, "an example starts with `user:`".into())),
    }
}
