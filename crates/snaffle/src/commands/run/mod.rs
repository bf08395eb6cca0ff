//! `snaffle run`: one model, one harness, some tasks.

mod summary;

use std::sync::Arc;
use std::time::Instant;

use snaffle_benchmarks::load_harness;
use snaffle_core::Harness;
use snaffle_runner::{Ending, Environment, Fault, Outcome, Task, play_reference, sample};

use self::summary::{Heading, Summary};
use crate::args::{
    EnvArgs, GlobalArgs, ModelArgs, SplitArg, note_account, positive, warn_of_drift,
    warn_of_missing_grants,
};
use crate::exit::Status;
use crate::{output, show};

/// The control that plays each task's reference solution.
const REFERENCE: &str = "reference";

#[derive(clap::Args)]
#[command(
    after_help = "Two controls can stand in for a model: `--model reference` plays each task's known \
                        solution, and `--model idle` never calls a tool."
)]
pub struct RunArgs {
    #[command(flatten)]
    env: EnvArgs,
    #[command(flatten)]
    model: ModelArgs,
    /// none, a shipped name or a folder
    #[arg(long, default_value = "none")]
    harness: String,
    /// Which tasks to run
    #[arg(long, value_enum, default_value_t = SplitArg::Test)]
    split: SplitArg,
    /// Run only a fixed, stratified sample of this many tasks
    #[arg(long, value_name = "N", value_parser = positive::<usize>())]
    limit: Option<usize>,
    /// Run only the tasks of these ids, whatever their split
    #[arg(long, value_name = "ID", conflicts_with_all = ["split", "limit"])]
    task: Vec<String>,
    /// How many times to play each task
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = positive::<u32>())]
    trials: u32,
    /// The number of the first trial, which is also its seed
    #[arg(long, value_name = "N", default_value_t = 0)]
    trial: u32,
    /// Print the first N episodes
    #[arg(long, value_name = "N", default_value_t = 0)]
    show: usize,
    /// Only estimate the tokens, cost and time. It may play three episodes
    #[arg(long)]
    plan: bool,
}

pub async fn execute(args: RunArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let env = args.env.load()?;
    let harness = Arc::new(load_harness(&args.harness)?);
    let (tasks, split) = match args.task.as_slice() {
        [] => (
            sample(env.as_ref(), args.split.split(), args.limit),
            format!("{:?}", args.split).to_lowercase(),
        ),
        ids => (tasks_named(env.as_ref(), ids)?, "chosen".to_owned()),
    };
    if tasks.is_empty() {
        return Err(
            Fault::new(format!("{} has no tasks in that split", env.name()))
                .with_hint("try --split all")
                .into(),
        );
    }

    if args.plan {
        let runner = args.model.runner(args.env.cast(), global).await?;
        let estimate = runner
            .estimate(&env, &harness, &tasks, tasks.len() * args.trials as usize)
            .await?;
        return crate::plan::print_estimate(&estimate, global);
    }

    let started = Instant::now();
    let Played {
        model,
        outcomes,
        reused_replies,
    } = match args.model.model.as_str() {
        REFERENCE => Played {
            model: REFERENCE.to_owned(),
            outcomes: play_references(&args, env.as_ref(), &tasks).await?,
            reused_replies: 0,
        },
        _ => play_trials(&args, global, &env, &harness, &tasks).await?,
    };
    warn_of_trouble(&outcomes);
    let drift = warn_of_drift(&harness, &model, &outcomes);

    for outcome in outcomes.iter().take(args.show) {
        let episode = format!("{}\n", show::episode(outcome));
        if global.json {
            output::note(episode)
        } else {
            output::print(episode)?
        }
    }
    let heading = Heading {
        env: env.name().to_owned(),
        split,
        control: [REFERENCE, "idle"].contains(&args.model.model.as_str()),
        model,
        grants: args.model.runner.deployment.grant.clone(),
        reused_replies,
        cost: outcomes.iter().map(|outcome| outcome.cost).sum(),
        spent: crate::spending::spent(),
        drift,
        notes: env.notes(),
        harness: args.harness,
        harness_version: harness.version().to_owned(),
    };
    let summary = Summary::new(heading, &outcomes, started.elapsed());
    if global.json {
        output::print_json(&summary)?
    } else {
        output::print(summary)?
    }
    Ok(if Outcome::only_errors(&outcomes).is_some() {
        Status::CheckFailed
    } else {
        Status::Done
    })
}

fn tasks_named(env: &dyn Environment, ids: &[String]) -> Result<Vec<Task>, Fault> {
    if let Some(unknown) = ids
        .iter()
        .find(|id| !env.tasks().iter().any(|task| task.id == **id))
    {
        return Err(
            Fault::new(format!("{} has no task `{unknown}`", env.name()))
                .with_hint("`run --model idle --split all --json` lists the ids"),
        );
    }
    Ok(env
        .tasks()
        .iter()
        .filter(|task| ids.contains(&task.id))
        .cloned()
        .collect())
}

struct Played {
    model: String,
    /// One trial after another.
    outcomes: Vec<Outcome>,
    reused_replies: usize,
}

async fn play_trials(
    args: &RunArgs,
    global: &GlobalArgs,
    env: &Arc<dyn Environment>,
    harness: &Arc<Harness>,
    tasks: &[Task],
) -> Result<Played, Fault> {
    let mut runner = args.model.runner(args.env.cast(), global).await?;
    warn_of_missing_grants(harness, &runner.deployment.grants);
    let is_greedy = match runner.deployment.overrides.temperature {
        Some(temperature) => temperature == 0.0,
        None => {
            env.agent(&tasks[0]).is_none()
                && runner.deployment.abilities().await.is_asked_greedily()
        }
    };
    if args.trials > 1 && is_greedy {
        output::warn("trials at temperature 0 mostly repeat each other; give a --temperature");
    }
    let mut outcomes = Vec::new();
    for trial in (args.trial..=u32::MAX).take(args.trials as usize) {
        runner.trial = trial;
        let label = if args.trials > 1 {
            format!("{} trial {trial}", env.name())
        } else {
            env.name().to_owned()
        };
        outcomes.extend(runner.run(&label, env, harness, tasks).await?);
    }
    note_account(&runner);
    Ok(Played {
        model: runner.model_name().to_owned(),
        outcomes,
        reused_replies: runner.account().reused_replies(),
    })
}

async fn play_references(
    args: &RunArgs,
    env: &dyn Environment,
    tasks: &[Task],
) -> Result<Vec<Outcome>, Fault> {
    if args.harness != "none" || args.trials > 1 {
        return Err(
            Fault::new("the reference control plays once, with no harness")
                .with_hint("leave out --harness and --trials"),
        );
    }
    let mut outcomes = Vec::new();
    for task in tasks {
        outcomes.extend(play_reference(env, task).await?);
    }
    if outcomes.len() < tasks.len() {
        output::warn(format!(
            "{} left out for want of a reference solution",
            output::counted(tasks.len() - outcomes.len(), "task")
        ));
    }
    Ok(outcomes)
}

fn warn_of_trouble(outcomes: &[Outcome]) {
    if !outcomes.is_empty() && outcomes.iter().all(Outcome::is_unseen) {
        output::warn(crate::args::UNSEEN);
    }
    let mut crashes = outcomes.iter().filter_map(|outcome| match &outcome.ending {
        Ending::Crashed(cause) => Some((&outcome.task.id, cause)),
        _ => None,
    });
    if let Some((task, cause)) = crashes.next() {
        output::warn(format!(
            "the agent crashed in {} of {} episodes, which count as failures\n  {task}: {cause}",
            crashes.count() + 1,
            outcomes.len()
        ));
    }
    let mut errors = outcomes.iter().filter_map(|outcome| match &outcome.ending {
        Ending::Error(message) => Some((&outcome.task.id, message)),
        _ => None,
    });
    if let Some((task, message)) = errors.next() {
        output::warn(format!(
            "{} of {} episodes ended in an error and are not scored; the same command retries them\n  {task}: {message}",
            errors.count() + 1,
            outcomes.len()
        ));
    }
}
