//! The three protocols, and what each must be able to do.

use std::ops::Range;

use serde_json::Value;
use snaffle_core::{Message, Reply, Tool};

use crate::stream::{Assemble, Emit};
use crate::{ApiError, DecodeError, Request, chat, messages, responses};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Protocol {
    /// OpenAI Chat Completions.
    Chat,
    /// Anthropic Messages.
    Messages,
    /// OpenAI Responses.
    Responses,
}

impl Protocol {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Messages, Self::Responses];

    pub fn name(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::Messages => "messages",
            Self::Responses => "responses",
        }
    }

    /// Its route, after the base URL.
    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "/chat/completions",
            Self::Messages => "/messages",
            Self::Responses => "/responses",
        }
    }

    /// The protocol whose route this is. A query may follow.
    pub fn at(path: &str) -> Option<Self> {
        let route = path
            .split('?')
            .next()
            .unwrap_or_default()
            .trim_end_matches('/');
        Self::ALL
            .into_iter()
            .find(|protocol| protocol.path() == route)
    }

    /// The usual name of the field that caps a reply.
    pub fn cap_field(self) -> &'static str {
        match self {
            Self::Chat | Self::Messages => "max_tokens",
            Self::Responses => "max_output_tokens",
        }
    }

    /// Reads a whole response. `max_tokens` is the request's cap, which gives a mislabelled cut away.
    pub fn read_response(
        self,
        body: &Value,
        max_tokens: Option<u32>,
    ) -> Result<Reply, DecodeError> {
        let mut reply = self.dialect().read_response(body, max_tokens)?;
        reply.has_unread = self.holds_unread(body);
        Ok(reply)
    }

    /// Whether an error body already says that the context is full in the words on which this protocol's clients compact.
    pub fn words_overflow(self, body: &Value) -> bool {
        match self {
            Self::Messages => body["error"]["message"]
                .as_str()
                .is_some_and(|text| text.starts_with("prompt is too long")),
            Self::Chat | Self::Responses => body["error"]["code"] == "context_length_exceeded",
        }
    }

    /// An error body, worded so that this protocol's clients recognise a full context.
    pub fn write_error(self, status: u16, error: &ApiError) -> Value {
        self.dialect().write_error(status, error)
    }

    pub(crate) fn dialect(self) -> &'static dyn Dialect {
        match self {
            Self::Chat => &chat::Chat,
            Self::Messages => &messages::Messages,
            Self::Responses => &responses::Responses,
        }
    }
}

impl std::str::FromStr for Protocol {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let known = Self::ALL
            .into_iter()
            .find(|protocol| protocol.name() == name);
        known.ok_or_else(|| "choose chat, messages or responses".into())
    }
}

/// What names a response that no upstream wrote in the client's protocol.
#[derive(Clone, Debug)]
pub struct Stamp {
    /// Letters and digits, unique to this response.
    pub id: String,
    /// Seconds since 1970.
    pub created: u64,
}

/// A part of a request's conversation.
#[derive(Clone, Debug)]
pub(crate) struct Turn {
    /// `None` for what a harness does not read, such as a system message or an unknown item.
    pub message: Option<Message>,
    pub items: Range<usize>,
    /// Its share of one item's content, where that holds several turns.
    pub blocks: Option<Range<usize>>,
}

impl Turn {
    pub fn of_item(place: usize, message: Option<Message>) -> Self {
        Self {
            message,
            items: place..place + 1,
            blocks: None,
        }
    }
}

pub(crate) trait Dialect: Sync {
    /// The field that holds the conversation.
    fn conversation(&self) -> &'static str {
        "messages"
    }
    fn read_system(&self, body: &Value) -> String;
    fn read_tools(&self, body: &Value) -> Vec<Tool>;
    fn read_turns(&self, items: &[Value]) -> Vec<Turn>;

    /// Changes the text of an item that holds one user turn or one result.
    fn show(&self, item: &mut Value, text: &str);
    fn write_message(&self, request: &Request, message: &Message) -> Vec<Value>;
    /// Adds an item to the conversation. `continues` says that it was cut from the same item as the last.
    fn push(&self, items: &mut Vec<Value>, item: Value, _continues: bool) {
        items.push(item);
    }
    fn amend_system(&self, body: &mut Value, addition: &str);
    /// Changes the tool of this name, or adds it.
    fn amend_tool(&self, body: &mut Value, tool: &Tool);
    /// The `tool_choice` that demands a call, if the request allows one.
    fn demand_call(&self, request: &Request, only: Option<&str>) -> Option<Value>;
    fn to_chat(&self, request: &Request) -> Result<Value, DecodeError>;
    /// A Chat Completions request in this protocol.
    fn translate_chat(&self, chat: &Request) -> Value;

    fn read_response(&self, body: &Value, max_tokens: Option<u32>) -> Result<Reply, DecodeError>;
    /// A response with nothing in it yet.
    fn blank_response(&self, request: &Request, stamp: &Stamp, reply: &Reply) -> Value;
    fn put_reply(&self, request: &Request, response: &mut Value, reply: &Reply);
    fn write_error(&self, status: u16, error: &ApiError) -> Value;

    fn assembler(&self) -> Box<dyn Assemble>;
    fn emitter(&self, request: &Request, blank: Value) -> Box<dyn Emit>;
}
