//! The commands that have run, and how each turned out.

use std::collections::HashMap;
use std::sync::Arc;

use crate::facts::{Exchange, Facts};
use crate::following::Activity;
use crate::profile::{Meaning, ToolRole};
use crate::shell::{COMMANDS, Command, Joint, readable};
use crate::shell::{TESTS, runner_of};
use crate::shorten;
use crate::workspace::EditPlace;

/// How many of the latest calls are looked at.
pub(super) const WINDOW: usize = 200;
const MAX_QUOTED_LINES: usize = 4;

#[derive(Clone, PartialEq)]
pub(super) enum Outcome {
    Passed,
    /// With the rest of a sentence that says how.
    Failed(String),
    Unclear(&'static str),
}

/// What the status of a whole command line says of one of its commands.
#[derive(Clone, Copy, PartialEq)]
enum Visibility {
    /// It is the command's own.
    Own,
    /// Others follow with `&&`, so only a zero is surely its own.
    IfZero,
    /// It is another command's, but the end of the output is there.
    Hidden,
    /// A filter may have dropped the summary, too.
    Filtered,
}

/// One command of a command line, with that line's result.
pub(super) struct Run {
    pub command: Command,
    pub runner: Option<String>,
    place: EditPlace,
    visibility: Visibility,
    result: Arc<str>,
    status: Option<i64>,
    is_flagged: bool,
    is_unfinished: bool,
}

pub(super) fn latest(facts: &Facts) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    // The commands that are still running, by their session.
    let mut sessions: HashMap<String, usize> = HashMap::new();
    for (number, exchange) in facts
        .exchanges
        .iter()
        .enumerate()
        .skip(facts.exchanges.len().saturating_sub(WINDOW))
    {
        let Some(used) = facts
            .profile
            .use_of(&exchange.call)
            .filter(|used| used.role == ToolRole::Run)
        else {
            continue;
        };
        if let Some(session) = used.value(Meaning::Session) {
            let started = sessions.get(session.to_string().trim_matches('"')).copied();
            for run in runs
                .iter_mut()
                .filter(|run| Some(run.place.exchange) == started && run.is_unfinished)
            {
                run.result = format!("{}\n{}", run.result, exchange.result).into();
                run.take_ending(facts, exchange);
            }
            continue;
        }
        let Some(script) =
            Activity::of(&facts.profile, &exchange.call, "").and_then(|activity| activity.script)
        else {
            continue;
        };
        if let Some(session) = facts.profile.unfinished(&exchange.result) {
            sessions.insert(session.to_owned(), number);
        }
        for (place, command) in script.commands.iter().enumerate() {
            let mut run = Run {
                runner: runner_of(command),
                command: command.clone(),
                place: EditPlace {
                    exchange: number,
                    commands: place,
                },
                visibility: visibility(&script.commands, place),
                result: Arc::clone(&exchange.result),
                status: None,
                is_flagged: false,
                is_unfinished: false,
            };
            if !COMMANDS
                .read_only_programs
                .iter()
                .any(|program| program == command.program())
            {
                run.take_ending(facts, exchange);
                runs.push(run);
            }
        }
    }
    runs
}

fn visibility(commands: &[Command], place: usize) -> Visibility {
    let has_pipefail = commands[..place]
        .iter()
        .any(|one| one.program() == "set" && one.words.iter().any(|word| word == "pipefail"));
    let piped = commands[place..]
        .iter()
        .take_while(|one| one.joint == Joint::Pipe)
        .count();
    let end = (place + piped).min(commands.len() - 1);
    if piped > 0 && !has_pipefail {
        let keeps_end = commands[place + 1..=end]
            .iter()
            .all(|one| matches!(one.program(), "tail" | "tee" | "cat"));
        return if keeps_end {
            Visibility::Hidden
        } else {
            Visibility::Filtered
        };
    }
    let is_alternative = place > 0 && commands[place - 1].joint == Joint::Or;
    let last = commands.len() - 1;
    if commands[place].is_status_lost || is_alternative || commands[last].joint == Joint::Background
    {
        return Visibility::Hidden;
    }
    if end == last {
        return Visibility::Own;
    }
    let is_chained = commands[end].joint == Joint::And
        && commands[end..last]
            .iter()
            .all(|one| matches!(one.joint, Joint::And | Joint::Pipe));
    if is_chained {
        Visibility::IfZero
    } else {
        Visibility::Hidden
    }
}

impl Run {
    fn take_ending(&mut self, facts: &Facts, exchange: &Exchange) {
        self.status = facts.profile.exit_status(&exchange.result);
        self.is_flagged = exchange.failed();
        self.is_unfinished = facts.profile.unfinished(&exchange.result).is_some();
    }

    pub fn comes_after(&self, edit: EditPlace) -> bool {
        (self.place.exchange, self.place.commands) >= (edit.exchange, edit.commands)
    }

    pub fn is_newest(&self, facts: &Facts) -> bool {
        self.place.exchange + 1 == facts.exchanges.len()
    }

    pub fn written(&self) -> String {
        readable(&self.command.words.join(" "))
    }

    pub fn has_summary(&self) -> bool {
        let result = self.plain_result();
        TESTS.failed.is_match(&result) || TESTS.passed.is_match(&result)
    }

    pub fn is_not_installed(&self) -> bool {
        !self.has_summary()
            && (self.status == Some(127) || TESTS.not_installed.is_match(&self.result))
    }

    /// Whether it runs at least the tests that `other` does: the same runner, told no more of what to run.
    pub fn includes(&self, other: &Self) -> bool {
        let theirs = other.selection();
        let is_wider = |mine: &&str| {
            theirs
                .iter()
                .any(|their| their.starts_with(mine.trim_end_matches(['.', '/'])))
        };
        self.runner == other.runner && self.selection().iter().all(is_wider)
    }

    /// The arguments that may choose among the tests.
    fn selection(&self) -> Vec<&str> {
        let mut operands = self.command.operands();
        operands.retain(|word| {
            Some(*word) != self.runner.as_deref() && *word != "run" && word.parse::<u32>().is_err()
        });
        operands
    }

    pub fn outcome(&self) -> Outcome {
        if self.is_unfinished {
            return Outcome::Unclear("it has not run to its end");
        }
        let result = self.plain_result();
        let failure = |lines: &regex::Regex| Outcome::Failed(self.detail(&result, lines));
        let says_failed = TESTS.failed.is_match(&result);
        let says_passed = TESTS.passed.is_match(&result);
        let is_visible = matches!(self.visibility, Visibility::Own | Visibility::IfZero);
        let has_bad_status = self
            .status
            .map_or(self.is_flagged && !says_passed, |status| status != 0);
        if !says_failed && !says_passed && TESTS.none_ran.is_match(&result) {
            Outcome::Unclear("it found no tests")
        } else if is_visible && self.status == Some(0) {
            Outcome::Passed
        } else if says_failed {
            failure(&TESTS.failed)
        } else if has_bad_status
            && (self.visibility == Visibility::Own || !says_passed && is_visible)
        {
            failure(&TESTS.crashed)
        } else if says_passed && self.visibility != Visibility::Filtered {
            Outcome::Passed
        } else if TESTS.crashed.is_match(&result) {
            failure(&TESTS.crashed)
        } else if is_visible {
            // This agent gives no status, or only a bad one.
            Outcome::Passed
        } else {
            Outcome::Unclear(
                "the rest of the command line hides its exit status, so run it by itself",
            )
        }
    }

    /// The result without colours, and with real line breaks if it is JSON.
    fn plain_result(&self) -> String {
        let mut pieces = self.result.split('\u{1b}');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            text += piece
                .split_once(|letter: char| letter.is_ascii_alphabetic())
                .map_or(piece, |(_, rest)| rest);
        }
        if text.trim_start().starts_with('{') {
            text.replace("\\n", "\n")
        } else {
            text.replace("\r\n", "\n")
        }
    }

    fn detail(&self, result: &str, telling: &regex::Regex) -> String {
        let status = self
            .status
            .filter(|status| *status != 0)
            .map(|status| format!(", with exit status {status}"));
        let lines: Vec<&str> = result
            .lines()
            .filter(|line| telling.is_match(line))
            .collect();
        let last = &lines[lines.len().saturating_sub(MAX_QUOTED_LINES)..];
        let quoted: String = last
            .iter()
            .map(|line| format!("\n    {}", shorten(line.trim_matches([' ', '=']), 200)))
            .collect();
        let ending = if quoted.is_empty() {
            ".".to_owned()
        } else {
            format!(":{quoted}\n")
        };
        status.unwrap_or_default() + &ending
    }
}
