//! OpenAI Chat Completions.

mod conversation;
mod dialect;
mod emulation;
mod error;
mod request;
mod response;
mod stream;

pub(crate) use conversation::{Conversation, image_part, missing_part};
pub(crate) use dialect::{Chat, is_system, leading_system};
pub use emulation::emulate_tools;
pub(crate) use request::finish_translation;

pub use error::{ApiError, ErrorKind, decode_error};
pub use request::{encode_request, encode_tool};
pub use response::decode_response;

/// Reasoning has no standard field; servers use one of these.
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

/// Keys of `Reply::opaque`: the field that the reasoning came in, and each call's unknown fields by id.
const OPAQUE_REASONING_FIELD: &str = "chat_reasoning_field";
const OPAQUE_CALL_FIELDS: &str = "chat_call_fields";
