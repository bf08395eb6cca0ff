//! Reading a shell command without running it: which programs it starts, where, and which files they change.

mod effects;
mod knowledge;
mod parse;
mod script;
mod testing;

pub(crate) use self::knowledge::COMMANDS;
pub(crate) use self::script::Script;
pub(crate) use self::testing::{TESTS, runner_of};
use crate::paths::{self, UNKNOWN};

const MAX_NESTING: usize = 8;

/// What joins a command to the next.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Joint {
    #[default]
    Then,
    And,
    Or,
    Pipe,
    Background,
}

#[derive(Clone)]
pub(crate) struct Output {
    pub path: String,
    pub appends: bool,
}

/// One program with its arguments.
#[derive(Clone, Default)]
pub(crate) struct Command {
    /// Unquoted. In a [`Script`], without assignments and wrappers such as `sudo`.
    pub words: Vec<String>,
    pub outputs: Vec<Output>,
    /// The text of its here-document.
    pub input: Option<String>,
    /// The shell passes `input` on as it is written.
    pub is_input_exact: bool,
    /// The file after `<`.
    pub input_file: Option<String>,
    pub joint: Joint,
    /// Where it runs.
    pub directory: String,
    /// It is negated, a condition, or part of another command's arguments.
    pub is_status_lost: bool,
    /// How many subshells it is in, and how many of those the command before it is in too.
    depth: usize,
    shared_depth: usize,
}

impl Command {
    pub fn program(&self) -> &str {
        self.words.first().map_or("", |word| paths::file_name(word))
    }

    pub fn arguments(&self) -> &[String] {
        self.words.get(1..).unwrap_or_default()
    }

    /// The arguments that are not options.
    pub fn operands(&self) -> Vec<&str> {
        let arguments = self.arguments();
        let options_end = arguments
            .iter()
            .position(|word| word == "--")
            .unwrap_or(arguments.len());
        let before = arguments[..options_end]
            .iter()
            .filter(|word| !word.starts_with('-'));
        before
            .chain(arguments.iter().skip(options_end + 1))
            .map(String::as_str)
            .collect()
    }

    /// Whether it has this one-letter option, alone or among others, or the long one.
    pub fn has_option(&self, letter: char, long: &str) -> bool {
        self.arguments()
            .iter()
            .any(|word| match word.strip_prefix("--") {
                Some(name) => name.split('=').next() == Some(long),
                None => {
                    word.starts_with('-')
                        && word
                            .split('.')
                            .next()
                            .is_some_and(|letters| letters.contains(letter))
                }
            })
    }

    /// The program's bare name and its arguments, which is what the patterns of `commands.toml` match.
    pub fn line(&self) -> String {
        let words: Vec<&str> = [self.program()]
            .into_iter()
            .chain(self.arguments().iter().map(String::as_str))
            .collect();
        words.join(" ")
    }
}

/// A word or a path as it was written, for a message.
pub(crate) fn readable(word: &str) -> String {
    crate::shorten(&word.replace(UNKNOWN, "$"), 200)
}

/// The command line for a program that was given as a list of words.
pub(crate) fn join(words: &[&str]) -> String {
    if let [shell, "-c" | "-lc", line] = words
        && COMMANDS
            .shells
            .iter()
            .any(|name| name == paths::file_name(shell))
    {
        return (*line).to_owned();
    }
    let quoted = |word: &&str| {
        let is_plain = !word.is_empty()
            && word
                .chars()
                .all(|letter| letter.is_alphanumeric() || "_-./=:".contains(letter));
        if is_plain {
            (*word).to_owned()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}
