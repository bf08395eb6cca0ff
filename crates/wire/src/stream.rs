//! Streamed replies: put together from an upstream's events, and written out for a client.
//!
//! Text and thoughts flow through as they come. Calls are held until the reply is whole and has been judged.

use serde_json::Value;

use crate::{CycleWatch, DecodeError, Protocol, parse_json, reported_error, sse};

const MAX_REPLY_BYTES: usize = 64 << 20;

/// A part of a reply that can be shown before the rest is known.
#[derive(Clone, Debug, PartialEq)]
pub enum Delta {
    Text(String),
    /// A thought, for a client of another protocol.
    Reasoning(String),
    /// An event that only a client of the same protocol can use.
    Native(Value),
}

/// Why a stream gave no reply.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StreamError {
    /// The server's own error event.
    #[error("{0}")]
    Reported(Value),
    #[error(transparent)]
    Broken(#[from] DecodeError),
}

pub(crate) trait Assemble: Send {
    fn push(&mut self, event: Value, deltas: &mut Vec<Delta>);
    /// The whole response, if the stream reached its end. `done` says that `[DONE]` came.
    fn finish(self: Box<Self>, done: bool) -> Option<Value>;
}

/// Turns a stream into the response that the server would have sent whole.
pub struct Assembler {
    events: sse::Decoder,
    dialect: Box<dyn Assemble>,
    protocol: Protocol,
    bytes: usize,
    done: bool,
    has_call: bool,
    cycles: Option<CycleWatch>,
}

impl Assembler {
    pub fn new(protocol: Protocol) -> Self {
        let dialect = protocol.dialect().assembler();
        Self {
            events: sse::Decoder::default(),
            dialect,
            protocol,
            bytes: 0,
            done: false,
            has_call: false,
            cycles: None,
        }
    }

    pub fn watching(self, cycles: Option<CycleWatch>) -> Self {
        Self { cycles, ..self }
    }

    pub fn has_cycle(&self) -> bool {
        self.cycles.as_ref().is_some_and(CycleWatch::has_cycle)
    }

    /// Whether any event so far has had a part of a call.
    pub fn has_call(&self) -> bool {
        self.has_call
    }

    /// Puts together a stream that has been read to its end.
    pub fn whole(protocol: Protocol, bytes: &[u8]) -> Result<Value, StreamError> {
        let mut assembler = Self::new(protocol);
        assembler.push(bytes, &mut Vec::new())?;
        assembler.finish()
    }

    /// Adds what `bytes` complete to `deltas`, even if an error follows.
    pub fn push(&mut self, bytes: &[u8], deltas: &mut Vec<Delta>) -> Result<(), StreamError> {
        self.bytes += bytes.len();
        if self.bytes > MAX_REPLY_BYTES {
            return Err(DecodeError(format!("the stream is over {MAX_REPLY_BYTES} bytes")).into());
        }
        for data in self.events.push(bytes)? {
            self.take(&data, deltas)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Value, StreamError> {
        if let Some(data) = std::mem::take(&mut self.events).finish() {
            self.take(&data, &mut Vec::new())?;
        }
        let cut = || DecodeError("the stream ended before the reply did".into()).into();
        self.dialect.finish(self.done).ok_or_else(cut)
    }

    fn take(&mut self, data: &str, deltas: &mut Vec<Delta>) -> Result<(), StreamError> {
        self.done |= data.trim() == "[DONE]";
        if self.done || data.trim().is_empty() {
            return Ok(());
        }
        let event = parse_json(data.as_bytes())?;
        if event["type"] == "response.failed" {
            return Err(StreamError::Reported(event["response"].clone()));
        }
        if reported_error(&event).is_some() {
            return Err(StreamError::Reported(event));
        }
        if event.is_object() {
            self.has_call = self.has_call || self.protocol.holds_call(&event);
            if let Some(cycles) = &mut self.cycles {
                cycles.take(&event);
            }
            self.dialect.push(event, deltas);
        }
        Ok(())
    }
}

pub(crate) trait Emit: Send {
    fn delta(&mut self, delta: Delta, out: &mut String);
    fn keep_alive(&mut self, out: &mut String);
    /// Sends the calls of `response`, whatever follows them, and the end.
    fn finish(&mut self, response: Value, out: &mut String);
    fn fail(&mut self, error: Value, out: &mut String);
}

/// Writes one reply as a client's event stream, however many upstream attempts it took.
pub struct Emitter {
    dialect: Box<dyn Emit>,
    out: String,
}

impl Emitter {
    pub(crate) fn new(dialect: Box<dyn Emit>) -> Self {
        Self {
            dialect,
            out: String::new(),
        }
    }

    pub fn delta(&mut self, delta: Delta) {
        if !matches!(&delta, Delta::Text(text) | Delta::Reasoning(text) if text.is_empty()) {
            self.dialect.delta(delta, &mut self.out);
        }
    }

    /// The sign of life that this protocol's clients count.
    pub fn keep_alive(&mut self) {
        self.dialect.keep_alive(&mut self.out);
    }

    /// Ends with the calls and the usage of `response`, whose text must have been given as deltas.
    pub fn finish(&mut self, response: Value) {
        self.dialect.finish(response, &mut self.out);
    }

    /// Ends with an error body of this protocol.
    pub fn fail(&mut self, error: Value) {
        self.dialect.fail(error, &mut self.out);
    }

    /// What has been written since the last time.
    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.out)
    }
}
