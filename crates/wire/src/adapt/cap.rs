//! The cap on a reply: its name, and a size that the model and its context allow.

use serde_json::Value;

use super::{Adaptation, Refusal};
use crate::json::{remove, set};
use crate::{CAP_FIELDS, ErrorKind, Protocol};

/// With less room than this for a reply, the context is full, and the client had better compact.
const LEAST_ROOM: u64 = 512;
const LEAST_THINKING_BUDGET: u64 = 1024;
/// Code and JSON seldom have fewer.
const BYTES_IN_A_TOKEN: u64 = 3;

/// A context's size, and one prompt's size by which to reckon others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Room {
    pub window: u64,
    prompt_tokens: u64,
    prompt_bytes: u64,
}

fn cap_of(body: &Value) -> Option<u64> {
    CAP_FIELDS.into_iter().find_map(|name| body[name].as_u64())
}

/// About the size of the JSON, apart from images and sealed reasoning, whose bytes say nothing of their tokens.
fn bytes_of(value: &Value) -> u64 {
    match value {
        Value::String(text) if !text.starts_with("data:") => text.len() as u64 + 2,
        Value::Array(items) => items.iter().map(bytes_of).sum::<u64>() + 2,
        Value::Object(fields) => {
            let texts = fields.iter().filter(|(name, _)| {
                !["data", "signature", "encrypted_content"].contains(&name.as_str())
            });
            texts
                .map(|(name, field)| name.len() as u64 + 4 + bytes_of(field))
                .sum::<u64>()
                + 2
        }
        _ => 4,
    }
}

pub(super) fn remedies(refusal: &Refusal) -> Vec<Adaptation> {
    let Some(cap) = cap_of(refusal.sent) else {
        return Vec::new();
    };
    if refusal.error.kind == ErrorKind::ContextFull {
        return Vec::from_iter(fit_to_window(refusal, cap));
    }
    let mut remedies = Vec::from_iter(limit_named(refusal, cap).map(Adaptation::LimitCap));
    let wants_other_name = refusal.says_unsupported() || refusal.error.says(&["use max_"]);
    if refusal.protocol == Protocol::Chat && wants_other_name {
        for (from, to) in [
            ("max_tokens", "max_completion_tokens"),
            ("max_completion_tokens", "max_tokens"),
        ] {
            if !refusal.sent[from].is_null() && refusal.names(from) {
                remedies.insert(0, Adaptation::RenameCap { to });
            }
        }
    }
    remedies
}

/// `None` if the prompt alone is too long, or the error does not show that it is not.
fn fit_to_window(refusal: &Refusal, cap: u64) -> Option<Adaptation> {
    let sizes = refusal.error.sizes();
    let bytes = bytes_of(refusal.sent);
    let window = sizes.window?;
    let blames_cap = refusal.names(&cap.to_string());
    let counted = match sizes.requested {
        Some(total) if blames_cap => Some(total.saturating_sub(cap)),
        _ => sizes.prompt,
    };
    let prompt_tokens = match counted {
        // vLLM stops counting once it knows that the request is too long.
        Some(prompt) if !refusal.error.says(&["at least"]) => prompt,
        _ if blames_cap => bytes / BYTES_IN_A_TOKEN,
        _ => return None,
    };
    Some(Adaptation::FitCap(Room {
        window,
        prompt_tokens,
        prompt_bytes: bytes,
    }))
}

/// The largest number in the message that is under the cap, as in "the valid range of max_tokens is [1, 8192]".
fn limit_named(refusal: &Refusal, cap: u64) -> Option<u64> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || "-_".contains(letter);
    let words = refusal.error.message.split(|letter| !is_in_word(letter));
    let limit = words
        .filter_map(|word| word.parse().ok())
        .filter(|number| (LEAST_ROOM..cap).contains(number))
        .max()?;
    Some(if refusal.error.says(&["(exclusive)"]) {
        limit - 1
    } else {
        limit
    })
}

pub(super) fn rename(body: &mut Value, to: &str) {
    for name in ["max_tokens", "max_completion_tokens"]
        .into_iter()
        .filter(|name| *name != to)
    {
        let cap = remove(body, name);
        if !cap.is_null() {
            set(body, to, cap);
        }
    }
}

pub(super) fn lower(body: &mut Value, limit: u64) {
    for name in CAP_FIELDS {
        if body[name].as_u64() > Some(limit) {
            set(body, name, limit);
        }
    }
    if let Some(fields) = body.as_object_mut() {
        fit_thinking_budget(fields);
    }
}

pub(super) fn fit(body: &mut Value, room: Room) {
    let bytes = bytes_of(body);
    let prompt = bytes.saturating_mul(room.prompt_tokens) / room.prompt_bytes;
    let left = room
        .window
        .saturating_sub(prompt.saturating_add(prompt / 32 + 16));
    // A rough guess must not cut a reply short. Near the end of the context, another refusal gives the true count.
    let is_rough = bytes > room.prompt_bytes + room.prompt_bytes / 8;
    if left >= LEAST_ROOM && (!is_rough || left >= room.window / 4) {
        lower(body, left);
    }
}

/// In Messages, a budget for thinking must be under the cap. It gets half, or is left out if that is too little.
pub fn fit_thinking_budget(body: &mut serde_json::Map<String, Value>) {
    let Some(cap) = body.get("max_tokens").and_then(Value::as_u64) else {
        return;
    };
    let budget = body
        .get_mut("thinking")
        .and_then(|thinking| thinking.get_mut("budget_tokens"));
    let Some(budget) = budget.filter(|budget| budget.as_u64() >= Some(cap)) else {
        return;
    };
    if cap > LEAST_THINKING_BUDGET {
        *budget = LEAST_THINKING_BUDGET.max(cap / 2).into();
    } else {
        body.shift_remove("thinking");
    }
}
