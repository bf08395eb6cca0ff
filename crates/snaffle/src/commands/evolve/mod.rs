//! `snaffle evolve`: search, certify, measure.

mod result;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use snaffle_evolve::{Evolution, Miner, Notice, Paired, Proposer};
use snaffle_rollout::{Fault, Outcome, check_harness_destination, load_harness, write_harness};

pub use self::result::{Evolved, Test};
use crate::args::{EnvArgs, GlobalArgs, ModelArgs, positive, warn_of_missing_grants};
use crate::exit::Status;
use crate::output;

/// Written beside the harness's files, and no part of its version.
const RECORD: &str = "evolution.json";

#[derive(clap::Args)]
pub struct EvolveArgs {
    #[command(flatten)]
    env: EnvArgs,
    #[command(flatten)]
    model: ModelArgs,
    /// Where to write the evolved harness
    #[arg(long, value_name = "DIR", default_value = "harness")]
    out: PathBuf,
    /// The harness to start from and to beat
    #[arg(long, default_value = "none")]
    harness: String,
    /// Who suggests edits: miner
    #[arg(long, default_value = "miner")]
    proposer: String,
    /// The most training episodes to play
    #[arg(long, value_name = "EPISODES", default_value_t = Evolution::DEFAULT_BUDGET, value_parser = positive::<usize>())]
    budget: usize,
    /// How many training tasks to compare edits on
    #[arg(long, value_name = "N", default_value_t = Evolution::DEFAULT_SEARCH_TASKS, value_parser = positive::<usize>())]
    search_tasks: usize,
    /// Learn only from the model's own successes, even where tasks have reference solutions
    #[arg(long)]
    no_references: bool,
    /// Measure on a fixed, stratified sample of this many test tasks
    #[arg(long, value_name = "N", value_parser = positive::<usize>())]
    limit: Option<usize>,
    /// Leave the test tasks unplayed, to keep them for a later candidate
    #[arg(long, conflicts_with = "limit")]
    no_test: bool,
}

/// Which test tasks to measure the result on.
#[derive(Clone, Copy)]
pub enum Measure {
    Nothing,
    Tasks(Option<usize>),
}

pub async fn execute(args: EvolveArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let env = args.env.load()?;
    let baseline = Arc::new(load_harness(&args.harness)?);
    let mut proposer = load_proposer(&args.proposer)?;
    check_harness_destination(&args.out)?;

    let mut evolution = Evolution::new(env, args.model.runner(global).await?);
    warn_of_missing_grants(&baseline, &evolution.runner.grants);
    evolution.baseline = baseline;
    evolution.budget = args.budget;
    evolution.search_tasks = args.search_tasks;
    evolution.references = !args.no_references;
    let measure = if args.no_test { Measure::Nothing } else { Measure::Tasks(args.limit) };

    let (evolved, _) = evolve(&evolution, proposer.as_mut(), &args.out, measure).await?;
    if global.json {
        output::print_json(&evolved)?
    } else {
        output::print(&evolved)?
    }
    Ok(Status::Done)
}

fn load_proposer(name: &str) -> Result<Box<dyn Proposer>, Fault> {
    match name {
        "miner" => Ok(Box::new(Miner::default())),
        _ => Err(Fault::new(format!("there is no proposer `{name}`")).with_hint("use --proposer miner")),
    }
}

/// All three stages. Also gives each test task's outcomes, before and after.
pub async fn evolve(
    evolution: &Evolution,
    proposer: &mut dyn Proposer,
    out: &Path,
    measure: Measure,
) -> anyhow::Result<(Evolved, Vec<(Outcome, Outcome)>)> {
    let started = Instant::now();
    output::note("Searching on training tasks.");
    let search = evolution.search(proposer, &mut announce).await?;
    write_harness(&search.harness, out)?;
    // An earlier run's verdict must not stand beside this candidate if the run is cut short.
    let record = out.join(RECORD);
    let save =
        |text: String| std::fs::write(&record, text).with_context(|| format!("cannot write {}", record.display()));
    save("{\"verdict\": \"not_proven\"}\n".into())?;

    output::note("Certifying on confirm tasks.");
    let certificate = evolution.certify(&search.harness).await?;
    let (before, after) = match measure {
        Measure::Nothing => Default::default(),
        Measure::Tasks(limit) => {
            output::note("Measuring on test tasks.");
            evolution.measure(&search.harness, limit).await?
        }
    };
    let evolved = Evolved {
        verdict: certificate.verdict,
        test: Test::from(Paired::of(&before, &after)),
        env: evolution.env.name().to_owned(),
        model: evolution.runner.model.name().to_owned(),
        grants: evolution.runner.grants.iter().copied().collect(),
        out: out.display().to_string(),
        harness_version: search.harness.version().to_owned(),
        seconds: started.elapsed().as_secs(),
        search,
        certificate,
    };
    save(serde_json::to_string_pretty(&evolved)? + "\n")?;
    Ok((evolved, before.into_iter().zip(after).collect()))
}

fn announce(notice: Notice<'_>) {
    match notice {
        Notice::Diagnosed { episodes, causes } => {
            let failed: usize = causes.values().sum();
            output::note(format!("  {failed} of {episodes} fail at the start{}", result::by_cause(causes)));
        }
        Notice::Solutions { count, origin } => output::note(format!("  learning from {count} {origin}")),
        Notice::Tried(trial) => output::note(format!("  {}", result::trial_line(trial))),
        _ => {}
    }
}
