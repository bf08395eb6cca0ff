//! A session that is driven by an agent's own hook events, with no proxy.
//!
//! Each event is one input, so several calls may be running at once. The harness can refuse a call or the last word,
//! change a call's arguments, and add text beside the conversation.
//!
//! | In the harness | Through hooks |
//! |---|---|
//! | a call that passes | gets no decision, so the agent's own permissions apply |
//! | a repair of arguments | replaces them, and the agent's permissions apply to the new ones. Codex takes them only beside `allow`, which lifts neither its sandbox nor its approvals |
//! | a veto | denies the call, with the reason. In Claude Code, twelve in a row end the turn |
//! | a veto of the last word, as by a runbook | sends the model back to work. When the retries are spent the agent stops, and you are told why |
//! | notes, skills, the contract | are added beside the prompt or the result. The last two are given again after a compaction |
//! | a call left in the text, a call of the wrong tool | the model is shown the right call, and asked to make it |
//! | `stop` | denies every call until you speak again |
//! | savers, `drop_stutter`, a reshaped result, a call of the harness's own | are only observed |
//! | `review` | refuses what it covers, since there is no helper model |
//!
//! No event lists the tools, so a `tool_note` for any but the shell and the file tools comes with the tool's first
//! call.

pub(super) mod limits;
mod profile;
mod resuming;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};

pub use self::limits::HookLimit;
pub use self::profile::HookProfile;
use self::profile::Spelling;
use super::{Pending, Session, Setup, Step};
use crate::text::{append_paragraph, marked};
use crate::{Call, Event, Harness, Message, Reply, StopReason, Tool, Transcript};

/// A model that has been refused this many times in a row will not find another way.
const MAX_REFUSALS: u32 = 12;
/// Stands for a request that came before the hooks did.
const UNSEEN_REQUEST: &str = "(The request was not shown to the hooks.)";

/// What the agent is to be told in answer to one event.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HookAnswer {
    /// For the model, beside the conversation.
    pub context: String,
    /// Why the call may not run, or why the model may not finish.
    pub refusal: Option<String>,
    /// The call's arguments as mended.
    pub arguments: Option<Value>,
    /// The turn is over. This says why, to the user.
    pub stop: Option<String>,
}

#[derive(Clone)]
pub struct HookedSession {
    session: Session,
    profile: &'static HookProfile,
    spelling: Spelling,
    /// The id of every call so far.
    seen: HashSet<String>,
    /// Calls that came with their results, and that no rule has judged, by id.
    unjudged: HashMap<String, Call>,
    /// Why a rule has ended this turn.
    stopped: Option<String>,
    /// What the model must be told again once the agent has compacted the conversation.
    standing: String,
    answer: HookAnswer,
}

impl HookedSession {
    /// The setup's tools are replaced by the profile's.
    pub fn new(harness: Arc<Harness>, profile: &'static HookProfile, mut setup: Setup) -> Self {
        let is_used = |spelling| {
            harness
                .rules
                .iter()
                .any(|rule| profile.is_only_spelling_of(rule, spelling))
        };
        let spelling = if is_used(Spelling::Hook) && !is_used(Spelling::Model) {
            Spelling::Hook
        } else {
            Spelling::Model
        };
        setup.tools = profile.tools(spelling);
        setup.agent_hooks = Some(profile.name.to_owned());
        Self {
            session: Session::new(harness, setup),
            profile,
            spelling,
            seen: HashSet::new(),
            unjudged: HashMap::new(),
            stopped: None,
            standing: String::new(),
            answer: HookAnswer::default(),
        }
    }

    pub fn transcript(&self) -> &Transcript {
        self.session.transcript()
    }

    pub fn steps(&self) -> u32 {
        self.session.steps()
    }

    /// What has come of the inputs since this was last called.
    pub fn take_answer(&mut self) -> HookAnswer {
        std::mem::take(&mut self.answer)
    }

    pub fn has_seen(&self, call_id: &str) -> bool {
        self.seen.contains(call_id)
    }

    /// The calls that have no result yet.
    pub fn running(&self) -> Vec<Call> {
        self.session
            .pending
            .iter()
            .map(|pending| pending.call.clone())
            .collect()
    }

    pub fn prompt(&mut self, text: &str) {
        self.stopped = None;
        let start = self.transcript().events().len();
        let addition = self.receive(Message::user(text));
        let mut context = self.describe_opening(start);
        append_paragraph(&mut context, &addition);
        // A runbook's instructions are of the moment.
        let mut lasting = context.clone();
        for reminder in self.session.runbook_reminders() {
            lasting = lasting.replace(&marked(&reminder), "");
        }
        if !self.standing.contains(lasting.trim()) {
            append_paragraph(&mut self.standing, lasting.trim());
        }
        self.say(&context);
    }

    /// The agent has compacted the conversation, and what the harness said is gone from it.
    pub fn remind(&mut self) {
        let mut context = self.standing.clone();
        for reminder in self.session.runbook_reminders() {
            append_paragraph(&mut context, &marked(&reminder));
        }
        self.say(&context);
    }

    /// Judges a call that is about to run.
    pub fn call(&mut self, call: &Call) {
        if let Some(cause) = &self.stopped {
            self.answer.refusal = Some(marked(&format!("Not run. This turn is over: {cause}")));
            self.answer.stop = Some(cause.clone());
            return;
        }
        let call = self.admit(call);
        let Some(handed) = self.judge(Reply::calls(vec![call.clone()])) else {
            return;
        };
        if let Some(mended) = handed
            .calls
            .first()
            .filter(|mended| mended.arguments != call.arguments)
        {
            self.answer.arguments = self
                .profile
                .respell(mended, Spelling::Hook)
                .arguments
                .value()
                .cloned();
        }
    }

    /// Judges a call that is a part of a running one, and so must not count a second time. It can only be refused.
    pub fn inner_call(&mut self, call: &Call) {
        let mut trial = self.clone();
        trial.call(call);
        self.answer.refusal = trial.answer.refusal;
    }

    /// Takes a call that the hooks are shown only with its result. Claude Code does so with an edit that does not match.
    pub fn missed_call(&mut self, call: &Call) {
        let call = self.admit(call);
        self.take_history(Reply::calls(vec![call]));
    }

    pub fn result(&mut self, call_id: &str, text: &str, is_error: bool) {
        if !self
            .session
            .pending
            .iter()
            .any(|pending| pending.call.id == call_id)
        {
            return;
        }
        if let Some(call) = self.unjudged.remove(call_id)
            && is_error
        {
            self.explain_failure(call);
        }
        let addition = self.receive(Message::tool(call_id, text).with_error(is_error));
        self.say(&addition);
    }

    /// Judges the words with which the model means to end its turn.
    pub fn finish(&mut self, text: &str) {
        self.begin();
        if self.stopped.is_some() {
            return;
        }
        // What the harness would add to the reply, such as which tests still fail, goes to the user.
        if let Some(handed) = self.judge(Reply::text(text)) {
            let added = handed.text.strip_prefix(text).unwrap_or_default().trim();
            self.answer.stop = (!added.is_empty()).then(|| added.to_owned());
        }
    }

    fn say(&mut self, context: &str) {
        if !context.trim().is_empty() {
            append_paragraph(&mut self.answer.context, context.trim());
        }
    }

    fn begin(&mut self) {
        if !self.session.opened {
            self.prompt(UNSEEN_REQUEST);
        }
    }

    /// Gives the call the names that the rules use, and makes its tool and its arguments known.
    fn admit(&mut self, call: &Call) -> Call {
        self.begin();
        let call = match self.spelling {
            Spelling::Model => self.profile.respell(call, Spelling::Model),
            Spelling::Hook => call.clone(),
        };
        let mut tools = self.session.facts.tools.to_vec();
        let place = tools
            .iter()
            .position(|tool| tool.name == call.name)
            .unwrap_or(tools.len());
        if place == tools.len() {
            tools.push(Tool::new(
                &call.name,
                "",
                json!({"type": "object", "properties": {}}),
            ));
        }
        for name in call
            .arguments
            .value()
            .and_then(Value::as_object)
            .into_iter()
            .flat_map(|fields| fields.keys())
        {
            let schema = &mut tools[place].parameters["properties"][name];
            if schema.is_null() {
                *schema = json!({});
            }
        }
        if tools[..] != self.session.facts.tools[..] {
            self.change_tools(&tools);
        }
        call
    }

    fn change_tools(&mut self, tools: &[Tool]) {
        let start = self.transcript().events().len();
        self.session.change_tools(tools);
        for note in self.describe_opening(start).split("\n\n") {
            if !self.standing.contains(note) {
                append_paragraph(&mut self.standing, note);
                self.say(note);
            }
        }
    }

    /// Returns what the harness adds to the message.
    fn receive(&mut self, message: Message) -> String {
        let plain = self.session.disarm(&message.to_text());
        self.session.steering = Default::default();
        let stop = self.session.take_in(vec![message]);
        let shown = self
            .session
            .view()
            .messages
            .last()
            .map(|last| last.to_text().into_owned())
            .unwrap_or_default();
        if let Some(reason) = stop {
            if let StopReason::Rule { message, .. } = &reason {
                self.stopped = Some(message.clone());
                self.answer.stop = Some(message.clone());
            }
            self.session.stop(reason);
        }
        shown
            .strip_prefix(&plain)
            .unwrap_or_default()
            .trim()
            .to_owned()
    }

    fn take_history(&mut self, reply: Reply) {
        for call in &reply.calls {
            self.seen.insert(call.id.clone());
            self.unjudged.insert(call.id.clone(), call.clone());
        }
        let running = std::mem::take(&mut self.session.pending);
        self.session.take_in(vec![Message::Assistant(reply)]);
        self.keep_running(running);
    }

    fn keep_running(&mut self, running: Vec<Pending>) {
        self.session.pending.splice(0..0, running);
    }

    /// Returns the reply as it goes on, unless it is refused.
    fn judge(&mut self, reply: Reply) -> Option<Reply> {
        self.seen
            .extend(reply.calls.iter().map(|call| call.id.clone()));
        let running = std::mem::take(&mut self.session.pending);
        let notes = std::mem::take(&mut self.session.notes);
        let step = self.session.realize(reply);
        self.keep_running(running);
        self.session.notes.splice(0..0, notes);

        if let Some(cause) = self.session.cause_of_refusal() {
            // The model cannot be kept from finishing for ever, so the user hears what is still wrong.
            self.answer.stop = Some(cause);
            return None;
        }
        if let Step::Execute(handed) | Step::Say(handed) = step {
            return Some(handed);
        }
        let reason = self
            .session
            .view()
            .messages
            .last()
            .map(|last| last.to_text().into_owned());
        self.answer.refusal = Some(reason.unwrap_or_default());
        if self.session.steering.retry >= MAX_REFUSALS {
            self.answer.stop = Some(self.session.harness.refusal().to_owned());
        }
        None
    }

    /// Tells the model what the rules would have said of a call that the agent has rejected by itself.
    fn explain_failure(&mut self, call: Call) {
        self.session.is_too_late_to_mend = true;
        self.session.facts.hook_states.save();
        let veto = self.session.judge(&mut Reply::calls(vec![call]));
        self.session.facts.hook_states.roll_back();
        self.session.is_too_late_to_mend = false;
        if let Some(veto) = veto {
            self.say(&marked(&veto.reason));
        }
    }

    /// Puts into words what the events from `start` on have added to the system text, the tools and the examples.
    fn describe_opening(&self, start: usize) -> String {
        let mut notes = String::new();
        let mut example = Vec::new();
        for event in &self.transcript().events()[start..] {
            match event {
                Event::Contract { system, tools } => {
                    let added = system
                        .strip_prefix(&*self.session.facts.system)
                        .unwrap_or_default()
                        .trim();
                    if !added.is_empty() && !self.standing.contains(added) {
                        append_paragraph(&mut notes, &marked(added));
                    }
                    for tool in tools.iter().filter(|tool| !tool.description.is_empty()) {
                        append_paragraph(
                            &mut notes,
                            &marked(&format!("On {}: {}", tool.name, tool.description)),
                        );
                    }
                }
                Event::Hidden { message } => {
                    let speaker = match message {
                        Message::User { .. } => "User",
                        Message::Assistant(_) => "Assistant",
                        Message::Tool { .. } => "Result",
                    };
                    example.push(format!("{speaker}: {}", message.to_text()));
                }
                _ => {}
            }
        }
        if !example.is_empty() {
            append_paragraph(
                &mut notes,
                &marked(&format!(
                    "An example from another task:\n{}",
                    example.join("\n")
                )),
            );
        }
        notes
    }
}
