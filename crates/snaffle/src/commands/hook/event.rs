//! One hook event, as Claude Code and Codex send it.

use std::path::PathBuf;

use anyhow::Context;
use serde::Deserialize;
use serde_json::{Value, json};
use snaffle_core::Call;
use snaffle_runner::Fault;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Kind {
    SessionStart,
    SessionEnd,
    UserPromptSubmit,
    PreToolUse,
    PostToolUse,
    PostToolUseFailure,
    /// Claude Code lists a reply's calls with their results, also those for which it fired no other event.
    PostToolBatch,
    SubagentStart,
    SubagentStop,
    Stop,
    #[serde(other)]
    Other,
}

#[derive(Debug, Deserialize)]
pub struct HookEvent {
    #[serde(rename = "hook_event_name")]
    pub kind: Kind,
    pub session_id: Option<String>,
    /// Set for a sub-agent.
    pub agent_id: Option<String>,
    pub cwd: Option<String>,
    pub transcript_path: Option<PathBuf>,
    #[serde(default)]
    pub model: Value,
    /// Why a session starts.
    #[serde(default)]
    pub source: Value,
    pub prompt: Option<String>,
    pub last_assistant_message: Option<String>,
    #[serde(flatten)]
    pub tool: ToolUse,
    #[serde(default)]
    pub tool_calls: Vec<ToolUse>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ToolUse {
    pub tool_name: String,
    pub tool_input: Value,
    pub tool_use_id: Option<String>,
    /// The call that this one is a part of.
    pub parent_tool_use_id: Option<String>,
    pub tool_response: Value,
    pub error: Value,
}

impl HookEvent {
    pub fn parse(bytes: &[u8]) -> anyhow::Result<Self> {
        let hint = "the agent runs this command; to set that up, add --install";
        let event: Self = snaffle_wire::parse_json(bytes)
            .map_err(|error| error.to_string())
            .and_then(|value| serde_json::from_value(value).map_err(|error| error.to_string()))
            .map_err(|cause| Fault::new(cause).with_hint(hint))
            .context("stdin holds no hook event")?;
        if event.kind == Kind::PreToolUse && event.tool.tool_name.is_empty() {
            return Err(Fault::new("the PreToolUse event names no tool")
                .with_hint(hint)
                .into());
        }
        Ok(event)
    }

    #[cfg(unix)]
    pub fn ends_session(&self) -> bool {
        self.kind == Kind::SessionEnd
    }
}

impl ToolUse {
    pub fn call(&self, id: &str) -> Call {
        let arguments = if self.tool_input.is_null() {
            json!({})
        } else {
            self.tool_input.clone()
        };
        Call::new(id, &self.tool_name, arguments)
    }
}
