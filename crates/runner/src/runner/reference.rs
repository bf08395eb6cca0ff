//! Playing an environment's own solutions.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use snaffle_core::Reply;
use snaffle_model::Scripted;
use snaffle_proxy::Deployment;

use super::world_agent::{self, Player};
use super::{log_to_stderr, own_agent};
use crate::{Destination, Environment, Fault, Outcome, Task, World};

/// Plays the task's reference replies bare, with no model and no store. `None` if it has none.
pub async fn play_reference(env: &dyn Environment, task: &Task) -> Result<Option<Outcome>, Fault> {
    let script = match env.reference(task) {
        Some(replies) => Script::of(replies),
        None if env.demonstrates(task) => Script {
            replies: Arc::default(),
            follows_world: true,
        },
        None => return Ok(None),
    };
    play_script(env, task, script).await
}

/// Plays these replies in the same way. `None` if the task needs other models too.
pub async fn play_replies(
    env: &dyn Environment,
    task: &Task,
    replies: Vec<Reply>,
) -> Result<Option<Outcome>, Fault> {
    play_script(env, task, Script::of(replies)).await
}

async fn play_script(
    env: &dyn Environment,
    task: &Task,
    script: Script,
) -> Result<Option<Outcome>, Fault> {
    let Some(agent) = env.agent(task) else {
        return world_agent::play(env, task, Player::Reference(script))
            .await
            .map(Some);
    };
    // A solution holds no words for a judge or a simulated user.
    if agent
        .model_routes(task)
        .destinations()
        .any(|destination| *destination != Destination::UnderTest)
    {
        return Ok(None);
    }
    own_agent::play(agent, task, script.deployment(), Vec::new())
        .await
        .map(Some)
}

/// A solution's replies, in the place of a model.
#[derive(Clone)]
pub(super) struct Script {
    replies: Arc<Mutex<VecDeque<Reply>>>,
    /// The world works out each next reply as the episode goes.
    follows_world: bool,
}

impl Script {
    fn of(replies: Vec<Reply>) -> Self {
        Self {
            replies: Arc::new(Mutex::new(replies.into())),
            follows_world: false,
        }
    }

    fn replies(&self) -> MutexGuard<'_, VecDeque<Reply>> {
        self.replies.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn deployment(&self) -> Deployment {
        let script = self.clone();
        let next = move || {
            script
                .replies()
                .pop_front()
                .unwrap_or_else(|| Reply::text("Done."))
        };
        let model = Scripted::new("reference", move |_| Ok(next()));
        Deployment::named(model.named("reference"), log_to_stderr())
    }

    pub async fn has_more(&self, world: &mut dyn World) -> Result<bool, Fault> {
        if self.follows_world {
            let next = world.demonstrate().await?;
            self.replies().extend(next);
        }
        Ok(!self.replies().is_empty())
    }
}
