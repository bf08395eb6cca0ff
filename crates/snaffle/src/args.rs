//! The flags that several commands share.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::RangedU64ValueParser;
use clap::{Args, ValueEnum};
use snaffle_benchmarks::load_environment;
use snaffle_core::{Grant, Harness, Prices, Usage};
use snaffle_runner::{
    Cast, Environment, EnvironmentOptions, Fault, ModelSpecs, Reuse, Runner, Split,
};
use snaffle_store::Store;

use crate::deployment::DeploymentArgs;
use crate::distributed::{Queue, QueueArgs};
use crate::output;
use crate::spending::SpendingArgs;

pub const UNSEEN: &str = "the agent took no turn through Snaffle, so no harness can change it\n\
    hint: have it use the base URL that it is given, as in OPENAI_BASE_URL or ANTHROPIC_BASE_URL";

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Global options")]
pub struct GlobalArgs {
    /// Where runs are kept
    #[arg(long, global = true, value_name = "DIR", default_value = ".snaffle")]
    pub store: PathBuf,
    /// Print one JSON document on stdout
    #[arg(long, global = true)]
    pub json: bool,
    /// Also print each request, episode and command on stderr, without their text
    #[arg(long, short, global = true)]
    pub verbose: bool,
}

#[derive(Args, Clone)]
pub struct DatabaseArgs {
    /// A MySQL or MariaDB server for dbbench, as mysql://USER:PASSWORD@HOST:PORT
    #[arg(
        long,
        value_name = "URL",
        env = "SNAFFLE_DATABASE",
        hide_env_values = true
    )]
    pub database: Option<String>,
}

#[derive(Args, Clone)]
pub struct EnvArgs {
    /// shop, dbbench, os, alfworld, webshop, tau-airline, tau-retail, tau-telecom, bfcl, bfcl-multi-turn, a suite file, or adapter:COMMAND.
    /// Give it again for several
    #[arg(long, required = true)]
    pub env: Vec<String>,
    /// The folder with a benchmark's files. Without it they are downloaded
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// The seed of shop's tasks, and of webshop's prices and options
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// In tau-telecom, give the agent a ticket and the phone in place of a user
    #[arg(long)]
    pub solo: bool,
    #[command(flatten)]
    database: DatabaseArgs,
}

impl EnvArgs {
    pub fn load(&self) -> Result<Arc<dyn Environment>, Fault> {
        self.load_each().map(snaffle_runner::combine)
    }

    pub fn load_each(&self) -> Result<Vec<Arc<dyn Environment>>, Fault> {
        let Cast { envs, options } = self.cast();
        let envs = envs
            .iter()
            .map(|name| load_environment(name, &options))
            .collect::<Result<Vec<_>, _>>()?;
        for env in &envs {
            for note in env.notes().iter() {
                output::warn(format!("{}: {note}", env.name()));
            }
        }
        Ok(envs)
    }

    pub fn cast(&self) -> Cast {
        let options = EnvironmentOptions {
            data: self.data.clone(),
            database: self.database.database.clone(),
            seed: self.seed,
            solo: self.solo,
        };
        Cast {
            envs: self.env.clone(),
            options,
        }
    }
}

#[derive(Args, Clone, Debug, Default)]
pub struct PriceArgs {
    /// The price of a million input, output, cache-read and cache-write tokens, such as 3,15,0.3,3.75. Without it, a
    /// run looks its models up, and `replay` and `report` count input tokens, at 1,5,0.1,1.25
    #[arg(long, value_name = "IN,OUT,READ,WRITE", value_parser = prices)]
    pub prices: Option<Prices>,
}

impl PriceArgs {
    pub fn weights(&self) -> Prices {
        self.prices.unwrap_or_default()
    }

    pub fn show(&self, usage: Usage) -> String {
        let cost = self.weights().of(usage);
        if self.prices.is_some() {
            format!("{:.4}", cost / 1e6)
        } else {
            format!("{cost:.0}")
        }
    }
}

fn prices(text: &str) -> Result<Prices, &'static str> {
    let numbers: Option<Vec<f64>> = text
        .split(',')
        .map(|part| {
            part.trim()
                .parse()
                .ok()
                .filter(|price| (0.0..1e12).contains(price))
        })
        .collect();
    match numbers.as_deref() {
        Some(&[input, output, cache_read, cache_write]) => Ok(Prices {
            input,
            output,
            cache_read,
            cache_write,
        }),
        _ => Err("give four prices, such as 3,15,0.3,3.75"),
    }
}

#[derive(Args, Clone, Debug)]
pub struct ModelArgs {
    /// local:REPO_OR_FOLDER, or NAME@BASE_URL with its key in SNAFFLE_API_KEY or in its provider's usual variable
    #[arg(long)]
    pub model: String,
    #[command(flatten)]
    pub runner: RunnerArgs,
}

impl ModelArgs {
    pub async fn runner(&self, cast: Cast, global: &GlobalArgs) -> Result<Runner, Fault> {
        self.runner.build(&self.model, cast, global).await
    }
}

/// How a model is run. Apart from [`ModelArgs`], for commands that have a default model or several.
#[derive(Args, Clone, Debug)]
pub struct RunnerArgs {
    #[command(flatten)]
    pub deployment: DeploymentArgs,
    /// The model of a simulated user, as in tau. By default, --model
    #[arg(long, value_name = "MODEL")]
    pub user_model: Option<String>,
    /// How many episodes to play at once: by default 8, or as many as llama-server or Ollama takes. With --temporal, on
    /// all workers together
    #[arg(long, value_name = "N", value_parser = positive::<usize>())]
    pub concurrency: Option<usize>,
    /// Play finished episodes again, but keep using cached replies
    #[arg(long)]
    pub fresh: bool,
    /// Take nothing from the store: ask the model everything again
    #[arg(long)]
    pub no_cache: bool,
    #[command(flatten)]
    pub queue: QueueArgs,
    #[command(flatten)]
    pub spending: SpendingArgs,
}

impl RunnerArgs {
    pub async fn build(
        &self,
        model: &str,
        cast: Cast,
        global: &GlobalArgs,
    ) -> Result<Runner, Fault> {
        // The store first: finding it unusable should not wait for a download.
        let store = Store::open(&global.store)?;
        let mut loader = self.deployment.loader()?;
        let meter = self.spending.meter()?;
        loader.meter = Some(meter.clone());
        let specs = ModelSpecs {
            agent: model.to_owned(),
            helper: self.deployment.helper_model.clone(),
            user: self.user_model.clone(),
            protocols: self.deployment.upstream_api.clone(),
        };
        let mut runner = match &self.queue.temporal {
            Some(_) if !self.deployment.header.is_empty() => {
                return Err(Fault::new("a --header would be kept in Temporal's history")
                    .with_hint("run without workers"));
            }
            Some(address) => {
                let queue = Queue::connect(address, &self.queue.queue).await?;
                let mut runner =
                    Runner::with_models(store, queue.describe(&specs).await?.into_models());
                runner.remote = Some((Arc::new(queue), Arc::new(cast)));
                runner
            }
            None => Runner::with_models(store, specs.load(&loader).await?),
        };
        runner.deployment = runner
            .deployment
            .with_conditions(self.deployment.conditions());
        runner.deployment.prices = meter.prices.clone();
        runner.loader = loader;
        runner.concurrency = match self.concurrency {
            Some(concurrency) => concurrency,
            None => runner.fitting_concurrency().await,
        };
        runner.progress = true;
        runner.reuse = match (self.no_cache, self.fresh) {
            (true, _) => Reuse::Nothing,
            (false, true) => Reuse::Replies,
            (false, false) => Reuse::Episodes,
        };
        Ok(runner)
    }
}

/// Says what a runner took from the store, and how many replies were cut off.
pub fn note_account(runner: &Runner) {
    for line in runner.account().lines() {
        output::note(line);
    }
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum SplitArg {
    Train,
    Confirm,
    Test,
    All,
}

impl SplitArg {
    pub fn split(self) -> Option<Split> {
        match self {
            Self::Train => Some(Split::Train),
            Self::Confirm => Some(Split::Confirm),
            Self::Test => Some(Split::Test),
            Self::All => None,
        }
    }
}

/// Parses a count that is at least 1.
pub fn positive<T: TryFrom<u64> + Clone + Send + Sync>() -> RangedU64ValueParser<T> {
    RangedU64ValueParser::new().range(1..=u64::from(u32::MAX))
}

/// Says which rules no longer meet what they were fitted to.
pub fn warn_of_drift(
    harness: &Harness,
    model: &str,
    outcomes: &[snaffle_runner::Outcome],
) -> Vec<snaffle_core::Drift> {
    let conversations: Vec<_> = outcomes
        .iter()
        .flat_map(|outcome| outcome.transcript.conversations())
        .collect();
    let mut drifts: Vec<_> = conversations
        .first()
        .map(|first| harness.drift(&first.client_view().tools))
        .unwrap_or_default();
    for drift in drifts.iter() {
        output::warn(drift);
    }
    // Rules that observe change what the others meet, so rates say something only while the tools are the same.
    if drifts.is_empty() {
        let fired: Vec<_> = conversations
            .iter()
            .map(snaffle_core::Transcript::fired_rules)
            .collect();
        drifts = harness.rate_drift(model, fired.len(), |rule| {
            fired.iter().filter(|rules| rules.contains(rule)).count()
        });
        for drift in drifts.iter() {
            output::warn(format!(
                "rule `{}` may be stale ({})",
                drift.rule, drift.reason
            ));
        }
    }
    if !drifts.is_empty() {
        output::note("hint: `snaffle evolve --harness DIR` mends a harness that has drifted");
    }
    drifts
}

pub fn warn_of_missing_grants(harness: &Harness, grants: &BTreeSet<Grant>) {
    for rule in harness.rules() {
        let missing: Vec<_> = rule
            .needs
            .iter()
            .filter(|need| !grants.contains(need))
            .map(Grant::to_string)
            .collect();
        if !missing.is_empty() {
            output::warn(format!(
                "the part of rule `{}` that acts for the model only observes without --grant {}",
                rule.id,
                missing.join(",")
            ));
        }
    }
}
