//! `snaffle history`: every candidate that was tried, and a way back to any of them.

use std::path::PathBuf;

use serde_json::{Value, json};
use snaffle_evolve::{diff, evolutions, replaced_harnesses};
use snaffle_runner::Fault;

use super::evolve::folder;
use crate::args::GlobalArgs;
use crate::exit::Status;
use crate::{output, stored};

#[derive(clap::Args)]
pub struct HistoryArgs {
    /// Show how this version differs from the one that it edits
    #[arg(id = "harness_version", value_name = "VERSION")]
    version: Option<String>,
    /// Write that version's files here
    #[arg(long, value_name = "DIR", requires = "harness_version")]
    out: Option<PathBuf>,
}

fn trials(evolution: &Value) -> impl Iterator<Item = &Value> {
    evolution["trials"].as_array().into_iter().flatten()
}

pub fn execute(args: &HistoryArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let store = if args.out.is_some() {
        stored::open_to_change(global)?
    } else {
        stored::open(global)?
    };
    let evolutions = evolutions(&store)?;
    let text = |value: &Value| output::plain(value.as_str().unwrap_or("-"));
    let Some(version) = &args.version else {
        let replaced = replaced_harnesses(&store)?;
        if global.json {
            return output::print_json(&json!({"evolutions": evolutions, "replaced": replaced}))
                .map(|()| Status::Done);
        }
        for evolution in &evolutions {
            output::print(format!(
                "{} on {}, from {}",
                text(&evolution["model"]),
                text(&evolution["env"]),
                text(&evolution["baseline"])
            ))?;
            for trial in trials(evolution) {
                let fate = if trial["kept"] == true {
                    "kept"
                } else {
                    "refused"
                };
                output::print(format!(
                    "  {:16}  {fate:7}  {}: {}",
                    text(&trial["version"]),
                    text(&trial["title"]),
                    text(&trial["reason"])
                ))?;
            }
            for result in evolution["results"].as_array().into_iter().flatten() {
                output::print(format!(
                    "  {:16}  {}",
                    text(&result["harness_version"]),
                    text(&result["verdict"])
                ))?;
            }
        }
        if !replaced.is_empty() {
            output::print("Replaced in a folder")?;
        }
        for earlier in &replaced {
            output::print(format!(
                "  {:16}  in {}, by {}",
                earlier.version,
                output::plain(&earlier.folder),
                earlier.by
            ))?;
        }
        return Ok(Status::Done);
    };
    let unknown = || {
        Fault::new(format!("the store has no harness {version}"))
            .with_hint("`snaffle history` lists the versions")
    };
    let harness = store
        .harness(version)
        .map_err(Fault::from)?
        .ok_or_else(unknown)?;
    if let Some(out) = &args.out {
        folder::replace(&store, out, &harness)?;
        output::note(format!("wrote {version} to {}", out.display()));
    }
    let parent = evolutions
        .iter()
        .flat_map(trials)
        .find(|trial| trial["version"] == *version)
        .and_then(|trial| trial["parent"].as_str());
    let before = parent
        .map(|parent| store.harness_files(parent))
        .transpose()
        .map_err(Fault::from)?
        .flatten();
    let diff = diff(&before.unwrap_or_default(), harness.files());
    match (global.json, &args.out) {
        (true, _) => {
            output::print_json(&json!({"version": version, "parent": parent, "diff": diff}))?
        }
        (false, None) => output::print(diff)?,
        (false, Some(_)) => {}
    }
    Ok(Status::Done)
}
