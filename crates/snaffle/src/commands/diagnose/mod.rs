//! `snaffle diagnose`: why do the stored runs fail?

mod judging;
mod text;

use std::collections::VecDeque;
use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Value, json};
use snaffle_evolve::{Episode, Grouping, Report, Suggestions, suggest};
use snaffle_runner::Fault;

use self::judging::{JudgeArgs, Judged};
use super::evolve::folder;
use crate::args::GlobalArgs;
use crate::exit::Status;
use crate::output;
use crate::stored::{self, SelectArgs};

/// Rules are fitted on the latest episodes only: more would add time and little else.
const FITTED_EPISODES: usize = 1000;

#[derive(clap::Args)]
pub struct DiagnoseArgs {
    /// Write the rules that hold on tasks which they were not fitted on, as a harness that only observes
    #[arg(long)]
    suggest: bool,
    /// Where to write it
    #[arg(
        long,
        value_name = "DIR",
        default_value = "suggested-harness",
        requires = "suggest"
    )]
    out: PathBuf,
    /// Write the rules switched on, as a candidate for `serve --canary`
    #[arg(long, requires = "suggest")]
    active: bool,
    /// How many signs to print
    #[arg(long, value_name = "N", default_value_t = 12)]
    top: usize,
    #[command(flatten)]
    judge: JudgeArgs,
    #[command(flatten)]
    select: SelectArgs,
}

#[derive(Default, Serialize)]
struct Totals {
    episodes: usize,
    failures: usize,
    successes: usize,
    unscored: usize,
}

impl Totals {
    fn add(&mut self, reward: Option<f64>) {
        self.episodes += 1;
        match reward {
            Some(reward) if reward >= 1.0 => self.successes += 1,
            Some(_) => self.failures += 1,
            None => self.unscored += 1,
        }
    }
}

pub async fn execute(args: &DiagnoseArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let store = stored::open(global)?;
    if args.suggest {
        folder::check_destination(&args.out)?;
    }
    let judged = args.judge.label(&args.select, &store, global).await?;
    let mut grouping = Grouping::default();
    let mut totals = Totals::default();
    let mut latest = VecDeque::<Episode>::new();
    args.select.visit(
        &store,
        stored::Secrets::Masked,
        |listed, mut conversations| {
            let mut reward = listed.reward;
            let mut notes = stored::scorer_notes(listed);
            if let Some(judged) = &judged {
                reward = judged.apply(listed, &mut conversations, &mut notes);
            }
            totals.add(reward);
            for episode in &conversations {
                grouping.add(episode, &notes);
            }
            // A rule fitted on confirm or test tasks would spoil them for proving it.
            if args.suggest
                && listed.task["split"]
                    .as_str()
                    .is_none_or(|split| split == "train")
            {
                latest.extend(conversations);
                latest.drain(..latest.len().saturating_sub(FITTED_EPISODES));
            }
            Ok(())
        },
    )?;
    let report = grouping.finish();
    let mut suggestions = None;
    if args.suggest {
        let found = suggest(latest.make_contiguous(), args.active).map_err(Fault::new)?;
        // What the folder held is kept in the store.
        let is_in_use = args.out.join("harness.toml").exists();
        let store = if is_in_use {
            stored::open_to_change(global)?
        } else {
            store
        };
        folder::replace(&store, &args.out, &found.harness)?;
        suggestions = Some(found);
    }
    if global.json {
        output::print_json(&document(
            &totals,
            &report,
            judged.as_ref(),
            suggestions.as_ref(),
        ))?;
        return Ok(Status::Done);
    }
    output::print(text::describe(&totals, &report, judged.as_ref(), args.top))?;
    if let Some(suggestions) = &suggestions {
        output::print(text::describe_suggestions(suggestions, &args.out))?;
    }
    Ok(Status::Done)
}

fn document(
    totals: &Totals,
    report: &Report,
    judged: Option<&Judged>,
    suggestions: Option<&Suggestions>,
) -> Value {
    let mut document = json!(totals);
    document["labelled_by"] = json!(judged);
    document["causes"] = json!(report.causes);
    document["unexplained"] = json!(
        report
            .unexplained
            .as_ref()
            .map_or(0, |group| group.episodes)
    );
    // With nothing to contrast, the signs are ranked by waste.
    document["groups"] = if totals.failures == 0 {
        json!(report.waste)
    } else {
        json!(report.groups)
    };
    document["waste"] = json!(report.waste);
    document["suggested"] = suggestions
        .iter()
        .flat_map(|found| found.harness.parts())
        .map(|(id, _)| id)
        .collect();
    document["suggestions"] = json!(suggestions);
    document
}
