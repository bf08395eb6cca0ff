//! The flags that several commands share.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::RangedU64ValueParser;
use clap::{Args, ValueEnum};
use snaffle_core::{Grant, Harness};
use snaffle_rollout::{
    Environment, EnvironmentOptions, Fault, Reuse, Runner, Sampling, Split, load_environment, load_model,
};
use snaffle_store::Store;

use crate::output;

#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Global options")]
pub struct GlobalArgs {
    /// Where runs are kept
    #[arg(long, global = true, value_name = "DIR", default_value = ".snaffle")]
    pub store: PathBuf,
    /// Print one JSON document on stdout
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Args, Clone, Debug)]
pub struct EnvArgs {
    /// The environment: shop, dbbench, or a suite file
    #[arg(long)]
    pub env: String,
    /// The folder with a benchmark's files
    #[arg(long, value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// The seed from which shop's tasks are generated
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
}

impl EnvArgs {
    pub fn load(&self) -> Result<Arc<dyn Environment>, Fault> {
        let mut options = EnvironmentOptions::default();
        options.data.clone_from(&self.data);
        options.seed = self.seed;
        load_environment(&self.env, &options)
    }
}

#[derive(Args, Clone, Debug)]
pub struct ModelArgs {
    /// local:REPO_OR_FOLDER, or NAME@BASE_URL with its key in SNAFFLE_API_KEY or OPENAI_API_KEY
    #[arg(long)]
    pub model: String,
    #[command(flatten)]
    pub runner: RunnerArgs,
}

impl ModelArgs {
    pub async fn runner(&self, global: &GlobalArgs) -> Result<Runner, Fault> {
        self.runner.build(&self.model, global).await
    }
}

/// How a model is run. Apart from [`ModelArgs`], for commands that have a default model or several.
#[derive(Args, Clone, Debug)]
pub struct RunnerArgs {
    /// Let the harness act for the model: probe, force, redirect, plan or edit-source
    #[arg(long, value_delimiter = ',')]
    pub grant: Vec<Grant>,
    /// A cheaper model, for rules that delegate reading, summaries or reviews
    #[arg(long, value_name = "MODEL")]
    pub helper_model: Option<String>,
    /// How many episodes to play at once
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = positive::<usize>())]
    pub concurrency: usize,
    /// The most tokens in one reply
    #[arg(long, value_name = "N", default_value_t = Sampling::default().max_tokens, value_parser = positive::<u32>())]
    pub max_tokens: u32,
    /// From 0 (greedy) to 2
    #[arg(long, value_name = "T", default_value_t = 0.0, value_parser = temperature)]
    pub temperature: f64,
    /// Play finished episodes again, but keep using cached replies
    #[arg(long)]
    pub fresh: bool,
    /// Take nothing from the store: ask the model everything again
    #[arg(long)]
    pub no_cache: bool,
}

impl RunnerArgs {
    pub async fn build(&self, model: &str, global: &GlobalArgs) -> Result<Runner, Fault> {
        // The store first: finding it unusable should not wait for a download.
        let store = Store::open(&global.store)?;
        let helper = match &self.helper_model {
            Some(spec) => Some(load_model(spec).await?),
            None => None,
        };
        Ok(Runner {
            helper,
            grants: self.grant.iter().copied().collect(),
            sampling: Sampling { temperature: self.temperature, max_tokens: self.max_tokens, trial: 0 },
            concurrency: self.concurrency,
            progress: true,
            reuse: match (self.no_cache, self.fresh) {
                (true, _) => Reuse::Nothing,
                (false, true) => Reuse::Replies,
                (false, false) => Reuse::Episodes,
            },
            ..Runner::new(store, load_model(model).await?)
        })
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

fn temperature(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|value| (0.0..=2.0).contains(value)).ok_or("it must be a number from 0 to 2")
}

pub fn warn_of_missing_grants(harness: &Harness, grants: &BTreeSet<Grant>) {
    for rule in harness.rules() {
        let missing: Vec<_> = rule.needs.iter().filter(|need| !grants.contains(need)).map(Grant::to_string).collect();
        if !missing.is_empty() {
            output::warn(format!("rule `{}` only observes without --grant {}", rule.id, missing.join(",")));
        }
    }
}
