//! One episode: an agent, and the gateway that it is a client of.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use snaffle_core::{Event, Harness, Transcript, Usage};
use snaffle_proxy::{Deployment, Gateway, Settings};

use super::{Runner, own_agent, world_agent};
use crate::{Destination, Ending, Environment, Fault, Outcome, Score, Task, User};

/// The room that a simulated user's reply gets.
const USER_ANSWER_TOKENS: u32 = 256;

/// The settings of an episode's own gateway. It keeps every conversation in memory, for the transcript.
pub(super) fn settings(mut deployment: Deployment, task_max_steps: Option<u32>) -> Settings {
    deployment.max_steps = deployment.max_steps.or(task_max_steps);
    let mut settings = Settings::new(deployment);
    settings.record_plain = true;
    settings.memory = usize::MAX / 2;
    settings
}

/// An episode's outcome, with the conversations that its gateway has had.
pub(super) fn outcome(task: &Task, score: Score, ending: Ending, gateway: &Gateway) -> Outcome {
    let mut events = Vec::new();
    let mut steps = 0;
    for conversation in gateway.conversations() {
        for (place, event) in conversation.transcript.events().iter().enumerate() {
            let mut event = event.clone();
            let is_inherited = place < conversation.inherited;
            match &mut event {
                // It was paid for once, in the conversation that this one is a fork of.
                Event::Generated { reply, .. } if is_inherited => reply.usage = Usage::default(),
                Event::Generated { .. } | Event::Issued { .. } if !is_inherited => steps += 1,
                _ => {}
            }
            events.push(event);
        }
    }
    Outcome::new(task.clone(), score, ending, events.into(), steps)
}

/// The outcome of an episode that left nothing but a fault.
pub(super) fn unplayed(task: &Task, fault: &Fault) -> Outcome {
    Outcome::new(
        task.clone(),
        Score::default(),
        Ending::Error(fault.to_string()),
        Transcript::default(),
        0,
    )
}

impl Runner {
    pub(super) fn simulated_user(&self) -> Arc<dyn User> {
        let own_model = || Deployment {
            model_name: self.deployment.model_name.clone(),
            ..self.plain_server()
        };
        let deployment = self.cached(&self.user.clone().unwrap_or_else(own_model));
        Arc::new(SimulatedUser {
            deployment,
            trial: self.trial,
        })
    }

    /// A fault ends the whole run. A fault of one episode is its ending.
    pub(super) async fn play(
        &self,
        env: &dyn Environment,
        harness: Arc<Harness>,
        task: &Task,
    ) -> Result<Outcome, Fault> {
        let deployment = Deployment {
            harness,
            ..self.cached(&self.deployment)
        };
        let Some(agent) = env.agent(task) else {
            let user = self.simulated_user();
            return world_agent::play(
                env,
                task,
                world_agent::Player::Model {
                    deployment: Box::new(deployment),
                    user,
                    trial: self.trial,
                },
            )
            .await;
        };
        let mut others = Vec::new();
        for destination in agent.model_routes(task).destinations() {
            let other = match destination {
                Destination::UnderTest => continue,
                Destination::SameServer => self.plain_server(),
                Destination::Model(spec) => self.other_model(spec).await?,
            };
            others.push((destination.clone(), self.cached(&other)));
        }
        own_agent::play(agent, task, deployment, others).await
    }
}

/// A model with no harness, which an environment asks for its user's words.
struct SimulatedUser {
    deployment: Deployment,
    trial: u32,
}

#[async_trait]
impl User for SimulatedUser {
    async fn complete(&self, mut request: Value) -> Result<Value, Fault> {
        let sampling = self
            .deployment
            .abilities()
            .await
            .sampling(USER_ANSWER_TOKENS, self.trial);
        if let Some(fields) = request.as_object_mut() {
            fields.shift_remove("stream");
            for (name, value) in sampling {
                fields.entry(name).or_insert(value);
            }
        }
        match Gateway::new(Settings::new(self.deployment.clone()))
            .turn(&request, &[])
            .await
        {
            Ok(turn) => Ok(turn.response),
            Err(error) => Err(Fault::new(format!("the simulated user failed: {error}"))),
        }
    }
}
