//! The agent loop, as a state machine. Its drivers do the IO and nothing else.

mod book;
mod intake;
mod opening;
mod protocol;
mod realize;
mod regulate;
mod retry;

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

pub use protocol::{Input, SessionError, Setup, Steering, Step};

use self::book::{Act, Book};
use crate::facts::{Context, Facts};
use crate::mechanisms::Behaviour;
use crate::{Call, Effect, Event, Harness, Reply, StopReason, Transcript, View};

/// One episode under one harness.
///
/// ```
/// use std::sync::Arc;
/// use snaffle_core::{Harness, Input, Message, Reply, Session, Setup, Step, Tool};
///
/// let clock = Tool::new("get_time", "Reads the clock.", serde_json::json!({"type": "object"}));
/// let harness = Arc::new(Harness::shipped("general").unwrap());
/// let mut session = Session::new(harness, Setup::new("Be brief.", vec![clock]));
///
/// let step = session.advance(Input::Messages(vec![Message::user("What time is it?")]))?;
/// assert!(matches!(step, Step::Ask(_))); // send `session.view()` to the model
///
/// let leaked = Reply::text(r#"<tool_call>{"name": "get_time", "arguments": {}}</tool_call>"#);
/// let Step::Execute(reply) = session.advance(Input::Reply(leaked))? else { panic!() };
/// assert_eq!(reply.calls[0].name, "get_time");
/// # Ok::<(), snaffle_core::SessionError>(())
/// ```
#[derive(Clone)]
pub struct Session {
    harness: Arc<Harness>,
    facts: Facts,
    book: Book,
    opened: bool,
    asking: bool,
    /// Calls that were handed on and have no result yet.
    pending: Vec<Pending>,
    /// Calls of the harness's own, waiting for their turn.
    queued: VecDeque<Pending>,
    /// What this turn's vetoes have made of the next request.
    steering: Steering,
    notes: regulate::Notes,
    given_notes: HashSet<String>,
}

#[derive(Clone)]
struct Pending {
    call: Call,
    /// The rule whose probe this is.
    probe_of: Option<usize>,
}

impl Session {
    pub fn new(harness: Arc<Harness>, setup: Setup) -> Self {
        Self {
            facts: Facts::new(&setup),
            book: Book::new(harness.rules.len(), setup),
            harness,
            opened: false,
            asking: false,
            pending: Vec::new(),
            queued: VecDeque::new(),
            steering: Steering::default(),
            notes: regulate::Notes::default(),
            given_notes: HashSet::new(),
        }
    }

    /// Takes what happened, and says what to do next. Its cost does not grow with the episode.
    ///
    /// Messages are welcome at any time: a user may interrupt, or carry on after a stop.
    pub fn advance(&mut self, input: Input) -> Result<Step, SessionError> {
        match input {
            Input::Messages(messages) if messages.is_empty() => Err(SessionError::NoMessages),
            Input::Messages(messages) => {
                self.asking = false;
                self.steering = Steering::default();
                Ok(match self.take_in(messages) {
                    Some(reason) => self.stop(reason),
                    None => self.next_step(),
                })
            }
            Input::Reply(reply) if std::mem::take(&mut self.asking) => Ok(self.realize(reply)),
            Input::Reply(_) => Err(SessionError::UnexpectedReply),
        }
    }

    /// The conversation as the model is to see it. It only ever grows.
    pub fn view(&self) -> &View {
        &self.book.view
    }

    pub fn transcript(&self) -> &Transcript {
        &self.book.transcript
    }

    pub fn steps(&self) -> u32 {
        self.facts.steps
    }

    fn next_step(&mut self) -> Step {
        if self.facts.steps_left() == Some(0) {
            return self.stop(StopReason::OutOfSteps);
        }
        if let Some(own) = self.queued.pop_front() {
            let reply = Reply::calls(vec![own.call.clone()]);
            self.facts.steps += 1;
            self.pending = vec![own];
            self.book.write(Event::Issued { reply: reply.clone() });
            return Step::Execute(reply);
        }
        self.asking = true;
        self.steering.must_call = self.steering.must_call || self.call_is_demanded();
        Step::Ask(self.steering.clone())
    }

    fn call_is_demanded(&mut self) -> bool {
        let context = Context::new(&self.facts);
        !self.facts.tools.is_empty()
            && self.harness.rules.iter().enumerate().any(|rule| {
                matches!(&rule.1.behaviour, Behaviour::Realization(mechanism) if mechanism.demands_call())
                    && self.book.consult(rule, context, |_| Ok(Some(()))).is_some()
                    && self.book.fire(rule, context, Act::new(Effect::Constrain, "", "the reply must be a call"))
            })
    }

    fn stop(&mut self, reason: StopReason) -> Step {
        self.queued.clear();
        self.book.write(Event::Stop { reason: reason.clone() });
        Step::Stop(reason)
    }

    /// Notes a reply that the client has, or is about to have.
    fn expect_results(&mut self, reply: &Reply) {
        self.pending = reply.calls.iter().map(|call| Pending { call: call.clone(), probe_of: None }).collect();
        self.facts.replies_without_call = if reply.calls.is_empty() { self.facts.replies_without_call + 1 } else { 0 };
    }
}

impl std::fmt::Debug for Session {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Session")
            .field("harness", &self.harness)
            .field("steps", &self.facts.steps)
            .finish_non_exhaustive()
    }
}
