//! How a run's episodes go into the store, and come back out of it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use snaffle_core::Harness;
use snaffle_store::{Conclusion, RunId, Source};

use super::{Job, Reuse, Runner, episode, with_store};
use crate::{Ending, Environment, Fault, Outcome, Score, Task, digest};

/// What the episodes of one run share.
pub(super) struct Run {
    id: RunId,
    runner: Runner,
    /// Everything that decides an outcome, but for the task and what the servers report of their models.
    settings: Value,
    env: Arc<dyn Environment>,
    harness: Arc<Harness>,
    /// What the servers had reported when the run began.
    models: Option<String>,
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
        env: Arc<dyn Environment>,
        harness: Arc<Harness>,
    ) -> Result<Self, Fault> {
        let deployment = &runner.deployment;
        let settings = json!({
            "snaffle": env!("CARGO_PKG_VERSION"),
            "environment": {"name": env.name(), "fingerprint": env.fingerprint()},
            "model": {"name": deployment.name(), "location": deployment.model.info().location},
            "harness": harness.version(),
            "grants": deployment.grants,
            "deployment": deployment.describe(),
            "min_temperature": deployment.overrides.min_temperature,
            "user": runner.user.as_ref().map(|user| user.name()),
            "trial": runner.trial,
            // They decide when old turns are replaced.
            "prices": if harness.compacts() { deployment.prices.given } else { None },
        });
        let label = label.to_owned();
        let saved_settings = settings.clone();
        let saved_harness = harness.clone();
        let id = with_store(&runner.store, move |store| {
            store.save_harness(&saved_harness)?;
            store.begin_run(&label, &saved_settings)
        })
        .await?;
        let mut run = Self {
            id,
            runner,
            settings,
            env,
            harness,
            models: None,
        };
        if run.reuses_episodes() {
            run.runner.identify_known_models().await?;
        }
        run.models = run.runner.models_fingerprint().await;
        Ok(run)
    }

    fn reuses_episodes(&self) -> bool {
        self.runner.reuse == Reuse::Episodes && self.env.is_pinned()
    }

    fn key(&self, task: &Task, models: Option<&str>) -> String {
        digest(&json!([self.settings, self.env.is_pinned(), models, task.id]).to_string())
    }

    /// The outcome of an earlier run, if one may be reused.
    pub(super) async fn recall(&self, task: &Task) -> Result<Option<Outcome>, Fault> {
        if !self.reuses_episodes() || self.models.is_none() {
            return Ok(None);
        }
        let run = self.id;
        let key = self.key(task, self.models.as_deref());
        let task = task.clone();
        with_store(&self.runner.store, move |store| {
            let Some(stored) = store.finished_episode(&key)? else {
                return Ok(None);
            };
            let Details {
                score,
                ending,
                steps,
            } = serde_json::from_value(stored.details)?;
            store.add_to_run(run, stored.id)?;
            Ok(Some(Outcome {
                reused: true,
                ..Outcome::new(task, score, ending, stored.transcript, steps)
            }))
        })
        .await
    }

    pub(super) async fn play(&self, task: Task) -> Result<Outcome, Fault> {
        let runner = &self.runner;
        let source = Source::Runner {
            key: self.key(&task, None),
            task: json!(task),
        };
        let run = self.id;
        let model = runner.model_name().to_owned();
        let harness = self.harness.clone();
        let id = with_store(&runner.store, move |store| {
            let id = store.begin_episode(&source, &model, harness.version())?;
            store.add_to_run(run, id).map(|()| id)
        })
        .await?;

        let started = Instant::now();
        let playing = async {
            let Some((workers, cast)) = &runner.remote else {
                return runner
                    .play(self.env.as_ref(), self.harness.clone(), &task)
                    .await;
            };
            let key = self.key(&task, self.models.as_deref());
            let job = Job::new(
                key,
                self.models.clone(),
                cast,
                runner,
                self.env.as_ref(),
                &self.harness,
                &task,
            )?;
            let outcome = workers.play(job).await?.into_outcome(task.clone());
            runner.charge_for_remote(&outcome).await;
            Ok(outcome)
        };
        // A bug that one task trips should not cost a long run the rest of its episodes.
        let caught = AssertUnwindSafe(playing).catch_unwind().await;
        let outcome = caught.unwrap_or_else(|_| {
            Ok(episode::unplayed(
                &task,
                &Fault::new("the episode panicked"),
            ))
        })?;
        // A helper or a simulated user that met the cap does not end an episode, but has spoilt it.
        if let Some(stop) = runner.loader.meter.as_ref().and_then(|meter| meter.stop()) {
            return Err(stop);
        }

        let mut details = json!(Details {
            score: outcome.score.clone(),
            ending: outcome.ending.clone(),
            steps: outcome.steps
        });
        details["usage"] = json!(outcome.transcript.usage());
        details["helper_usage"] = json!(outcome.transcript.helper_usage());
        details["seconds"] = json!(started.elapsed().as_secs_f64());
        let conclusion = if outcome.is_error() {
            Conclusion::error(details)
        } else {
            Conclusion::finished(Some(outcome.score.reward), details)
        };
        // An episode that two models may have had a part in gets a key that nothing looks for.
        let mut models = runner.models_fingerprint().await;
        if self.models.is_some() && self.models != models {
            runner.warn_of_changed_model();
            models = None;
        }
        let key = self.key(&task, models.as_deref());
        let events = outcome.transcript.events().to_vec();
        with_store(&runner.store, move |store| {
            store.append_events(id, &events)?;
            store.set_episode_key(id, &key)?;
            store.conclude_episode(id, &conclusion)
        })
        .await?;
        Ok(outcome)
    }
}
