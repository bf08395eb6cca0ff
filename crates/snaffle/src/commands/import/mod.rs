//! `snaffle import`: other tools' logs into the store.

mod importer;
mod offer;

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Value, json};
use snaffle_core::Tool;
use snaffle_logs::list_logs;
use snaffle_runner::{Fault, read_text};
use snaffle_store::Store;

use self::importer::{Imported, Importer, ScoreRange};
use crate::args::GlobalArgs;
use crate::exit::Status;
use crate::output;

#[derive(clap::Args)]
#[command(
    after_help = "Reads the logs of Claude Code, Codex, opencode, Gemini CLI, qwen-code and pi; OpenAI, Anthropic and LangChain \
                  messages; ATIF and Harbor jobs; OpenTelemetry GenAI spans; and the results of tau-bench, AgentBench, \
                  SWE-agent and mini-swe-agent.\n\nExample:\n  snaffle import && snaffle diagnose"
)]
pub struct ImportArgs {
    /// Files, plain or gzipped, or folders of them. With none, it offers this project's logs of coding agents
    paths: Vec<PathBuf>,
    /// Import the logs that it finds, without asking
    #[arg(long, short, conflicts_with = "paths")]
    yes: bool,
    /// A JSON list of tools, for logs that do not declare theirs
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    /// The worst and the best score, for logs that do not score from 0 to 1
    #[arg(long, value_name = "WORST,BEST", allow_hyphen_values = true)]
    score_range: Option<ScoreRange>,
}

fn read_tools(path: &Path) -> anyhow::Result<Vec<Tool>> {
    let listed: Value = serde_json::from_str(&read_text(path, 32 << 20)?)
        .with_context(|| format!("{} is not JSON", path.display()))?;
    let tools = snaffle_logs::read_tools(listed.get("tools").unwrap_or(&listed));
    anyhow::ensure!(
        !tools.is_empty(),
        "{} is no list of {{\"type\": \"function\", \"function\": ...}}",
        path.display()
    );
    Ok(tools)
}

pub fn execute(args: &ImportArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let tools = args
        .tools
        .as_deref()
        .map(read_tools)
        .transpose()?
        .unwrap_or_default();
    let mut paths = args.paths.clone();
    let mut project = None;
    if paths.is_empty() {
        let folder = std::env::current_dir()?;
        let Some(accepted) = offer::offer_logs(&folder, args.yes, global)? else {
            return Ok(Status::Done);
        };
        paths = accepted;
        project = Some(folder);
    }
    for path in &paths {
        path.metadata()
            .with_context(|| format!("cannot read {}", path.display()))?;
    }
    let store = Store::open(&global.store).map_err(Fault::from)?;
    let mut importer = Importer::new(store, tools, args.score_range, project);
    let mut files = Vec::new();
    for listing in paths.iter().map(|path| list_logs(path)) {
        for (folder, cause) in &listing.unread {
            files.push(Imported::unread(folder, cause));
        }
        for log in &listing.logs {
            files.push(importer.import(log).map_err(Fault::from)?);
        }
    }
    files.retain(|file| file.episodes + file.damaged > 0);
    let all = Imported::total(&files);
    if all.episodes == 0 {
        return Err(Fault::new("no episode was found")
            .with_hint("see `snaffle import --help` for the formats")
            .into());
    }
    if global.json {
        let Imported {
            episodes,
            added,
            updated,
            damaged,
            mean_reward,
            ..
        } = all;
        let document = json!({"episodes": episodes, "added": added, "updated": updated, "damaged": damaged, "mean_reward": mean_reward, "files": files});
        output::print_json(&document)?;
    } else {
        let header = [
            "file",
            "format",
            "episodes",
            "new",
            "grown",
            "mean reward",
            "damaged",
        ];
        output::print(output::table(header, files.iter().chain([&all]).map(row)))?;
    }
    Ok(Status::Done)
}

fn row(file: &Imported) -> [String; 7] {
    [
        file.file.clone(),
        file.format.into(),
        file.episodes.to_string(),
        file.added.to_string(),
        file.updated.to_string(),
        file.mean_reward
            .map_or("-".into(), |reward| format!("{reward:.2}")),
        file.damaged.to_string(),
    ]
}
