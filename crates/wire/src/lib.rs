//! Snaffle's codecs for model APIs. They turn values into values, and do no IO.

mod blocks;
pub mod chat;
mod json;
mod messages;
mod protocol;
mod request;
mod responses;
pub mod sse;
mod stream;

pub use json::parse_json;
pub use protocol::{Protocol, Stamp};
pub use request::Request;
pub use stream::{Assembler, Delta, Emitter, StreamError};

/// A body that is not what its protocol promises.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(String);
