//! Running and evolving with a Python function as the agent.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};
use snaffle_benchmarks::load_environment;
use snaffle_core::{Grant, Reply};
use snaffle_evolve::{Evolution, Measure, Miner};
use snaffle_model::{Loader, Meter, Role};
use snaffle_runner::{
    Agent, AgentEnd, AgentError, Ending, Environment, Fault, ModelRoutes, Runner, Score, Split,
    Tally, Task, World, sample,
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

    fn is_pinned(&self) -> bool {
        false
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

    fn model_routes(&self, task: &Task) -> ModelRoutes {
        self.suite
            .agent(task)
            .map(|agent| agent.model_routes(task))
            .unwrap_or_default()
    }

    async fn run(&self, task: &Task, address: &str, _: &str) -> Result<AgentEnd, AgentError> {
        let play = self.play.clone();
        let arguments = (task.id.clone(), format!("{address}/v1"));
        let call = move || {
            Python::attach(|py| {
                let result = play
                    .call1(py, arguments)
                    .and_then(|result| result.extract::<(f64, bool)>(py));
                result.map_err(|exception| exception.to_string())
            })
        };
        Ok(
            match tokio::task::spawn_blocking(call)
                .await
                .map_err(Fault::new)?
            {
                Ok((reward, wrong_write)) if (0.0..=1.0).contains(&reward) => {
                    AgentEnd::Scored(Score::new(reward, wrong_write))
                }
                Ok((_, wrong_write)) => AgentEnd::Crashed {
                    cause: "the reward must be from 0 to 1".into(),
                    wrong_write,
                },
                Err(cause) => AgentEnd::Crashed {
                    cause,
                    wrong_write: false,
                },
            },
        )
    }
}

#[derive(Deserialize)]
struct Job {
    name: String,
    suite: String,
    model: String,
    store: PathBuf,
    grants: std::collections::BTreeSet<Grant>,
    concurrency: Option<usize>,
    limit: Option<usize>,
    max_cost: Option<f64>,
    max_requests_per_minute: Option<u32>,
    /// For a run.
    split: Option<Split>,
    /// For an evolution.
    out: Option<PathBuf>,
    budget: Option<usize>,
    harm_weight: Option<f64>,
    /// No harness was named.
    #[serde(default)]
    builds_on_out: bool,
}

fn meter(max_cost: Option<f64>, max_requests_per_minute: Option<u32>) -> PyResult<Meter> {
    let mut prices = snaffle_model::PriceList::default();
    if let Some(path) = snaffle_model::variable("SNAFFLE_PRICE_TABLE").map(PathBuf::from) {
        snaffle::read_price_table(&mut prices, &path).map_err(error)?;
    }
    prices.includes_loopback = max_cost.is_some();
    let mut meter = Meter::new(prices);
    meter.max_cost = max_cost;
    meter.max_requests_per_minute = max_requests_per_minute;
    Ok(meter)
}

async fn work(job: Job, play: Py<PyAny>, harness: Arc<snaffle_core::Harness>) -> PyResult<Value> {
    let suite = load_environment(&job.suite, &Default::default()).map_err(error)?;
    let env: Arc<dyn Environment> = Arc::new(Function {
        name: job.name,
        suite,
        play: Arc::new(play),
    });
    let store = Store::open(&job.store).map_err(error)?;
    let meter = Arc::new(meter(job.max_cost, job.max_requests_per_minute)?);
    let mut loader = Loader::default();
    loader.meter = Some(meter.clone());
    let mut runner = Runner::new(
        store,
        loader.load(&job.model, Role::Agent).await.map_err(error)?,
    );
    runner.loader = loader;
    runner.deployment.grants = job.grants;
    runner.concurrency = match job.concurrency {
        Some(concurrency) => concurrency,
        None => runner.fitting_concurrency().await,
    };
    let Some(out) = job.out else {
        let outcomes = runner
            .run(
                env.name(),
                &env,
                &harness,
                &sample(env.as_ref(), job.split, job.limit),
            )
            .await
            .map_err(error)?;
        let faults = outcomes.iter().filter_map(|outcome| match &outcome.ending {
            Ending::Error(cause) | Ending::Crashed(cause) | Ending::Unparsed(cause) => Some(cause),
            _ => None,
        });
        let mut result = json!(Tally::of(&outcomes));
        result["faults"] = json!(faults.collect::<Vec<_>>());
        result["spent"] = json!(meter.spent());
        return Ok(result);
    };
    let mut evolution = Evolution::new(env, runner);
    evolution.baseline = if job.builds_on_out {
        Arc::new(snaffle::starting_harness(&evolution.runner.store, &out).map_err(error)?)
    } else {
        harness
    };
    evolution.budget = job.budget.unwrap_or(Evolution::DEFAULT_BUDGET);
    evolution.harm_weight = job.harm_weight.unwrap_or(evolution.harm_weight);
    if !(0.0..=1000.0).contains(&evolution.harm_weight) {
        return Err(error(Fault::new("harm_weight must be from 0 to 1000")));
    }
    evolution.measure = job.limit.map_or(Measure::All, Measure::Sample);
    let baseline_folder = job.builds_on_out.then_some(out.as_path());
    let finished = snaffle::evolve(&evolution, &mut Miner::default(), &out, baseline_folder)
        .await
        .map_err(error)?;
    Ok(json!(finished.evolved))
}

#[pyfunction]
pub fn play(py: Python<'_>, job: &str, play: Py<PyAny>, harness: &Harness) -> PyResult<String> {
    let job = parse(job)?;
    let harness = harness.0.clone();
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
