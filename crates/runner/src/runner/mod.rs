//! Playing many episodes at once, and keeping them.
//!
//! An episode's agent is a client of a gateway of its own, as it would be of `snaffle serve`. Evaluation adds two things
//! under that gateway, and neither changes a request: a cache of replies, and retries.

mod account;
mod costs;
mod episode;
mod identity;
mod models;
mod own_agent;
mod progress;
mod recording;
mod reference;
mod remote;
mod reply_cache;
mod rescoring;
mod world_agent;

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use snaffle_core::{Event, Harness, Reply, View};
use snaffle_model::{Loaded, Loader, Retry};
use snaffle_proxy::{Deployment, Log};
use snaffle_store::Store;
use tokio::task::JoinSet;
use tracing::Instrument;

pub use self::account::Account;
pub use self::costs::Estimate;
use self::identity::Identities;
pub use self::models::{ModelSpecs, Models};
use self::progress::Progress;
use self::recording::Run;
pub use self::reference::{play_reference, play_replies};
pub use self::remote::{Cast, Described, Job, Played, Worker, Workers};
pub use self::rescoring::Rescored;
use crate::{Environment, Fault, ModelError, Outcome, Task};

const DEFAULT_CONCURRENCY: usize = 8;

/// What may be taken from the store. New results are saved in any case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Reuse {
    /// Finished episodes where nothing can have changed, and cached replies in the others.
    #[default]
    Episodes,
    /// Play every episode again, with cached replies where the request is unchanged.
    Replies,
    Nothing,
}

/// Plays episodes with one deployment.
#[derive(Clone)]
pub struct Runner {
    pub store: Store,
    /// Each run puts its own harness in it.
    pub deployment: Deployment,
    /// Plays an environment's simulated user. By default, the agent's model does.
    pub user: Option<Deployment>,
    /// Loads the other models that a suite names.
    pub loader: Loader,
    /// Other machines that play the episodes, and the environments that they are to load.
    pub remote: Option<(Arc<dyn Workers>, Arc<Cast>)>,
    /// Tells repeats of an episode apart.
    pub trial: u32,
    pub concurrency: usize,
    /// Report progress on stderr.
    pub progress: bool,
    pub reuse: Reuse,
    /// Makes up each episode, so that no model is asked and nothing is stored. For simulations of many whole runs.
    pub simulator: Option<Arc<Simulator>>,
    shared: Arc<Shared>,
}

/// Gives the outcome of a task under a harness, in the trial of this number.
pub type Simulator = dyn Fn(&Task, &Arc<Harness>, u32) -> Outcome + Send + Sync;

/// What the clones of a runner have in common.
#[derive(Default)]
struct Shared {
    identities: Identities,
    account: Account,
    /// The models that suites have named, by how they are written.
    other_models: tokio::sync::Mutex<BTreeMap<String, Deployment>>,
}

fn log_to_stderr() -> Log {
    // A closed log is no reason to stop a run.
    Arc::new(|line| drop(writeln!(std::io::stderr(), "{line}")))
}

impl Runner {
    pub fn new(store: Store, model: Loaded) -> Self {
        Self {
            store,
            deployment: Self::deploy(model),
            user: None,
            loader: Loader::default(),
            remote: None,
            trial: 0,
            concurrency: DEFAULT_CONCURRENCY,
            progress: false,
            reuse: Reuse::default(),
            simulator: None,
            shared: Arc::default(),
        }
    }

    /// A model as a runner asks it: with retries, and with no harness so far.
    fn deploy(Loaded { model, name }: Loaded) -> Deployment {
        Deployment::named(
            Loaded {
                model: Retry::around(model),
                name,
            },
            log_to_stderr(),
        )
    }

    /// This runner with another model in the agent's place, such as a control.
    pub fn with_model(&self, model: Loaded) -> Self {
        let mut deployment = Self::deploy(model).with_conditions(self.deployment.conditions());
        deployment.helper.clone_from(&self.deployment.helper);
        deployment.prices.clone_from(&self.deployment.prices);
        Self {
            deployment,
            ..self.clone()
        }
    }

    /// A runner that only asks this model, such as a proposer. Nothing that is set for the agent applies to it.
    pub fn for_asking(&self, model: Loaded) -> Self {
        Self {
            deployment: Self::deploy(model),
            remote: None,
            ..self.clone()
        }
    }

    pub fn model_name(&self) -> &str {
        self.deployment.name()
    }

    /// What this runner and its clones have played and reused so far.
    pub fn account(&self) -> &Account {
        &self.shared.account
    }

    /// As many episodes as the server works on at once: more would push each other out of its prefix cache.
    pub async fn fitting_concurrency(&self) -> usize {
        let slots = if self.remote.is_none() {
            self.deployment.abilities().await.slots
        } else {
            None
        };
        slots.unwrap_or(DEFAULT_CONCURRENCY).max(1)
    }

    /// One reply of about `answer_tokens` outside any episode, through the reply cache.
    pub async fn ask(&self, view: &View, answer_tokens: u32) -> Result<Reply, ModelError> {
        self.cached(&self.deployment)
            .ask(view, answer_tokens, self.trial)
            .await
    }

    /// Outcomes in the order of `tasks`. It fails only when nothing can work: a wrong URL, key or
    /// model name, or a store that cannot be written. Other faults end one episode with an error.
    pub async fn run(
        &self,
        label: &str,
        env: &Arc<dyn Environment>,
        harness: &Arc<Harness>,
        tasks: &[Task],
    ) -> Result<Vec<Outcome>, Fault> {
        if let Some(simulate) = &self.simulator {
            return Ok(tasks
                .iter()
                .map(|task| simulate(task, harness, self.trial))
                .collect());
        }
        let run = Arc::new(Run::begin(self.clone(), label, env.clone(), harness.clone()).await?);
        let mut outcomes = Vec::new();
        let mut waiting = Vec::new();
        for (index, task) in tasks.iter().enumerate() {
            match run.recall(task).await? {
                Some(outcome) => outcomes.push((index, outcome)),
                None => waiting.push((index, task.clone())),
            }
        }

        tracing::debug!(
            label,
            stored = outcomes.len(),
            to_play = waiting.len(),
            "playing tasks"
        );
        let mut progress = Progress::new(
            self.progress,
            label,
            tasks.len(),
            outcomes.iter().map(|(_, outcome)| outcome),
        );
        let mut waiting = waiting.into_iter();
        // Dropping the set, on a fatal fault or when the caller gives up, cancels what is in flight.
        let mut playing = JoinSet::new();
        loop {
            for (index, task) in waiting
                .by_ref()
                .take(self.concurrency.max(1) - playing.len())
            {
                let run = run.clone();
                let span = tracing::debug_span!("task", id = task.id);
                playing.spawn(async move { (index, run.play(task).await) }.instrument(span));
            }
            let Some(joined) = playing.join_next().await else {
                break;
            };
            let (index, outcome) = joined.map_err(Fault::new)?;
            let outcome = outcome?;
            tracing::debug!(
                task = tasks[index].id,
                reward = outcome.score.reward,
                steps = outcome.steps,
                "an episode has ended"
            );
            progress.add(&outcome, playing.len());
            outcomes.push((index, outcome));
        }
        outcomes.sort_by_key(|(index, _)| *index);
        let mut outcomes: Vec<Outcome> = outcomes.into_iter().map(|(_, outcome)| outcome).collect();
        for outcome in &mut outcomes {
            outcome.cost = self.cost_of(outcome).await;
        }
        self.account().add_episodes(&outcomes);
        self.warn_if_harness_was_left_out(harness, &outcomes);
        Ok(outcomes)
    }

    /// The same, with a second try for each episode that was an error. For verdicts, in which errors count.
    pub async fn run_and_retry(
        &self,
        label: &str,
        env: &Arc<dyn Environment>,
        harness: &Arc<Harness>,
        tasks: &[Task],
    ) -> Result<Vec<Outcome>, Fault> {
        let mut outcomes = self.run(label, env, harness, tasks).await?;
        let errors: Vec<&mut Outcome> = outcomes
            .iter_mut()
            .filter(|outcome| outcome.is_error())
            .collect();
        if !errors.is_empty() {
            let again: Vec<Task> = errors.iter().map(|outcome| outcome.task.clone()).collect();
            let retries = self
                .run(&format!("{label}, again"), env, harness, &again)
                .await?;
            for (error, retry) in errors.into_iter().zip(retries) {
                *error = retry;
            }
        }
        Ok(outcomes)
    }

    fn warn_if_harness_was_left_out(&self, harness: &Harness, outcomes: &[Outcome]) {
        let events = outcomes
            .iter()
            .flat_map(|outcome| outcome.transcript.events());
        let offers_tools = |event: &Event| match event {
            Event::Start { tools, .. } => Some(!tools.is_empty()),
            _ => None,
        };
        let is_text_only = events.filter_map(offers_tools).max() == Some(false);
        if is_text_only && harness.text_actions().is_none() && harness.parts().next().is_some() {
            self.deployment.lessons.say_once(
                "warning: the agent offers no tools, so the harness is not applied; a [text] table in harness.toml \
                 applies it to such requests",
            );
        }
    }
}

/// Does some work on the store without holding up other episodes.
async fn with_store<T: Send + 'static>(
    store: &Store,
    work: impl FnOnce(&Store) -> Result<T, snaffle_store::Error> + Send + 'static,
) -> Result<T, Fault> {
    let store = store.clone();
    Ok(tokio::task::spawn_blocking(move || work(&store))
        .await
        .map_err(Fault::new)??)
}
