//! Following a command line: its variables, its `cd`s, and the commands that other commands start.

use std::collections::HashMap;

use super::parse::parse;
use super::{COMMANDS, Command, Joint, MAX_NESTING, UNKNOWN};
use crate::paths;

const MAX_COMMANDS: usize = 2000;
/// Variables that quote each other could otherwise double in length with each command.
const MAX_REMEMBERED_BYTES: usize = 1000;

/// Every program that a command line starts, in order.
pub(crate) struct Script {
    pub commands: Vec<Command>,
    /// Where the shell is afterwards.
    pub directory: String,
    variables: HashMap<String, String>,
}

impl Script {
    /// `None` if the line cannot be read.
    pub fn read(line: &str, directory: &str) -> Option<Self> {
        let variables = [("HOME", "~"), ("TMPDIR", "/tmp")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()));
        let mut script = Self {
            commands: Vec::new(),
            directory: directory.to_owned(),
            variables: variables.into(),
        };
        script.add_line(line, 0)?;
        Some(script)
    }

    fn add_line(&mut self, line: &str, nesting: usize) -> Option<()> {
        // Where each open subshell was entered.
        let mut entered: Vec<String> = Vec::new();
        for mut command in parse(line, nesting)? {
            if let Some(directory) = entered.get(command.shared_depth) {
                self.directory.clone_from(directory);
            }
            entered.truncate(command.shared_depth);
            if command.depth > MAX_NESTING {
                return None;
            }
            entered.resize(command.depth, self.directory.clone());
            for word in command
                .words
                .iter_mut()
                .chain(command.outputs.iter_mut().map(|output| &mut output.path))
            {
                *word = self.with_values(word);
            }
            self.add_command(command, nesting)?;
        }
        if let Some(directory) = entered.into_iter().next() {
            self.directory = directory;
        }
        Some(())
    }

    fn with_values(&self, word: &str) -> String {
        let mut pieces = word.split(UNKNOWN);
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let name_end = piece
                .find(|letter: char| !is_name_letter(letter))
                .unwrap_or(piece.len());
            let braced = piece
                .strip_prefix('{')
                .and_then(|rest| rest.split_once('}'));
            let (name, rest) = braced.unwrap_or(piece.split_at(name_end));
            match self.variables.get(name) {
                Some(value) => expanded.extend([value.as_str(), rest]),
                None if name == "PWD" => expanded.extend([".", rest]),
                None => expanded.push_str(&format!("{UNKNOWN}{piece}")),
            }
        }
        expanded
    }

    fn add_command(&mut self, mut command: Command, nesting: usize) -> Option<()> {
        if nesting > MAX_NESTING
            || self.commands.len() > MAX_COMMANDS
            || self.directory.len() > MAX_REMEMBERED_BYTES
        {
            return None;
        }
        self.unwrap(&mut command);
        command.directory.clone_from(&self.directory);
        if let Some(line) = inner_line(&command) {
            return self.add_inner_line(command, &line, nesting);
        }
        match command.program() {
            "cd" | "pushd" => {
                let is_back = command.arguments().iter().any(|word| word == "-");
                let unknown = UNKNOWN.to_string();
                let target = if is_back {
                    &unknown
                } else {
                    command.operands().first().copied().unwrap_or("~")
                };
                self.directory = paths::resolve(&self.directory, target);
            }
            "git" => skip_git_options(&mut command),
            "find" => {
                for words in commands_of_find(&command) {
                    self.add_command(
                        Command {
                            words,
                            is_status_lost: true,
                            ..Command::default()
                        },
                        nesting + 1,
                    )?;
                }
            }
            _ => {}
        }
        if !command.words.is_empty() || !command.outputs.is_empty() {
            self.commands.push(command);
        }
        Some(())
    }

    /// Puts the commands of `sh -c LINE` in its place.
    fn add_inner_line(&mut self, outer: Command, line: &str, nesting: usize) -> Option<()> {
        if !outer.outputs.is_empty() {
            self.commands.push(Command {
                words: Vec::new(),
                joint: Joint::And,
                ..outer.clone()
            });
        }
        let first = self.commands.len();
        self.add_line(line, nesting + 1)?;
        for command in &mut self.commands[first..] {
            command.is_status_lost |= outer.is_status_lost;
        }
        if let Some(last) = self.commands[first..].last_mut() {
            last.joint = outer.joint;
        }
        if outer.program() != "eval" {
            self.directory = outer.directory;
        }
        Some(())
    }

    /// Takes keywords, assignments and wrappers off the front of a command.
    fn unwrap(&mut self, command: &mut Command) {
        let mut start = 0;
        let mut takes_input = false;
        while let Some(word) = command.words.get(start) {
            let rest = &command.words[start..];
            if let Some((name, value)) = word
                .split_once('=')
                .filter(|(name, _)| name.chars().all(is_name_letter))
            {
                self.remember(name, Some(value));
                start += 1;
            } else if word == "for" || word == "read" {
                let only_value = if let [_, _, _, value] = rest {
                    Some(value.as_str())
                } else {
                    None
                };
                for name in &rest[1..] {
                    self.remember(name, None);
                }
                if let Some(name) = rest.get(1)
                    && word == "for"
                {
                    self.remember(name, only_value);
                }
                start = command.words.len();
            } else if let Some(length) = COMMANDS.wrapper_length(rest) {
                command.is_status_lost |=
                    matches!(word.as_str(), "!" | "if" | "elif" | "while" | "until");
                takes_input |= word == "xargs";
                start += length;
            } else {
                break;
            }
        }
        command.words.drain(..start.min(command.words.len()));
        if takes_input && !command.words.is_empty() {
            let feeder = self
                .commands
                .last()
                .filter(|last| last.program() == "find" && last.joint == Joint::Pipe);
            command.words.retain(|word| word != "{}");
            command
                .words
                .extend(feeder.map_or_else(|| vec![UNKNOWN.to_string()], found_by));
        }
    }

    fn remember(&mut self, name: &str, value: Option<&str>) {
        // A value with a blank becomes several words.
        match value.filter(|value| {
            value.len() <= MAX_REMEMBERED_BYTES && !value.contains(char::is_whitespace)
        }) {
            Some(value) => self.variables.insert(name.to_owned(), value.to_owned()),
            None => self.variables.remove(name),
        };
    }
}

fn is_name_letter(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// The line that a shell or `eval` is given to run.
fn inner_line(command: &Command) -> Option<String> {
    if command.program() == "eval" {
        return Some(command.arguments().join(" "));
    }
    if !COMMANDS
        .shells
        .iter()
        .any(|shell| shell == command.program())
    {
        return None;
    }
    let is_line_option =
        |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    match command.words.iter().position(is_line_option) {
        Some(option) => command.words[option..]
            .iter()
            .find(|word| !word.starts_with('-'))
            .cloned(),
        None if command.operands().is_empty() => command.input.clone(),
        None => None,
    }
}

/// Brings git's subcommand to the front.
fn skip_git_options(command: &mut Command) {
    let mut end = 1;
    while let Some(option) = command.words.get(end).filter(|word| word.starts_with('-')) {
        if let Some(directory) = command.words.get(end + 1)
            && option == "-C"
        {
            command.directory = paths::resolve(&command.directory, directory);
        }
        end += if matches!(option.as_str(), "-C" | "-c" | "--git-dir" | "--work-tree") {
            2
        } else {
            1
        };
    }
    if end < command.words.len() {
        command.words.drain(1..end);
    }
}

/// Patterns that stand for the paths which a `find` prints.
fn found_by(find: &Command) -> Vec<String> {
    const MOST: usize = 20;
    let arguments = find.arguments();
    let is_link_option = |word: &&String| matches!(word.as_str(), "-L" | "-H" | "-P");
    let starts = arguments
        .iter()
        .skip_while(is_link_option)
        .take_while(|word| !word.starts_with(['-', '(', '!']));
    let mut starts: Vec<&str> = starts.map(String::as_str).collect();
    if starts.is_empty() {
        starts.push(".");
    }
    let mut names = Vec::new();
    for (place, pair) in arguments.windows(2).enumerate() {
        let is_negated = place > 0 && matches!(arguments[place - 1].as_str(), "!" | "-not");
        if matches!(pair[0].as_str(), "-name" | "-iname") && !is_negated {
            names.push(pair[1].as_str());
        }
    }
    if names.is_empty() {
        names.push("*");
    }
    if starts.len() * names.len() > MOST {
        return vec![UNKNOWN.to_string()];
    }
    starts
        .iter()
        .flat_map(|start| names.iter().map(move |name| format!("{start}/{name}")))
        .collect()
}

/// What `-delete` and `-exec` come to.
fn commands_of_find(find: &Command) -> Vec<Vec<String>> {
    let found = found_by(find);
    let mut commands = Vec::new();
    let mut words = find.arguments().iter();
    while let Some(word) = words.next() {
        if word == "-delete" {
            commands.push([vec!["rm".to_owned(), "-r".to_owned()], found.clone()].concat());
        } else if matches!(word.as_str(), "-exec" | "-execdir" | "-ok") {
            let template: Vec<&String> = words
                .by_ref()
                .take_while(|word| *word != ";" && *word != "+")
                .collect();
            for path in &found {
                commands.push(
                    template
                        .iter()
                        .map(|word| word.replace("{}", path))
                        .collect(),
                );
            }
        }
    }
    commands
}
