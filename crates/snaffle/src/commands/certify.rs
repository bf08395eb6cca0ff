//! `snaffle certify`: a verdict on a harness that was written without these tasks.

use std::sync::Arc;
use std::time::Instant;

use snaffle_benchmarks::load_harness;
use snaffle_evolve::Evolution;
use snaffle_runner::Fault;

use super::evolve::folder::{self, Ancestry};
use super::evolve::folder_of;
use super::evolve::stages::keep_result;
use super::evolve::verdict::{Judged, VerdictArgs};
use crate::args::{EnvArgs, GlobalArgs, ModelArgs, warn_of_missing_grants};
use crate::exit::Status;
use crate::page::Page;
use crate::{output, plan};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  snaffle certify --env suite.toml --model qwen3:4b@http://localhost:11434/v1 --harness my-harness"
)]
pub struct CertifyArgs {
    #[command(flatten)]
    env: EnvArgs,
    #[command(flatten)]
    model: ModelArgs,
    /// The harness to judge: a shipped name or a folder
    #[arg(long)]
    harness: String,
    /// The harness that it must beat
    #[arg(long, default_value = "none")]
    baseline: String,
    /// Only estimate its tokens, cost and time, and say what the tasks can prove. It may play three episodes
    #[arg(long)]
    plan: bool,
    #[command(flatten)]
    verdict: VerdictArgs,
}

pub async fn execute(args: CertifyArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let env = args.env.load()?;
    let harness = Arc::new(load_harness(&args.harness)?);
    let baseline = Arc::new(load_harness(&args.baseline)?);
    if harness.version() == baseline.version() {
        return Err(Fault::new("the harness is the baseline")
            .with_hint("name another with --harness")
            .into());
    }
    args.verdict.markdown.check()?;
    let mut evolution = Evolution::new(env, args.model.runner(args.env.cast(), global).await?);
    evolution.baseline = baseline;
    args.verdict.apply(&mut evolution);
    warn_of_missing_grants(&harness, &evolution.runner.deployment.grants);

    let folder = folder_of(&args.harness);
    let trained_on = folder.map(Ancestry::read).unwrap_or_default().trained_on;
    let tasks = evolution.unseen_tasks(&harness, &trained_on)?;
    let left_out = evolution.env.tasks().len() - tasks.len();
    if tasks.is_empty() {
        return Err(Fault::new("the harness was evolved on all of these tasks")
            .with_hint("judge it on others")
            .into());
    }
    if left_out > 0 {
        output::note(format!(
            "Leaving out the {} that it was evolved on.",
            output::counted(left_out, "task")
        ));
    }
    let plan = evolution.plan_for(&tasks)?;
    if args.plan {
        let estimate = evolution
            .runner
            .estimate(&evolution.env, &evolution.baseline, &tasks, plan.episodes())
            .await;
        return plan::print(&plan, estimate, global);
    }
    output::note(plan::describe(&plan));

    let started = Instant::now();
    let certificate = evolution.certify_on(&harness, &tasks).await?;
    let test = certificate.first_trial.clone();
    let judged = Judged::new(
        &evolution,
        &harness,
        certificate,
        test,
        started.elapsed().as_secs(),
    )
    .await;
    crate::args::note_account(&evolution.runner);
    keep_result(&evolution, &judged, serde_json::Value::Null)?;
    if let Some(folder) = folder {
        let ancestry = Ancestry {
            harness_version: harness.version().to_owned(),
            started_from: None,
            trained_on,
        };
        // The verdict is in the store by now, so a folder that is read-only must not take it away.
        if let Err(error) =
            folder::write_record(&evolution.runner.store, folder, &judged, &ancestry)
        {
            output::warn(format!("the certificate is not in the folder: {error:#}"));
        }
    }

    let write = |page: &mut Page| {
        judged.write_heading(page);
        judged.write_verdict(page, "tasks");
    };
    args.verdict.markdown.write(write)?;
    let printed = if global.json {
        output::print_json(&judged)
    } else {
        let mut page = Page::default();
        write(&mut page);
        output::print(page.finish())
    };
    args.verdict
        .status(judged.verdict)
        .unless_unprinted(printed)
}
