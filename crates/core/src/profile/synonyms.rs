//! Taking another agent's name for a tool or an argument as this agent's.

use serde_json::{Map, Value};

use super::data::FALLBACK;
use super::shape::is_same_name;
use super::{Meaning, Profile, ToolRole, ToolShape};
use crate::{Call, Tool};

impl ToolRole {
    pub fn is_usual_name(self, name: &str) -> bool {
        role_by_name(name) == Some(self)
    }

    /// The arguments that mean the same in every tool of this role. The first tells the tool from others of the role.
    fn shared_arguments(self) -> &'static [Meaning] {
        match self {
            Self::Read => &[Meaning::Path],
            Self::Edit => &[
                Meaning::OldText,
                Meaning::NewText,
                Meaning::Path,
                Meaning::ReplaceAll,
            ],
            Self::Write => &[Meaning::Content, Meaning::Path],
            Self::Patch => &[Meaning::Patch, Meaning::Path],
            Self::Run => &[Meaning::Command, Meaning::Directory],
            Self::Delegate => &[Meaning::Prompt],
        }
    }
}

impl Profile {
    /// The call in the names of the offered tools, if it has other names and each has one reading.
    pub fn in_own_names(&self, tools: &[Tool], call: &Call) -> Option<Call> {
        let mut given = call.arguments.value()?.as_object()?.clone();
        let (name, shape) = match self.shapes.get(&call.name) {
            Some(shape) => (call.name.as_str(), shape.as_ref()?),
            None => {
                let role =
                    role_by_name(&call.name).or_else(|| take_subcommand(&call.name, &mut given))?;
                self.only_tool(role, role.shared_arguments()[0])?
            }
        };
        let declared = &tools.iter().find(|tool| tool.name == name)?.parameters["properties"];
        let mut arguments = Map::new();
        let mut is_renamed = name != call.name;
        for (key, value) in given {
            let own_key = if declared.get(&key).is_some() {
                key.as_str()
            } else if FALLBACK.remarks.contains(&key) {
                continue;
            } else {
                is_renamed = true;
                own_name(shape, &key)?
            };
            let is_line = shape.argument(Meaning::Command) == Some(own_key)
                && declared[own_key]["type"] == "string";
            let value = if is_line { as_line(value) } else { value };
            if arguments.insert(own_key.to_owned(), value).is_some() {
                return None;
            }
        }
        is_renamed.then(|| Call::new(&call.id, name, arguments.into()))
    }
}

fn role_by_name(name: &str) -> Option<ToolRole> {
    let name = name.trim_start_matches("functions.");
    let found = FALLBACK
        .synonyms
        .iter()
        .find(|(_, names)| names.iter().any(|usual| is_same_name(usual, name)));
    found.map(|(role, _)| *role)
}

/// The role of a call that was meant for an editor with subcommands.
fn take_subcommand(name: &str, arguments: &mut Map<String, Value>) -> Option<ToolRole> {
    if !name.contains("edit") {
        return None;
    }
    let subcommand = arguments.shift_remove(&FALLBACK.subcommands.argument)?;
    FALLBACK
        .subcommands
        .roles
        .get(subcommand.as_str()?)
        .copied()
}

fn own_name<'s>(shape: &'s ToolShape, key: &str) -> Option<&'s str> {
    let meaning = shape
        .role
        .shared_arguments()
        .iter()
        .find(|meaning| meaning.find_among(&[key]).is_some())?;
    shape.argument(*meaning)
}

/// A command that was given as a list of words, as one line.
fn as_line(value: Value) -> Value {
    let words: Option<Vec<&str>> = value
        .as_array()
        .and_then(|words| words.iter().map(Value::as_str).collect());
    match words {
        Some(words) if words.len() > 1 && !words[0].contains(' ') => {
            crate::shell::join(&words).into()
        }
        _ => value,
    }
}
