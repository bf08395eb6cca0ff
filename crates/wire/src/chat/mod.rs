//! OpenAI Chat Completions.

mod error;
mod request;
mod response;

pub use error::{ApiError, ErrorKind, decode_error};
pub use request::{encode_request, encode_tool};
pub use response::decode_response;

/// Reasoning has no standard field; servers use one of these.
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

/// Keys of `Reply::opaque`: the field that the reasoning came in, and each call's unknown fields by id.
const OPAQUE_REASONING_FIELD: &str = "chat_reasoning_field";
const OPAQUE_CALL_FIELDS: &str = "chat_call_fields";
