//! Playing an episode on another machine: what is sent, what comes back, and the side that plays it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::json;
use snaffle_core::{Grant, Harness, Reply, Transcript};
use snaffle_store::Store;
use tokio::sync::Mutex;

use super::{Reuse, Runner};
use crate::{
    Ending, Environment, EnvironmentOptions, Fault, Model, ModelError, Outcome, Request, Sampling, Score, Task,
    combine, load_environment, load_model,
};

/// Some means of having a [`Worker`] play a job.
#[async_trait]
pub trait Workers: Send + Sync {
    /// A fault ends the whole run. A fault of one episode is its ending.
    async fn play(&self, job: Job) -> Result<Played, Fault>;
}

/// The environments of a command, as a worker is to load them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Cast {
    pub envs: Vec<String>,
    pub options: EnvironmentOptions,
}

/// All that a worker needs for one episode, except keys and data.
#[derive(Serialize, Deserialize)]
pub struct Job {
    key: String,
    version: String,
    cast: Cast,
    env: String,
    task: Task,
    /// The agent's, the helper's and the user's.
    models: [Option<String>; 3],
    harness: BTreeMap<String, String>,
    grants: BTreeSet<Grant>,
    sampling: Sampling,
    reuse: Reuse,
}

impl Job {
    pub(super) fn new(
        key: String,
        cast: &Cast,
        runner: &Runner,
        env: &dyn Environment,
        harness: &Harness,
        task: &Task,
    ) -> Self {
        let models = [Some(&runner.model), runner.helper.as_ref(), runner.user.as_ref()];
        Self {
            key,
            version: env!("CARGO_PKG_VERSION").into(),
            cast: cast.clone(),
            env: env.fingerprint(),
            task: task.clone(),
            models: models.map(|model| model?.spec().map(str::to_owned)),
            harness: harness.files().clone(),
            grants: runner.grants.clone(),
            sampling: runner.sampling,
            reuse: runner.reuse,
        }
    }

    /// The same for the same episode, in whichever run.
    pub fn key(&self) -> &str {
        &self.key
    }
}

#[derive(Serialize, Deserialize)]
pub struct Played {
    score: Score,
    ending: Ending,
    transcript: Transcript,
    steps: u32,
}

impl Played {
    /// An episode that no worker got through.
    pub fn lost(cause: String) -> Self {
        Self { score: Score::default(), ending: Ending::Error(cause), transcript: Transcript::default(), steps: 0 }
    }

    pub fn error(&self) -> Option<&str> {
        if let Ending::Error(cause) = &self.ending { Some(cause) } else { None }
    }

    pub(super) fn into_outcome(self, task: Task) -> Outcome {
        Outcome::new(task, self.score, self.ending, self.transcript, self.steps)
    }
}

/// A model that only the workers load, so that its key and its weights stay with them.
#[derive(Serialize, Deserialize)]
pub struct RemoteModel {
    spec: String,
    name: String,
    fingerprint: String,
}

#[async_trait]
impl Model for RemoteModel {
    fn name(&self) -> &str {
        &self.name
    }

    fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }

    fn spec(&self) -> Option<&str> {
        Some(&self.spec)
    }

    async fn reply(&self, _request: &Request<'_>) -> Result<Reply, ModelError> {
        Err(ModelError::Fatal(Fault::new(format!("{} is loaded only on the workers", self.name))))
    }
}

/// Plays jobs with this machine's keys, data and reply cache.
pub struct Worker {
    store: Store,
    /// Its `data` and `database` stand in for the coordinator's.
    local: EnvironmentOptions,
    models: Mutex<BTreeMap<String, Arc<dyn Model>>>,
    /// By fingerprint.
    envs: Mutex<BTreeMap<String, Arc<dyn Environment>>>,
}

impl Worker {
    pub fn new(store: Store, local: EnvironmentOptions) -> Self {
        Self { store, local, models: Mutex::default(), envs: Mutex::default() }
    }

    pub async fn describe(&self, spec: &str) -> Result<RemoteModel, Fault> {
        let model = self.model(spec).await?;
        Ok(RemoteModel { spec: spec.to_owned(), name: model.name().to_owned(), fingerprint: model.fingerprint() })
    }

    pub async fn play(&self, job: Job) -> Result<Played, Fault> {
        if job.version != env!("CARGO_PKG_VERSION") {
            let versions =
                format!("a worker runs Snaffle {}, and the coordinator {}", env!("CARGO_PKG_VERSION"), job.version);
            return Err(Fault::new(versions).with_hint("run the same version everywhere"));
        }
        let mut models = [None, None, None];
        for (model, spec) in models.iter_mut().zip(&job.models) {
            if let Some(spec) = spec {
                *model = Some(self.model(spec).await?);
            }
        }
        let [model, helper, user] = models;
        let model = model.ok_or_else(|| Fault::new("the workers cannot load that model"))?;
        let env = self.environment(&job.cast, &job.env).await?;
        let Job { grants, sampling, reuse, .. } = job;
        let runner = Runner { helper, user, grants, sampling, reuse, ..Runner::new(self.store.clone(), model) };
        let harness = Arc::new(Harness::from_files(job.harness).map_err(Fault::new)?);
        let outcome = runner.run("worker", &env, &harness, &[job.task]).await?.pop();
        let Outcome { score, ending, transcript, steps, .. } =
            outcome.ok_or_else(|| Fault::new("nothing was played"))?;
        Ok(Played { score, ending, transcript, steps })
    }

    async fn model(&self, spec: &str) -> Result<Arc<dyn Model>, Fault> {
        let mut models = self.models.lock().await;
        if !models.contains_key(spec) {
            models.insert(spec.to_owned(), load_model(spec).await?);
        }
        Ok(models[spec].clone())
    }

    /// One of the cast's environments, or all of them combined.
    async fn environment(&self, cast: &Cast, fingerprint: &str) -> Result<Arc<dyn Environment>, Fault> {
        let mut envs = self.envs.lock().await;
        if !envs.contains_key(fingerprint) {
            let Cast { envs: names, mut options } = cast.clone();
            (options.data, options.database) = (self.local.data.clone().or(options.data), self.local.database.clone());
            let load = move || names.iter().map(|name| load_environment(name, &options)).collect::<Result<Vec<_>, _>>();
            let loaded = tokio::task::spawn_blocking(load).await.map_err(Fault::new)??;
            envs.extend([combine(loaded.clone())].into_iter().chain(loaded).map(|env| (env.fingerprint(), env)));
        }
        envs.get(fingerprint).cloned().ok_or_else(|| {
            Fault::new(format!("a worker's copy of {} differs from the coordinator's", json!(cast.envs)))
                .with_hint("give each worker the same tasks and agent, at the same path from its working folder")
        })
    }
}
