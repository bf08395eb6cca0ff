//! Feeding recorded turns to another harness, which costs no model call.

use std::collections::BTreeSet;
use std::sync::Arc;

use snaffle_core::{
    Effect, Event, Grant, Harness, Input, Intervention, Message, Reply, ResultKind, Session, Setup, Step, shorten,
};

use crate::Episode;

/// Where a harness would have stepped into a recorded conversation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Replayed {
    pub interventions: Vec<Intervention>,
    /// The calls that it would have changed or held back, although their tool accepted them.
    pub disturbed: Vec<Intervention>,
}

/// The record goes on as it did, so this says nothing of what the model would have done next.
pub fn replay(harness: &Arc<Harness>, model: &str, episode: &Episode) -> Replayed {
    let mut setup = Setup::new(&episode.system, episode.tools.clone());
    (setup.model, setup.agent, setup.observe) = (model.to_owned(), episode.agent.clone(), true);
    let mut session = Session::new(harness.clone(), setup);
    let is_reply = |message: &Message| matches!(message, Message::Assistant(_));
    for batch in episode.transcript.client_view().messages.chunk_by(|a, b| !is_reply(a) && !is_reply(b)) {
        let was_asked_for =
            matches!(&batch[0], Message::Assistant(reply) if session.advance(Input::Reply(reply.clone())).is_ok());
        if !was_asked_for {
            drop(session.advance(Input::Messages(batch.to_vec())));
        }
    }
    let events = session.transcript().events();
    let was_accepted = |done: &Intervention, later: &[Event]| {
        let calls = later.iter().find_map(Event::handed_reply).map_or(&[][..], |reply| &reply.calls);
        let is_meant =
            |id: &String| calls.iter().any(|call| call.id == *id && shorten(&call.to_string(), 2000) == done.before);
        let mut results = later.iter().filter_map(Event::received_message).take(calls.len());
        results.any(|result| matches!(result, Message::Tool { call_id, content } if is_meant(call_id) && ResultKind::of(content) != ResultKind::Failed))
    };
    let disturbed = events.iter().enumerate().filter_map(|(place, event)| match event {
        Event::Intervention(done)
            if matches!(done.effect, Effect::Veto | Effect::Repair) && was_accepted(done, &events[place..]) =>
        {
            Some(done.clone())
        }
        _ => None,
    });
    Replayed { disturbed: disturbed.collect(), interventions: session.transcript().interventions().cloned().collect() }
}

/// What a replay needs besides the episode.
#[derive(Clone, Debug, Default)]
pub(crate) struct Stage {
    pub model: String,
    pub grants: BTreeSet<Grant>,
    pub max_steps: Option<u32>,
}

impl Stage {
    fn session(&self, harness: &Arc<Harness>, episode: &Episode) -> Session {
        let mut setup = Setup::new(&episode.system, episode.tools.clone());
        setup.model.clone_from(&self.model);
        setup.grants.clone_from(&self.grants);
        setup.agent.clone_from(&episode.agent);
        setup.max_steps = self.max_steps;
        Session::new(harness.clone(), setup)
    }

    /// Whether `candidate` would have done anything in this episode that `incumbent` did not.
    pub fn changes(&self, incumbent: &Arc<Harness>, candidate: &Arc<Harness>, episode: &Episode) -> bool {
        let effects = |harness| {
            let mut session = self.session(harness, episode);
            let steps: Vec<_> = episode.transcript.inputs().into_iter().map(|input| session.advance(input)).collect();
            // The episode is over by the last step, whatever the session would do next.
            (steps.split_last().map(|(_, steps)| steps.to_vec()), session.transcript().client_view(), {
                session.view().clone()
            })
        };
        effects(incumbent) != effects(candidate)
    }

    /// A solution as the model would see it under `harness`, or `None` if the harness refuses or cuts short a call.
    pub fn walk(&self, harness: &Arc<Harness>, solution: &Episode) -> Option<Vec<Message>> {
        let mut session = self.session(harness, solution);
        let mut step = session.advance(Input::Messages(vec![Message::user(&solution.request)])).ok()?;
        for exchange in &solution.exchanges {
            if matches!(step, Step::Ask(_)) {
                step = session.advance(Input::Reply(Reply::calls(vec![exchange.call.clone()]))).ok()?;
            }
            let Step::Execute(reply) = &step else { return None };
            let call = reply.calls.first().filter(|call| call.name == exchange.call.name)?;
            step = session.advance(Input::Messages(vec![Message::tool(&call.id, &exchange.result)])).ok()?;
        }
        Some(session.view().messages.clone())
    }
}
