//! `snaffle replay`: what a harness would have done in stored episodes, with no model call.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;
use snaffle_benchmarks::load_harness;
use snaffle_core::{Harness, Prices, shorten};
use snaffle_evolve::{Bill, Episode, Fit, Recording, replay, switch_off};
use snaffle_runner::Fault;

use crate::args::{GlobalArgs, PriceArgs};
use crate::exit::Status;
use crate::output;
use crate::rescoring::RescoringArgs;
use crate::stored::{self, SelectArgs};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  snaffle replay --harness lean --prices 3,15,0.3,3.75")]
#[command(mut_arg("env", |env| env.required(false)))]
pub struct ReplayArgs {
    /// A shipped name or a folder
    #[arg(long)]
    harness: String,
    /// Print the first N interventions
    #[arg(long, value_name = "N", default_value_t = 5)]
    show: usize,
    #[command(flatten)]
    select: SelectArgs,
    #[command(flatten)]
    rescoring: RescoringArgs,
}

/// Counts of episodes, by how they ended.
#[derive(Clone, Copy, Default, Serialize)]
struct Counts {
    failures: usize,
    successes: usize,
    unscored: usize,
}

impl Counts {
    fn add(&mut self, reward: Option<f64>) {
        *match reward {
            Some(reward) if reward >= 1.0 => &mut self.successes,
            Some(_) => &mut self.failures,
            None => &mut self.unscored,
        } += 1;
    }

    fn row(&self, name: &str) -> [String; 4] {
        [
            name.to_owned(),
            self.failures.to_string(),
            self.successes.to_string(),
            self.unscored.to_string(),
        ]
    }
}

#[derive(Default, Serialize)]
struct Costs {
    before: Bill,
    after: Bill,
    /// The episodes that would have cost more.
    dearer: usize,
    /// The most that one of them would have cost more, as a share of its cost.
    largest_rise: f64,
    /// For each saver: what would be left of the saving if only it were switched off.
    without: BTreeMap<String, Bill>,
    fit: Fit,
}

impl Costs {
    fn add(
        &mut self,
        harness: &Arc<Harness>,
        others: &[(String, Arc<Harness>)],
        prices: Prices,
        model: &str,
        episode: &Episode,
    ) {
        let mut setup = episode.setup(model);
        setup.prices = Some(prices);
        let recording = Recording::new(setup, &episode.transcript);
        let before = recording.bill_as_recorded();
        let after = recording.bill(harness);
        self.fit += recording.fit();
        let rise = prices.of(after.usage) / prices.of(before.usage) - 1.0;
        if rise > 0.0 {
            self.dearer += 1;
            self.largest_rise = self.largest_rise.max(rise);
        }
        for (saver, without) in others {
            *self.without.entry(saver.clone()).or_default() += &if after.savers.contains(saver) {
                recording.bill(without)
            } else {
                after.clone()
            };
        }
        self.before += &before;
        self.after += &after;
    }

    fn describe(&self, prices: &PriceArgs) -> String {
        if self.before.usage.input == 0 {
            return "No cost can be estimated: the episodes hold no model call, as when they were stored with --no-content.".into();
        }
        let share =
            |now: f64, before: f64| format!("{:+.1}%", 100.0 * (now / before.max(1.0) - 1.0));
        let row = |name: String, Bill { usage, .. }: &Bill| {
            let cost = prices.weights().of(*usage);
            let before = self.before.usage;
            let counts =
                [usage.cache_read, usage.cache_write, usage.output].map(|count| count.to_string());
            let [read, write, output] = counts;
            [
                name,
                read,
                write,
                output,
                share(usage.input as f64, before.input as f64),
                prices.show(*usage),
                share(cost, prices.weights().of(before)),
            ]
        };
        let savers = self
            .without
            .iter()
            .map(|(saver, bill)| row(format!("  without {saver}"), bill));
        let rows = [
            row("as recorded".into(), &self.before),
            row("with the harness".into(), &self.after),
        ]
        .into_iter()
        .chain(savers);
        let by_how_much = match self.dearer {
            0 => String::new(),
            _ => format!(", by at most {:.1}%", 100.0 * self.largest_rise),
        };
        format!(
            "{}\n{} episodes would have cost more{by_how_much}. {} of {} calls use a name that was only in removed text.\n\
             {}\nThe model is assumed to act as recorded: a replay cannot show that quality holds.",
            output::table(
                [
                    "estimated",
                    "cache read",
                    "cache write",
                    "output",
                    "input",
                    "cost",
                    "change"
                ],
                rows
            ),
            self.dearer,
            self.after.blind_calls,
            self.after.calls,
            self.describe_fit(),
        )
    }

    fn describe_fit(&self) -> String {
        if self.fit.logged == 0 {
            return "Tokens are estimated from bytes, and the cache is simulated.".into();
        }
        let share = 100.0 * self.fit.rebuilt as f64 / self.fit.logged as f64;
        format!(
            "Tokens are the record's own counts, {share:.0}% of which the replayed contexts account for. The cache is simulated."
        )
    }
}

pub async fn execute(args: &ReplayArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let harness = Arc::new(load_harness(&args.harness)?);
    let store = stored::open(global)?;
    let prices = &args.rescoring.runner.spending.prices;
    let scored = args
        .rescoring
        .score(&harness, &args.select, &store, global)
        .await?;
    let savers = harness
        .rules()
        .filter(|rule| ["shorten_result", "compact"].contains(&rule.mechanism.as_str()));
    let without = |id: String| {
        harness
            .extended(&switch_off(&id, None, ""))
            .map(|without| (id, Arc::new(without)))
    };
    let others: Vec<_> = savers
        .map(|rule| without(rule.id))
        .collect::<Result<_, _>>()
        .map_err(Fault::new)?;

    let mut all = Counts::default();
    let mut touched = Counts::default();
    let mut disturbed = Counts::default();
    let (mut rules, mut examples, mut costs) = (
        BTreeMap::<String, Counts>::new(),
        Vec::new(),
        Costs::default(),
    );
    args.select
        .visit(&store, stored::Secrets::Kept, |listed, conversations| {
            let replays: Vec<_> = conversations
                .iter()
                .map(|episode| replay(&harness, &listed.model, episode))
                .collect();
            let interventions = || replays.iter().flat_map(|replayed| &replayed.interventions);
            let fired: BTreeSet<&String> = interventions().map(|done| &done.rule).collect();
            let disturbs = replays
                .iter()
                .any(|replayed| !replayed.disturbed.is_empty());
            all.add(listed.reward);
            if !fired.is_empty() {
                touched.add(listed.reward);
            }
            if disturbs {
                disturbed.add(listed.reward);
            }
            for rule in fired {
                rules.entry(rule.clone()).or_default().add(listed.reward);
            }
            examples.extend(
                interventions()
                    .take(args.show - examples.len())
                    .map(|done| (listed.id.0, listed.reward, done.clone())),
            );
            for episode in conversations.iter() {
                costs.add(&harness, &others, prices.weights(), &listed.model, episode);
            }
            Ok(())
        })?;

    if global.json {
        let examples: Vec<_> = examples
            .iter()
            .map(|(episode, reward, done)| json!({"episode": episode, "reward": reward, "intervention": done}))
            .collect();
        let mut cost = json!(costs);
        for (side, bill) in [("before", &costs.before), ("after", &costs.after)] {
            cost[side]["cost"] = json!(prices.weights().of(bill.usage));
        }
        let mut document = json!({"episodes": all, "touched": touched, "disturbed": disturbed, "rules": rules, "examples": examples, "cost": cost});
        if let Some(scored) = scored {
            document["scored"] = json!(scored);
        }
        output::print_json(&document)?;
        return Ok(Status::Done);
    }
    let totals = [
        all.row("episodes"),
        touched.row("a rule steps in"),
        disturbed.row("an accepted call is changed or held"),
    ];
    let rows = totals.into_iter().chain(
        rules
            .iter()
            .map(|(rule, counts)| counts.row(&format!("  {rule}"))),
    );
    output::print(output::table(
        ["", "failures", "successes", "unscored"],
        rows,
    ))?;
    for (episode, _, done) in &examples {
        let quote = |text: &str| output::plain(&shorten(text, 140));
        output::print(format!(
            "\nepisode {episode}, turn {}, {} ({})\n  {}\n  -> {}",
            done.turn,
            done.rule,
            done.effect,
            quote(&done.before),
            quote(&done.after)
        ))?;
    }
    output::print(format!("\n{}", costs.describe(prices)))?;
    if let Some(scored) = scored {
        output::print(format!("\n{scored}"))?;
    }
    Ok(Status::Done)
}
