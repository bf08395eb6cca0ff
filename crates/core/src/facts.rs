//! What rules may know of an episode: the real conversation, without examples, notes or refused turns.
//! It is kept up to date as events arrive, so that consulting a rule never rereads the transcript.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr, Serde};
use sha2::{Digest, Sha256};
use snaffle_calls::Toolset;

use crate::advice::Advice;
use crate::hook_states::HookStates;
use crate::profile::{Meaning, Profile, ToolRole};
use crate::workspace::Workspace;
use crate::{Call, Reply, ResultKind, Setup, Tool};

/// Shared, so that an expression's scope takes it without a copy.
pub(crate) type Table = Arc<BTreeMap<String, Value>>;

/// A call that ran, with its result.
pub(crate) struct Exchange {
    pub call: Call,
    /// Equal for calls that differ only in key order and outer whitespace.
    pub signature: String,
    pub result: Arc<str>,
    pub kind: ResultKind,
    /// The `result` variable, made when an expression first needs it.
    value: OnceLock<Value>,
}

impl Exchange {
    pub fn failed(&self) -> bool {
        self.kind == ResultKind::Failed
    }

    fn value(&self) -> Value {
        self.value.get_or_init(|| self.to_value()).clone()
    }

    fn to_value(&self) -> Value {
        let json = serde_json::from_str::<serde_json::Value>(&self.result)
            .map_or(Value::UNDEFINED, |json| Serde(json).into());
        Value::from_pairs([
            ("tool", Value::from(self.call.name.as_str())),
            ("args", arguments_of(&self.call)),
            ("text", Value::from(Arc::clone(&self.result))),
            ("json", json),
            ("failed", Value::from(self.failed())),
            ("empty", Value::from(self.kind == ResultKind::Empty)),
        ])
    }
}

/// The `calls` variable. Only the items that an expression reads are made.
struct Calls(Arc<Vec<Arc<Exchange>>>);

impl std::fmt::Debug for Calls {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} calls", self.0.len())
    }
}

impl Object for Calls {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        Some(self.0.get(key.as_usize()?)?.value())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.0.len())
    }
}

/// Words of the user, or of the model to the user.
#[derive(Clone)]
pub(crate) struct Speech {
    pub is_users: bool,
    pub text: Arc<str>,
    pub exchanges_before: usize,
}

fn arguments_of(call: &Call) -> Value {
    call.arguments
        .value()
        .map_or(Value::UNDEFINED, |arguments| Serde(arguments).into())
}

pub(crate) fn signature(call: &Call) -> String {
    let Some(mut arguments) = call.arguments.value().cloned() else {
        return call.to_string();
    };
    arguments.sort_all_objects();
    for value in arguments
        .as_object_mut()
        .into_iter()
        .flat_map(|fields| fields.values_mut())
    {
        if let Some(text) = value.as_str() {
            *value = text.trim().into();
        }
    }
    format!("{} {arguments}", call.name)
}

#[derive(Clone)]
pub(crate) struct Facts {
    pub tools: Arc<[Tool]>,
    pub toolset: Arc<Toolset>,
    pub profile: Arc<Profile>,
    pub workspace: Workspace,
    pub model: String,
    pub agent: Arc<str>,
    pub system: Arc<str>,
    pub steps: u32,
    pub max_steps: Option<u32>,
    pub user_turns: Vec<Arc<str>>,
    /// Shared, so that an expression's scope takes it without a copy.
    pub exchanges: Arc<Vec<Arc<Exchange>>>,
    pub speeches: Vec<Speech>,
    /// How many exchanges came before the newest user turn.
    turn_start: usize,
    /// Replies in a row that were handed on with no call.
    pub replies_without_call: u32,
    /// The file of the model's latest edit since the user spoke, even if that was held back.
    pub file_being_edited: Option<String>,
    /// The call of the try before this one, if the model was not shown that it had made it.
    pub withdrawn_call: Option<Call>,
    pub called: Table,
    pub vars: Table,
    pub records: Table,
    pub hook_states: HookStates,
    pub advice: Advice,
}

pub(crate) fn toolset(tools: &[Tool]) -> Arc<Toolset> {
    Arc::new(Toolset::new(
        tools
            .iter()
            .map(|tool| (tool.name.clone(), tool.parameters.clone())),
    ))
}

impl Facts {
    pub fn new(setup: &Setup) -> Self {
        Self {
            tools: setup.tools.as_slice().into(),
            toolset: toolset(&setup.tools),
            profile: Arc::new(Profile::of(&setup.tools)),
            workspace: Workspace::new(&setup.system),
            agent: setup.agent.as_str().into(),
            system: setup.system.as_str().into(),
            hook_states: HookStates::default(),
            advice: Advice::new(setup.has_helper),
            model: setup.model.clone(),
            steps: 0,
            max_steps: setup.max_steps,
            user_turns: Vec::new(),
            exchanges: Arc::default(),
            speeches: Vec::new(),
            turn_start: 0,
            replies_without_call: 0,
            file_being_edited: None,
            withdrawn_call: None,
            called: Arc::new(
                setup
                    .tools
                    .iter()
                    .map(|tool| (tool.name.clone(), Value::from(0)))
                    .collect(),
            ),
            vars: Table::default(),
            records: Table::default(),
        }
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// What the call does, if its tool is one of a coding agent's.
    pub fn role_of(&self, call: &Call) -> Option<ToolRole> {
        self.profile.use_of(call).map(|used| used.role)
    }

    /// The file of a call that replaces an old text. One with no old text makes a new file.
    pub fn edited_path<'c>(&'c self, call: &'c Call) -> Option<&'c str> {
        let used = self.profile.use_of(call)?;
        if used.role != ToolRole::Edit || used.text(Meaning::OldText)?.is_empty() {
            return None;
        }
        used.text(Meaning::Path)
    }

    pub fn steps_left(&self) -> Option<u32> {
        self.max_steps.map(|limit| limit.saturating_sub(self.steps))
    }

    pub fn newest(&self) -> Option<&Exchange> {
        self.exchanges.last().map(Arc::as_ref)
    }

    /// The exchanges since the user last spoke, newest first. A new request starts every count afresh.
    pub fn recent(&self) -> impl Iterator<Item = &Exchange> {
        self.exchanges[self.turn_start..]
            .iter()
            .rev()
            .map(Arc::as_ref)
    }

    pub fn add_user_turn(&mut self, text: &str) {
        self.workspace.start_request(text);
        self.file_being_edited = None;
        self.withdrawn_call = None;
        let text: Arc<str> = text.into();
        self.user_turns.push(text.clone());
        self.speeches.push(Speech {
            is_users: true,
            text,
            exchanges_before: self.exchanges.len(),
        });
        self.turn_start = self.exchanges.len();
    }

    /// Notes the words of a reply that the client gets.
    pub fn add_words(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.speeches.push(Speech {
                is_users: false,
                text: text.into(),
                exchanges_before: self.exchanges.len(),
            });
        }
    }

    /// What the model said just before the newest user message.
    pub fn words_before_user(&self) -> Option<&Arc<str>> {
        let answer = self.speeches.iter().rposition(|speech| speech.is_users)?;
        self.speeches[..answer]
            .last()
            .filter(|speech| !speech.is_users)
            .map(|speech| &speech.text)
    }

    pub fn add_exchange(&mut self, call: Call, result: &str, kind: ResultKind) {
        self.workspace.follow(
            &self.profile,
            &call,
            result,
            kind == ResultKind::Failed,
            self.exchanges.len(),
        );
        if kind != ResultKind::Failed {
            let count = Arc::make_mut(&mut self.called)
                .entry(call.name.clone())
                .or_insert(Value::from(0));
            *count = Value::from(count.as_i64().unwrap_or(0) + 1);
        }
        Arc::make_mut(&mut self.exchanges).push(Arc::new(Exchange {
            signature: signature(&call),
            call,
            result: result.into(),
            kind,
            value: OnceLock::new(),
        }));
    }

    /// A repeatable id for a call that came without one. Nine letters and digits suit the strictest servers.
    pub fn call_id(&self, salt: &str) -> String {
        let task = self.user_turns.first().map_or("", |task| task);
        let place = format!("{} {} {salt}", self.steps, self.exchanges.len());
        format!(
            "s{:.8x}",
            Sha256::new()
                .chain_update(task)
                .chain_update(place)
                .finalize()
        )
    }
}

/// The facts, and the thing that a rule is being asked about.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub facts: &'a Facts,
    pub tool: Option<&'a str>,
    pub call: Option<&'a Call>,
    pub reply: Option<&'a Reply>,
    /// The calls that were refused earlier in this turn.
    pub refused: &'a [Call],
    pub fires: u32,
    pub detail: Option<&'a str>,
    pub value: Option<&'a serde_json::Value>,
}

impl<'a> Context<'a> {
    pub fn new(facts: &'a Facts) -> Self {
        Self {
            facts,
            tool: None,
            call: None,
            reply: None,
            refused: &[],
            fires: 0,
            detail: None,
            value: None,
        }
    }

    pub fn about(self, call: &'a Call) -> Self {
        Self {
            tool: Some(&call.name),
            call: Some(call),
            ..self
        }
    }

    pub fn scope(&self) -> Value {
        Value::from_pairs(self.variables())
    }

    pub fn variables(&self) -> Vec<(&'static str, Value)> {
        let facts = self.facts;
        let or_undefined = |value: Option<Value>| value.unwrap_or(Value::UNDEFINED);
        let shared = |text: Option<&Arc<str>>| or_undefined(text.cloned().map(Value::from));
        let table = |table: &Table| Value::from_dyn_object(Arc::clone(table));
        let used = self.call.and_then(|call| facts.profile.use_of(call));
        let used = used.as_ref();
        Vec::from([
            ("task", shared(facts.user_turns.first())),
            ("user", shared(facts.user_turns.last())),
            ("user_turns", Value::from(facts.user_turns.len())),
            ("model", Value::from(facts.model.as_str())),
            ("agent", shared(Some(&facts.agent))),
            ("system", shared(Some(&facts.system))),
            ("step", Value::from(facts.steps)),
            (
                "steps_left",
                or_undefined(facts.steps_left().map(Value::from)),
            ),
            ("called", table(&facts.called)),
            (
                "calls",
                Value::from_object(Calls(Arc::clone(&facts.exchanges))),
            ),
            ("said", shared(facts.words_before_user())),
            ("vars", table(&facts.vars)),
            ("records", table(&facts.records)),
            ("tool", or_undefined(self.tool.map(Value::from))),
            ("args", or_undefined(self.call.map(arguments_of))),
            (
                "role",
                or_undefined(used.map(|used| used.role.name().into())),
            ),
            (
                "command",
                or_undefined(
                    used.and_then(|used| used.command())
                        .map(|line| Value::from(&*line)),
                ),
            ),
            (
                "path",
                or_undefined(
                    used.and_then(|used| used.text(Meaning::Path))
                        .map(Value::from),
                ),
            ),
            ("edited", Value::from(facts.workspace.last_edit.is_some())),
            (
                "text",
                or_undefined(self.reply.map(|reply| Value::from(reply.text.as_str()))),
            ),
            ("result", or_undefined(facts.newest().map(Exchange::value))),
            ("fires", Value::from(self.fires)),
            ("detail", or_undefined(self.detail.map(Value::from))),
            (
                "value",
                or_undefined(self.value.map(|value| Serde(value).into())),
            ),
        ])
    }
}

/// With more calls before it in its reply, a call is judged as if no file were known.
const MAX_EARLIER_CALLS: usize = 32;

impl<'a> Context<'a> {
    /// The workspace as `call` will find it, once the calls before it in its reply have run.
    pub fn workspace_before(&self, call: &Call) -> Cow<'a, Workspace> {
        let facts = self.facts;
        let mut workspace = Cow::Borrowed(&facts.workspace);
        let calls = self.reply.map_or(&[][..], |reply| &reply.calls);
        let earlier: Vec<&Call> = calls
            .iter()
            .take_while(|other| !std::ptr::eq(*other, call))
            .collect();
        if earlier.len() > MAX_EARLIER_CALLS {
            workspace.to_mut().forget_all();
            return workspace;
        }
        for other in earlier {
            if facts.role_of(other) != Some(ToolRole::Read) {
                workspace
                    .to_mut()
                    .follow(&facts.profile, other, "", false, facts.exchanges.len());
            }
        }
        workspace
    }
}
