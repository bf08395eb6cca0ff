//! How a run's episodes go into the store, and come back out of it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use futures::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use snaffle_core::{Harness, Reply, Setup, Steering, Transcript, View};
use snaffle_store::{Conclusion, EpisodeId, RunId, Source};

use super::episode::{self, Player};
use super::{Job, Reuse, Runner, reply_cache, with_store};
use crate::digest::digest;
use crate::{Ending, Environment, Fault, ModelError, Outcome, Request, Sampling, Score, Task, User};

const HELPER_MAX_TOKENS: u32 = 512;

/// What the episodes of one run share.
pub(super) struct Run {
    id: RunId,
    runner: Runner,
    settings: Value,
    env: Arc<dyn Environment>,
    harness: Arc<Harness>,
}

/// The part of an outcome that is neither its task nor its transcript.
#[derive(Serialize, Deserialize)]
struct Details {
    score: Score,
    ending: Ending,
    steps: u32,
}

impl Run {
    pub(super) async fn begin(
        runner: Runner,
        label: &str,
        settings: Value,
        env: Arc<dyn Environment>,
        harness: Arc<Harness>,
    ) -> Result<Self, Fault> {
        let (label, saved_settings, saved_harness) = (label.to_owned(), settings.clone(), harness.clone());
        let id = with_store(&runner.store, move |store| {
            store.save_harness(&saved_harness)?;
            store.begin_run(&label, &saved_settings)
        })
        .await?;
        Ok(Self { id, runner, settings, env, harness })
    }

    fn key(&self, task: &Task) -> String {
        digest(&json!([self.settings, task.id]).to_string())
    }

    /// The outcome of an earlier run, if one may be reused.
    pub(super) async fn recall(&self, task: &Task) -> Result<Option<Outcome>, Fault> {
        if self.runner.reuse != Reuse::Episodes {
            return Ok(None);
        }
        let (run, key, task) = (self.id, self.key(task), task.clone());
        with_store(&self.runner.store, move |store| {
            let Some(stored) = store.finished_episode(&key)? else {
                return Ok(None);
            };
            let Details { score, ending, steps } = serde_json::from_value(stored.details)?;
            store.add_to_run(run, stored.id)?;
            Ok(Some(Outcome { task, score, ending, transcript: stored.transcript, steps, reused: true }))
        })
        .await
    }

    pub(super) async fn play(&self, task: Task) -> Result<Outcome, Fault> {
        let runner = &self.runner;
        let source = Source::Runner { key: self.key(&task), task: json!(task) };
        let (run, model, harness) = (self.id, runner.model.name().to_owned(), self.harness.clone());
        let id = with_store(&runner.store, move |store| {
            let id = store.begin_episode(&source, &model, harness.version())?;
            store.add_to_run(run, id).map(|()| id)
        })
        .await?;

        let mut setup = Setup::default();
        setup.model = runner.model.name().to_owned();
        setup.grants = runner.grants.clone();
        setup.has_helper = runner.helper.is_some();
        let player = Arc::new(Recorded { runner: runner.clone(), id, saved_events: AtomicUsize::new(0) });
        let playing = async {
            let Some((workers, cast)) = &runner.remote else {
                return episode::play(self.env.as_ref(), &task, self.harness.clone(), setup, player).await;
            };
            let job = Job::new(self.key(&task), cast, runner, self.env.as_ref(), &self.harness, &task);
            let outcome = workers.play(job).await?.into_outcome(task.clone());
            player.record(&outcome.transcript).await.map(|()| outcome)
        };
        // A bug that one task trips should not cost a long run the rest of its episodes.
        let caught = AssertUnwindSafe(playing).catch_unwind().await;
        let outcome = caught.unwrap_or_else(|_| Ok(episode::unplayed(&task, &Fault::new("the episode panicked"))))?;

        let mut details = json!(Details { score: outcome.score, ending: outcome.ending.clone(), steps: outcome.steps });
        details["usage"] = json!(outcome.transcript.usage());
        let conclusion = if outcome.is_error() {
            Conclusion::error(details)
        } else {
            Conclusion::finished(Some(outcome.score.reward), details)
        };
        with_store(&runner.store, move |store| store.conclude_episode(id, &conclusion)).await?;
        Ok(outcome)
    }
}

#[async_trait]
impl User for Runner {
    async fn reply(&self, view: &View) -> Result<Reply, Fault> {
        self.ask(view).await.map_err(|error| Fault::new(format!("the simulated user failed: {error}")))
    }
}

/// The runner's model, with every step saved.
struct Recorded {
    runner: Runner,
    id: EpisodeId,
    saved_events: AtomicUsize,
}

#[async_trait]
impl Player for Recorded {
    async fn reply(&self, view: &View, steering: &Steering) -> Result<Option<Reply>, ModelError> {
        let request = Request { view, steering, sampling: self.runner.sampling };
        let mut reply = reply_cache::ask(&self.runner, &request).await?;
        reply.make_ids_unique(view);
        Ok(Some(reply))
    }

    async fn consult(&self, question: String) -> Option<Reply> {
        let sampling = Sampling { max_tokens: HELPER_MAX_TOKENS, ..Sampling::default() };
        let helper = Runner { model: self.runner.helper.clone()?, sampling, ..self.runner.clone() };
        helper.ask(&View::new("", Vec::new(), vec![snaffle_core::Message::user(question)])).await.ok()
    }

    fn user(&self) -> Option<Arc<dyn User>> {
        let model = self.runner.user.as_ref().unwrap_or(&self.runner.model).clone();
        let sampling = Sampling { temperature: 0.0, ..self.runner.sampling };
        Some(Arc::new(Runner { model, sampling, ..self.runner.clone() }))
    }

    async fn record(&self, transcript: &Transcript) -> Result<(), Fault> {
        let saved = self.saved_events.swap(transcript.events().len(), Ordering::Relaxed);
        let (id, events) = (self.id, transcript.events()[saved..].to_vec());
        with_store(&self.runner.store, move |store| store.append_events(id, &events)).await
    }
}
