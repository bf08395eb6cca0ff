//! `snaffle demo`: an evolution on `shop` that needs no key, server or file.

use std::path::PathBuf;

use snaffle_benchmarks::load_environment;
use snaffle_evolve::{Evolution, Miner, Paired, Verdict};
use snaffle_runner::{Cast, Outcome};

use super::evolve::folder::check_destination;
use super::evolve::stages::{Finished, evolve};
use super::evolve::verdict::Judged;
use crate::args::{GlobalArgs, RunnerArgs, positive};
use crate::exit::Status;
use crate::{output, show};

/// The largest model that finishes within a quarter of an hour on two cores.
const MODEL: &str = "local:HuggingFaceTB/SmolLM2-360M-Instruct";
const ABOUT_THE_MODEL: &str = "\
The model is SmolLM2-360M, a tiny one that its makers do not claim can call tools, and the harness learns from reference
solutions. So the gain is far larger than an able model's would be.
";
const BUDGET: usize = 160;
const SEARCH_TASKS: usize = 24;

#[derive(clap::Args)]
pub struct DemoArgs {
    /// Where to write the evolved harness
    #[arg(long, value_name = "DIR", default_value = "snaffle-demo")]
    out: PathBuf,
    /// The seed from which the tasks are generated
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// local:REPO_OR_FOLDER, or NAME@BASE_URL
    #[arg(long, default_value = MODEL)]
    model: String,
    /// The most training episodes to play
    #[arg(long, value_name = "EPISODES", default_value_t = BUDGET, value_parser = positive::<usize>())]
    budget: usize,
    #[command(flatten)]
    runner: RunnerArgs,
}

pub async fn execute(args: DemoArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    check_destination(&args.out)?;
    output::note(
        "A small frozen model works in a store's back office. Snaffle mines a harness for it from training tasks,\n\
         then tests it on requests whose wording and entities it has not seen. Ctrl-C loses nothing.\n",
    );
    if args.model == MODEL {
        output::note(ABOUT_THE_MODEL);
    }
    let mut cast = Cast {
        envs: vec!["shop".into()],
        options: Default::default(),
    };
    cast.options.seed = args.seed;
    let env = load_environment("shop", &cast.options)?;
    let mut evolution = Evolution::new(env, args.runner.build(&args.model, cast, global).await?);
    evolution.budget = args.budget;
    evolution.search_tasks = SEARCH_TASKS;
    let Finished { evolved, pairs } =
        evolve(&evolution, &mut Miner::default(), &args.out, None).await?;
    if global.json {
        output::print_json(&evolved)?;
        return Ok(Status::Done);
    }
    if let Some((before, after)) = telling_pair(&pairs) {
        output::print(format!(
            "\nBefore: {}\n\nAfter: {}",
            show::episode(before),
            show::episode(after)
        ))?;
    }
    output::print(evolved.text())?;
    output::print(in_plain_words(&evolved.judged))?;
    output::print(next_steps(&args))?;
    Ok(Status::Done)
}

fn in_plain_words(judged: &Judged) -> String {
    let Paired {
        before,
        after,
        tasks,
        ..
    } = &judged.test.paired;
    let meaning = if judged.verdict == Verdict::Certified {
        "\"Certified\" means that on a second set of unseen tasks the harness was so far ahead, wrong writes counted\n\
         against it, that a useless one would get there less than one time in twenty."
    } else {
        "\"Not proven\" means that on a second set of unseen tasks, wrong writes counted against it, its lead was not\n\
         large enough to rule out luck."
    };
    format!(
        "\nIn plain words: of {tasks} new tasks the model solved {} alone, and {} with the harness. It changed something\n\
         wrongly in {} before and {} after, and used {:.1} times the tokens.\n{meaning}",
        before.successes,
        after.successes,
        before.wrong_writes,
        after.wrong_writes,
        after.tokens() as f64 / before.tokens().max(1) as f64,
    )
}

/// A task that the harness won, if there is one; of those, the one with most work in it where a rule refused a call.
fn telling_pair(pairs: &[(Outcome, Outcome)]) -> Option<&(Outcome, Outcome)> {
    let won = || {
        pairs
            .iter()
            .filter(|(before, after)| after.success() && !before.success())
    };
    let was_refused = |after: &Outcome| {
        after
            .transcript
            .interventions()
            .any(|done| done.applied && done.effect == snaffle_core::Effect::Veto)
    };
    won()
        .max_by_key(|(_, after)| {
            (
                was_refused(after),
                after.transcript.client_view().messages.len(),
            )
        })
        .or(pairs.first())
}

fn next_steps(
    DemoArgs {
        out, seed, model, ..
    }: &DemoArgs,
) -> String {
    let out = out.display();
    format!(
        "\nNext:\n\
         \x20 Read the rules and their evidence: {out}/harness.toml\n\
         \x20 See more episodes:\n\
         \x20   snaffle run --env shop --seed {seed} --model {model} --harness {out} --show 5\n\
         \x20 Evolve one for a model that you serve:\n\
         \x20   snaffle evolve --env shop --model qwen3:4b@http://localhost:11434/v1 --out my-harness"
    )
}
