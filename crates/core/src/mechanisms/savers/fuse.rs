use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::facts::Facts;
use crate::mechanisms::{Behaviour, Mechanism};
use crate::{Call, Tool};

pub(crate) const THEN_RUN: &str = "then_run";
const SHELL_TOOLS: [&str; 7] = [
    "bash",
    "shell",
    "exec_command",
    "run_command",
    "run_shell_command",
    "execute_bash",
    "bash_action",
];
const SHELL_ARGUMENTS: [&str; 3] = ["command", "cmd", "script"];

/// The agent's own tool for running a command.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(inline)]
pub(crate) struct Shell {
    tool: Option<String>,
    argument: Option<String>,
}

impl Shell {
    /// The names of the tool and of its argument, if the agent has them.
    pub fn find<'f>(&self, facts: &'f Facts) -> Option<(&'f str, &'f str)> {
        let is_meant = |given: &Option<String>, usual: &[&str], name: &str| {
            given.as_ref().map_or_else(
                || usual.contains(&name.to_lowercase().as_str()),
                |given| given == name,
            )
        };
        facts
            .tools
            .iter()
            .filter(|tool| is_meant(&self.tool, &SHELL_TOOLS, &tool.name))
            .find_map(|tool| {
                let mut arguments = tool.parameters["properties"].as_object()?.iter();
                let (name, _) = arguments.find(|(name, schema)| {
                    schema["type"] == "string" && is_meant(&self.argument, &SHELL_ARGUMENTS, name)
                })?;
                Some((tool.name.as_str(), name.as_str()))
            })
    }

    pub fn call(&self, facts: &Facts, command: &str, salt: &str) -> Option<Call> {
        let (tool, argument) = self.find(facts)?;
        Some(Call::new(
            facts.call_id(&format!("{salt} {command}")),
            tool,
            json!({argument: command}),
        ))
    }
}

/// Gives each of `tools` an optional `then_run` argument. The harness issues the edit, then that command, with no
/// model call between, and shows the model one result. A failed edit skips the command. The client sees two plain
/// calls, so its permission checks apply to both, as do this harness's rules.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fuse {
    /// The `tool` and `argument` that run a command. By default, the usual names are looked for.
    #[serde(default)]
    shell: Shell,
}

impl Mechanism for Fuse {
    const NAME: &str = "fuse";
    const EXAMPLE: &str = r#"tools = ["edit_file"]
shell = { tool = "terminal", argument = "line" }"#;

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Fusion(self))
    }
}

impl Fuse {
    pub fn fits(&self, facts: &Facts, tool: &Tool) -> bool {
        let is_free = tool.parameters["properties"]
            .as_object()
            .is_some_and(|keys| !keys.contains_key(THEN_RUN));
        is_free
            && self
                .shell
                .find(facts)
                .is_some_and(|(shell, _)| shell != tool.name)
    }

    pub fn offer(&self, tool: &mut Tool) {
        let description = "A shell command to run right after this succeeds, such as the tests. Its output joins the result. Empty for none.";
        tool.parameters["properties"][THEN_RUN] =
            json!({"type": "string", "description": description});
    }

    /// The call without `then_run`, and the command unless it is blank.
    pub fn split(&self, facts: &Facts, call: &Call) -> Option<(Call, Option<Call>)> {
        let mut arguments = call.arguments.value()?.as_object()?.clone();
        let command = arguments.shift_remove(THEN_RUN)?;
        let command = command
            .as_str()
            .filter(|command| !command.trim().is_empty());
        Some((
            Call::new(&call.id, &call.name, arguments.into()),
            command.and_then(|line| self.shell.call(facts, line, &call.id)),
        ))
    }
}
