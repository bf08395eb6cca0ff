//! What `run` reports, as JSON and as text.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::time::Duration;

use serde::Serialize;
use snaffle_core::{Event, Usage};
use snaffle_evolve::statistics::pass_all;
use snaffle_runner::{Outcome, Tally};

use crate::output::table;

/// What was run.
#[derive(Serialize)]
pub struct Heading {
    pub env: String,
    pub split: String,
    pub model: String,
    /// The "model" is a control that checks the environment.
    pub control: bool,
    pub harness: String,
    pub harness_version: String,
    pub grants: Vec<snaffle_core::Grant>,
    /// The replies that came from the cache.
    pub reused_replies: usize,
    /// What the episodes cost with no reply cache, if their models have prices.
    pub cost: Option<f64>,
    pub spent: snaffle_model::Spent,
    pub drift: Vec<snaffle_core::Drift>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    heading: Heading,
    #[serde(flatten)]
    total: Counts,
    /// Over the episodes that were scored.
    mean_reward: f64,
    /// For k from 1 to the number of trials, the chance that k trials of a task all succeed.
    pass_hat: Vec<f64>,
    reused: usize,
    cut_off_replies: usize,
    endings: BTreeMap<&'static str, usize>,
    families: BTreeMap<String, Counts>,
    rules: BTreeMap<String, Firings>,
    seconds: f64,
    tasks: Vec<TaskResult>,
}

#[derive(Serialize)]
struct Counts {
    episodes: usize,
    successes: usize,
    errors: usize,
    wrong_writes: usize,
    tokens: Usage,
}

#[derive(Default, Serialize)]
struct Firings {
    applied: usize,
    observed: usize,
}

#[derive(Serialize)]
struct TaskResult {
    id: String,
    success: bool,
    reward: f64,
    wrong_write: bool,
    ending: &'static str,
    steps: u32,
}

impl From<Tally> for Counts {
    fn from(
        Tally {
            episodes,
            successes,
            errors,
            wrong_writes,
            usage,
            ..
        }: Tally,
    ) -> Self {
        Self {
            episodes,
            successes,
            errors,
            wrong_writes,
            tokens: usage,
        }
    }
}

impl From<&Outcome> for TaskResult {
    fn from(outcome: &Outcome) -> Self {
        Self {
            id: outcome.task.id.clone(),
            success: outcome.success(),
            reward: outcome.score.reward,
            wrong_write: outcome.score.wrong_write,
            ending: outcome.ending.name(),
            steps: outcome.steps,
        }
    }
}

impl Summary {
    pub fn new(heading: Heading, outcomes: &[Outcome], elapsed: Duration) -> Self {
        let mut endings = BTreeMap::new();
        let mut families: BTreeMap<String, Tally> = BTreeMap::new();
        let mut rules: BTreeMap<String, Firings> = BTreeMap::new();
        for outcome in outcomes {
            *endings.entry(outcome.ending.name()).or_default() += 1;
            families
                .entry(outcome.task.family.clone())
                .or_default()
                .add(outcome);
            for intervention in outcome.transcript.interventions() {
                let firings = rules.entry(intervention.rule.clone()).or_default();
                *(if intervention.applied {
                    &mut firings.applied
                } else {
                    &mut firings.observed
                }) += 1;
            }
        }
        let events = outcomes
            .iter()
            .flat_map(|outcome| outcome.transcript.events());
        let scored: Vec<_> = outcomes
            .iter()
            .filter(|outcome| !outcome.is_error())
            .collect();
        Self {
            heading,
            mean_reward: scored
                .iter()
                .fold(0.0, |sum, outcome| sum + outcome.score.reward)
                / scored.len().max(1) as f64,
            pass_hat: pass_hat(&scored),
            total: Tally::of(outcomes).into(),
            reused: outcomes.iter().filter(|outcome| outcome.reused).count(),
            cut_off_replies: events
                .filter(|event| matches!(event, Event::Generated { reply, .. } if reply.cut_off))
                .count(),
            endings,
            families: families
                .into_iter()
                .map(|(family, tally)| (family, tally.into()))
                .collect(),
            rules,
            seconds: elapsed.as_millis() as f64 / 1000.0,
            tasks: outcomes.iter().map(TaskResult::from).collect(),
        }
    }
}

/// Each k is averaged over the tasks that have at least k scored trials.
fn pass_hat(scored: &[&Outcome]) -> Vec<f64> {
    let mut tasks: BTreeMap<&str, Tally> = BTreeMap::new();
    for outcome in scored.iter() {
        tasks.entry(&outcome.task.id).or_default().add(outcome);
    }
    let mean = |k: usize| {
        let all_pass = |task: &Tally| pass_all(task.successes, task.episodes, k);
        let chances: Vec<f64> = tasks
            .values()
            .filter(|task| task.episodes >= k)
            .map(all_pass)
            .collect();
        (!chances.is_empty()).then(|| chances.iter().sum::<f64>() / chances.len() as f64)
    };
    (1..).map_while(mean).collect()
}

impl Counts {
    fn row(&self, name: &str) -> [String; 5] {
        // An error says nothing about the model, so it is not among the episodes that are scored.
        let scored = self.episodes - self.errors;
        let rate = match scored {
            0 => "-".to_owned(),
            _ => format!("{:.0}%", 100.0 * self.successes as f64 / scored as f64),
        };
        [
            name.to_owned(),
            format!("{}/{scored}", self.successes),
            rate,
            self.wrong_writes.to_string(),
            self.errors.to_string(),
        ]
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Heading {
            env,
            split,
            model,
            control,
            harness,
            ..
        } = &self.heading;
        let control = if *control {
            " (a control, not a model)"
        } else {
            ""
        };
        writeln!(
            f,
            "{env} {split}, model {model}{control}, harness {harness}\n"
        )?;

        let rows = self
            .families
            .iter()
            .map(|(family, counts)| counts.row(family))
            .chain([self.total.row("all")]);
        writeln!(
            f,
            "{}\n",
            table(["family", "solved", "rate", "wrong writes", "errors"], rows)
        )?;
        if !self.rules.is_empty() {
            let row = |(rule, firings): (&String, &Firings)| {
                [
                    rule.clone(),
                    firings.applied.to_string(),
                    firings.observed.to_string(),
                ]
            };
            writeln!(
                f,
                "{}\n",
                table(["rule", "applied", "observed"], self.rules.iter().map(row))
            )?;
        }

        let endings: Vec<_> = self
            .endings
            .iter()
            .map(|(ending, count)| format!("{count} {}", ending.replace('_', " ")))
            .collect();
        if self.tasks.iter().any(|task| task.reward.fract() > 0.0) {
            writeln!(f, "reward   {:.3} on average", self.mean_reward)?;
        }
        if self.pass_hat.len() > 1 {
            let chances: Vec<_> = self
                .pass_hat
                .iter()
                .map(|chance| format!("{chance:.2}"))
                .collect();
            writeln!(f, "pass^k   {}", chances.join(", "))?;
        }
        writeln!(f, "endings  {}", endings.join(", "))?;
        write!(
            f,
            "tokens   {} in, {} out",
            self.total.tokens.input, self.total.tokens.output
        )?;
        if self.cut_off_replies > 0 {
            write!(f, "; replies cut off: {}", self.cut_off_replies)?;
        }
        write!(f, "\ntime     {:.1} s", self.seconds)?;
        if self.reused > 0 {
            write!(
                f,
                "; {} of {} episodes came from the store",
                self.reused, self.total.episodes
            )?;
        }
        Ok(())
    }
}
