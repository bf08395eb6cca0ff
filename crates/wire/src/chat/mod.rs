//! OpenAI Chat Completions.

mod conversation;
mod dialect;
mod emulation;
mod fragments;
mod request;
mod response;
mod stream;

pub(crate) use conversation::{Conversation, image_part, missing_part};
pub(crate) use dialect::{Chat, is_system, leading_system, mislabels_ending};
pub use emulation::{constrain_to_calls, emulate_tools};
pub(crate) use request::finish_translation;
pub(crate) use request::requested_tool;
pub(crate) use response::decode_calls;

pub use request::{encode_request, encode_tool};
pub use response::decode_response;

/// Reasoning has no standard field; servers use one of these.
const REASONING_FIELDS: [&str; 2] = ["reasoning_content", "reasoning"];

/// The fields of a reply in which servers keep signed or encrypted reasoning.
const SIGNED_FIELDS: [&str; 4] = [
    "reasoning_details",
    "reasoning_opaque",
    "thinking_blocks",
    "extra_content",
];

/// Keys of `Reply::opaque`: the field that the reasoning came in, the signed fields, and each call's unknown fields by id.
const OPAQUE_REASONING_FIELD: &str = "chat_reasoning_field";
pub(crate) const OPAQUE_MESSAGE_FIELDS: &str = "chat_message_fields";
pub(crate) const OPAQUE_CALL_FIELDS: &str = "chat_call_fields";
