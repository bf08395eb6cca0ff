//! Offering the logs that coding agents have left for this project.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};
use snaffle_logs::find_agent_logs;
use snaffle_model::variable;
use snaffle_runner::Fault;

use crate::args::GlobalArgs;
use crate::output;

/// The files to import, or `None` if the user has not agreed.
pub fn offer_logs(
    project: &Path,
    is_agreed: bool,
    global: &GlobalArgs,
) -> anyhow::Result<Option<Vec<PathBuf>>> {
    let home = std::env::home_dir().context("there is no home folder in which to look for logs")?;
    let found = find_agent_logs(project, &home, variable);
    if found.is_empty() {
        let agents = "Claude Code, Codex, opencode, Gemini CLI, qwen-code or pi";
        return Err(Fault::new(format!(
            "no log of {agents} was found for {}",
            project.display()
        ))
        .with_hint(
            "run this in the folder where the agent ran, or name the logs: snaffle import PATH",
        )
        .into());
    }
    for logs in &found {
        output::note(format!(
            "{}: {} in {}",
            logs.agent,
            output::counted(logs.files.len(), "log"),
            logs.folder.display()
        ));
    }
    let can_ask = std::io::stdin().is_terminal() && !global.json;
    if is_agreed || (can_ask && agrees(&global.store)?) {
        return Ok(Some(
            found.into_iter().flat_map(|logs| logs.files).collect(),
        ));
    }
    if global.json {
        let found: Vec<Value> = found
            .iter()
            .map(|logs| json!({"agent": logs.agent, "files": logs.files.iter().map(|file| file.to_string_lossy()).collect::<Vec<_>>()}))
            .collect();
        output::print_json(&json!({"episodes": 0, "added": 0, "found": found}))?;
    }
    output::note("nothing was imported\nhint: `snaffle import --yes` imports them");
    Ok(None)
}

fn agrees(store: &Path) -> std::io::Result<bool> {
    output::note(format!("Copy them into {}? [y/N]", store.display()));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
