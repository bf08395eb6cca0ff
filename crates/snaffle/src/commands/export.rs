//! `snaffle export`: stored episodes, for other tools.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use serde_json::json;
use snaffle_logs::{to_atif, to_otlp};

use crate::args::GlobalArgs;
use crate::exit::Status;
use crate::output;
use crate::stored::{self, SelectArgs, task_of};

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
    #[command(flatten)]
    select: SelectArgs,
}

/// Text that a spreadsheet would run as a formula gets an apostrophe.
fn csv_cell(text: &str) -> String {
    let guard =
        if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) { "'" } else { "" };
    format!("\"{guard}{}\"", text.replace('"', "\"\""))
}

pub async fn execute(args: &ExportArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    anyhow::ensure!(args.endpoint.is_none() || args.format == Format::Otlp, "--endpoint needs --format otlp");
    let store = stored::open(global)?;
    let cannot_write = || format!("cannot write {}", args.out.clone().unwrap_or_default().display());
    let mut file = match &args.out {
        Some(folder) if args.format == Format::Atif => std::fs::create_dir_all(folder).map(|()| None),
        other => other.as_ref().map(std::fs::File::create).transpose(),
    }
    .with_context(cannot_write)?;
    let collector = args
        .endpoint
        .as_ref()
        .map(|url| {
            anyhow::Ok((
                snaffle_proxy::client_for(url).timeout(std::time::Duration::from_secs(30)).build()?,
                url.join("/v1/traces")?,
            ))
        })
        .transpose()?;
    let mut write = |name: &str, line: String| match (&mut file, &args.out, &collector) {
        (Some(file), ..) => writeln!(file, "{line}").with_context(cannot_write),
        (_, Some(folder), _) => std::fs::write(folder.join(format!("{name}.json")), line).with_context(cannot_write),
        (.., Some((client, url))) => {
            let sending = client.post(url.clone()).header("content-type", "application/json").body(line).send();
            let sent = tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(sending));
            sent.and_then(reqwest::Response::error_for_status)
                .map(drop)
                .map_err(reqwest::Error::without_url)
                .context("the collector did not take the trace")
        }
        _ => output::print(line),
    };
    if args.format == Format::Csv {
        write("", "episode,source,task,model,harness,reward,input_tokens,output_tokens,interventions,request".into())?;
    }
    let mut count = 0;
    args.select.visit(&store, |listed, conversations| {
        count += 1;
        for (place, episode) in conversations.iter().enumerate() {
            let name = if place == 0 { listed.id.0.to_string() } else { format!("{}-{}", listed.id.0, place + 1) };
            let transcript = &episode.transcript;
            let line = match args.format {
                Format::Atif => {
                    let extra = [
                        ("task", json!(task_of(listed))),
                        ("reward", json!(listed.reward)),
                        ("harness", json!(listed.harness)),
                    ];
                    to_atif(
                        &name,
                        &listed.model,
                        transcript,
                        extra.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
                    )
                    .to_string()
                }
                Format::Otlp => to_otlp(
                    &name,
                    &listed.model,
                    transcript,
                    listed.reward,
                    listed.started..listed.ended.unwrap_or(listed.started),
                )
                .to_string(),
                Format::Csv => {
                    let texts = [&listed.source, &task_of(listed), &listed.model, &listed.harness]
                        .map(|text| csv_cell(text))
                        .join(",");
                    let (reward, usage) =
                        (listed.reward.map(|reward| reward.to_string()).unwrap_or_default(), transcript.usage());
                    format!(
                        "{name},{texts},{reward},{},{},{},{}",
                        usage.input,
                        usage.output,
                        transcript.interventions().count(),
                        csv_cell(&episode.request)
                    )
                }
            };
            write(&name, line)?;
        }
        Ok(())
    })?;
    if global.json {
        output::print_json(&json!({"episodes": count}))?
    } else {
        output::note(format!("exported {count} episodes"))
    }
    Ok(Status::Done)
}
