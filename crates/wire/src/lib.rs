//! Snaffle's codecs for model APIs. They turn values into values, and do no IO.

pub mod adapt;
mod blocks;
mod cache_marks;
mod calls;
pub mod chat;
mod cycle;
mod errors;
mod json;
mod messages;
mod protocol;
mod refusal;
mod request;
mod responses;
pub mod sse;
mod stream;
mod substance;
pub mod tags;
mod translation;
mod unread;

pub use cycle::CycleWatch;
pub use errors::{ApiError, ErrorKind, Sizes, decode_error, reported_error, reported_status};
pub use json::parse_json;
pub use protocol::{Protocol, Stamp};
pub use request::{CAP_FIELDS, Request};
pub use responses::compaction;
pub use stream::{Assembler, Delta, Emitter, StreamError};
pub use substance::substance;

/// A body that is not what its protocol promises.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(String);
