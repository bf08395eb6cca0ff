//! `snaffle evolve`: search, certify, measure.

mod result;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use snaffle_core::Grant;
use snaffle_evolve::{
    CommandProposer, Evolution, Miner, ModelProposer, Notice, Objective, Paired, Plan, Proposer, Search,
};
use snaffle_rollout::{Fault, Outcome, Runner, check_harness_destination, load_harness, load_model, write_harness};

pub use self::result::{Evolved, Test};
use crate::args::{EnvArgs, GlobalArgs, ModelArgs, positive, warn_of_missing_grants};
use crate::exit::Status;
use crate::output;

/// Written beside the harness's files, and no part of its version.
const RECORD: &str = "evolution.json";
const PATCH: &str = "source.patch";

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  snaffle evolve --env suite.toml --model qwen3:4b@http://localhost:11434/v1 --out my-harness"
)]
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
    /// Who suggests edits: miner, model:MODEL or command:CMD
    #[arg(long, default_value = "miner")]
    proposer: String,
    /// The most tokens that a model proposer may spend
    #[arg(long, value_name = "N", default_value_t = 200_000)]
    proposer_tokens: u64,
    /// What to improve. `cost` wants fewer tokens, with success within 10 points
    #[arg(long, value_parser = ["success", "cost"], default_value = "success")]
    objective: String,
    /// The most bytes in the harness's files
    #[arg(long, value_name = "BYTES", default_value_t = Evolution::DEFAULT_MAX_BYTES)]
    max_size: usize,
    /// At the end, take out the new rules that earn nothing on the training tasks
    #[arg(long)]
    prune: bool,
    /// Only say how many episodes it may take, and what the tasks can prove
    #[arg(long)]
    plan: bool,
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
    if args.proposer != "miner" && !["model:", "command:"].iter().any(|kind| args.proposer.starts_with(kind)) {
        return Err(Fault::new("there is no such proposer").with_hint("use miner, model:MODEL or command:CMD").into());
    }
    if !args.plan {
        check_harness_destination(&args.out)?;
    }

    // A plan should not wait for a download.
    let model = if args.plan { "idle" } else { &args.model.model };
    let mut evolution = Evolution::new(env, args.model.runner.build(model, args.env.cast(), global).await?);
    evolution.objective = if args.objective == "cost" { Objective::Cost } else { Objective::Success };
    (evolution.max_bytes, evolution.prune) = (args.max_size, args.prune);
    warn_of_missing_grants(&baseline, &evolution.runner.grants);
    evolution.baseline = baseline;
    evolution.budget = args.budget;
    evolution.search_tasks = args.search_tasks;
    evolution.references = !args.no_references;
    let measure = if args.no_test { Measure::Nothing } else { Measure::Tasks(args.limit) };

    let plan = evolution.plan(if args.no_test { Some(0) } else { args.limit });
    match (args.plan, global.json) {
        (true, true) => return output::print_json(&plan).map(|()| Status::Done),
        (true, false) => return output::print(describe(&plan)).map(|()| Status::Done),
        (false, _) => output::note(describe(&plan)),
    }
    let (evolved, _) = if evolution.runner.grants.contains(&Grant::EditSource) {
        let line =
            args.proposer.strip_prefix("command:").context("--grant edit-source needs --proposer command:CMD")?;
        let started = Instant::now();
        let (search, edited, patch) =
            evolution.search_source(&command_proposer(line, &args, &evolution).await?, &mut announce).await?;
        write_harness(&search.harness, &args.out)?;
        let path = args.out.join(PATCH);
        std::fs::write(&path, patch).with_context(|| format!("cannot write {}", path.display()))?;
        output::note(format!("The patch is in {}. Apply it in the source folder with `patch -p1`.", path.display()));
        prove(&edited, search, &args.out, measure, started).await?
    } else {
        evolve(&evolution, load_proposer(&args, &evolution).await?.as_mut(), &args.out, measure).await?
    };
    if global.json {
        output::print_json(&evolved)?
    } else {
        output::print(&evolved)?
    }
    Ok(Status::Done)
}

fn describe(Plan { search, certify, measure, confirm_tasks, fewest_tasks, provable_points, .. }: &Plan) -> String {
    let reach = match provable_points {
        Some(points) => format!("can prove a gain of about {points} points or more"),
        None => format!("are too few to certify anything: that takes {fewest_tasks}"),
    };
    format!(
        "At most {search} episodes to search, {certify} to certify and {measure} to measure. The {confirm_tasks} confirm tasks {reach}."
    )
}

async fn load_proposer(args: &EvolveArgs, evolution: &Evolution) -> Result<Box<dyn Proposer>, Fault> {
    Ok(match args.proposer.split_once(':') {
        Some(("model", spec)) => {
            let is_loaded = spec == args.model.model && evolution.runner.remote.is_none();
            let model = if is_loaded { evolution.runner.model.clone() } else { load_model(spec).await? };
            Box::new(ModelProposer::new(Runner { model, ..evolution.runner.clone() }, args.proposer_tokens))
        }
        Some((_, line)) => Box::new(command_proposer(line, args, evolution).await?),
        None => Box::new(Miner::default()),
    })
}

async fn command_proposer(line: &str, args: &EvolveArgs, evolution: &Evolution) -> Result<CommandProposer, Fault> {
    // An earlier result in the output folder names test tasks.
    let private =
        evolution.env.private_paths().into_iter().chain(args.env.data.clone()).chain([args.out.clone()]).collect();
    let extras = [("hooks.d.ts".to_owned(), snaffle_hooks::DECLARATIONS.to_owned())].into();
    let proposer = CommandProposer::new(line, evolution.runner.store.clone(), private, extras).await?;
    let proposer = proposer.with_snaffle(crate::OWN_COMMAND.get().cloned().unwrap_or_default());
    if !proposer.is_confined() {
        output::warn("bubblewrap is missing or cannot run, so the proposer could read the tasks file and the store");
    }
    Ok(proposer)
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
    prove(evolution, search, out, measure, started).await
}

async fn prove(
    evolution: &Evolution,
    search: Search,
    out: &Path,
    measure: Measure,
    started: Instant,
) -> anyhow::Result<(Evolved, Vec<(Outcome, Outcome)>)> {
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
    let Evolved { verdict, harness_version, test, certificate, search, .. } = &evolved;
    let result = serde_json::json!({"verdict": verdict, "harness_version": harness_version, "test": test, "certificate": certificate, "audit": search.audit});
    evolution.record(&serde_json::json!({"result": result}))?;
    // The result is safe by now, so a report that cannot be written must not take it away.
    let report = evolution.runner.store.dir().join("report.html");
    match crate::report::write(&evolution.runner.store, None, &report) {
        Ok(()) => output::note(format!("The report is in {}.", report.display())),
        Err(error) => output::warn(format!("{error:#}")),
    }
    Ok((evolved, before.into_iter().zip(after).collect()))
}

fn announce(notice: Notice<'_>) {
    match notice {
        Notice::Diagnosed { episodes, causes } => {
            let failed: usize = causes.values().sum();
            output::note(format!("  {failed} of {episodes} fail at the start{}", result::by_cause(causes)));
        }
        Notice::Solving { done, total } => {
            output::note(format!("  playing reference solutions: {done}/{total} (--no-references does without them)"))
        }
        Notice::Solutions { count, origin } => output::note(format!("  learning from {count} {origin}")),
        Notice::Drifted(drifts) => {
            drifts.iter().for_each(|drift| output::note(format!("  mending {} ({})", drift.rule, drift.reason)))
        }
        Notice::Unseen => output::warn(crate::args::UNSEEN),
        Notice::Tried(trial) => output::note(format!("  {}", result::trial_line(trial))),
        _ => {}
    }
}
