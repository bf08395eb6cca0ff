//! Finding how the project is tested, from what the conversation shows.

use super::runs::{Outcome, Run, WINDOW};
use crate::facts::{Exchange, Facts};
use crate::profile::ToolRole;
use crate::shell::{COMMANDS, Command, Script};
use crate::shell::{TESTS, runner_of};

const MAX_COMMAND_BYTES: usize = 200;
const MAX_STATED: usize = 20;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Strictness {
    /// The harness names the command.
    Exactly,
    /// The user or an instructions file does. Other arguments are the agent's own business.
    SameRunner,
    /// There are tests, and the command is a guess.
    AnyRunner,
    /// Nothing shows that there are tests, so running the code will do.
    #[default]
    AnyProgram,
}

#[derive(Default)]
pub(super) struct Expected {
    /// The best comes first.
    pub commands: Vec<String>,
    pub strictness: Strictness,
}

/// The commands of a line that do something.
fn parts_of(line: &str) -> Vec<Command> {
    let mut commands = Script::read(line, "")
        .map(|script| script.commands)
        .unwrap_or_default();
    commands.retain(|command| {
        !COMMANDS
            .read_only_programs
            .iter()
            .any(|program| program == command.program())
    });
    commands
}

impl Expected {
    pub fn accepts(&self, run: &Run) -> bool {
        let parts = || self.commands.iter().flat_map(|line| parts_of(line));
        let program = run.command.program_file();
        // A file of tests that is run as a program may only define them.
        let is_test = || {
            run.runner.is_some()
                || (program.is_some_and(|file| TESTS.test_program.is_match(file))
                    && run.has_summary())
        };
        match self.strictness {
            Strictness::Exactly => parts().any(|part| part.line() == run.command.line()),
            Strictness::SameRunner => parts().any(|part| match runner_of(&part) {
                Some(runner) => run.runner == Some(runner),
                None => {
                    format!("{} ", run.command.line()).starts_with(&format!("{} ", part.line()))
                }
            }),
            Strictness::AnyRunner => is_test(),
            Strictness::AnyProgram => {
                let asserts = run
                    .command
                    .program_text()
                    .is_some_and(|text| text.contains("assert"));
                is_test()
                    || asserts
                    || program.is_some()
                    || TESTS.runs_code.is_match(&run.command.line())
            }
        }
    }

    /// Whether enough of the accepted runs have passed. The harness's command may have several parts.
    pub fn is_met_by(&self, runs: &[&Run]) -> bool {
        let passed: Vec<String> = runs
            .iter()
            .filter(|run| run.outcome() == Outcome::Passed)
            .map(|run| run.command.line())
            .collect();
        let mut parts = self.commands.iter().flat_map(|line| parts_of(line));
        !passed.is_empty()
            && (self.strictness != Strictness::Exactly
                || parts.all(|part| passed.contains(&part.line())))
    }
}

/// Whether a harness's command has a part whose runs can be followed.
pub(crate) fn is_checkable(command: &str) -> bool {
    parts_of(command).iter().any(|part| !part.words.is_empty())
}

pub(super) fn expected(facts: &Facts, runs: &[Run]) -> Expected {
    let exchanges = &facts.exchanges[facts.exchanges.len().saturating_sub(WINDOW)..];
    let is_look = |exchange: &&Exchange| {
        !exchange.failed()
            && matches!(
                facts.role_of(&exchange.call),
                None | Some(ToolRole::Read | ToolRole::Run)
            )
    };
    let looks: Vec<&Exchange> = exchanges
        .iter()
        .map(|exchange| &**exchange)
        .filter(is_look)
        .collect();

    let mut stated = Vec::new();
    for text in facts.user_turns.iter().rev().take(WINDOW) {
        stated.extend(stated_in(text));
    }
    stated.extend(stated_in(project_instructions(facts)));
    for look in &looks {
        let arguments = look.call.arguments.to_text();
        if TESTS
            .instruction_files
            .iter()
            .any(|name| arguments.contains(name))
        {
            stated.extend(stated_in(&look.result));
        }
    }
    stated.truncate(MAX_STATED);
    if !stated.is_empty() {
        return Expected {
            commands: stated,
            strictness: Strictness::SameRunner,
        };
    }
    // A run that broke down before any test was a wrong guess.
    let has_worked = |run: &&Run| {
        run.runner.is_some() && (run.has_summary() || run.outcome() == Outcome::Passed)
    };
    let earlier = runs.iter().rfind(has_worked).map(Run::written);
    match earlier.or_else(|| by_manifest(facts, &looks)) {
        Some(command) => Expected {
            commands: vec![command],
            strictness: Strictness::AnyRunner,
        },
        None => Expected::default(),
    }
}

/// An agent's own system text has examples of commands, which say nothing of this project.
fn project_instructions(facts: &Facts) -> &str {
    match TESTS
        .instruction_headings
        .iter()
        .filter_map(|heading| facts.system.find(heading))
        .min()
    {
        Some(start) => &facts.system[start..],
        None if facts.profile.is_of_known_agent() => "",
        None => &facts.system,
    }
}

fn by_manifest(facts: &Facts, looks: &[&Exchange]) -> Option<String> {
    let found = TESTS.manifests.iter().find(|manifest| {
        let is_opened = |look: &Exchange| manifest.file.is_match(&look.call.arguments.to_text());
        match &manifest.has {
            Some(has) => looks
                .iter()
                .any(|look| is_opened(look) && has.is_match(&look.result)),
            None => {
                looks
                    .iter()
                    .any(|look| is_opened(look) || manifest.file.is_match(&look.result))
                    || facts
                        .user_turns
                        .last()
                        .is_some_and(|text| manifest.file.is_match(text))
            }
        }
    });
    found.map(|manifest| manifest.command.clone())
}

/// The test commands that a text gives in backquotes or in a block of code.
fn stated_in(text: &str) -> Vec<String> {
    let mut commands = Vec::new();
    let mut is_in_block = false;
    // The last line of prose, which says what a block is for.
    let mut introduction = "";
    for line in text.lines() {
        let line = crate::workspace::numbered_line(line)
            .map_or(line, |numbered| numbered.text)
            .trim();
        if line.starts_with("```") {
            is_in_block = !is_in_block;
        } else if is_in_block {
            let command = line
                .trim_start_matches("$ ")
                .split(" #")
                .next()
                .unwrap_or_default()
                .trim();
            commands.extend(as_test_command(command, introduction, introduction));
        } else if !line.is_empty() {
            let pieces: Vec<&str> = line.split('`').collect();
            let words: String = pieces
                .iter()
                .step_by(2)
                .copied()
                .chain([" ", introduction])
                .collect();
            for pair in pieces[..pieces.len() - 1].chunks_exact(2).take(MAX_STATED) {
                commands.extend(as_test_command(pair[1], pair[0], &words));
            }
            introduction = if line.starts_with(['-', '*']) {
                introduction
            } else {
                line
            };
        }
    }
    commands
}

/// `lead` is the text just before the command, and `words` all the prose about it.
fn as_test_command(command: &str, lead: &str, words: &str) -> Option<String> {
    if command.len() > MAX_COMMAND_BYTES || TESTS.warning_cue.is_match(lead) {
        return None;
    }
    // A file's bare name is no command.
    let is_command = command.contains(' ') || command.starts_with("./");
    let runs_tests = |part: &Command| {
        let is_test_file = |file| TESTS.test_program.is_match(file);
        runner_of(part).is_some() || (is_command && part.program_file().is_some_and(is_test_file))
    };
    let is_named = TESTS.naming_cue.is_match(lead) && is_command && is_checkable(command);
    (is_named
        || (TESTS.instruction_cue.is_match(words) && parts_of(command).iter().any(runs_tests)))
    .then(|| command.to_owned())
}
