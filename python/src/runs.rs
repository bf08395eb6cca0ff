//! Running and evolving with a Python function as the agent.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};
use snaffle_core::{Grant, Reply};
use snaffle_evolve::{Evolution, Miner};
use snaffle_rollout::{
    Agent, Environment, Fault, Runner, Score, Split, Tally, Task, World, load_environment, load_model, sample,
};
use snaffle_store::Store;

use crate::session::Harness;
use crate::{RUNTIME, error, parse};

/// A suite whose tasks a function plays, in place of its command.
struct Function {
    name: String,
    suite: Arc<dyn Environment>,
    play: Arc<Py<PyAny>>,
}

#[async_trait]
impl Environment for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn fingerprint(&self) -> String {
        self.suite.fingerprint()
    }

    fn tasks(&self) -> &[Task] {
        self.suite.tasks()
    }

    async fn start(&self, task: &Task) -> Result<Box<dyn World>, Fault> {
        self.suite.start(task).await
    }

    fn reference(&self, task: &Task) -> Option<Vec<Reply>> {
        self.suite.reference(task)
    }

    fn agent(&self, _: &Task) -> Option<&dyn Agent> {
        Some(self)
    }
}

#[async_trait]
impl Agent for Function {
    fn max_steps(&self, _: &Task) -> Option<u32> {
        None
    }

    async fn run(&self, task: &Task, address: &str, _: &str) -> Result<Option<Score>, Fault> {
        let (play, arguments) = (self.play.clone(), (task.id.clone(), format!("{address}/v1")));
        let call = move || {
            Python::attach(|py| {
                play.call1(py, arguments).and_then(|reward| reward.extract::<f64>(py)).map_err(Fault::new)
            })
        };
        let reward = tokio::task::spawn_blocking(call).await.map_err(Fault::new)??;
        if (0.0..=1.0).contains(&reward) {
            Ok(Some(Score::new(reward, false)))
        } else {
            Err(Fault::new("the reward must be from 0 to 1"))
        }
    }
}

#[derive(Deserialize)]
struct Job {
    name: String,
    suite: String,
    model: String,
    store: PathBuf,
    grants: std::collections::BTreeSet<Grant>,
    concurrency: usize,
    limit: Option<usize>,
    /// For a run.
    split: Option<Split>,
    /// For an evolution.
    out: Option<PathBuf>,
    budget: Option<usize>,
}

async fn work(job: Job, play: Py<PyAny>, harness: Arc<snaffle_core::Harness>) -> PyResult<Value> {
    let suite = load_environment(&job.suite, &Default::default()).map_err(error)?;
    let env: Arc<dyn Environment> = Arc::new(Function { name: job.name, suite, play: Arc::new(play) });
    let runner = Runner::new(Store::open(&job.store).map_err(error)?, load_model(&job.model).await.map_err(error)?);
    let runner = Runner { grants: job.grants, concurrency: job.concurrency, ..runner };
    let Some(out) = job.out else {
        let outcomes =
            runner.run(env.name(), &env, &harness, &sample(env.as_ref(), job.split, job.limit)).await.map_err(error)?;
        let faults = outcomes.iter().filter_map(|outcome| {
            if let snaffle_rollout::Ending::Error(cause) = &outcome.ending { Some(cause) } else { None }
        });
        let mut result = json!(Tally::of(&outcomes));
        result["faults"] = json!(faults.collect::<Vec<_>>());
        return Ok(result);
    };
    snaffle_rollout::check_harness_destination(&out).map_err(error)?;
    let mut evolution = Evolution::new(env, runner);
    (evolution.baseline, evolution.budget) = (harness, job.budget.unwrap_or(Evolution::DEFAULT_BUDGET));
    Ok(json!(
        snaffle::evolve(&evolution, &mut Miner::default(), &out, snaffle::Measure::Tasks(job.limit))
            .await
            .map_err(error)?
            .0
    ))
}

#[pyfunction]
pub fn play(py: Python<'_>, job: &str, play: Py<PyAny>, harness: &Harness) -> PyResult<String> {
    let (job, harness) = (parse(job)?, harness.0.clone());
    let interrupted = async {
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            if let Err(interrupt) = Python::attach(|py| py.check_signals()) {
                return interrupt;
            }
        }
    };
    let both = async {
        tokio::select! {
            result = work(job, play, harness) => result.map(|result| result.to_string()),
            interrupt = interrupted => Err(interrupt),
        }
    };
    py.detach(|| RUNTIME.block_on(both))
}
