//! `snaffle compare`: harnesses by models by environments.

use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use snaffle_evolve::{Cell, Comparison, Findings, Role};
use snaffle_rollout::{Fault, load_harness, sample, write_harness};
use snaffle_store::Store;

use crate::args::{EnvArgs, GlobalArgs, RunnerArgs, SplitArg, positive, warn_of_missing_grants};
use crate::exit::Status;
use crate::output;

#[derive(clap::Args)]
#[command(
    after_help = "Exits with status 1 if a harness is significantly worse than the baseline.\n\nExample:\n  snaffle compare --env suite.toml --harness my-harness --model A@URL --model B@URL --ablate"
)]
pub struct CompareArgs {
    #[command(flatten)]
    env: EnvArgs,
    /// Give it once for each model
    #[arg(long, required = true)]
    model: Vec<String>,
    /// Give it once for each harness
    #[arg(long, required = true)]
    harness: Vec<String>,
    /// What each harness is compared with
    #[arg(long, default_value = "none")]
    baseline: String,
    /// Which tasks to run
    #[arg(long, value_enum, default_value_t = SplitArg::Test)]
    split: SplitArg,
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
    #[command(flatten)]
    runner: RunnerArgs,
}

pub async fn execute(args: CompareArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let mut comparison = Comparison::default();
    for name in [&args.baseline].into_iter().chain(args.harness.iter().filter(|name| **name != args.baseline)) {
        comparison.harnesses.push((name.clone(), Arc::new(load_harness(name)?)));
    }
    let [_, .., (last_name, last)] = &comparison.harnesses[..] else {
        return Err(Fault::new("the only harness is the baseline").with_hint("name another with --harness").into());
    };
    let (last_name, last) = (last_name.clone(), last.clone());
    if args.write_switches && snaffle_core::Harness::shipped(&last_name).is_some() {
        return Err(Fault::new("--write-switches needs a harness folder").into());
    }
    (comparison.trials, comparison.controls) = (args.trials, args.controls);
    (comparison.ablate, comparison.layers_only) = (args.ablate || args.ablate_layers, args.ablate_layers);
    let (envs, mut findings) = (args.env.load_each()?, Findings::default());
    for model in &args.model {
        let runner = args.runner.build(model, args.env.cast(), global).await?;
        comparison.harnesses.iter().for_each(|(_, harness)| warn_of_missing_grants(harness, &runner.grants));
        for env in &envs {
            let tasks = sample(env.as_ref(), args.split.split(), args.limit);
            if tasks.is_empty() {
                return Err(Fault::new(format!("{} has no tasks in that split", env.name()))
                    .with_hint("try --split all")
                    .into());
            }
            comparison.run(env, &runner, &tasks, &mut findings).await?;
        }
    }
    let (regressions, switches) = (findings.regressions().count(), findings.switches());
    let document =
        json!({"cells": findings.cells, "regressions": regressions, "switches": switches, "grants": args.runner.grant});
    Store::open(&global.store)
        .and_then(|store| store.append_ledger(crate::report::COMPARISONS, &document))
        .map_err(Fault::from)?;
    if args.write_switches && !switches.is_empty() {
        write_harness(&last.extended(&switches.join("\n")).map_err(Fault::new)?, Path::new(&last_name))?;
        output::note(format!(
            "wrote {} switches to {last_name}; they were chosen on these tasks, so prove them on others",
            switches.len()
        ));
    }
    let printed =
        if global.json { output::print_json(&document) } else { output::print(describe(&findings, &args.runner)) };
    if regressions > 0 { Ok(Status::CheckFailed) } else { printed.map(|()| Status::Done) }
}

fn label(cell: &Cell) -> String {
    match cell.role {
        Role::SameTwice => format!("control: {} again", cell.before.name),
        Role::Retrying => format!("control: {} over {}", cell.after.name, cell.before.name),
        Role::Idle => format!("control: idle model, {}", cell.after.name),
        Role::WithoutLayer | Role::WithoutRule => format!("  {}", cell.after.name),
        _ => cell.after.name.clone(),
    }
}

fn describe(findings: &Findings, runner: &RunnerArgs) -> String {
    let mut page = String::new();
    for cells in findings.cells.chunk_by(|a, b| (&a.env, &a.model) == (&b.env, &b.model)) {
        let row = |cell: &Cell| {
            let Cell { before, after, interval: (low, high), .. } = cell;
            let each = |tokens: u64| tokens / after.episodes.max(1) as u64;
            [
                label(cell),
                format!("{} > {} of {}", before.successes, after.successes, after.episodes),
                format!("{:+.1}", cell.points),
                format!("{low:+.1} to {high:+.1}"),
                format!("{}/{}", cell.won.len(), cell.lost.len()),
                format!("{:.3}{}", cell.p_corrected, if cell.significant { "*" } else { " " }),
                format!("{} > {}", before.wrong_writes, after.wrong_writes),
                format!("{} > {}", each(before.tokens()), each(after.tokens())),
            ]
        };
        let header = ["", "solved", "points", "95% interval", "won/lost", "p ", "wrong writes", "tokens each"];
        page += &format!("{} on {}\n{}\n", cells[0].model, cells[0].env, output::table(header, cells.iter().map(row)));
        cells.iter().filter(|cell| cell.role == Role::Harness).for_each(|cell| page += &details(cell));
        page.push('\n');
    }
    let grants: Vec<String> = runner.grant.iter().map(ToString::to_string).collect();
    page + &format!(
        "* significant at 5% after Holm's correction. Grants: {}.",
        if grants.is_empty() { "none".into() } else { grants.join(", ") }
    )
}

fn details(cell: &Cell) -> String {
    let (name, mut lines) = (&cell.after.name, vec![String::new()]);
    lines.extend((!cell.lost.is_empty()).then(|| format!("{name} lost: {}", output::plain(&cell.lost.join(", ")))));
    lines.extend((cell.errors > 0).then(|| {
        format!("{} left out after an error, which the same command retries.", output::counted(cell.errors, "task"))
    }));
    if let [_, .., last] = cell.after.pass_k[..] {
        lines.push(format!(
            "pass^{}: {:.2} > {last:.2}",
            cell.after.pass_k.len(),
            cell.before.pass_k.last().unwrap_or(&0.0)
        ));
    }
    let strata = cell.strata.iter().filter(|stratum| stratum.tasks > 0);
    lines.extend(strata.map(|stratum| {
        format!(
            "{:+.1} points on the {} tasks that the baseline {} solves",
            stratum.points, stratum.tasks, stratum.solved
        )
    }));
    let rules = cell.rules.iter().filter(|rule| rule.fired > 0).map(|rule| {
        let obeyed = if rule.told == 0 { "-".into() } else { format!("{}/{}", rule.obeyed, rule.told) };
        [rule.rule.clone(), rule.offered.to_string(), rule.fired.to_string(), obeyed]
    });
    lines.extend(
        cell.rules
            .iter()
            .any(|rule| rule.fired > 0)
            .then(|| output::table([&format!("rules of {name}"), "offered", "fired", "obeyed"], rules)),
    );
    lines.join("\n") + "\n"
}
