//! What the runner needs from a source of tasks. Gold answers stay behind these traits.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use snaffle_core::{Call, Reply, Tool, View};

use crate::Fault;

/// What a task may be used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    /// Searched on: proposers see these runs.
    Train,
    /// Certifies a harness.
    Confirm,
    /// Measured once, at the end.
    Test,
}

/// A handle on a task. Its text and answer are known only to its environment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Task {
    /// Unique within the environment, across splits.
    pub id: String,
    pub split: Split,
    /// For stratified samples and reports; never shown to a harness or a proposer.
    pub family: String,
    /// Which of several combined environments it belongs to.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub part: String,
}

impl Task {
    pub fn new(id: impl Into<String>, split: Split, family: impl Into<String>) -> Self {
        Self { id: id.into(), split, family: family.into(), part: String::new() }
    }
}

/// Everything that the agent is told at the start.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Briefing {
    pub system: String,
    pub tools: Vec<Tool>,
    pub request: String,
    pub max_steps: u32,
    /// What the agent is taken to have said before the request.
    #[serde(default)]
    pub greeting: Option<String>,
    /// Only the first call of a reply runs.
    #[serde(default)]
    pub first_call_only: bool,
}

impl Briefing {
    pub fn new(system: impl Into<String>, tools: Vec<Tool>, request: impl Into<String>, max_steps: u32) -> Self {
        Self {
            system: system.into(),
            tools,
            request: request.into(),
            max_steps,
            greeting: None,
            first_call_only: false,
        }
    }
}

/// What a call brought back.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct Feedback {
    pub content: String,
    /// The call ended the episode; later calls of the same turn do not run.
    #[serde(default)]
    pub done: bool,
}

impl Feedback {
    pub fn more(content: impl Into<String>) -> Self {
        Self { content: content.into(), done: false }
    }

    pub fn last(content: impl Into<String>) -> Self {
        Self { content: content.into(), done: true }
    }
}

/// An environment's judgement of an episode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Score {
    /// From 0 to 1; only 1 is a success.
    pub reward: f64,
    /// The final state holds a change that the task did not call for.
    #[serde(default)]
    pub wrong_write: bool,
}

impl Score {
    pub fn new(reward: f64, wrong_write: bool) -> Self {
        Self { reward, wrong_write }
    }
}

/// A set of tasks and the worlds they run in.
#[async_trait]
pub trait Environment: Send + Sync {
    fn name(&self) -> &str;

    /// Changes whenever the tasks, tools, prompts or scoring do. Stored results are keyed on it.
    fn fingerprint(&self) -> String;

    /// Every task of every split, in a fixed order.
    fn tasks(&self) -> &[Task];

    /// A fresh world for one episode.
    async fn start(&self, task: &Task) -> Result<Box<dyn World>, Fault>;

    /// The same, for a world that simulates its user. Without one, the world is to follow its own solution.
    async fn start_with(&self, task: &Task, _user: Option<Arc<dyn User>>) -> Result<Box<dyn World>, Fault> {
        self.start(task).await
    }

    /// What a reader of its results should know, such as the tasks that were left out.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether the task's world works out its solution as it goes, in [`World::demonstrate`].
    fn demonstrates(&self, _task: &Task) -> bool {
        false
    }

    /// Replies that are meant to solve the task, if the environment has any.
    fn reference(&self, _task: &Task) -> Option<Vec<Reply>> {
        None
    }

    /// The agent that plays the task by its own loop, if it is not the runner's. `start` is then not used.
    fn agent(&self, _task: &Task) -> Option<&dyn Agent> {
        None
    }

    /// The folder with that agent's source.
    fn source(&self) -> Option<&std::path::Path> {
        None
    }

    /// The same tasks for a copy of the agent in which these files are written, or removed.
    fn with_source(
        &self,
        _changes: &std::collections::BTreeMap<String, Option<String>>,
    ) -> Result<Arc<dyn Environment>, Fault> {
        Err(Fault::new(format!("{} has no agent of its own to edit", self.name())))
    }

    /// Where its tasks and answers are kept, which a proposer must not read.
    fn private_paths(&self) -> Vec<std::path::PathBuf> {
        Vec::new()
    }
}

/// A program that talks to the model by itself, and scores its own episode.
#[async_trait]
pub trait Agent: Send + Sync {
    /// The steps that each of its conversations may take.
    fn max_steps(&self, _task: &Task) -> Option<u32>;

    /// Plays the task against the model at `address` (`http://HOST:PORT`). `None` if it ran out of time.
    /// A fault with a hint ends the whole run.
    async fn run(&self, task: &Task, address: &str, model: &str) -> Result<Option<Score>, Fault>;
}

/// The model that plays a simulated user.
#[async_trait]
pub trait User: Send + Sync {
    async fn reply(&self, view: &View) -> Result<Reply, Fault>;
}

/// The state of one episode.
#[async_trait]
pub trait World: Send {
    fn briefing(&self) -> Briefing;

    async fn execute(&mut self, call: &Call) -> Result<Feedback, Fault>;

    /// The answer to a reply that made no call, or `None` if such a reply ends the episode.
    async fn hear(&mut self, text: &str) -> Result<Option<String>, Fault>;

    async fn score(&mut self) -> Result<Score, Fault>;

    /// The next reply of the task's solution, or `None` when there is no more.
    async fn demonstrate(&mut self) -> Result<Option<Reply>, Fault> {
        Ok(None)
    }
}
