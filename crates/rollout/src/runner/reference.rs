//! Playing an environment's own solutions.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use snaffle_core::{Harness, Reply, Setup, Steering, View};

use super::episode::{self, Player};
use crate::{Environment, Fault, ModelError, Outcome, Task};

/// Plays the task's reference replies bare, with no model and no store. `None` if it has none.
pub async fn play_reference(env: &dyn Environment, task: &Task) -> Result<Option<Outcome>, Fault> {
    let Some(replies) = env.reference(task) else {
        return Ok(None);
    };
    let script = Arc::new(Script(Mutex::new(replies.into_iter())));
    episode::play(env, task, Arc::new(Harness::none()), Setup::default(), script).await.map(Some)
}

struct Script(Mutex<std::vec::IntoIter<Reply>>);

#[async_trait]
impl Player for Script {
    async fn reply(&self, _view: &View, _steering: &Steering) -> Result<Option<Reply>, ModelError> {
        Ok(self.0.lock().unwrap_or_else(PoisonError::into_inner).next())
    }
}
