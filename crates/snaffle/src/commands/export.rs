//! `snaffle export`: stored episodes, for other tools.

use std::path::PathBuf;

use anyhow::Context;
use serde_json::json;
use snaffle_evolve::Episode;
use snaffle_logs::{to_atif, to_otlp};
use snaffle_store::Listed;

use crate::args::GlobalArgs;
use crate::collector::Collector;
use crate::exit::Status;
use crate::output;
use crate::private_file::{self, PrivateFile};
use crate::stored::{self, Secrets, SelectArgs, task_of};

const CSV_HEADER: &str =
    "episode,source,task,model,harness,reward,input_tokens,output_tokens,interventions,request";

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum Format {
    /// Harbor's trajectory format: a folder with one file for each conversation
    Atif,
    /// One row for each episode
    Csv,
    /// OpenTelemetry traces with the GenAI conventions, as OTLP/JSON lines
    Otlp,
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  snaffle export --out trajectories\n  snaffle export --format otlp --endpoint http://localhost:4318"
)]
pub struct ExportArgs {
    #[arg(long, value_enum, default_value_t = Format::Atif)]
    format: Format,
    /// A folder for atif, else a file. By default, lines on stdout
    #[arg(long, value_name = "PATH", required_if_eq("json", "true"))]
    out: Option<PathBuf>,
    /// Send otlp traces to this collector, over HTTP
    #[arg(long, value_name = "URL", conflicts_with = "out")]
    endpoint: Option<reqwest::Url>,
    /// Keep API keys, private keys and passwords as they were stored
    #[arg(long)]
    unmasked: bool,
    #[command(flatten)]
    select: SelectArgs,
}

/// Text that a spreadsheet would run as a formula gets an apostrophe.
fn csv_cell(text: &str) -> String {
    let guard =
        if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) {
            "'"
        } else {
            ""
        };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}

fn csv_row(name: &str, listed: &Listed, episode: &Episode) -> String {
    let texts = [
        &listed.source,
        &task_of(listed),
        &listed.model,
        &listed.harness,
    ]
    .map(|text| csv_cell(text))
    .join(",");
    let reward = listed
        .reward
        .map(|reward| reward.to_string())
        .unwrap_or_default();
    let usage = episode.transcript.usage();
    let interventions = episode.transcript.interventions().count();
    format!(
        "{name},{texts},{reward},{},{},{interventions},{}",
        usage.input,
        usage.output,
        csv_cell(&episode.request)
    )
}

fn line(format: Format, name: &str, listed: &Listed, episode: &Episode) -> String {
    match format {
        Format::Atif => {
            let mut extra = serde_json::Map::new();
            extra.insert("task".into(), json!(task_of(listed)));
            extra.insert("reward".into(), json!(listed.reward));
            extra.insert("harness".into(), json!(listed.harness));
            if listed.has_gap {
                extra.insert("damaged".into(), json!(true));
            }
            to_atif(name, &listed.model, &episode.transcript, extra).to_string()
        }
        Format::Otlp => {
            let time = listed.started..listed.ended.unwrap_or(listed.started);
            to_otlp(
                name,
                &listed.model,
                &episode.transcript,
                listed.reward,
                time,
            )
            .to_string()
        }
        Format::Csv => csv_row(name, listed, episode),
    }
}

enum Destination {
    Stdout,
    File(PrivateFile),
    /// One file for each line.
    Folder(PathBuf),
    Collector(Collector),
}

impl Destination {
    fn open(args: &ExportArgs) -> anyhow::Result<Self> {
        Ok(match (&args.out, &args.endpoint) {
            (Some(folder), _) if args.format == Format::Atif => {
                snaffle_system::create_private_folder(folder)?;
                Self::Folder(folder.clone())
            }
            (Some(file), _) => Self::File(PrivateFile::create(file)?),
            (None, Some(url)) => Self::Collector(Collector::new(url)?),
            (None, None) => Self::Stdout,
        })
    }

    fn write(&mut self, name: &str, line: &str) -> anyhow::Result<()> {
        let line = output::printable(line);
        match self {
            Self::Stdout => output::print(line)?,
            Self::File(file) => file.append(&format!("{line}\n"))?,
            Self::Folder(folder) => {
                private_file::write(&folder.join(format!("{name}.json")), &line)?
            }
            Self::Collector(collector) => {
                tokio::task::block_in_place(|| {
                    tokio::runtime::Handle::current().block_on(collector.send(&line))
                })?;
            }
        }
        Ok(())
    }
}

pub async fn execute(args: &ExportArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    anyhow::ensure!(
        args.endpoint.is_none() || args.format == Format::Otlp,
        "--endpoint needs --format otlp"
    );
    let store = stored::open(global)?;
    let cannot_write = || match (&args.out, &args.endpoint) {
        (Some(path), _) => format!("cannot write {}", path.display()),
        (None, Some(_)) => "the collector did not take the trace".to_owned(),
        (None, None) => "cannot write to stdout".to_owned(),
    };
    let mut destination = Destination::open(args).with_context(cannot_write)?;
    if args.format == Format::Csv {
        destination
            .write("", CSV_HEADER)
            .with_context(cannot_write)?;
    }
    let secrets = if args.unmasked {
        Secrets::Kept
    } else {
        Secrets::Masked
    };
    let mut count = 0;
    args.select
        .visit(&store, secrets, |listed, conversations| {
            count += 1;
            for (place, episode) in conversations.iter().enumerate() {
                let name = if place == 0 {
                    listed.id.0.to_string()
                } else {
                    format!("{}-{}", listed.id.0, place + 1)
                };
                destination
                    .write(&name, &line(args.format, &name, listed, episode))
                    .with_context(cannot_write)?;
            }
            Ok(())
        })?;
    if let Destination::File(file) = destination {
        file.finish().with_context(cannot_write)?;
    }
    if global.json {
        output::print_json(&json!({"episodes": count}))?
    } else {
        output::note(format!("exported {count} episodes"))
    }
    Ok(Status::Done)
}
