//! A client's request: read for a harness, and patched in place for the upstream.

use serde_json::{Value, json};
use snaffle_core::{Message, Outline, Piece, Reply, Steering, Tool};

use crate::json::{list, set, string};
use crate::protocol::Turn;
use crate::{DecodeError, Emitter, Protocol, Stamp};

/// Greedy decoding would repeat a refused reply, so a retry is drawn at least this hot.
const RETRY_TEMPERATURE: f64 = 0.7;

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
            let items = body[field].as_str().map(|text| json!({"role": "user", "content": text}));
            set(&mut body, field, Vec::from_iter(items));
        }
        let items = body[field].as_array().filter(|items| items.iter().all(Value::is_object));
        let items = items.ok_or_else(|| DecodeError(format!("`{field}` must be a list of objects")))?;
        let turns = dialect.read_turns(items);
        Ok(Self { protocol, system: dialect.read_system(&body), tools: dialect.read_tools(&body), turns, body })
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

    pub fn is_streamed(&self) -> bool {
        self.body["stream"] == true
    }

    pub fn max_tokens(&self) -> Option<u32> {
        let mut caps = ["max_completion_tokens", "max_tokens", "max_output_tokens"].into_iter();
        caps.find_map(|name| self.body[name].as_u64()?.try_into().ok())
    }

    /// It asks for one reply to a conversation that it holds whole.
    pub fn is_one_turn(&self) -> bool {
        self.body["n"].as_u64().is_none_or(|choices| choices <= 1)
            && ["previous_response_id", "conversation"].iter().all(|name| self.body[name].is_null())
            && self.body["background"] != true
    }

    /// If its last message is the model's, that is to be continued: always in Messages, and elsewhere by the flag of
    /// vLLM, of Mistral and DeepSeek, or of Moonshot and Qwen.
    pub fn asks_to_continue(&self) -> bool {
        let last = list(&self.body[self.protocol.dialect().conversation()]).last().unwrap_or(&Value::Null);
        self.protocol == Protocol::Messages
            || [&self.body["continue_final_message"], &last["prefix"], &last["partial"]].contains(&&Value::Bool(true))
    }

    pub fn forbids_calls(&self) -> bool {
        self.body["tool_choice"] == "none" || self.body["tool_choice"]["type"] == "none"
    }

    /// The same request for a server that speaks only Chat Completions.
    pub fn to_chat(&self) -> Result<Self, DecodeError> {
        Self::read(Protocol::Chat, self.protocol.dialect().to_chat(self)?)
    }

    /// The body with a harness's changes, and no others. The outline counts [`messages`](Self::messages).
    pub fn amended(&self, outline: &Outline) -> Value {
        let dialect = self.protocol.dialect();
        let fields = self.body.as_object().into_iter().flatten();
        let copy = |(name, value): (&String, &Value)| {
            (name.clone(), if name == dialect.conversation() { self.conversation(outline) } else { value.clone() })
        };
        let mut body = Value::Object(fields.map(copy).collect());
        if !outline.system.is_empty() {
            dialect.amend_system(&mut body, &outline.system);
        }
        outline.tools.iter().for_each(|tool| dialect.amend_tool(&mut body, tool));
        body
    }

    fn conversation(&self, outline: &Outline) -> Value {
        let dialect = self.protocol.dialect();
        let source = list(&self.body[dialect.conversation()]);
        let (mut items, mut last) = (Vec::new(), None);
        let mut turns = self.turns.iter().peekable();
        let copy = |turn: &Turn, shown: Option<&str>, items: &mut Vec<Value>, last: &mut Option<usize>| {
            for place in turn.items.clone() {
                let mut item = source[place].clone();
                if let Some(blocks) = turn.blocks.clone() {
                    set(&mut item, "content", &list(&source[place]["content"])[blocks]);
                }
                if let Some(text) = shown {
                    dialect.show(&mut item, text);
                }
                dialect.push(items, item, last.replace(place) == Some(place));
            }
        };
        // What the harness does not read stays right after the turn that it followed.
        for piece in outline.pieces.iter().map(Some).chain([None]) {
            while let Some(turn) = turns.next_if(|turn| turn.message.is_none()) {
                copy(turn, None, &mut items, &mut last);
            }
            match piece {
                Some(Piece::Own(message)) => {
                    last = None;
                    let written = dialect.write_message(self, message);
                    written.into_iter().for_each(|item| dialect.push(&mut items, item, false));
                }
                Some(Piece::Kept) => turns.next().into_iter().for_each(|turn| copy(turn, None, &mut items, &mut last)),
                Some(Piece::Shown(text)) => {
                    turns.next().into_iter().for_each(|turn| copy(turn, Some(text), &mut items, &mut last));
                }
                Some(Piece::Dropped) => drop(turns.next()),
                None => turns.by_ref().for_each(|turn| copy(turn, None, &mut items, &mut last)),
            }
        }
        items.into()
    }

    /// Asks for what a server can do of `steering`: a call, and on a retry a different draw.
    pub fn steer(&self, body: &mut Value, steering: &Steering) {
        if steering.retry > 0 {
            if body["temperature"].as_f64().is_some_and(|temperature| temperature < RETRY_TEMPERATURE) {
                set(body, "temperature", RETRY_TEMPERATURE);
            }
            if let Some(seed) = body["seed"].as_i64() {
                set(body, "seed", seed.wrapping_add(i64::from(steering.retry) * 1_000_003) & 0x7fff_ffff);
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
