//! The profiles as they are written in `profiles/NAME/tools.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::{Meaning, ToolRole};
use crate::pattern::LazyPattern;

/// In the order in which they are tried.
pub(super) static AGENTS: LazyLock<[Agent; 6]> = LazyLock::new(|| {
    [
        include_str!("../../profiles/claude-code/tools.toml"),
        include_str!("../../profiles/codex/tools.toml"),
        include_str!("../../profiles/opencode/tools.toml"),
        include_str!("../../profiles/qwen-code/tools.toml"),
        include_str!("../../profiles/pi/tools.toml"),
        include_str!("../../profiles/mini-swe-agent/tools.toml"),
    ]
    .map(|text| toml::from_str(text).expect("a shipped profile loads"))
});

pub(super) static FALLBACK: LazyLock<Fallback> = LazyLock::new(|| {
    toml::from_str(include_str!("../../profiles/fallback/tools.toml"))
        .expect("a shipped profile loads")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Agent {
    /// Lists of tools, each written `name(argument, ...)`.
    pub recognised_by: Vec<Vec<String>>,
    pub max_tools: Option<usize>,
    pub program_tool: Option<String>,
    #[serde(default)]
    pub shell_applies_patches: bool,
    #[serde(default)]
    pub edits_apply_together: bool,
    #[serde(default)]
    pub shell_keeps_directory: bool,
    #[serde(default)]
    pub rewrites_edits: Rewriting,
    pub tools: BTreeMap<String, ListedTool>,
    pub results: Results,
}

/// What an agent may change in a file beyond what an edit asks for.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Rewriting {
    #[default]
    Nothing,
    Blanks,
    Anything,
}

#[derive(Deserialize)]
pub(super) struct ListedTool {
    pub role: ToolRole,
    #[serde(flatten)]
    pub arguments: BTreeMap<Meaning, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Results {
    /// Matches the result of a read, edit, write or patch that failed.
    pub failed: Option<LazyPattern>,
    /// Each captures a command's exit status.
    #[serde(default)]
    pub exit_status: Vec<LazyPattern>,
    /// Matches the result of a command that is still running, or was stopped. It may capture the session's id.
    pub unfinished: Option<LazyPattern>,
    /// Matches what comes before a command's exact output. It is given for agents that read files through the shell.
    pub output_follows: Option<LazyPattern>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Fallback {
    pub remarks: Vec<String>,
    pub looking_words: Vec<String>,
    pub removing_words: Vec<String>,
    pub removed_arguments: Vec<String>,
    pub reads: Reads,
    pub arguments: BTreeMap<Meaning, Vec<String>>,
    #[serde(rename = "role")]
    pub roles: Vec<RoleSigns>,
    pub subcommands: Subcommands,
    pub synonyms: BTreeMap<ToolRole, Vec<String>>,
    pub results: Results,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RoleSigns {
    pub role: ToolRole,
    #[serde(default)]
    pub words: Vec<String>,
    #[serde(default)]
    pub unless: Vec<String>,
    pub needs: Vec<Meaning>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Subcommands {
    pub argument: String,
    pub roles: BTreeMap<String, ToolRole>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Reads {
    pub cut: LazyPattern,
    pub silent_limits: Vec<usize>,
    pub data_extensions: Vec<String>,
    pub project: LazyPattern,
}
