//! `snaffle compare`: deployments side by side, which may differ in their harness, their model or their agent.

mod summary;

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::json;
use snaffle_benchmarks::load_harness;
use snaffle_core::Harness;
use snaffle_evolve::{Comparison, Contender, DEFAULT_HARM_WEIGHT, Findings};
use snaffle_runner::{Environment, Fault, Runner, Split, Task, sample};
use snaffle_store::Store;

use super::evolve::verdict::HarmArgs;
use super::evolve::{folder, folder_of};
use crate::args::{EnvArgs, GlobalArgs, RunnerArgs, SplitArg, positive, warn_of_missing_grants};
use crate::exit::Status;
use crate::page::{MarkdownArgs, Page};
use crate::{output, spending};

#[derive(clap::Args)]
#[command(after_help = "\
Exits with status 1 if the score is significantly worse than the baseline's, if wrong writes rise significantly, or if \
too little ran to tell.

Examples:
  snaffle compare --env suite.toml --harness my-harness --model A@URL --model B@URL --ablate
  snaffle compare --env suite.toml --model NEW@URL --baseline-model OLD@URL
  snaffle compare --env suite.toml --model A@URL --baseline-env ../main/suite.toml")]
pub struct CompareArgs {
    #[command(flatten)]
    env: EnvArgs,
    /// Give it once for each model
    #[arg(long, required = true)]
    model: Vec<String>,
    /// Give it once for each harness. By default, the baseline's
    #[arg(long)]
    harness: Vec<String>,
    /// The baseline's harness
    #[arg(long, default_value = "none")]
    baseline: String,
    /// The baseline's model, if it is not each --model
    #[arg(long, value_name = "MODEL")]
    baseline_model: Option<String>,
    /// The baseline's suite, for another version of the agent. Give it once for each --env
    #[arg(long, value_name = "ENV")]
    baseline_env: Vec<String>,
    /// Which tasks to run. By default `test`, and with it `confirm` in a small suite that names no splits
    #[arg(long, value_enum)]
    split: Option<SplitArg>,
    /// Run only a fixed, stratified sample of this many tasks
    #[arg(long, value_name = "N", value_parser = positive::<usize>())]
    limit: Option<usize>,
    /// How many times to play each task
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=100))]
    trials: u32,
    /// Take each layer and each rule out of the last harness
    #[arg(long)]
    ablate: bool,
    /// Take out only the layers
    #[arg(long, conflicts_with = "ablate")]
    ablate_layers: bool,
    /// Also run the baseline twice, plain retrying at equal budget, and an idle model
    #[arg(long)]
    controls: bool,
    /// Add switches to the last harness's folder that turn each rule off for the models that it harms
    #[arg(long, requires = "ablate")]
    write_switches: bool,
    /// Only estimate the tokens, cost and time, without ablations and controls. It may play three episodes
    #[arg(long)]
    plan: bool,
    #[command(flatten)]
    harm: HarmArgs,
    #[command(flatten)]
    markdown: MarkdownArgs,
    #[command(flatten)]
    runner: RunnerArgs,
}

struct NamedHarness {
    name: String,
    harness: Arc<Harness>,
}

/// One environment in its two versions, which may be the same, and the tasks to play in both.
struct Setting {
    env: Arc<dyn Environment>,
    baseline_env: Arc<dyn Environment>,
    tasks: Vec<Task>,
}

pub async fn execute(args: CompareArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let baseline = NamedHarness::load(&args.baseline)?;
    let candidates = args.candidates()?;
    let last = &candidates[candidates.len() - 1];
    let switched_folder = match folder_of(&last.name) {
        None if args.write_switches => {
            return Err(Fault::new("--write-switches needs a harness folder").into());
        }
        folder if args.write_switches => folder,
        _ => None,
    };
    if args.plan {
        return plan(&args, &baseline, candidates.len(), global).await;
    }
    args.markdown.check()?;
    let settings = args.settings()?;
    let removed_tasks: Vec<String> = settings.iter().flat_map(Setting::removed_tasks).collect();
    let findings = compare(&args, &settings, &baseline, &candidates, global).await?;

    let switches = findings.switches(&last.harness);
    let document = json!({
        "passed": findings.passes(),
        "cells": findings.cells,
        "regressions": findings.regressions().count(),
        "removed_tasks": removed_tasks,
        "switches": switches,
        "spent": spending::spent(),
        "grants": args.runner.deployment.grant,
    });
    let store = Store::open(&global.store).map_err(Fault::from)?;
    store
        .append_ledger(crate::report::COMPARISONS, &document)
        .map_err(Fault::from)?;
    if let Some(path) = switched_folder
        && !switches.is_empty()
    {
        // The folder may have been edited while the episodes ran.
        let switched = load_harness(&last.name)?
            .extended(&switches.join("\n"))
            .map_err(Fault::new)?;
        folder::replace(&store, path, &switched)?;
        output::note(format!(
            "wrote {} switches to {}; they were chosen on these tasks, so prove them on others",
            switches.len(),
            last.name
        ));
    }

    let write = |page: &mut Page| {
        summary::write(
            page,
            &findings,
            &args.runner.deployment.grant,
            &removed_tasks,
        )
    };
    args.markdown.write(write)?;
    let printed = if global.json {
        output::print_json(&document)
    } else {
        let mut page = Page::default();
        write(&mut page);
        output::print(page.finish())
    };
    let status = if findings.passes() {
        Status::Done
    } else {
        Status::CheckFailed
    };
    status.unless_unprinted(printed)
}

async fn plan(
    args: &CompareArgs,
    baseline: &NamedHarness,
    candidates: usize,
    global: &GlobalArgs,
) -> anyhow::Result<Status> {
    let settings = args.settings()?;
    let mut estimates = Vec::new();
    for model in &args.model {
        let runner = args.runner.build(model, args.env.cast(), global).await?;
        let baseline_runner = args.baseline_runner(&runner, global).await?;
        for Setting {
            env,
            baseline_env,
            tasks,
        } in &settings
        {
            for (runner, env, arms) in [
                (&baseline_runner, baseline_env, 1),
                (&runner, env, candidates),
            ] {
                let episodes = arms * tasks.len() * args.trials as usize;
                estimates.push(
                    runner
                        .estimate(env, &baseline.harness, tasks, episodes)
                        .await?,
                );
            }
        }
    }
    let total = estimates
        .into_iter()
        .reduce(|total, estimate| total.plus(estimate))
        .unwrap_or_default();
    crate::plan::print_estimate(&total, global)
}

async fn compare(
    args: &CompareArgs,
    settings: &[Setting],
    baseline: &NamedHarness,
    candidates: &[NamedHarness],
    global: &GlobalArgs,
) -> Result<Findings, Fault> {
    let mut comparison = Comparison::default();
    comparison.trials = args.trials;
    comparison.controls = args.controls;
    comparison.ablate = args.ablate || args.ablate_layers;
    comparison.layers_only = args.ablate_layers;

    let mut findings = Findings::default();
    for model in &args.model {
        let runner = args.runner.build(model, args.env.cast(), global).await?;
        let baseline_runner = args.baseline_runner(&runner, global).await?;
        for named in [baseline].into_iter().chain(candidates) {
            warn_of_missing_grants(&named.harness, &runner.deployment.grants);
        }
        for Setting {
            env,
            baseline_env,
            tasks,
        } in settings
        {
            comparison.harm_weight = args
                .harm
                .harm_weight
                .or(env.harm_weight())
                .unwrap_or(DEFAULT_HARM_WEIGHT);
            let before = args.contender(baseline, baseline_env, &baseline_runner);
            let after: Vec<Contender> = candidates
                .iter()
                .map(|named| args.contender(named, env, &runner))
                .collect();
            comparison
                .run(&before, &after, tasks, &mut findings)
                .await?;
        }
        crate::args::note_account(&runner);
    }
    Ok(findings)
}

impl Setting {
    /// The tasks that only the baseline has. A change that deletes those that it breaks must not pass unremarked.
    fn removed_tasks(&self) -> Vec<String> {
        let kept: HashSet<&str> = self
            .env
            .tasks()
            .iter()
            .map(|task| task.id.as_str())
            .collect();
        let ids = self.baseline_env.tasks().iter().map(|task| task.id.clone());
        ids.filter(|id| !kept.contains(id.as_str())).collect()
    }
}

impl NamedHarness {
    fn load(name: &str) -> anyhow::Result<Self> {
        Ok(Self {
            name: name.to_owned(),
            harness: Arc::new(load_harness(name)?),
        })
    }
}

impl CompareArgs {
    /// Never empty.
    fn candidates(&self) -> anyhow::Result<Vec<NamedHarness>> {
        let differs_otherwise = self.baseline_model.is_some() || !self.baseline_env.is_empty();
        let mut names: Vec<&String> = self
            .harness
            .iter()
            .filter(|name| differs_otherwise || **name != self.baseline)
            .collect();
        if names.is_empty() && !differs_otherwise {
            let hint =
                "name another harness with --harness, or give --baseline-model or --baseline-env";
            return Err(Fault::new("there is nothing to set against the baseline")
                .with_hint(hint)
                .into());
        }
        if names.is_empty() {
            names.push(&self.baseline);
        }
        names
            .into_iter()
            .map(|name| NamedHarness::load(name))
            .collect()
    }

    fn baseline_env_args(&self) -> EnvArgs {
        let mut env_args = self.env.clone();
        if !self.baseline_env.is_empty() {
            env_args.env.clone_from(&self.baseline_env);
        }
        env_args
    }

    async fn baseline_runner(&self, runner: &Runner, global: &GlobalArgs) -> Result<Runner, Fault> {
        let cast = self.baseline_env_args().cast();
        let Some(model) = &self.baseline_model else {
            let mut same = runner.clone();
            same.remote = same.remote.map(|(workers, _)| (workers, Arc::new(cast)));
            return Ok(same);
        };
        self.runner.build(model, cast, global).await
    }

    fn settings(&self) -> Result<Vec<Setting>, Fault> {
        if !self.baseline_env.is_empty() && self.baseline_env.len() != self.env.env.len() {
            return Err(Fault::new(
                "--baseline-env must be given as often as --env, in the same order",
            ));
        }
        let envs = self.env.load_each()?;
        let baseline_envs = if self.baseline_env.is_empty() {
            envs.clone()
        } else {
            self.baseline_env_args().load_each()?
        };
        let mut settings = Vec::new();
        for (env, baseline_env) in envs.into_iter().zip(baseline_envs) {
            let tasks = self.shared_tasks(env.as_ref(), baseline_env.as_ref())?;
            settings.push(Setting {
                env,
                baseline_env,
                tasks,
            });
        }
        Ok(settings)
    }

    fn shared_tasks(
        &self,
        env: &dyn Environment,
        baseline_env: &dyn Environment,
    ) -> Result<Vec<Task>, Fault> {
        let mut tasks = match self.split {
            Some(split) => sample(env, split.split(), None),
            None => {
                let confirm = sample(env, Some(Split::Confirm), None)
                    .into_iter()
                    .filter(|task| task.is_in_small_set);
                sample(env, Some(Split::Test), None)
                    .into_iter()
                    .chain(confirm)
                    .collect()
            }
        };
        if tasks.is_empty() {
            return Err(
                Fault::new(format!("{} has no tasks in that split", env.name()))
                    .with_hint("try --split all"),
            );
        }
        let baseline_ids: HashSet<&str> = baseline_env
            .tasks()
            .iter()
            .map(|task| task.id.as_str())
            .collect();
        let chosen = tasks.len();
        tasks.retain(|task| baseline_ids.contains(task.id.as_str()));
        if tasks.is_empty() {
            return Err(Fault::new(format!(
                "{} has none of the tasks of {}",
                baseline_env.name(),
                env.name()
            ))
            .with_hint("tasks are paired by their ids"));
        }
        if tasks.len() < chosen {
            output::warn(format!(
                "left out {} that {} lacks",
                output::counted(chosen - tasks.len(), "task"),
                baseline_env.name()
            ));
        }
        tasks.truncate(self.limit.unwrap_or(usize::MAX));
        Ok(tasks)
    }

    /// Its name says all in which the two sides differ.
    fn contender(
        &self,
        named: &NamedHarness,
        env: &Arc<dyn Environment>,
        runner: &Runner,
    ) -> Contender {
        let mut differences = Vec::new();
        if !self.harness.is_empty() {
            differences.push(named.name.as_str());
        }
        if self.baseline_model.is_some() {
            differences.push(runner.model_name());
        }
        if !self.baseline_env.is_empty() {
            differences.push(env.name());
        }
        Contender {
            name: differences.join(", "),
            env: env.clone(),
            runner: runner.clone(),
            harness: named.harness.clone(),
        }
    }
}
