//! What episodes cost, and what more of them would.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::Serialize;
use snaffle_core::{Event, Harness, Usage};
use snaffle_model::{Charge, Price};
use snaffle_store::Selection;

use super::{Runner, with_store};
use crate::{Environment, Fault, Outcome, Task};

/// An estimate rests on at least this many tasks, which are played if the store has fewer.
const TRIAL_TASKS: usize = 3;

/// What some episodes would take if nothing came from the store. Only the agent's model and its helper are counted.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    pub episodes: usize,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// `None` if a price is not known.
    pub cost: Option<f64>,
    pub seconds: u64,
    /// The tasks whose episodes it rests on.
    pub sampled_tasks: usize,
}

impl Estimate {
    /// For playing these episodes and then the other's.
    pub fn plus(self, other: Self) -> Self {
        Self {
            episodes: self.episodes + other.episodes,
            input_tokens: self.input_tokens + other.input_tokens,
            output_tokens: self.output_tokens + other.output_tokens,
            cost: self.cost.zip(other.cost).map(|(own, other)| own + other),
            seconds: self.seconds + other.seconds,
            sampled_tasks: self.sampled_tasks.min(other.sampled_tasks),
        }
    }
}

/// What one stored episode took.
struct Sample {
    usage: Usage,
    helper_usage: Usage,
    seconds: f64,
}

impl Runner {
    async fn agent_price(&self) -> Option<Price> {
        self.loader
            .meter
            .as_ref()?
            .prices
            .price(
                self.model_name(),
                &self.deployment.model.info().location,
                true,
            )
            .await
    }

    async fn helper_price(&self) -> Option<Price> {
        let helper = self.deployment.helper.as_ref()?;
        self.loader
            .meter
            .as_ref()?
            .prices
            .price(helper.name(), &helper.model.info().location, false)
            .await
    }

    /// What the episode costs with no reply cache. `None` if a model that it asked has no price.
    pub(super) async fn cost_of(&self, outcome: &Outcome) -> Option<f64> {
        let mut cost = 0.0;
        for event in outcome.transcript.events() {
            cost += match event {
                Event::Generated { reply, .. } => self.agent_price().await?.of_request(reply.usage),
                Event::Consulted {
                    reply: Some(reply), ..
                } => self.helper_price().await?.of_request(reply.usage),
                _ => continue,
            };
        }
        Some(cost)
    }

    /// A worker's requests pass no meter here, so its episode is charged whole, cached replies included.
    pub(super) async fn charge_for_remote(&self, outcome: &Outcome) {
        let Some(meter) = &self.loader.meter else {
            return;
        };
        let mut tokens = outcome.transcript.usage();
        tokens += outcome.transcript.helper_usage();
        let cost = self.cost_of(outcome).await;
        meter.charge(
            self.model_name(),
            Charge {
                requests: outcome.steps as usize,
                tokens,
                cost,
                is_estimated: false,
            },
        );
    }

    /// From this model's stored episodes in `env`. If there are too few, it first plays some of `tasks`.
    pub async fn estimate(
        &self,
        env: &Arc<dyn Environment>,
        harness: &Arc<Harness>,
        tasks: &[Task],
        episodes: usize,
    ) -> Result<Estimate, Fault> {
        let trial_tasks = &tasks[..tasks.len().min(TRIAL_TASKS)];
        let mut samples = self.stored_samples(env.as_ref()).await?;
        if samples.len() < trial_tasks.len() {
            let outcomes = self.run("trial", env, harness, trial_tasks).await?;
            if let Some(cause) = Outcome::only_errors(&outcomes) {
                return Err(Fault::new(format!(
                    "no trial episode could be played: {cause}"
                )));
            }
            samples = self.stored_samples(env.as_ref()).await?;
        }

        let mut usage = Usage::default();
        let mut helper_usage = Usage::default();
        for sample in &samples {
            usage += sample.usage;
            helper_usage += sample.helper_usage;
        }
        let mut cost = self.agent_price().await.map(|price| price.of_total(usage));
        if helper_usage != Usage::default() {
            cost = cost
                .zip(self.helper_price().await)
                .map(|(cost, price)| cost + price.of_total(helper_usage));
        }
        let scale = episodes as f64 / samples.len().max(1) as f64;
        let seconds: f64 = samples.iter().map(|sample| sample.seconds).sum();
        Ok(Estimate {
            episodes,
            input_tokens: (scale * (usage.input + helper_usage.input) as f64).round() as u64,
            output_tokens: (scale * (usage.output + helper_usage.output) as f64).round() as u64,
            cost: cost.map(|cost| scale * cost),
            seconds: (scale * seconds / self.concurrency.clamp(1, episodes.max(1)) as f64).ceil()
                as u64,
            sampled_tasks: samples.len(),
        })
    }

    /// Each task's slowest episode, since a quick one may have had its replies from the cache.
    async fn stored_samples(&self, env: &dyn Environment) -> Result<Vec<Sample>, Fault> {
        let env_name = env.name().to_owned();
        let mut selection = Selection::default();
        selection.model = Some(self.model_name().to_owned());
        with_store(&self.store, move |store| {
            let runs = store
                .runs()?
                .into_iter()
                .filter(|run| run.settings["environment"]["name"] == env_name);
            let runs: HashSet<_> = runs.map(|run| run.id).collect();
            let mut slowest: BTreeMap<String, Sample> = BTreeMap::new();
            for listed in store.episodes(&selection) {
                let listed = listed?;
                if listed.status != "finished" || !listed.run.is_some_and(|run| runs.contains(&run))
                {
                    continue;
                }
                let usage = |name: &str| {
                    serde_json::from_value(listed.details[name].clone()).unwrap_or_default()
                };
                let whole_seconds =
                    (listed.ended.unwrap_or(listed.started) - listed.started) as f64;
                let seconds = listed.details["seconds"].as_f64().unwrap_or(whole_seconds);
                let task = listed.task["id"].to_string();
                if slowest
                    .get(&task)
                    .is_none_or(|known| known.seconds < seconds)
                {
                    slowest.insert(
                        task,
                        Sample {
                            usage: usage("usage"),
                            helper_usage: usage("helper_usage"),
                            seconds,
                        },
                    );
                }
            }
            Ok(slowest.into_values().collect())
        })
        .await
    }
}
