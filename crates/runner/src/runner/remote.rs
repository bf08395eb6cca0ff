//! Playing an episode on another machine: what is sent, what comes back, and the side that plays it.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use axum::http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::json;
use snaffle_core::{Harness, Transcript};
use snaffle_model::{Abilities, Loaded, Loader, Model, ModelInfo, Outgoing, Response};
use snaffle_proxy::{Conditions, Deployment};
use snaffle_store::Store;
use snaffle_wire::Protocol;
use tokio::sync::Mutex;

use super::{ModelSpecs, Models, Reuse, Runner};
use crate::{
    Ending, Environment, EnvironmentLoader, EnvironmentOptions, Fault, ModelError, Outcome, Score,
    Task, combine,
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
    models: ModelSpecs,
    /// What the servers reported of them when the command began.
    identities: Option<String>,
    harness: BTreeMap<String, String>,
    conditions: Conditions,
    trial: u32,
    reuse: Reuse,
}

impl Job {
    pub(super) fn new(
        key: String,
        identities: Option<String>,
        cast: &Cast,
        runner: &Runner,
        env: &dyn Environment,
        harness: &Harness,
        task: &Task,
    ) -> Result<Self, Fault> {
        let spec = |deployment: &Deployment| deployment.model.info().spec.clone();
        let models = ModelSpecs {
            agent: spec(&runner.deployment)
                .ok_or_else(|| Fault::new("the workers cannot load that model"))?,
            helper: runner.deployment.helper.as_deref().and_then(spec),
            user: runner.user.as_ref().and_then(spec),
            protocols: runner.deployment.model.info().protocols.clone(),
        };
        Ok(Self {
            key,
            version: env!("CARGO_PKG_VERSION").into(),
            cast: cast.clone(),
            env: env.fingerprint(),
            task: task.clone(),
            models,
            identities,
            harness: harness.files().clone(),
            conditions: runner.deployment.conditions(),
            trial: runner.trial,
            reuse: runner.reuse,
        })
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
        Self {
            score: Score::default(),
            ending: Ending::Error(cause),
            transcript: Transcript::default(),
            steps: 0,
        }
    }

    pub fn error(&self) -> Option<&str> {
        if let Ending::Error(cause) = &self.ending {
            Some(cause)
        } else {
            None
        }
    }

    pub(super) fn into_outcome(self, task: Task) -> Outcome {
        Outcome::new(task, self.score, self.ending, self.transcript, self.steps)
    }
}

/// What a worker has found out about a command's models. Only the workers load them, so keys and weights stay there.
#[derive(Serialize, Deserialize)]
pub struct Described {
    agent: Description,
    helper: Option<Description>,
    user: Option<Description>,
}

#[derive(Serialize, Deserialize)]
struct Description {
    spec: String,
    name: String,
    location: String,
    protocols: Vec<Protocol>,
    abilities: Abilities,
}

impl Described {
    pub fn into_models(self) -> Models {
        let helper = self.helper.map(Description::into_model);
        let user = self.user.map(Description::into_model);
        Models {
            agent: self.agent.into_model(),
            helper,
            user,
        }
    }
}

impl Description {
    async fn of(runner: &Runner, deployment: &Deployment, spec: &str) -> Result<Self, Fault> {
        let info = deployment.model.info();
        let mut abilities = deployment.abilities().await;
        if abilities.identity.is_none() {
            runner.identify(deployment).await?;
            abilities.identity = runner.identity_of(deployment).await;
        }
        let location = info.location.clone();
        let protocols = info.protocols.clone();
        Ok(Self {
            spec: spec.to_owned(),
            name: deployment.name().to_owned(),
            location,
            protocols,
            abilities,
        })
    }

    fn into_model(self) -> Loaded {
        let mut info = ModelInfo::new(self.location, self.protocols);
        info.spec = Some(self.spec);
        Loaded {
            model: Arc::new(RemoteModel {
                info,
                abilities: self.abilities,
            }),
            name: self.name,
        }
    }
}

struct RemoteModel {
    info: ModelInfo,
    abilities: Abilities,
}

#[async_trait]
impl Model for RemoteModel {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn abilities(&self, _name: &str, _credentials: &HeaderMap) -> Abilities {
        self.abilities.clone()
    }

    async fn send(&self, _request: Outgoing) -> Result<Response, ModelError> {
        Err(ModelError::Fatal(Fault::new(
            "the model is loaded only on the workers",
        )))
    }
}

/// Plays jobs with this machine's keys, data and reply cache.
pub struct Worker {
    store: Store,
    /// Its `data` and `database` stand in for the coordinator's.
    local: EnvironmentOptions,
    load_environment: EnvironmentLoader,
    /// By how the command wrote them.
    models: Mutex<BTreeMap<String, Models>>,
    /// By the models, and by what the command was told of them: a runner remembers which model answers.
    runners: Mutex<BTreeMap<String, Runner>>,
    /// By fingerprint.
    envs: Mutex<BTreeMap<String, Arc<dyn Environment>>>,
}

impl Worker {
    pub fn new(
        store: Store,
        local: EnvironmentOptions,
        load_environment: EnvironmentLoader,
    ) -> Self {
        Self {
            store,
            local,
            load_environment,
            models: Mutex::default(),
            runners: Mutex::default(),
            envs: Mutex::default(),
        }
    }

    pub async fn describe(&self, specs: &ModelSpecs) -> Result<Described, Fault> {
        let runner = Runner::with_models(self.store.clone(), self.models(specs).await?);
        let agent = Description::of(&runner, &runner.deployment, &specs.agent).await?;
        let describe =
            async |deployment: Option<&Deployment>, spec: &Option<String>| match deployment
                .zip(spec.as_ref())
            {
                Some((deployment, spec)) => {
                    Description::of(&runner, deployment, spec).await.map(Some)
                }
                None => Ok(None),
            };
        let helper = describe(runner.deployment.helper.as_deref(), &specs.helper).await?;
        let user = describe(runner.user.as_ref(), &specs.user).await?;
        Ok(Described {
            agent,
            helper,
            user,
        })
    }

    pub async fn play(&self, job: Job) -> Result<Played, Fault> {
        if job.version != env!("CARGO_PKG_VERSION") {
            let versions = format!(
                "a worker runs Snaffle {}, and the coordinator {}",
                env!("CARGO_PKG_VERSION"),
                job.version
            );
            return Err(Fault::new(versions).with_hint("run the same version everywhere"));
        }
        let mut runner = self.runner(&job).await?;
        runner.deployment = runner.deployment.with_conditions(job.conditions);
        runner.trial = job.trial;
        runner.reuse = job.reuse;
        let env = self.environment(&job.cast, &job.env).await?;
        let harness = Arc::new(Harness::from_files(job.harness).map_err(Fault::new)?);
        let outcome = runner
            .run("worker", &env, &harness, &[job.task])
            .await?
            .pop();
        let Outcome {
            score,
            ending,
            transcript,
            steps,
            ..
        } = outcome.ok_or_else(|| Fault::new("nothing was played"))?;
        Ok(Played {
            score,
            ending,
            transcript,
            steps,
        })
    }

    async fn runner(&self, job: &Job) -> Result<Runner, Fault> {
        let mut runners = self.runners.lock().await;
        let key = json!([job.models, job.identities]).to_string();
        if !runners.contains_key(&key) {
            runners.insert(
                key.clone(),
                Runner::with_models(self.store.clone(), self.models(&job.models).await?),
            );
        }
        Ok(runners[&key].clone())
    }

    async fn models(&self, specs: &ModelSpecs) -> Result<Models, Fault> {
        let mut models = self.models.lock().await;
        // What an embedded model speaks is not the user's to say, and must not have it loaded twice.
        let protocols = if specs.agent.starts_with("local:") {
            &[][..]
        } else {
            &specs.protocols
        };
        let key = json!([specs.agent, specs.helper, specs.user, protocols]).to_string();
        if !models.contains_key(&key) {
            let mut loader = Loader::default();
            loader.protocols.clone_from(&specs.protocols);
            models.insert(key.clone(), specs.load(&loader).await?);
        }
        Ok(models[&key].clone())
    }

    /// One of the cast's environments, or all of them combined.
    async fn environment(
        &self,
        cast: &Cast,
        fingerprint: &str,
    ) -> Result<Arc<dyn Environment>, Fault> {
        let mut envs = self.envs.lock().await;
        if !envs.contains_key(fingerprint) {
            let Cast {
                envs: names,
                mut options,
            } = cast.clone();
            options.data = self.local.data.clone().or(options.data);
            options.database = self.local.database.clone();
            let load_environment = self.load_environment;
            let load = move || {
                names
                    .iter()
                    .map(|name| load_environment(name, &options))
                    .collect::<Result<Vec<_>, _>>()
            };
            let loaded = tokio::task::spawn_blocking(load)
                .await
                .map_err(Fault::new)??;
            envs.extend(
                [combine(loaded.clone())]
                    .into_iter()
                    .chain(loaded)
                    .map(|env| (env.fingerprint(), env)),
            );
        }
        envs.get(fingerprint).cloned().ok_or_else(|| {
            Fault::new(format!("a worker's copy of {} differs from the coordinator's", json!(cast.envs)))
                .with_hint("give each worker the same tasks and agent, at the same path from its working folder")
        })
    }
}
