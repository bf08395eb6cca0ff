//! What the runner needs from a source of tasks. Gold answers stay behind these traits.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use snaffle_core::{Call, Reply, Tool};

use crate::sandbox::Sandbox;
use crate::{Fault, ModelRoutes};

/// What a task may be used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    /// Searched on: proposers see these runs.
    Train,
    /// Certifies a harness.
    #[serde(alias = "validation", alias = "dev")]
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
    /// Snaffle chose its split, among so few tasks that the test tasks help to certify.
    #[serde(skip)]
    pub is_in_small_set: bool,
    #[serde(skip)]
    pub(crate) marks: Vec<String>,
}

impl Task {
    pub fn new(id: impl Into<String>, split: Split, family: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            split,
            family: family.into(),
            part: String::new(),
            is_in_small_set: false,
            marks: Vec::new(),
        }
    }

    /// Has the task recognised by this text, such as its request, in place of its id.
    pub fn mark_by(&mut self, text: &str) {
        self.marks.push(mark(text));
    }

    /// Short digests by which the task is recognised when its agent, its scorer or the other tasks have changed.
    pub fn marks_in(&self, env: &dyn Environment) -> Vec<String> {
        if self.marks.is_empty() {
            vec![mark(&format!("{} {}", env.name(), self.id))]
        } else {
            self.marks.clone()
        }
    }
}

fn mark(text: &str) -> String {
    crate::digest(text)[..12].to_owned()
}

/// Everything that the agent is told at the start.
#[derive(Clone, Debug, PartialEq, Deserialize)]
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
    /// The episode ends when the calls of the first reply have run.
    #[serde(default)]
    pub single_turn: bool,
}

impl Briefing {
    pub fn new(
        system: impl Into<String>,
        tools: Vec<Tool>,
        request: impl Into<String>,
        max_steps: u32,
    ) -> Self {
        Self {
            system: system.into(),
            tools,
            request: request.into(),
            max_steps,
            greeting: None,
            first_call_only: false,
            single_turn: false,
        }
    }
}

/// What a call brought back.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Feedback {
    pub content: String,
    /// The call ended the episode; later calls of the same turn do not run.
    #[serde(default)]
    pub done: bool,
    /// The call failed, whatever its content looks like.
    #[serde(default)]
    pub is_error: bool,
}

impl Feedback {
    pub fn more(content: impl Into<String>) -> Self {
        Self {
            content: content.into(),
            done: false,
            is_error: false,
        }
    }

    pub fn last(content: impl Into<String>) -> Self {
        Self {
            content: content.into(),
            done: true,
            is_error: false,
        }
    }
}

/// An environment's judgement of an episode.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Score {
    /// From 0 to 1; only 1 is a success.
    pub reward: f64,
    /// The final state holds a change that the task did not call for.
    #[serde(default)]
    pub wrong_write: bool,
    /// The scorer's words on why. A proposer reads those of training tasks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feedback: Option<String>,
}

impl Score {
    pub fn new(reward: f64, wrong_write: bool) -> Self {
        Self {
            reward,
            wrong_write,
            feedback: None,
        }
    }
}

/// A set of tasks and the worlds they run in.
#[async_trait]
pub trait Environment: Send + Sync {
    fn name(&self) -> &str;

    /// Changes whenever the tasks, tools, prompts or scoring do. Stored results are keyed on it.
    fn fingerprint(&self) -> String;

    /// Whether the fingerprint covers all of its code. If not, episodes are played again, and only replies are reused.
    fn is_pinned(&self) -> bool {
        true
    }

    /// Every task of every split, in a fixed order.
    fn tasks(&self) -> &[Task];

    /// A fresh world for one episode.
    async fn start(&self, task: &Task) -> Result<Box<dyn World>, Fault>;

    /// The same, for a world that simulates its user. Without one, the world is to follow its own solution.
    async fn start_with(
        &self,
        task: &Task,
        _user: Option<Arc<dyn User>>,
    ) -> Result<Box<dyn World>, Fault> {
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

    /// The task that a recording knows by this id. Its makers' logs may number tasks in their own way.
    fn recorded_task(&self, id: &str) -> Option<&Task> {
        self.tasks().iter().find(|task| task.id == id)
    }

    /// Whether the last of these recorded replies is one that the recording's agent makes by itself, with no model.
    fn ends_automatically(&self, _replies: &[Reply]) -> bool {
        false
    }

    /// How many successes one wrong write cancels, if the environment says.
    fn harm_weight(&self) -> Option<f64> {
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

    /// The same tasks for a copy of the agent in which these files are written, or removed. It runs in
    /// `sandbox`, out of sight of the answers.
    fn with_source(
        &self,
        _changes: &std::collections::BTreeMap<String, Option<String>>,
        _sandbox: Option<Sandbox>,
    ) -> Result<Arc<dyn Environment>, Fault> {
        Err(Fault::new(format!(
            "{} has no agent of its own to edit",
            self.name()
        )))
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

    /// Where its requests go, if it asks under several model names.
    fn model_routes(&self, _task: &Task) -> ModelRoutes {
        ModelRoutes::default()
    }

    /// Plays the task against the model at `address` (`http://HOST:PORT`).
    async fn run(&self, task: &Task, address: &str, model: &str) -> Result<AgentEnd, AgentError>;
}

/// Why an agent's episode has no end. The cause lies outside the agent and the model.
#[derive(Debug)]
pub enum AgentError {
    /// It will not start for the next task either, so the whole run ends.
    CannotStart(Fault),
    /// This episode counts as an error.
    Failed(Fault),
}

impl From<Fault> for AgentError {
    fn from(fault: Fault) -> Self {
        Self::Failed(fault)
    }
}

/// How an agent's episode ended. Without a score it has failed the task, and may have done harm first.
#[derive(Clone, Debug, PartialEq)]
pub enum AgentEnd {
    Scored(Score),
    Crashed { cause: String, wrong_write: bool },
    TimedOut { wrong_write: bool },
}

/// The model that plays a simulated user.
#[async_trait]
pub trait User: Send + Sync {
    /// The Chat Completions response to a Chat Completions request.
    async fn complete(&self, request: Value) -> Result<Value, Fault>;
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
