//! One episode: the IO that a session asks for, between a player and a world.

use std::sync::Arc;

use async_trait::async_trait;
use snaffle_core::{
    Call, Harness, Input, Message, Reply, Session, Setup, Steering, Step, StopReason, Transcript, View,
};

use crate::{Briefing, Ending, Environment, Fault, ModelError, Outcome, Score, Task, User, World};

const NOT_RUN: &str = "Not run: the episode had ended.";
const NOT_FIRST: &str = "Not run: only the first call of a turn runs.";

/// The model's side of an episode.
#[async_trait]
pub(super) trait Player: Send + Sync {
    /// `None` when it has no more to say.
    async fn reply(&self, view: &View, steering: &Steering) -> Result<Option<Reply>, ModelError>;

    /// The helper model's answer, if there is one.
    async fn consult(&self, _question: String) -> Option<Reply> {
        None
    }

    /// The model for a simulated user.
    fn user(&self) -> Option<Arc<dyn User>> {
        None
    }

    /// The world's own solution is played in place of `reply`.
    fn follows_world(&self) -> bool {
        false
    }

    /// Called after every step. A fault here ends the whole run.
    async fn record(&self, _transcript: &Transcript) -> Result<(), Fault> {
        Ok(())
    }
}

/// What a fault takes down with it.
enum Halt {
    Episode(Fault),
    Run(Fault),
}

/// Plays `task` to its end. The world's briefing completes `setup`.
pub(super) async fn play(
    env: &dyn Environment,
    task: &Task,
    harness: Arc<Harness>,
    mut setup: Setup,
    player: Arc<dyn Player>,
) -> Result<Outcome, Fault> {
    if let Some(agent) = env.agent(task) {
        return super::agent::play(agent, task, harness, setup, player).await;
    }
    let mut world = match env.start_with(task, player.user()).await {
        Ok(world) => world,
        Err(fault) => return Ok(unplayed(task, &fault)),
    };
    let briefing = world.briefing();
    setup.system.clone_from(&briefing.system);
    setup.tools.clone_from(&briefing.tools);
    setup.max_steps = Some(briefing.max_steps);
    let mut session = Session::new(harness, setup);

    let scored = match converse(&mut session, world.as_mut(), player.as_ref(), briefing).await {
        Ok(ending) => world.score().await.map(|score| (score, ending)),
        Err(Halt::Episode(fault)) => Err(fault),
        Err(Halt::Run(fault)) => return Err(fault),
    };
    let (score, ending) = scored.unwrap_or_else(|fault| (Score::default(), Ending::Error(fault.to_string())));
    Ok(Outcome::new(task.clone(), score, ending, session.transcript().clone(), session.steps()))
}

/// The outcome of an episode that left nothing but a fault.
pub(super) fn unplayed(task: &Task, fault: &Fault) -> Outcome {
    Outcome::new(task.clone(), Score::default(), Ending::Error(fault.to_string()), Transcript::default(), 0)
}

async fn converse(
    session: &mut Session,
    world: &mut dyn World,
    player: &dyn Player,
    briefing: Briefing,
) -> Result<Ending, Halt> {
    let greeting = briefing.greeting.map(|text| Message::Assistant(Reply::text(text)));
    let mut input = Input::Messages(greeting.into_iter().chain([Message::user(briefing.request)]).collect());
    let mut world_is_done = false;
    loop {
        let step = session.advance(input).map_err(|error| Halt::Episode(Fault::new(error)))?;
        player.record(session.transcript()).await.map_err(Halt::Run)?;
        input = match step {
            Step::Consult(question) => Input::Advice(player.consult(question).await),
            _ if world_is_done => return Ok(Ending::Finished),
            Step::Ask(_) if player.follows_world() => match world.demonstrate().await.map_err(Halt::Episode)? {
                Some(mut reply) => {
                    reply.make_ids_unique(session.view());
                    Input::Reply(reply)
                }
                None => return Ok(Ending::Finished),
            },
            Step::Ask(steering) => match player.reply(session.view(), &steering).await {
                Ok(Some(reply)) => Input::Reply(reply),
                Ok(None) => return Ok(Ending::Finished),
                Err(ModelError::ContextFull) => return Ok(Ending::ContextFull),
                Err(ModelError::Failed(fault)) => return Err(Halt::Episode(fault)),
                Err(ModelError::Fatal(fault)) => return Err(Halt::Run(fault)),
            },
            Step::Execute(reply) => {
                let (results, done) =
                    execute(world, &reply.calls, briefing.first_call_only).await.map_err(Halt::Episode)?;
                world_is_done = done;
                Input::Messages(results)
            }
            Step::Say(reply) => match world.hear(&reply.text).await.map_err(Halt::Episode)? {
                Some(answer) => Input::Messages(vec![Message::user(answer)]),
                None => return Ok(Ending::Finished),
            },
            Step::Stop(StopReason::OutOfSteps) => return Ok(Ending::OutOfSteps),
            Step::Stop(_) => return Ok(Ending::Stopped),
        };
    }
}

/// A result for every call, and whether one of them ended the episode.
async fn execute(world: &mut dyn World, calls: &[Call], first_only: bool) -> Result<(Vec<Message>, bool), Fault> {
    let (mut results, mut done) = (Vec::new(), false);
    for call in calls {
        if done {
            results.push(Message::tool(&call.id, NOT_RUN));
        } else if first_only && !results.is_empty() {
            results.push(Message::tool(&call.id, NOT_FIRST));
        } else {
            let feedback = world.execute(call).await?;
            done = feedback.done;
            results.push(Message::tool(&call.id, feedback.content));
        }
    }
    Ok((results, done))
}
