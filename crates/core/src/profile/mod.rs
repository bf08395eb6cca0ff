//! What a coding agent's tools do. The knowledge is in `profiles/`, and the agent is recognised by the tools it offers.

mod data;
mod results;
mod shape;
mod synonyms;

use std::borrow::Cow;
use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use self::data::{AGENTS, Agent, FALLBACK};
pub(crate) use self::data::{Reads, Rewriting};
pub(crate) use self::shape::ToolShape;
use self::shape::is_same_name;
pub use self::shape::words_of;
use crate::{Call, Tool};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ToolRole {
    Read,
    /// Changes a part of one file.
    Edit,
    /// Gives a file its whole content.
    Write,
    Patch,
    /// Runs a shell command.
    Run,
    /// Hands work to a sub-agent, or fetches its report.
    Delegate,
}

impl ToolRole {
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Edit => "edit",
            Self::Write => "write",
            Self::Patch => "patch",
            Self::Run => "run",
            Self::Delegate => "delegate",
        }
    }
}

/// What an argument is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Meaning {
    Path,
    OldText,
    NewText,
    ReplaceAll,
    /// A list of old and new texts.
    Edits,
    Content,
    Patch,
    Command,
    Directory,
    FirstLine,
    LineCount,
    /// The running command that a call writes to or waits for.
    Session,
    Prompt,
}

/// What is known of the tools of one request.
pub(crate) struct Profile {
    agent: Option<&'static Agent>,
    /// Every offered tool, those with no role included.
    shapes: HashMap<String, Option<ToolShape>>,
}

/// A call, read by its tool's shape.
pub(crate) struct ToolUse<'c> {
    pub role: ToolRole,
    pub call: &'c Call,
    pub shape: Cow<'c, ToolShape>,
}

impl Profile {
    pub fn of(tools: &[Tool]) -> Self {
        let agent = AGENTS.iter().find(|agent| is_recognised(agent, tools));
        let shape = |tool: &Tool| {
            ToolShape::of(agent, &tool.name, &keys_of(&tool.parameters["properties"]))
        };
        Self {
            agent,
            shapes: tools
                .iter()
                .map(|tool| (tool.name.clone(), shape(tool)))
                .collect(),
        }
    }

    pub fn shape_of(&self, tool: &str) -> Option<&ToolShape> {
        self.shapes.get(tool)?.as_ref()
    }

    pub fn is_of_known_agent(&self) -> bool {
        self.agent.is_some()
    }

    pub fn shell_applies_patches(&self) -> bool {
        self.agent.is_some_and(|agent| agent.shell_applies_patches)
    }

    /// Whether this tool runs a program that calls the agent's other tools.
    pub fn calls_other_tools(&self, tool: &str) -> bool {
        self.agent
            .is_some_and(|agent| agent.program_tool.as_deref() == tool.rsplit("__").next())
    }

    pub fn shell_may_keep_directory(&self) -> bool {
        self.agent.is_none_or(|agent| agent.shell_keeps_directory)
    }

    pub fn edits_apply_together(&self) -> bool {
        self.agent.is_some_and(|agent| agent.edits_apply_together)
    }

    pub fn rewrites_edits(&self) -> Rewriting {
        self.agent
            .map_or(Rewriting::Nothing, |agent| agent.rewrites_edits)
    }

    /// The one offered tool that has this role and this argument.
    pub fn only_tool(&self, role: ToolRole, meaning: Meaning) -> Option<(&str, &ToolShape)> {
        let mut fitting = Vec::new();
        for (name, shape) in &self.shapes {
            let Some(shape) = shape else { continue };
            if shape.role == role
                && shape.argument(meaning).is_some()
                && shape.argument(Meaning::Session).is_none()
            {
                fitting.push((name.as_str(), shape));
            }
        }
        if fitting.len() == 1 {
            fitting.pop()
        } else {
            None
        }
    }

    /// A call of the one tool that has this role and the first of these arguments.
    pub fn call_of(&self, id: &str, role: ToolRole, values: &[(Meaning, String)]) -> Option<Call> {
        let (name, shape) = self.only_tool(role, values[0].0)?;
        let mut arguments = serde_json::Map::new();
        for (meaning, text) in values {
            arguments.insert(shape.argument(*meaning)?.to_owned(), text.as_str().into());
        }
        Some(Call::new(id, name, arguments.into()))
    }

    pub fn use_of<'c>(&'c self, call: &'c Call) -> Option<ToolUse<'c>> {
        let shape = match self.shape_of(&call.name) {
            Some(shape) => Cow::Borrowed(shape),
            // A log or a hook may not say which tools there are, or what their schemas are.
            None => Cow::Owned(ToolShape::of(
                self.agent,
                &call.name,
                &keys_of(call.arguments.value()?),
            )?),
        };
        let subcommand = call
            .argument(&FALLBACK.subcommands.argument)
            .and_then(Value::as_str);
        let role = match subcommand.and_then(|name| FALLBACK.subcommands.roles.get(name)) {
            Some(role) if shape.role == ToolRole::Edit => *role,
            _ => shape.role,
        };
        Some(ToolUse { role, call, shape })
    }
}

impl<'c> ToolUse<'c> {
    pub fn value(&self, meaning: Meaning) -> Option<&'c Value> {
        self.call
            .argument(self.shape.argument(meaning)?)
            .filter(|value| !value.is_null())
    }

    pub fn text(&self, meaning: Meaning) -> Option<&'c str> {
        self.value(meaning)?.as_str()
    }

    /// The command line of a call that runs one.
    pub fn command(&self) -> Option<Cow<'c, str>> {
        if self.role != ToolRole::Run {
            return None;
        }
        match self.value(Meaning::Command)? {
            Value::String(line) => Some(line.into()),
            Value::Array(words) => {
                let words: Option<Vec<&str>> = words.iter().map(Value::as_str).collect();
                Some(crate::shell::join(&words?).into())
            }
            _ => None,
        }
    }

    /// Whether it sets an argument that is not among `meanings`, and which may change what the tool does.
    pub fn has_arguments_beyond(&self, meanings: &[Meaning]) -> bool {
        let Some(Value::Object(arguments)) = self.call.arguments.value() else {
            return true;
        };
        arguments.iter().any(|(key, value)| {
            let is_unset = value.is_null() || *value == false || *value == "";
            let is_expected = meanings
                .iter()
                .any(|meaning| self.shape.argument(*meaning) == Some(key));
            !is_unset
                && !is_expected
                && *key != FALLBACK.subcommands.argument
                && !FALLBACK.remarks.contains(key)
        })
    }

    /// This call with one argument changed.
    pub fn with(&self, meaning: Meaning, value: impl Into<Value>) -> Option<Call> {
        let mut arguments = self.call.arguments.value()?.as_object()?.clone();
        arguments.insert(self.shape.argument(meaning)?.to_owned(), value.into());
        Some(Call::new(&self.call.id, &self.call.name, arguments.into()))
    }
}

pub(crate) fn reads() -> &'static Reads {
    &FALLBACK.reads
}

/// Whether a tool with no role has the name of one that changes no file.
pub(crate) fn only_looks(tool: &str) -> bool {
    let words = words_of(tool);
    let has_one_of = |listed: &[String]| words.iter().any(|word| listed.contains(word));
    has_one_of(&FALLBACK.looking_words)
        && !words.iter().any(|word| word == "replace")
        && !has_one_of(&FALLBACK.removing_words)
}

/// The paths given to a tool with no role whose name says that it moves or deletes.
pub(crate) fn removed_by(call: &Call) -> Vec<&str> {
    let Some(Value::Object(arguments)) = call.arguments.value() else {
        return Vec::new();
    };
    if !words_of(&call.name)
        .iter()
        .any(|word| FALLBACK.removing_words.contains(word))
    {
        return Vec::new();
    }
    let is_path = |key: &str| {
        Meaning::Path.find_among(&[key]).is_some()
            || FALLBACK
                .removed_arguments
                .iter()
                .any(|name| is_same_name(name, key))
    };
    arguments
        .iter()
        .filter(|(key, _)| is_path(key))
        .filter_map(|(_, value)| value.as_str())
        .collect()
}

fn keys_of(object: &Value) -> Vec<&str> {
    object
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys().map(String::as_str))
        .collect()
}

fn is_recognised(agent: &Agent, tools: &[Tool]) -> bool {
    let is_offered = |sign: &String| {
        let mut words = sign
            .split(['(', ',', ' ', ')'])
            .filter(|word| !word.is_empty());
        let name = words.next();
        let Some(tool) = tools
            .iter()
            .find(|tool| tool.name.rsplit("__").next() == name)
        else {
            return false;
        };
        words.all(|argument| tool.parameters["properties"].get(argument).is_some())
    };
    agent.max_tools.is_none_or(|most| tools.len() <= most)
        && agent
            .recognised_by
            .iter()
            .any(|signs| signs.iter().all(is_offered))
}
