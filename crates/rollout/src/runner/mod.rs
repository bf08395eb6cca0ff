//! Playing many episodes at once, and keeping them.

mod agent;
mod episode;
mod progress;
mod recording;
mod reference;
mod remote;
mod reply_cache;

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;
use snaffle_core::{Grant, Harness};
use snaffle_store::Store;
use tokio::task::JoinSet;

use self::progress::Progress;
use self::recording::Run;
pub use self::reference::play_reference;
pub use self::remote::{Cast, Job, Played, RemoteModel, Worker, Workers};
use crate::{Environment, Fault, Model, Outcome, Sampling, Task};

/// What may be taken from the store. New results are saved in any case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Reuse {
    /// Finished episodes, and cached replies in the others.
    #[default]
    Episodes,
    /// Play every episode again, with cached replies where the request is unchanged.
    Replies,
    Nothing,
}

/// Plays episodes with one model.
#[derive(Clone)]
pub struct Runner {
    pub store: Store,
    pub model: Arc<dyn Model>,
    /// A cheaper model, for rules that delegate reading, summaries or reviews.
    pub helper: Option<Arc<dyn Model>>,
    /// Plays an environment's simulated user. By default, `model` does.
    pub user: Option<Arc<dyn Model>>,
    /// Other machines that play the episodes, and the models and environments that they are to load.
    pub remote: Option<(Arc<dyn Workers>, Arc<Cast>)>,
    pub grants: BTreeSet<Grant>,
    pub sampling: Sampling,
    pub concurrency: usize,
    /// Report progress on stderr.
    pub progress: bool,
    pub reuse: Reuse,
}

impl Runner {
    pub fn new(store: Store, model: Arc<dyn Model>) -> Self {
        Self {
            store,
            model,
            helper: None,
            user: None,
            remote: None,
            grants: BTreeSet::new(),
            sampling: Sampling::default(),
            concurrency: 8,
            progress: false,
            reuse: Reuse::default(),
        }
    }

    /// One reply outside any episode, through the reply cache.
    pub async fn ask(&self, view: &snaffle_core::View) -> Result<snaffle_core::Reply, crate::ModelError> {
        reply_cache::ask(self, &crate::Request { view, steering: &Default::default(), sampling: self.sampling }).await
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
        // Everything but the task that decides an outcome. Rules can be switched by the model's name.
        let mut settings = json!({
            "snaffle": env!("CARGO_PKG_VERSION"),
            "environment": {"name": env.name(), "fingerprint": env.fingerprint()},
            "model": {"name": self.model.name(), "fingerprint": self.model.fingerprint()},
            "harness": harness.version(),
            "grants": self.grants,
            "sampling": self.sampling,
        });
        if let Some(helper) = &self.helper {
            settings["helper"] = helper.fingerprint().into();
        }
        if let Some(user) = &self.user {
            settings["user"] = user.fingerprint().into();
        }
        let run = Arc::new(Run::begin(self.clone(), label, settings, env.clone(), harness.clone()).await?);

        let (mut outcomes, mut waiting) = (Vec::new(), Vec::new());
        for (index, task) in tasks.iter().enumerate() {
            match run.recall(task).await? {
                Some(outcome) => outcomes.push((index, outcome)),
                None => waiting.push((index, task.clone())),
            }
        }

        let mut progress =
            Progress::new(self.progress, label, tasks.len(), outcomes.iter().map(|(_, outcome)| outcome));
        let mut waiting = waiting.into_iter();
        // Dropping the set, on a fatal fault or when the caller gives up, cancels what is in flight.
        let mut playing = JoinSet::new();
        loop {
            for (index, task) in waiting.by_ref().take(self.concurrency.max(1) - playing.len()) {
                let run = run.clone();
                playing.spawn(async move { (index, run.play(task).await) });
            }
            let Some(joined) = playing.join_next().await else {
                break;
            };
            let (index, outcome) = joined.map_err(Fault::new)?;
            let outcome = outcome?;
            progress.add(&outcome, playing.len());
            outcomes.push((index, outcome));
        }
        outcomes.sort_by_key(|(index, _)| *index);
        Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
    }
}

/// Does some work on the store without holding up other episodes.
async fn with_store<T: Send + 'static>(
    store: &Store,
    work: impl FnOnce(&Store) -> Result<T, snaffle_store::Error> + Send + 'static,
) -> Result<T, Fault> {
    let store = store.clone();
    Ok(tokio::task::spawn_blocking(move || work(&store)).await.map_err(Fault::new)??)
}
