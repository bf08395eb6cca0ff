//! The agent that plays a [`World`]. It is an ordinary client of the gateway, without the socket.

use std::sync::Arc;

use snaffle_core::{Call, Message, Reply, StopReason, View};
use snaffle_proxy::{Deployment, Gateway};

use super::episode;
use super::reference::Script;
use crate::{Ending, Environment, Fault, ModelError, Outcome, Score, Task, User, World};

const NOT_RUN: &str = "Not run: the episode had ended.";
const NOT_FIRST: &str = "Not run: only the first call of a turn runs.";
/// Enough for a call and a few words. A served model gets more, and room to think.
const ANSWER_TOKENS: u32 = 256;

/// Who answers the agent's requests.
pub(super) enum Player {
    Model {
        deployment: Box<Deployment>,
        user: Arc<dyn User>,
        trial: u32,
    },
    /// The task's known solution.
    Reference(Script),
}

/// What a fault takes down with it.
enum Halt {
    Episode(Fault),
    Run(Fault),
}

struct Conversation {
    gateway: Gateway,
    deployment: Deployment,
    view: View,
    trial: u32,
    first_call_only: bool,
    single_turn: bool,
}

pub(super) async fn play(
    env: &dyn Environment,
    task: &Task,
    player: Player,
) -> Result<Outcome, Fault> {
    let (deployment, user, trial, script) = match player {
        Player::Model {
            deployment,
            user,
            trial,
        } => (*deployment, Some(user), trial, None),
        Player::Reference(script) => (script.deployment(), None, 0, Some(script)),
    };
    let mut world = match env.start_with(task, user).await {
        Ok(world) => world,
        Err(fault) => return Ok(episode::unplayed(task, &fault)),
    };
    let briefing = world.briefing();
    let greeting = briefing
        .greeting
        .map(|text| Message::Assistant(Reply::text(text)));
    let messages = greeting
        .into_iter()
        .chain([Message::user(briefing.request)])
        .collect();
    let mut conversation = Conversation {
        gateway: Gateway::new(episode::settings(
            deployment.clone(),
            Some(briefing.max_steps),
        )),
        deployment,
        view: View::new(briefing.system, briefing.tools, messages),
        trial,
        first_call_only: briefing.first_call_only,
        single_turn: briefing.single_turn,
    };

    let scored = match conversation.hold(world.as_mut(), script.as_ref()).await {
        Ok(ending @ Ending::Unparsed(_)) => world
            .score()
            .await
            .map(|score| (Score::new(0.0, score.wrong_write), ending)),
        Ok(ending) => world.score().await.map(|score| (score, ending)),
        Err(Halt::Episode(fault)) => Err(fault),
        Err(Halt::Run(fault)) => return Err(fault),
    };
    let (score, ending) =
        scored.unwrap_or_else(|fault| (Score::default(), Ending::Error(fault.to_string())));
    Ok(episode::outcome(task, score, ending, &conversation.gateway))
}

impl Conversation {
    async fn hold(
        &mut self,
        world: &mut dyn World,
        script: Option<&Script>,
    ) -> Result<Ending, Halt> {
        loop {
            if let Some(script) = script
                && !script.has_more(world).await.map_err(Halt::Episode)?
            {
                return self.finish(Ending::Finished).await;
            }
            let request = self.request().await;
            let turn = match self.gateway.turn(&request, &self.failed_calls()).await {
                Ok(turn) => turn,
                Err(ModelError::ContextFull) => return self.finish(Ending::ContextFull).await,
                Err(ModelError::Unparsed(fault)) => {
                    return self.finish(Ending::Unparsed(fault.to_string())).await;
                }
                Err(ModelError::Fatal(fault)) => return Err(Halt::Run(fault)),
                Err(error) => {
                    self.finish(Ending::Finished).await?;
                    return Err(Halt::Episode(error.into()));
                }
            };
            match turn.stop {
                Some(StopReason::OutOfSteps) => return Ok(Ending::OutOfSteps),
                Some(_) => return Ok(Ending::Stopped),
                None => {}
            }
            let reply = turn
                .reply(&request)
                .map_err(|error| Halt::Episode(Fault::new(error)))?;
            self.view.messages.push(Message::Assistant(reply.clone()));
            if reply.calls.is_empty() {
                match world.hear(&reply.text).await.map_err(Halt::Episode)? {
                    Some(answer) => self.view.messages.push(Message::user(answer)),
                    None => return Ok(Ending::Finished),
                }
            } else if self
                .execute(world, &reply.calls)
                .await
                .map_err(Halt::Episode)?
                || self.single_turn
            {
                return self.finish(Ending::Finished).await;
            }
        }
    }

    async fn request(&self) -> serde_json::Value {
        self.deployment
            .request_for(&self.view, ANSWER_TOKENS, self.trial)
            .await
    }

    fn failed_calls(&self) -> Vec<String> {
        let failed_call = |message: &Message| match message {
            Message::Tool {
                call_id,
                is_error: true,
                ..
            } => Some(call_id.clone()),
            _ => None,
        };
        self.view.messages.iter().filter_map(failed_call).collect()
    }

    /// Puts the last messages on record, although no reply follows them.
    async fn finish(&self, ending: Ending) -> Result<Ending, Halt> {
        match self
            .gateway
            .finish(&self.request().await, &self.failed_calls())
            .await
        {
            Ok(()) => Ok(ending),
            Err(error) => Err(Halt::Episode(error.into())),
        }
    }

    /// Adds a result for every call, and says whether one of them ended the episode.
    async fn execute(&mut self, world: &mut dyn World, calls: &[Call]) -> Result<bool, Fault> {
        let mut is_done = false;
        for (place, call) in calls.iter().enumerate() {
            let result = if is_done {
                Message::tool(&call.id, NOT_RUN)
            } else if self.first_call_only && place > 0 {
                Message::tool(&call.id, NOT_FIRST)
            } else {
                let feedback = world.execute(call).await?;
                is_done = feedback.done;
                Message::tool(&call.id, feedback.content).with_error(feedback.is_error)
            };
            self.view.messages.push(result);
        }
        Ok(is_done)
    }
}
