//! Feeding recorded turns to another harness, which costs no model call.

use std::collections::BTreeSet;
use std::sync::Arc;

use snaffle_core::{Grant, Harness, Input, Message, Reply, Session, Setup, Step};

use crate::Episode;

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
