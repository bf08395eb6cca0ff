//! The agent loop, as a state machine. Its drivers do the IO and nothing else.

mod advice;
mod compaction;
mod hooked;
mod intake;
mod opening;
mod outline;
mod protocol;
mod quotes;
mod realize;
mod recall;
mod recorder;
mod regulate;
mod retry;
mod runbook;
mod split_reply;
mod staying;
mod tally;
mod text_only;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;

pub use hooked::{HookAnswer, HookLimit, HookProfile, HookedSession};
pub use outline::{Outline, Piece};
pub use protocol::{SessionError, Steering, Step};

use self::recorder::{Act, Recorder};
use crate::facts::{Context, Facts};
use crate::mechanisms::Behaviour;
use crate::mechanisms::savers::ContextTerms;
use crate::{
    Call, Effect, Enforcement, Event, Harness, Input, Reply, Setup, StopReason, Tally, Transcript,
    View,
};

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
    recorder: Recorder,
    opened: bool,
    asking: bool,
    /// Calls that were handed on and have no result yet.
    pending: Vec<Pending>,
    /// Calls of the harness's own, waiting for their turn.
    queued: VecDeque<Pending>,
    /// What this turn's vetoes have made of the next request.
    steering: Steering,
    /// The last veto takes back the words of its reply.
    takes_back: bool,
    /// The call that is being judged has failed already, in an agent whose hooks were not asked first.
    is_too_late_to_mend: bool,
    notes: regulate::Notes,
    given_notes: HashSet<String>,
    /// Why replies were refused, where the client must not read that.
    given_reasons: Vec<Arc<str>>,
    suspended: Option<advice::Suspended>,
    /// A reply that the harness is answering in part.
    split_reply: Option<split_reply::SplitReply>,
    archive: recall::Archive,
    /// The model's view up to here is never compacted again.
    settled: usize,
    staying: staying::StayingNames,
    terms: ContextTerms,
    enforcement: Enforcement,
    /// For an agent that writes its actions as text: the model's view in that form.
    text_view: Option<View>,
    /// How many calls of each tool the client has been given.
    handed: BTreeMap<String, u64>,
    /// A tally that has been taken over, until the next messages have been read.
    earlier: Option<Tally>,
}

#[derive(Clone)]
struct Pending {
    call: Call,
    /// The rule whose probe this is.
    probe_of: Option<usize>,
}

impl Session {
    pub fn new(harness: Arc<Harness>, mut setup: Setup) -> Self {
        let text_actions = harness
            .text_actions()
            .filter(|actions| actions.stand_in_for(&setup.tools));
        if let Some(actions) = text_actions {
            setup.tools = actions.tools();
            // A server can constrain calls, but not text.
            setup.enforcement = Enforcement::None;
        }
        Self {
            enforcement: setup.enforcement,
            terms: ContextTerms {
                window: setup.window,
                prices: setup.prices,
            },
            handed: BTreeMap::new(),
            earlier: None,
            text_view: text_actions.map(|_| View::default()),
            facts: Facts::new(&setup),
            recorder: Recorder::new(&harness, setup),
            suspended: None,
            split_reply: None,
            archive: recall::Archive::default(),
            settled: 0,
            staying: staying::StayingNames::default(),
            harness,
            opened: false,
            asking: false,
            pending: Vec::new(),
            queued: VecDeque::new(),
            steering: Steering::default(),
            takes_back: false,
            is_too_late_to_mend: false,
            notes: regulate::Notes::default(),
            given_notes: HashSet::new(),
            given_reasons: Vec::new(),
        }
    }

    /// The session that wrote `transcript`, given the same harness and setup.
    pub fn resume(
        harness: Arc<Harness>,
        setup: Setup,
        transcript: &Transcript,
    ) -> Result<Self, SessionError> {
        let mut session = Self::new(harness, setup);
        let mut answers = transcript.events().iter().filter_map(|event| match event {
            Event::Consulted { reply, .. } => Some(reply.clone()),
            _ => None,
        });
        for input in transcript.inputs() {
            loop {
                match transcript.events().get(session.transcript().events().len()) {
                    Some(Event::Tools { tools }) => session.change_tools(tools),
                    Some(Event::Counted { tally }) => session.take_over(tally.clone()),
                    _ => break,
                }
            }
            let mut step = session.advance(input)?;
            while matches!(step, Step::Consult(_)) {
                step = session.advance(Input::Advice(answers.next().flatten()))?;
            }
        }
        Ok(session)
    }

    /// Takes what happened, and says what to do next. Unless a rule compacts or consults a helper, its cost does
    /// not grow with the episode.
    ///
    /// Messages are welcome at any time: a user may interrupt, or carry on after a stop.
    pub fn advance(&mut self, input: Input) -> Result<Step, SessionError> {
        if self.is_text_only() {
            self.advance_in_text(input)
        } else {
            self.advance_in_calls(input)
        }
    }

    fn advance_in_calls(&mut self, input: Input) -> Result<Step, SessionError> {
        if self.facts.advice.has_helper() && self.harness.consults() {
            self.advance_with_helper(input)
        } else {
            self.apply(input)
        }
    }

    fn apply(&mut self, input: Input) -> Result<Step, SessionError> {
        match input {
            Input::Messages(messages) if messages.is_empty() => Err(SessionError::NoMessages),
            Input::Messages(messages) => {
                self.asking = false;
                self.steering = Steering::default();
                Ok(match self.take_in(messages) {
                    Some(reason) => self.stop(reason),
                    None => self.relay_fused().unwrap_or_else(|| self.next_step()),
                })
            }
            Input::Reply(reply) if std::mem::take(&mut self.asking) => Ok(self.realize(reply)),
            Input::Reply(_) | Input::Advice(_) => Err(SessionError::UnexpectedReply),
        }
    }

    /// The conversation as the model is to see it. It only ever grows, unless a rule compacts it.
    pub fn view(&self) -> &View {
        self.text_view.as_ref().unwrap_or(&self.recorder.view)
    }

    pub fn transcript(&self) -> &Transcript {
        &self.recorder.transcript
    }

    pub fn steps(&self) -> u32 {
        self.facts.steps
    }

    /// The tools that a reply may call, for deciding how much of a stream can be shown.
    pub fn toolset(&self) -> Arc<snaffle_calls::Toolset> {
        self.facts.toolset.clone()
    }

    fn next_step(&mut self) -> Step {
        if self.facts.steps_left() == Some(0) {
            return self.stop(StopReason::OutOfSteps);
        }
        if let Some(own) = self.queued.pop_front() {
            let reply = Reply::calls(vec![own.call.clone()]);
            self.facts.steps += 1;
            self.pending = vec![own];
            self.recorder.write(Event::Issued {
                reply: reply.clone(),
            });
            return Step::Execute(reply);
        }
        self.compact();
        self.asking = true;
        self.steering.must_call = self.steering.must_call || self.call_is_demanded();
        Step::Ask(self.steering.clone())
    }

    fn call_is_demanded(&mut self) -> bool {
        let context = Context::new(&self.facts);
        !self.facts.tools.is_empty() && self.harness.placed_rules().any(|rule| {
            matches!(&rule.behaviour, Behaviour::Realization(mechanism) if mechanism.demands_call())
                && self
                    .recorder
                    .consult(rule, context, |_| Ok(Some(())))
                    .is_some()
                && self.recorder.fire(
                    rule,
                    context,
                    Act::new(Effect::Constrain, "", "the reply must be a call"),
                )
        })
    }

    fn stop(&mut self, reason: StopReason) -> Step {
        self.queued.clear();
        self.close_division();
        self.recorder.write(Event::Stop {
            reason: reason.clone(),
        });
        Step::Stop(reason)
    }

    /// Notes a reply that the client has, or is about to have.
    fn expect_results(&mut self, reply: &Reply) {
        self.facts.add_words(&reply.text);
        for call in &reply.calls {
            *self.handed.entry(call.name.clone()).or_default() += 1;
        }
        self.pending = reply
            .calls
            .iter()
            .map(|call| Pending {
                call: call.clone(),
                probe_of: None,
            })
            .collect();
        self.facts.replies_without_call = if reply.calls.is_empty() {
            self.facts.replies_without_call + 1
        } else {
            0
        };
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
