//! A client's request: read for a harness, and patched in place for the upstream.

use std::collections::HashSet;

use serde_json::{Map, Value, json};
use snaffle_core::{Enforcement, Message, Outline, Piece, Reply, Steering, Tool};

use crate::json::{list, set, string};
use crate::protocol::Turn;
use crate::{DecodeError, Emitter, Protocol, Stamp, cache_marks, chat};

/// Greedy decoding would repeat a refused reply, so a retry is drawn at least this hot.
const RETRY_TEMPERATURE: f64 = 0.7;

/// The names under which a request may cap its reply.
pub const CAP_FIELDS: [&str; 3] = ["max_completion_tokens", "max_tokens", "max_output_tokens"];

#[derive(Clone, Debug)]
pub struct Request {
    protocol: Protocol,
    pub(crate) body: Value,
    system: String,
    tools: Vec<Tool>,
    turns: Vec<Turn>,
}

impl Request {
    pub fn read(protocol: Protocol, mut body: Value) -> Result<Self, DecodeError> {
        let dialect = protocol.dialect();
        let field = dialect.conversation();
        if protocol == Protocol::Responses && !body[field].is_array() {
            let items = body[field]
                .as_str()
                .map(|text| json!({"role": "user", "content": text}));
            set(&mut body, field, Vec::from_iter(items));
        }
        let items = body[field]
            .as_array()
            .filter(|items| items.iter().all(Value::is_object));
        let items =
            items.ok_or_else(|| DecodeError(format!("`{field}` must be a list of objects")))?;
        let turns = dialect.read_turns(items);
        Ok(Self {
            protocol,
            system: dialect.read_system(&body),
            tools: dialect.read_tools(&body),
            turns,
            body,
        })
    }

    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    pub fn body(&self) -> &Value {
        &self.body
    }

    pub fn model(&self) -> &str {
        string(&self.body["model"])
    }

    pub fn system(&self) -> &str {
        &self.system
    }

    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    pub fn messages(&self) -> impl Iterator<Item = &Message> {
        self.turns.iter().filter_map(|turn| turn.message.as_ref())
    }

    /// The conversation in order: each message with the JSON that it was read from, and between them the JSON that is
    /// no message, such as a late instruction.
    pub fn parts(&self) -> impl Iterator<Item = (Option<&Message>, &[Value])> {
        self.turns
            .iter()
            .map(|turn| (turn.message.as_ref(), self.source_of(turn)))
    }

    fn source_of(&self, turn: &Turn) -> &[Value] {
        let items = &list(&self.body[self.protocol.dialect().conversation()])[turn.items.clone()];
        turn.blocks
            .clone()
            .map_or(items, |blocks| &list(&items[0]["content"])[blocks])
    }

    /// The client's name for the person that it is asking for.
    pub fn end_user(&self) -> Option<&str> {
        let fields = [
            &self.body["user"],
            &self.body["safety_identifier"],
            &self.body["metadata"]["user_id"],
        ];
        fields.into_iter().find_map(Value::as_str)
    }

    /// How many replies it asks for.
    pub fn choices(&self) -> u64 {
        // Lenient servers take 2.0 and "2" as well.
        let count = &self.body["n"];
        count
            .as_f64()
            .or_else(|| count.as_str()?.trim().parse().ok())
            .map_or(1, |count| count as u64)
    }

    /// The stored response that it goes on from.
    pub fn previous_response(&self) -> Option<&str> {
        self.body["previous_response_id"].as_str()
    }

    /// The part of it that could bring the client calls which are not read as calls, or not in this response.
    pub fn source_of_unread_calls(&self) -> Option<String> {
        let is_set = |name: &&str| match &self.body[name] {
            Value::Null | Value::Bool(false) => false,
            Value::Array(items) => !items.is_empty(),
            _ => true,
        };
        let fields: &[&str] = match self.protocol {
            Protocol::Chat => &["functions"],
            Protocol::Responses => &["prompt", "conversation", "background"],
            Protocol::Messages => &[],
        };
        if let Some(name) = fields.iter().copied().find(is_set) {
            return Some(format!("`{name}`"));
        }
        let is_unread = |kind: &&str| match self.protocol {
            Protocol::Chat => *kind != "function",
            Protocol::Responses => {
                ["local_shell", "shell", "apply_patch"].contains(kind)
                    || kind.starts_with("computer")
            }
            Protocol::Messages => kind.contains("_toolset_"),
        };
        let kind = list(&self.body["tools"])
            .iter()
            .filter_map(|tool| tool["type"].as_str())
            .find(is_unread)?;
        Some(format!("a tool of type `{kind}`"))
    }

    pub fn is_streamed(&self) -> bool {
        self.body["stream"] == true
    }

    pub fn max_tokens(&self) -> Option<u32> {
        CAP_FIELDS
            .into_iter()
            .find_map(|name| self.body[name].as_u64()?.try_into().ok())
    }

    /// It asks for one reply to a conversation that it holds whole.
    pub fn is_one_turn(&self) -> bool {
        self.choices() <= 1
            && ["previous_response_id", "conversation"]
                .iter()
                .all(|name| self.body[name].is_null())
            && self.body["background"] != true
    }

    /// If its last message is the model's, that is to be continued: always in Messages, and elsewhere by the flag of
    /// vLLM, of Mistral and DeepSeek, or of Moonshot and Qwen.
    pub fn asks_to_continue(&self) -> bool {
        let last = list(&self.body[self.protocol.dialect().conversation()])
            .last()
            .unwrap_or(&Value::Null);
        self.protocol == Protocol::Messages
            || [
                &self.body["continue_final_message"],
                &last["prefix"],
                &last["partial"],
            ]
            .contains(&&Value::Bool(true))
    }

    pub fn forbids_calls(&self) -> bool {
        self.body["tool_choice"] == "none" || self.body["tool_choice"]["type"] == "none"
    }

    /// The ids of the calls whose results are flagged as errors.
    pub fn failed_calls(&self) -> impl Iterator<Item = &str> {
        self.messages().filter_map(|message| match message {
            Message::Tool {
                call_id,
                is_error: true,
                ..
            } => Some(call_id.as_str()),
            _ => None,
        })
    }

    /// Flags these calls' results as errors, in a protocol whose body has no place for that.
    pub fn flag_failures<'i>(&mut self, call_ids: impl IntoIterator<Item = &'i str>) {
        let failed: HashSet<&str> = call_ids.into_iter().collect();
        for turn in &mut self.turns {
            if let Some(Message::Tool {
                call_id, is_error, ..
            }) = &mut turn.message
            {
                *is_error |= failed.contains(call_id.as_str());
            }
        }
    }

    /// The tools of which the client itself demands a call, in Chat Completions.
    pub fn demanded_tools(&self) -> Option<Vec<Tool>> {
        match chat::requested_tool(&self.body) {
            Some(name) => Some(
                self.tools
                    .iter()
                    .filter(|tool| tool.name == name)
                    .cloned()
                    .collect(),
            ),
            None => (self.body["tool_choice"] == "required").then(|| self.tools.clone()),
        }
    }

    /// The same request in another protocol. Translation goes by way of Chat Completions.
    pub fn translate(&self, protocol: Protocol) -> Result<Self, DecodeError> {
        let mut translated = Self::read(Protocol::Chat, self.protocol.dialect().to_chat(self)?)?;
        translated.flag_failures(self.failed_calls());
        if protocol != Protocol::Chat {
            if !self.is_one_turn() {
                return Err(DecodeError(format!(
                    "a {} upstream gives one choice: leave `n` out",
                    protocol.name()
                )));
            }
            translated = Self::read(protocol, protocol.dialect().translate_chat(&translated))?;
            translated.flag_failures(self.failed_calls());
        }
        crate::translation::carry_strictness(&self.body, &mut translated.body);
        crate::translation::carry_effort(&self.body, protocol, &mut translated.body);
        Ok(translated)
    }

    /// Changes fields other than the conversation, the system text and the tools.
    pub fn edit_options(&mut self, edit: impl FnOnce(&mut Map<String, Value>)) {
        if let Some(fields) = self.body.as_object_mut() {
            edit(fields);
        }
    }

    /// The body with a harness's changes, and no others. The outline counts [`messages`](Self::messages).
    pub fn amended(&self, outline: &Outline) -> Value {
        let dialect = self.protocol.dialect();
        let fields = self.body.as_object().into_iter().flatten();
        let copy = |(name, value): (&String, &Value)| {
            (
                name.clone(),
                if name == dialect.conversation() {
                    self.conversation(outline)
                } else {
                    value.clone()
                },
            )
        };
        let mut body = Value::Object(fields.map(copy).collect());
        if !outline.system.is_empty() {
            dialect.amend_system(&mut body, &outline.system);
        }
        for tool in outline.tools.iter() {
            dialect.amend_tool(&mut body, tool);
        }
        body
    }

    fn conversation(&self, outline: &Outline) -> Value {
        let dialect = self.protocol.dialect();
        let source = list(&self.body[dialect.conversation()]);
        let mut items = Vec::new();
        let mut last = None;
        let mut turns = self.turns.iter().peekable();
        let copy =
            |turn: &Turn, shown: Option<&str>, items: &mut Vec<Value>, last: &mut Option<usize>| {
                for place in turn.items.clone() {
                    let mut item = source[place].clone();
                    if let Some(blocks) = turn.blocks.clone() {
                        set(
                            &mut item,
                            "content",
                            &list(&source[place]["content"])[blocks],
                        );
                    }
                    if let Some(text) = shown {
                        dialect.show(&mut item, text);
                    }
                    dialect.push(items, item, last.replace(place) == Some(place));
                }
            };
        // The mark of a turn that is left out goes to the end of what stands in for it.
        let mut cache_mark = None;
        // What the harness does not read stays right after the turn that it followed.
        for piece in outline.pieces.iter().map(Some).chain([None]) {
            if !matches!(piece, Some(Piece::Own(_) | Piece::Dropped))
                && let Some((mark, item)) = cache_mark.take().zip(items.last_mut())
            {
                cache_marks::put(item, mark);
            }
            while let Some(turn) = turns.next_if(|turn| turn.message.is_none()) {
                copy(turn, None, &mut items, &mut last);
            }
            match piece {
                Some(Piece::Own(message)) => {
                    last = None;
                    let written = dialect.write_message(self, message);
                    for item in written {
                        dialect.push(&mut items, item, false);
                    }
                }
                Some(Piece::Kept) => {
                    if let Some(turn) = turns.next() {
                        copy(turn, None, &mut items, &mut last);
                    }
                }
                Some(Piece::Shown(text)) => {
                    if let Some(turn) = turns.next() {
                        copy(turn, Some(text), &mut items, &mut last);
                    }
                }
                Some(Piece::Dropped) => {
                    let dropped = turns
                        .next()
                        .map(|turn| self.source_of(turn))
                        .unwrap_or_default();
                    cache_mark = cache_marks::find(dropped).cloned().or(cache_mark);
                }
                None => {
                    for turn in turns.by_ref() {
                        copy(turn, None, &mut items, &mut last);
                    }
                }
            }
        }
        items.into()
    }

    /// Asks for what any server can do of `steering`: a call, and on a retry a different draw.
    pub fn steer(&self, body: &mut Value, steering: &Steering, enforcement: Enforcement) {
        if steering.retry > 0 {
            // A constraint makes the retry differ by itself, and a small model is at its best when greedy.
            let is_cool = body["temperature"]
                .as_f64()
                .is_some_and(|temperature| temperature < RETRY_TEMPERATURE);
            if is_cool && !steering.rules_out_a_repeat(enforcement) {
                set(body, "temperature", RETRY_TEMPERATURE);
            }
            if let Some(seed) = body["seed"].as_i64() {
                set(
                    body,
                    "seed",
                    seed.wrapping_add(i64::from(steering.retry) * 1_000_003) & 0x7fff_ffff,
                );
            }
        }
        let choice = &self.body["tool_choice"];
        if steering.must_call
            && !self.tools.is_empty()
            && (choice.is_null() || choice == "auto" || choice["type"] == "auto")
        {
            let only = match steering.allowed.as_deref() {
                Some([only]) => Some(only.name.as_str()),
                _ => None,
            };
            if let Some(choice) = self.protocol.dialect().demand_call(self, only) {
                set(body, "tool_choice", choice);
            }
        }
    }

    /// The response that gives the client `reply`. `original` is the upstream's own, if it is in this protocol:
    /// its unknown fields stay.
    pub fn respond(&self, reply: &Reply, original: Option<Value>, stamp: &Stamp) -> Value {
        let dialect = self.protocol.dialect();
        let mut response = original.unwrap_or_else(|| dialect.blank_response(self, stamp, reply));
        dialect.put_reply(self, &mut response, reply);
        response
    }

    pub fn emitter(&self, stamp: &Stamp) -> Emitter {
        let dialect = self.protocol.dialect();
        Emitter::new(dialect.emitter(self, dialect.blank_response(self, stamp, &Reply::default())))
    }
}
