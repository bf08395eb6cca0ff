//! `snaffle evolve`: search, certify, measure.

pub mod folder;
mod pace;
mod result;
pub mod stages;
pub mod verdict;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use snaffle_benchmarks::{load_harness, shipped_harness};
use snaffle_core::{Grant, mask_secrets};
use snaffle_evolve::{CommandProposer, Evolution, Measure, Miner, ModelProposer, Proposer, Reach};
use snaffle_model::{Loaded, Role};
use snaffle_runner::{Fault, read_text};

use self::stages::Finished;
use self::verdict::VerdictArgs;
use crate::args::{EnvArgs, GlobalArgs, ModelArgs, positive, warn_of_missing_grants};
use crate::exit::Status;
use crate::{output, plan};

const MAX_POLICY_BYTES: u64 = 1 << 20;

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
    /// The harness to start from and to beat. By default your own in --out, or else none
    #[arg(long)]
    harness: Option<String>,
    /// Who suggests edits: miner, codex, claude, model:MODEL or command:CMD
    #[arg(long, default_value = "miner")]
    proposer: String,
    /// Your written policy for the agent, for the proposer to read
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// The most tokens that a model proposer may spend
    #[arg(long, value_name = "N", default_value_t = 200_000)]
    proposer_tokens: u64,
    /// A file or folder that a command proposer may read, besides programs and its own settings
    #[arg(long, value_name = "PATH")]
    proposer_path: Vec<PathBuf>,
    /// An environment variable that a command proposer gets, besides its own and its provider's
    #[arg(long, value_name = "NAME")]
    proposer_variable: Vec<String>,
    /// The most bytes in the harness's files
    #[arg(long, value_name = "BYTES", default_value_t = Evolution::DEFAULT_MAX_BYTES)]
    max_size: usize,
    /// At the end, take out the new rules that earn nothing on the training tasks
    #[arg(long)]
    prune: bool,
    /// Only estimate its tokens, cost and time, and say what the tasks can prove. It may play three episodes
    #[arg(long)]
    plan: bool,
    /// The most training episodes to play
    #[arg(long, value_name = "EPISODES", default_value_t = Evolution::DEFAULT_BUDGET, value_parser = positive::<usize>())]
    budget: usize,
    /// The most training tasks to play one edit on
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
    #[command(flatten)]
    verdict: VerdictArgs,
}

/// The folder that a `--harness` names, unless it names a shipped one.
pub fn folder_of(harness: &str) -> Option<&Path> {
    shipped_harness(harness)
        .is_none()
        .then(|| Path::new(harness))
}

pub async fn execute(args: EvolveArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let evolution = prepare(&args, global).await?;
    let plan = evolution.plan()?;
    if args.plan {
        let tasks = evolution.train_tasks();
        let estimate = evolution
            .runner
            .estimate(&evolution.env, &evolution.baseline, &tasks, plan.episodes())
            .await;
        return plan::print(&plan, estimate, global);
    }
    output::note(plan::describe(&plan));

    let Finished { evolved, .. } = run(&args, &evolution).await?;
    args.verdict.markdown.write(|page| evolved.write(page))?;
    let printed = if global.json {
        output::print_json(&evolved)
    } else {
        output::print(evolved.text())
    };
    args.verdict
        .status(evolved.judged.verdict)
        .unless_unprinted(printed)
}

/// Finds what is wrong with the command before any episode is played.
async fn prepare(args: &EvolveArgs, global: &GlobalArgs) -> anyhow::Result<Evolution> {
    let env = args.env.load()?;
    let named_baseline = args.harness.as_deref().map(load_harness).transpose()?;
    let can_read =
        args.proposer.starts_with("model:") || CommandProposer::line_in(&args.proposer).is_some();
    if !can_read && args.proposer != "miner" {
        let hint = "use miner, codex, claude, model:MODEL or command:CMD";
        return Err(Fault::new("there is no such proposer")
            .with_hint(hint)
            .into());
    }
    if !can_read && args.policy.is_some() {
        let hint = "give --proposer codex, claude, model:MODEL or command:CMD";
        return Err(Fault::new("the miner cannot read a --policy")
            .with_hint(hint)
            .into());
    }
    let policy = args
        .policy
        .as_deref()
        .map(|path| read_text(path, MAX_POLICY_BYTES))
        .transpose()?;
    if !args.plan {
        folder::check_destination(&args.out)?;
        args.verdict.markdown.check()?;
    }

    let mut evolution = Evolution::new(env, args.model.runner(args.env.cast(), global).await?);
    evolution.baseline = Arc::new(match named_baseline {
        Some(harness) => harness,
        None => folder::starting_harness(&evolution.runner.store, &args.out)?,
    });
    evolution.policy = policy.map(|text| mask_secrets(&text).into_owned());
    evolution.budget = args.budget;
    evolution.search_tasks = args.search_tasks;
    evolution.references = !args.no_references;
    evolution.max_bytes = args.max_size;
    evolution.prune = args.prune;
    evolution.measure = if args.no_test {
        Measure::Nothing
    } else {
        args.limit.map_or(Measure::All, Measure::Sample)
    };
    args.verdict.apply(&mut evolution);
    evolution.check_splits()?;
    warn_of_missing_grants(&evolution.baseline, &evolution.runner.deployment.grants);
    Ok(evolution)
}

async fn run(args: &EvolveArgs, evolution: &Evolution) -> anyhow::Result<Finished> {
    let baseline_folder = args
        .harness
        .as_deref()
        .map_or(Some(args.out.as_path()), folder_of);
    if evolution
        .runner
        .deployment
        .grants
        .contains(&Grant::EditSource)
    {
        let line = CommandProposer::line_in(&args.proposer)
            .context("--grant edit-source needs --proposer codex, claude or command:CMD")?;
        let proposer = command_proposer(line, args, evolution).await?;
        return stages::evolve_source(evolution, &proposer, &args.out, baseline_folder).await;
    }
    let mut proposer = load_proposer(args, evolution).await?;
    stages::evolve(evolution, proposer.as_mut(), &args.out, baseline_folder).await
}

async fn load_proposer(
    args: &EvolveArgs,
    evolution: &Evolution,
) -> Result<Box<dyn Proposer>, Fault> {
    if let Some(line) = CommandProposer::line_in(&args.proposer) {
        return Ok(Box::new(command_proposer(line, args, evolution).await?));
    }
    Ok(match args.proposer.strip_prefix("model:") {
        Some(spec) => {
            let runner = &evolution.runner;
            // An embedded model must not be in memory twice.
            let model = if spec == args.model.model
                && spec.starts_with("local:")
                && runner.remote.is_none()
            {
                Loaded {
                    model: runner.deployment.model.clone(),
                    name: runner.model_name().to_owned(),
                }
            } else {
                runner.loader.load(spec, Role::Proposer).await?
            };
            Box::new(ModelProposer::new(
                runner.for_asking(model),
                args.proposer_tokens,
            ))
        }
        None => Box::new(Miner::default()),
    })
}

async fn command_proposer(
    line: &str,
    args: &EvolveArgs,
    evolution: &Evolution,
) -> Result<CommandProposer, Fault> {
    let mut private = evolution.env.private_paths();
    private.extend(args.env.data.clone());
    // An earlier result in the output folder names test tasks.
    private.push(args.out.clone());
    let reach = Reach {
        private,
        paths: args.proposer_path.clone(),
        variables: args.proposer_variable.clone(),
        may_run_unconfined: evolution
            .runner
            .deployment
            .grants
            .contains(&Grant::Unconfined),
    };
    let extras = [(
        "hooks.d.ts".to_owned(),
        snaffle_hooks::DECLARATIONS.to_owned(),
    )]
    .into();
    let proposer =
        CommandProposer::new(line, evolution.runner.store.clone(), reach, extras).await?;
    if proposer.sandbox().is_none() {
        output::warn(
            "there is no sandbox, so the proposer could read the tasks and change your files",
        );
    }
    if evolution
        .runner
        .loader
        .meter
        .as_ref()
        .is_some_and(|meter| meter.max_cost.is_some())
    {
        output::warn(
            "a command proposer pays its own provider, which --max-cost cannot see; use its own limit",
        );
    }
    Ok(proposer.with_snaffle(crate::OWN_COMMAND.get().cloned().unwrap_or_default()))
}
