//! `snaffle diagnose`: why do the stored runs fail?

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::json;
use snaffle_evolve::{Episode, Group, Grouping, Miner};
use snaffle_rollout::{Fault, check_harness_destination, write_harness};

use crate::args::GlobalArgs;
use crate::exit::Status;
use crate::output;
use crate::stored::{self, SelectArgs};

/// Rules are mined from the latest episodes only: more would add time and little else.
const MINED_EPISODES: usize = 300;

#[derive(clap::Args)]
pub struct DiagnoseArgs {
    /// Write the rules that would address the failures, as a harness that only observes
    #[arg(long)]
    suggest: bool,
    /// Where to write it
    #[arg(long, value_name = "DIR", default_value = "suggested-harness", requires = "suggest")]
    out: PathBuf,
    /// How many groups to print
    #[arg(long, value_name = "N", default_value_t = 12)]
    top: usize,
    #[command(flatten)]
    select: SelectArgs,
}

pub fn execute(args: &DiagnoseArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let store = stored::open(global)?;
    let (mut grouping, mut latest) = (Grouping::default(), std::collections::VecDeque::<Episode>::new());
    let (mut episodes, mut failures, mut unscored) = (0, 0, 0);
    args.select.visit(&store, |listed, conversations| {
        episodes += 1;
        failures += usize::from(listed.reward.is_some_and(|reward| reward < 1.0));
        unscored += usize::from(listed.reward.is_none());
        conversations.iter().for_each(|episode| grouping.add(episode));
        // A rule mined from confirm or test tasks would spoil them for proving it.
        if args.suggest && listed.task["split"].as_str().is_none_or(|split| split == "train") {
            latest.extend(conversations);
            latest.drain(..latest.len().saturating_sub(MINED_EPISODES));
        }
        Ok(())
    })?;
    let groups = grouping.finish();
    let mut causes = BTreeMap::new();
    groups.iter().for_each(|group| *causes.entry(group.cause).or_insert(0) += group.episodes);
    let mut suggested = Vec::new();
    if args.suggest {
        check_harness_destination(&args.out)?;
        let harness = Miner::suggest(latest.make_contiguous()).map_err(Fault::new)?;
        write_harness(&harness, &args.out)?;
        suggested.extend(harness.parts().map(|(id, _)| id.to_owned()));
    }
    if global.json {
        let document = json!({"episodes": episodes, "failures": failures, "unscored": unscored, "causes": causes, "groups": groups, "suggested": suggested});
        return output::print_json(&document).map(|()| Status::Done);
    }
    output::print(format!("{episodes} episodes: {failures} failed, {unscored} have no score.\n"))?;
    output::print(output::table(
        ["earliest cause", "episodes"],
        causes.iter().map(|(cause, count)| [cause.to_string(), count.to_string()]),
    ))?;
    groups.iter().take(args.top).try_for_each(|group| output::print(describe(group)))?;
    if groups.len() > args.top {
        output::print(format!("\n{} smaller groups are not shown; see --top.", groups.len() - args.top))?;
    }
    if args.suggest {
        let out = args.out.display();
        output::print(format!(
            "\nWrote {} observing rules to {out}. See where they fire: snaffle replay --harness {out}",
            suggested.len()
        ))?;
    }
    Ok(Status::Done)
}

fn describe(Group { cause, kind, remedy, episodes, tasks, examples, .. }: &Group) -> String {
    let examples: String = examples
        .iter()
        .map(|example| format!("\n  {}, step {}: {}", output::plain(&example.task), example.step, example.detail))
        .collect();
    format!("\n{cause}: {} ({episodes} episodes, {tasks} tasks)\n  rule: {remedy}{examples}", output::plain(kind))
}
