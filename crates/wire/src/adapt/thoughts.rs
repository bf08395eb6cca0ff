//! Reasoning and signatures: those that a server wants back, and those that it no longer accepts.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use snaffle_core::{Message, Reply};

use super::{Adaptation, Refusal, hash, items, rewrite};
use crate::chat::{OPAQUE_CALL_FIELDS, OPAQUE_MESSAGE_FIELDS};
use crate::json::{list, merge, set, string, text_of};
use crate::{Protocol, Request};

/// Gemini documents this for calls that it did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";
/// Some servers take an empty text for none.
const NO_REASONING: &str = " ";

impl Request {
    /// The replies of a Messages or Responses conversation that have a thought. Translation leaves those out, since
    /// many servers refuse them.
    pub fn replies_with_thoughts(&self) -> Vec<Reply> {
        let mut replies = Vec::new();
        for (message, items) in self.parts() {
            let Some(Message::Assistant(reply)) = message else {
                continue;
            };
            let mut thought = String::new();
            for item in items {
                if item["type"] == "reasoning" {
                    thought += &text_of(if list(&item["content"]).is_empty() {
                        &item["summary"]
                    } else {
                        &item["content"]
                    });
                }
                thought.extend(
                    list(&item["content"])
                        .iter()
                        .filter_map(|block| block["thinking"].as_str()),
                );
            }
            if !thought.is_empty() {
                let mut reply = reply.clone();
                reply.reasoning = Some(thought);
                replies.push(reply);
            }
        }
        replies
    }
}

fn original<'r>(message: &Value, past_replies: &'r [Reply]) -> Option<&'r Reply> {
    let text = text_of(&message["content"]);
    past_replies.iter().find(|reply| match reply.calls.first() {
        Some(call) => message["tool_calls"][0]["id"] == call.id,
        None => message["tool_calls"][0].is_null() && reply.text == text,
    })
}

pub(super) fn return_reasoning(body: &mut Value, past_replies: &[Reply]) {
    for message in items(body, "messages")
        .iter_mut()
        .filter(|message| message["role"] == "assistant")
    {
        let original = original(message, past_replies);
        if let Some(opaque) = original.and_then(|reply| reply.opaque.as_ref()) {
            merge(message, &opaque[OPAQUE_MESSAGE_FIELDS]);
        }
        if string(&message["reasoning_content"]).is_empty() {
            let thought = original
                .and_then(|reply| reply.reasoning.as_deref())
                .or(message["reasoning"].as_str());
            let thought = thought.unwrap_or(NO_REASONING).to_owned();
            set(message, "reasoning_content", thought);
        }
    }
}

/// Only the first call of a reply has a signature.
pub(super) fn sign_calls(body: &mut Value, past_replies: &[Reply]) {
    for message in items(body, "messages") {
        let opaque = original(message, past_replies)
            .and_then(|reply| reply.opaque.as_ref())
            .unwrap_or(&Value::Null);
        merge(message, &opaque[OPAQUE_MESSAGE_FIELDS]);
        let Some(call) = items(message, "tool_calls").first_mut() else {
            continue;
        };
        merge(call, &opaque[OPAQUE_CALL_FIELDS][string(&call["id"])]);
        if call["extra_content"]["google"]["thought_signature"].is_null() {
            set(
                call,
                "extra_content",
                json!({"google": {"thought_signature": NO_SIGNATURE}}),
            );
        }
    }
}

fn signature(block: &Value) -> Option<u64> {
    match string(&block["type"]) {
        "thinking" => Some(hash(string(&block["signature"]))),
        "redacted_thinking" => Some(hash(string(&block["data"]))),
        "reasoning" => block["encrypted_content"].as_str().map(hash),
        _ => None,
    }
}

/// A thought may be signed over all that came before it. So once one is void, as after compaction, all later ones are.
pub(super) fn remedies(refusal: &Refusal) -> Vec<Adaptation> {
    let after_name = refusal
        .error
        .words
        .split_once("messages.")
        .map(|(_, rest)| rest)
        .unwrap_or_default();
    let first = after_name
        .split(|letter: char| !letter.is_ascii_digit())
        .next()
        .and_then(|place| place.parse().ok());
    let later = list(&refusal.sent[refusal.protocol.dialect().conversation()])
        .iter()
        .skip(first.unwrap_or(0));
    let blocks = later.flat_map(|item| list(&item["content"]).iter().chain([item]));
    vec![Adaptation::DropThoughts(
        blocks.filter_map(signature).collect(),
    )]
}

pub(super) fn drop_signed(body: &mut Value, protocol: Protocol, signatures: &BTreeSet<u64>) {
    let is_kept =
        |block: &Value| signature(block).is_none_or(|signature| !signatures.contains(&signature));
    if protocol == Protocol::Responses {
        return rewrite(body, "input", |input| {
            input.into_iter().filter(is_kept).collect()
        });
    }
    for message in items(body, "messages")
        .iter_mut()
        .filter(|message| !list(&message["content"]).iter().all(is_kept))
    {
        rewrite(message, "content", |blocks| {
            blocks.into_iter().filter(is_kept).collect()
        });
        if list(&message["content"]).is_empty() {
            set(message, "content", "(no reply)");
        }
    }
}
