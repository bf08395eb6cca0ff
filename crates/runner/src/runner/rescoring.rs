//! Playing a recorded episode again: its replies go through a harness into the real environment, which scores them.
//!
//! A recorded reply stands for the model's only while the model would have seen just what it saw without the harness.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use axum::Json;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use serde_json::{Value, json};
use snaffle_core::{Harness, Message, Reply, Steering, Transcript};
use snaffle_model::{Abilities, Model, ModelInfo, Outgoing, Response};
use snaffle_proxy::Deployment;
use snaffle_wire::{Request, Stamp, parse_json};

use super::Runner;
use super::world_agent::{self, Player};
use crate::{Environment, Fault, ModelError, Outcome, Task, User};

/// One recorded episode, played again.
pub struct Rescored {
    pub bare: Outcome,
    /// `None` if the harness shows the model something new, and no model was there to answer it.
    pub harnessed: Option<Outcome>,
    /// A live model took over from the recording.
    pub is_resumed: bool,
}

/// All that a request shows the model, or holds it to.
#[derive(Clone, PartialEq)]
struct Sight {
    body: Value,
    steering: Steering,
}

#[derive(Default)]
struct Progress {
    sights: Vec<Sight>,
    has_parted: bool,
}

/// Gives the recorded replies in order.
struct Recorded {
    /// The model that takes over, which also decides the form of the requests.
    live: Arc<dyn Model>,
    may_resume: bool,
    replies: Vec<Reply>,
    /// For each reply: the recording's own agent made it, whatever the model had seen.
    is_automatic: Vec<bool>,
    /// What the model saw without the harness. `None` while that is being played.
    bare_sights: Option<Vec<Sight>>,
    progress: Mutex<Progress>,
}

impl Recorded {
    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The place of the reply that answers this, unless the episode has parted from its recording.
    fn follow(&self, sight: Sight) -> Option<usize> {
        let mut progress = self.progress();
        let place = progress.sights.len();
        if let Some(bare) = &self.bare_sights {
            let is_automatic =
                self.is_automatic.get(place) == Some(&true) && sight.steering.retry == 0;
            progress.has_parted |= bare.get(place) != Some(&sight) && !is_automatic;
        }
        progress.sights.push(sight);
        (!progress.has_parted).then_some(place)
    }
}

#[async_trait]
impl Model for Recorded {
    fn info(&self) -> &ModelInfo {
        self.live.info()
    }

    async fn abilities(&self, name: &str, credentials: &HeaderMap) -> Abilities {
        self.live.abilities(name, credentials).await
    }

    async fn send(&self, outgoing: Outgoing) -> Result<Response, ModelError> {
        let refused = |cause: String| ModelError::Refused(Fault::new(cause));
        let protocol = outgoing
            .protocol()
            .ok_or_else(|| refused("a recording has no such route".into()))?;
        let body = parse_json(&outgoing.body).map_err(|error| refused(error.to_string()))?;
        let place = self.follow(Sight {
            body: body.clone(),
            steering: outgoing.steering.clone(),
        });
        if place.is_none() && self.may_resume {
            return self.live.send(outgoing).await;
        }
        // As with a full context, the episode ends here and is scored as it stands.
        let reply = place
            .and_then(|place| self.replies.get(place))
            .ok_or(ModelError::ContextFull)?;
        let request = Request::read(protocol, body).map_err(|error| refused(error.to_string()))?;
        Ok(Json(request.respond(
            reply,
            None,
            &Stamp {
                id: "recorded".into(),
                created: 0,
            },
        ))
        .into_response())
    }
}

/// A simulated user's recorded words, in order.
struct RecordedUser {
    words: Mutex<VecDeque<String>>,
    model: Arc<Recorded>,
    /// Takes over when the episode has parted from its recording.
    live: Arc<dyn User>,
}

#[async_trait]
impl User for RecordedUser {
    async fn complete(&self, request: Value) -> Result<Value, Fault> {
        if self.model.progress().has_parted {
            return self.live.complete(request).await;
        }
        let words = self
            .words
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop_front();
        let message = json!({"role": "assistant", "content": words.ok_or_else(|| Fault::new("the recorded user says no more"))?});
        Ok(json!({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}))
    }
}

impl Runner {
    /// Plays `recording` bare and then through `harness`. With `may_resume`, the runner's model goes on from where the
    /// two part.
    pub async fn rescore(
        &self,
        env: &dyn Environment,
        task: &Task,
        recording: &Transcript,
        harness: &Arc<Harness>,
        may_resume: bool,
    ) -> Result<Rescored, Fault> {
        if env.agent(task).is_some() {
            let fault = Fault::new(format!(
                "{} runs an agent of its own, which a recording cannot stand in for",
                env.name()
            ));
            return Err(fault.with_hint(
                "`snaffle compare` plays a suite again, and reuses the stored replies",
            ));
        }
        let mut replies = Vec::new();
        let mut user_turns = VecDeque::new();
        for message in recording.client_view().messages {
            match message {
                Message::User { text } => user_turns.push_back(text),
                // A greeting before the request is the environment's.
                Message::Assistant(reply) if !user_turns.is_empty() => replies.push(reply),
                _ => {}
            }
        }
        let is_automatic: Vec<bool> = (1..=replies.len())
            .map(|end| env.ends_automatically(&replies[..end]))
            .collect();
        let deployment = self.cached(&self.deployment);
        let play = async |harness: Arc<Harness>, bare_sights: Option<Vec<Sight>>| {
            let model = Arc::new(Recorded {
                live: deployment.model.clone(),
                may_resume,
                replies: replies.clone(),
                is_automatic: is_automatic.clone(),
                bare_sights,
                progress: Mutex::default(),
            });
            let deployment = Box::new(Deployment {
                model: model.clone(),
                harness,
                ..deployment.clone()
            });
            let user = Arc::new(RecordedUser {
                words: Mutex::new(user_turns.clone()),
                model: model.clone(),
                live: self.simulated_user(),
            });
            let outcome = world_agent::play(
                env,
                task,
                Player::Model {
                    deployment,
                    user,
                    trial: self.trial,
                },
            )
            .await?;
            Ok::<_, Fault>((outcome, std::mem::take(&mut *model.progress())))
        };

        let (bare, progress) = play(Arc::new(Harness::none()), None).await?;
        let (harnessed, Progress { has_parted, .. }) =
            play(harness.clone(), Some(progress.sights)).await?;
        let is_resumed = has_parted && may_resume;
        Ok(Rescored {
            bare,
            harnessed: (!has_parted || is_resumed).then_some(harnessed),
            is_resumed,
        })
    }
}
