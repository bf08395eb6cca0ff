//! `snaffle import`: other tools' logs into the store.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Serialize;
use serde_json::{Value, json};
use snaffle_core::Tool;
use snaffle_logs::{Run, read_log};
use snaffle_rollout::{Fault, read_text};
use snaffle_store::{Record, Store};

use crate::args::GlobalArgs;
use crate::exit::Status;
use crate::output;

const BATCH: usize = 32;
const MAX_DEPTH: usize = 16;
/// Past this many in a file, damaged places are counted and not named.
const NAMED_DAMAGE: usize = 20;

#[derive(clap::Args)]
#[command(
    after_help = "Reads ATIF, OpenAI chat JSON Lines, tau-bench, AgentBench, mini-swe-agent, Claude Code and Codex logs.\n\nExample:\n  snaffle import ~/.codex/sessions && snaffle diagnose"
)]
pub struct ImportArgs {
    /// Files, plain or gzipped, or folders of them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// A JSON list of OpenAI function tools, for logs that do not declare theirs
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
}

#[derive(Default, Serialize)]
struct Imported {
    file: String,
    format: &'static str,
    episodes: usize,
    added: usize,
    /// Over the episodes that have a reward.
    mean_reward: Option<f64>,
    rewarded: usize,
    damaged: usize,
    damage: Vec<String>,
}

fn files_under(path: &Path, depth: usize) -> anyhow::Result<Vec<PathBuf>> {
    let mut entries: Vec<_> =
        path.read_dir().and_then(Iterator::collect).with_context(|| format!("cannot read {}", path.display()))?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    let mut files = Vec::new();
    for entry in entries {
        let name = entry.file_name().to_string_lossy().trim_end_matches(".gz").to_owned();
        if entry.file_type()?.is_dir() && depth < MAX_DEPTH {
            files.extend(files_under(&entry.path(), depth + 1)?);
        } else if [".json", ".jsonl", ".ndjson"].iter().any(|kind| name.ends_with(kind)) && entry.path().is_file() {
            files.push(entry.path());
        }
    }
    Ok(files)
}

fn read_tools(path: &Path) -> anyhow::Result<Vec<Tool>> {
    let listed: Vec<Value> = serde_json::from_str(&read_text(path, 32 << 20)?)
        .with_context(|| format!("{} is not a JSON list", path.display()))?;
    let request = snaffle_wire::Request::read(snaffle_wire::Protocol::Chat, json!({"messages": [], "tools": listed}))?;
    anyhow::ensure!(
        !request.tools().is_empty(),
        "{} holds no {{\"type\": \"function\", \"function\": ...}}",
        path.display()
    );
    Ok(request.tools().to_vec())
}

fn record(mut run: Run, path: &Path, tools: &[Tool]) -> Record {
    let mut record = Record::default();
    (record.name, record.is_import, record.reward) = (run.fingerprint.clone(), true, run.reward);
    // Benchmarks' files are often named for their model.
    let stem = path.file_name().unwrap_or_default().to_string_lossy();
    record.model = run.model.clone().unwrap_or_else(|| stem.split(".json").next().unwrap_or_default().to_owned());
    record.task = run.task.as_ref().map(|id| json!({"id": id}));
    if run.view.tools.is_empty() {
        run.view.tools = tools.to_vec();
    }
    let (format, transcript) = (run.format, run.into_transcript());
    record.details = json!({"format": format, "file": path.display().to_string(), "usage": transcript.usage()});
    record.events = transcript.events().to_vec();
    record
}

fn import(store: &Store, path: &Path, tools: &[Tool]) -> anyhow::Result<Imported> {
    let mut imported = Imported { file: path.display().to_string(), ..Imported::default() };
    let (mut batch, mut rewards, mut added) = (Vec::new(), 0.0, Ok(0));
    let mut save = |batch: &mut Vec<Record>| {
        if let Ok(count) = added {
            added = store.write_records(batch).map(|new| count + new);
        }
        batch.clear();
    };
    let read = read_log(path, &mut |found| match found {
        Ok(run) => {
            (imported.format, imported.episodes) = (run.format, imported.episodes + 1);
            imported.rewarded += usize::from(run.reward.is_some());
            rewards += run.reward.unwrap_or(0.0);
            batch.push(record(run, path, tools));
            if batch.len() == BATCH {
                save(&mut batch);
            }
        }
        Err(damage) => {
            imported.damaged += 1;
            imported
                .damage
                .extend((imported.damaged <= NAMED_DAMAGE).then(|| format!("{}: {}", damage.place, damage.cause)));
        }
    });
    read.with_context(|| format!("cannot read {}", path.display()))?;
    save(&mut batch);
    imported.damage.iter().for_each(|damage| output::warn(format!("{}, {damage}", path.display())));
    Ok(Imported {
        added: added.map_err(Fault::from)?,
        mean_reward: (imported.rewarded > 0).then(|| rewards / imported.rewarded as f64),
        ..imported
    })
}

pub fn execute(args: &ImportArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let tools = args.tools.as_deref().map(read_tools).transpose()?.unwrap_or_default();
    let store = Store::open(&global.store).map_err(Fault::from)?;
    let mut files = Vec::new();
    for path in &args.paths {
        for file in if path.is_dir() { files_under(path, 0)? } else { vec![path.clone()] } {
            files.push(import(&store, &file, &tools)?);
        }
    }
    files.retain(|file| file.episodes + file.damaged > 0);
    let total = |count: fn(&Imported) -> usize| files.iter().map(count).sum::<usize>();
    let (episodes, added, damaged, rewarded) = (
        total(|file| file.episodes),
        total(|file| file.added),
        total(|file| file.damaged),
        total(|file| file.rewarded),
    );
    if episodes == 0 {
        return Err(Fault::new("no episode was found").with_hint("see `snaffle import --help` for the formats").into());
    }
    let rewards: f64 = files.iter().map(|file| file.mean_reward.unwrap_or(0.0) * file.rewarded as f64).sum();
    let mean_reward = (rewarded > 0).then(|| rewards / rewarded as f64);
    if global.json {
        output::print_json(
            &json!({"episodes": episodes, "added": added, "damaged": damaged, "mean_reward": mean_reward, "files": files}),
        )?;
        return Ok(Status::Done);
    }
    let mean = |reward: Option<f64>| reward.map_or("-".into(), |reward| format!("{reward:.2}"));
    let row = |file: &Imported| {
        [
            file.file.clone(),
            file.format.into(),
            file.episodes.to_string(),
            file.added.to_string(),
            mean(file.mean_reward),
            file.damaged.to_string(),
        ]
    };
    let all =
        ["all".into(), String::new(), episodes.to_string(), added.to_string(), mean(mean_reward), damaged.to_string()];
    output::print(output::table(
        ["file", "format", "episodes", "new", "mean reward", "damaged"],
        files.iter().map(row).chain([all]),
    ))?;
    Ok(Status::Done)
}
