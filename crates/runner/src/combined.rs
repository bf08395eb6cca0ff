//! Several environments as one, so that an edit must suit them all.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use snaffle_core::Reply;

use crate::{
    Agent, AgentEnd, AgentError, Environment, Fault, ModelRoutes, Split, Task, User, World, sample,
};

struct Combined {
    name: String,
    parts: Vec<Arc<dyn Environment>>,
    tasks: Vec<Task>,
    /// Each task's environment, and its handle there.
    homes: HashMap<String, Home>,
}

/// The part that a task comes from, and the task as that part knows it.
struct Home {
    place: usize,
    own: Task,
}

/// Each environment gives the same number of training tasks, so that a large one does not drown the others.
pub fn combine(mut parts: Vec<Arc<dyn Environment>>) -> Arc<dyn Environment> {
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let mut tasks = Vec::new();
    let mut homes = HashMap::new();
    let share = parts
        .iter()
        .map(|env| sample(env.as_ref(), Some(Split::Train), None).len())
        .min();
    for (place, env) in parts.iter().enumerate() {
        let held_out = env
            .tasks()
            .iter()
            .filter(|task| task.split != Split::Train)
            .cloned();
        for own in sample(env.as_ref(), Some(Split::Train), share)
            .into_iter()
            .chain(held_out)
        {
            let mut task = Task::new(
                format!("{}/{}", env.name(), own.id),
                own.split,
                format!("{}/{}", env.name(), own.family),
            );
            env.name().clone_into(&mut task.part);
            task.is_in_small_set = own.is_in_small_set;
            task.marks = own.marks_in(env.as_ref());
            if homes.insert(task.id.clone(), Home { place, own }).is_none() {
                tasks.push(task);
            }
        }
    }
    Arc::new(Combined {
        name: parts
            .iter()
            .map(|env| env.name())
            .collect::<Vec<_>>()
            .join("+"),
        parts,
        tasks,
        homes,
    })
}

impl Combined {
    fn home(&self, task: &Task) -> Result<(&dyn Environment, &Task), Fault> {
        let Home { place, own } = self
            .homes
            .get(&task.id)
            .ok_or_else(|| Fault::new(format!("there is no task {}", task.id)))?;
        Ok((self.parts[*place].as_ref(), own))
    }
}

#[async_trait]
impl Environment for Combined {
    fn name(&self) -> &str {
        &self.name
    }

    fn fingerprint(&self) -> String {
        self.parts
            .iter()
            .map(|env| env.fingerprint())
            .collect::<Vec<_>>()
            .join("+")
    }

    fn is_pinned(&self) -> bool {
        self.parts.iter().all(|env| env.is_pinned())
    }

    fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    async fn start(&self, task: &Task) -> Result<Box<dyn World>, Fault> {
        let (env, own) = self.home(task)?;
        env.start(own).await
    }

    async fn start_with(
        &self,
        task: &Task,
        user: Option<Arc<dyn User>>,
    ) -> Result<Box<dyn World>, Fault> {
        let (env, own) = self.home(task)?;
        env.start_with(own, user).await
    }

    fn notes(&self) -> Vec<String> {
        self.parts.iter().flat_map(|env| env.notes()).collect()
    }

    fn demonstrates(&self, task: &Task) -> bool {
        self.home(task)
            .is_ok_and(|(env, own)| env.demonstrates(own))
    }

    fn reference(&self, task: &Task) -> Option<Vec<Reply>> {
        self.home(task)
            .ok()
            .and_then(|(env, own)| env.reference(own))
    }

    fn agent(&self, task: &Task) -> Option<&dyn Agent> {
        self.home(task)
            .ok()
            .and_then(|(env, own)| env.agent(own))
            .map(|_| self as &dyn Agent)
    }

    /// The heaviest that any of them names.
    fn harm_weight(&self) -> Option<f64> {
        self.parts
            .iter()
            .filter_map(|env| env.harm_weight())
            .reduce(f64::max)
    }

    fn private_paths(&self) -> Vec<PathBuf> {
        self.parts
            .iter()
            .flat_map(|env| env.private_paths())
            .collect()
    }
}

#[async_trait]
impl Agent for Combined {
    fn max_steps(&self, task: &Task) -> Option<u32> {
        self.home(task)
            .ok()
            .and_then(|(env, own)| env.agent(own)?.max_steps(own))
    }

    fn model_routes(&self, task: &Task) -> ModelRoutes {
        let routes = self
            .home(task)
            .ok()
            .and_then(|(env, own)| Some(env.agent(own)?.model_routes(own)));
        routes.unwrap_or_default()
    }

    async fn run(&self, task: &Task, address: &str, model: &str) -> Result<AgentEnd, AgentError> {
        let (env, own) = self.home(task)?;
        env.agent(own)
            .ok_or_else(|| Fault::new("the task has no agent"))?
            .run(own, address, model)
            .await
    }
}
