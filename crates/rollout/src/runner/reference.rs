//! Playing an environment's own solutions.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use snaffle_core::{Harness, Reply, Setup, Steering, View};

use super::episode::{self, Player};
use crate::{Environment, Fault, ModelError, Outcome, Task};

/// Plays the task's reference replies bare, with no model and no store. `None` if it has none.
pub async fn play_reference(env: &dyn Environment, task: &Task) -> Result<Option<Outcome>, Fault> {
    let player: Arc<dyn Player> = match env.reference(task) {
        Some(replies) => Arc::new(Script(Mutex::new(replies.into_iter()))),
        None if env.demonstrates(task) => Arc::new(Demonstration),
        None => return Ok(None),
    };
    episode::play(env, task, Arc::new(Harness::none()), Setup::default(), player).await.map(Some)
}

struct Demonstration;

#[async_trait]
impl Player for Demonstration {
    async fn reply(&self, _view: &View, _steering: &Steering) -> Result<Option<Reply>, ModelError> {
        Ok(None)
    }

    fn follows_world(&self) -> bool {
        true
    }
}

struct Script(Mutex<std::vec::IntoIter<Reply>>);

#[async_trait]
impl Player for Script {
    async fn reply(&self, _view: &View, _steering: &Steering) -> Result<Option<Reply>, ModelError> {
        Ok(self.0.lock().unwrap_or_else(PoisonError::into_inner).next())
    }
}
