//! Finding the agent in a command line, and adding to its arguments.

use std::ffi::OsString;

use super::{LaunchProfile, Place};

/// A command line that starts an agent.
pub struct AgentCommand {
    pub profile: &'static LaunchProfile,
    /// The words up to the agent's own arguments, such as `npx -y @openai/codex`.
    opening: Vec<OsString>,
    arguments: Vec<OsString>,
    /// A `--` among its arguments, and all after it.
    operands: Vec<OsString>,
}

impl AgentCommand {
    /// Without `named`, the profile is chosen by the program.
    pub fn new(words: &[OsString], named: Option<&'static LaunchProfile>) -> Self {
        let (profile, mut start) = match (find_agent(words), named) {
            (Some((found, place)), named) => (named.unwrap_or(found), place + 1),
            (None, named) => (
                named.unwrap_or(LaunchProfile::fallback()),
                words.len().min(program_place(words) + 1),
            ),
        };
        // As in `npm exec codex -- ARGUMENTS`.
        if start > 1 && words.get(start).is_some_and(|word| word == "--") {
            start += 1;
        }
        let (opening, rest) = words.split_at(start);
        let (arguments, operands) = rest.split_at(
            rest.iter()
                .position(|word| word == "--")
                .unwrap_or(rest.len()),
        );
        let mut command = Self {
            profile,
            opening: opening.to_vec(),
            arguments: arguments.to_vec(),
            operands: operands.to_vec(),
        };
        command.arguments.retain(|word| {
            !profile
                .dropped_switches
                .iter()
                .any(|switch| word == switch.as_str())
        });
        for flag in &profile.dropped_flags {
            command.take_flag(flag);
        }
        command
    }

    pub(super) fn own_arguments(&self) -> Vec<String> {
        self.arguments
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
            .collect()
    }

    /// The last value that the user gives a flag.
    pub(super) fn value_of(&self, flag: &str) -> Option<String> {
        split_off_flag(&self.arguments, flag).1
    }

    /// Takes a flag out of the line, and gives its last value.
    pub fn take_flag(&mut self, flag: &str) -> Option<String> {
        let (others, value) = split_off_flag(&self.arguments, flag);
        self.arguments = others;
        value
    }

    /// The whole line, with `added` among the agent's arguments.
    pub fn words_with(&self, added: &[String]) -> Vec<OsString> {
        let added: Vec<OsString> = added.iter().map(OsString::from).collect();
        let middle = match self.profile.arguments_go {
            Place::First => [&added[..], &self.arguments[..]].concat(),
            Place::Last => [&self.arguments[..], &added[..]].concat(),
        };
        [&self.opening[..], &middle[..], &self.operands[..]].concat()
    }
}

/// The words that are not `flag` or its value, and its last value.
fn split_off_flag(words: &[OsString], flag: &str) -> (Vec<OsString>, Option<String>) {
    let mut others = Vec::new();
    let mut value = None;
    let mut words = words.iter();
    while let Some(word) = words.next() {
        if word == flag {
            value = words.next().map(|next| next.to_string_lossy().into_owned());
        } else if let Some(joined) = word
            .to_str()
            .and_then(|word| word.strip_prefix(flag)?.strip_prefix('='))
        {
            value = Some(joined.to_owned());
        } else {
            others.push(word.clone());
        }
    }
    (others, value)
}

/// The place of the first word that is not a runner, such as `npx` or `env`, or one of a runner's options.
fn program_place(words: &[OsString]) -> usize {
    let LaunchProfile {
        runners,
        runner_flags,
        ..
    } = LaunchProfile::fallback();
    let mut place = 0;
    while let Some(word) = words.get(place).and_then(|word| word.to_str()) {
        let is_assignment = word.contains('=') && !word.contains("==");
        if place > 0 && runner_flags.iter().any(|flag| flag == word) {
            place += 2;
        } else if runners.iter().any(|runner| runner == file_name(word))
            || (place > 0 && (word.starts_with('-') || is_assignment))
        {
            place += 1;
        } else {
            break;
        }
    }
    place
}

fn find_agent(words: &[OsString]) -> Option<(&'static LaunchProfile, usize)> {
    let place = program_place(words);
    let word = words.get(place)?.to_string_lossy();
    let is_package = |package: &String| {
        let is_versioned = |rest: &str| rest.is_empty() || rest.starts_with(['@', '=']);
        word.strip_prefix(package.as_str())
            .is_some_and(is_versioned)
            || word.contains(&format!("node_modules/{package}/"))
    };
    let is_meant = |profile: &&LaunchProfile| {
        profile
            .programs
            .iter()
            .any(|program| program == file_name(&word))
            || profile.packages.iter().any(is_package)
    };
    Some((LaunchProfile::all().iter().find(is_meant)?, place))
}

fn file_name(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.strip_suffix(".exe").unwrap_or(name)
}
