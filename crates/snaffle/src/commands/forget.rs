//! `snaffle forget`: erase stored episodes.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use clap::ArgGroup;
use serde_json::json;
use snaffle_runner::Fault;
use snaffle_store::{EpisodeId, Listed, Selection, session_hash};

use crate::args::GlobalArgs;
use crate::exit::Status;
use crate::{output, stored};

#[derive(clap::Args)]
#[command(
    group = ArgGroup::new("which").required(true).multiple(true),
    after_help = "An episode must fit every flag that is given.\n\nExamples:\n  snaffle forget --episode 12\n  \
        snaffle forget --older-than 30 --source proxy --dry-run"
)]
pub struct ForgetArgs {
    /// Its number in reports and exports, or the value of its x-snaffle-episode header
    #[arg(long, group = "which", value_name = "N_OR_NAME")]
    episode: Option<String>,
    /// The value of a client's session header
    #[arg(long, group = "which", value_name = "NAME")]
    session: Option<String>,
    /// Those that have been idle for at least this long; 0 is all
    #[arg(long, group = "which", value_name = "DAYS", value_parser = days)]
    older_than: Option<Duration>,
    /// Only those from this source
    #[arg(long, value_parser = ["runner", "proxy", "import"])]
    source: Option<String>,
    /// Count them, and erase nothing
    #[arg(long)]
    dry_run: bool,
}

fn days(text: &str) -> Result<Duration, &'static str> {
    let days: u32 = text
        .trim_end_matches('d')
        .parse()
        .map_err(|_| "give a whole number of days")?;
    Ok(Duration::from_secs(24 * 3600) * days)
}

impl ForgetArgs {
    fn selection(&self) -> Selection {
        let mut selection = Selection::default();
        match self
            .episode
            .as_deref()
            .map(|episode| (episode, episode.parse::<u32>()))
        {
            Some((_, Ok(number))) => selection.episode = Some(EpisodeId(number.into())),
            Some((name, Err(_))) => selection.name = Some(name.to_owned()),
            None => {}
        }
        selection.session = self.session.as_deref().map(session_hash);
        selection.idle_for = self.older_than;
        selection.source.clone_from(&self.source);
        selection
    }
}

pub fn execute(args: &ForgetArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let store = stored::open_to_change(global)?;
    let selection = args.selection();
    let chosen: Vec<Listed> = store
        .episodes(&selection)
        .collect::<Result<_, _>>()
        .map_err(Fault::from)?;
    if chosen.is_empty() && args.older_than.is_none() {
        let message = format!("{} holds no such episode", store.dir().display());
        return Err(Fault::new(message)
            .with_hint("`snaffle export --format csv` lists the episodes")
            .into());
    }
    let mut relatives = Vec::new();
    if !args.dry_run && !chosen.is_empty() {
        relatives = store.forget(&selection).map_err(Fault::from)?.relatives;
        forget_quotations(store.dir(), &chosen)
            .context("the store's report or log still quotes them")?;
    }
    if global.json {
        output::print_json(
            &json!({"episodes": chosen.len(), "erased": !args.dry_run, "relatives": relatives}),
        )?;
        return Ok(Status::Done);
    }
    let verb = if args.dry_run {
        "would erase"
    } else {
        "erased"
    };
    output::print(format!(
        "{verb} {}",
        output::counted(chosen.len(), "episode")
    ))?;
    if !relatives.is_empty() {
        let numbers: Vec<String> = relatives
            .iter()
            .map(|episode| episode.0.to_string())
            .collect();
        output::print(format!(
            "retries or forks that begin with the same turns remain: {}",
            numbers.join(", ")
        ))?;
    }
    Ok(Status::Done)
}

/// The store's own report is removed, since `snaffle report` makes it again. Its log loses these episodes' lines.
fn forget_quotations(dir: &Path, episodes: &[Listed]) -> std::io::Result<()> {
    match std::fs::remove_file(dir.join("report.html")) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let path = dir.join("proxy.log");
    if !path.exists() {
        return Ok(());
    }
    let prefixes: Vec<&str> = episodes
        .iter()
        .filter_map(|episode| episode.name.as_deref()?.get(..8))
        .collect();
    let log = std::fs::read_to_string(&path)?;
    let is_kept = |line: &&str| !prefixes.iter().any(|prefix| line.contains(prefix));
    std::fs::write(
        &path,
        log.split_inclusive('\n')
            .filter(is_kept)
            .collect::<String>(),
    )
}
