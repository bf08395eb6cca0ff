//! Replies that are lists of blocks, as in Messages and Responses.

use serde_json::Value;
use snaffle_core::{Call, Reply};

pub(crate) enum Kind {
    Text(String),
    Call,
    /// Thoughts, a server's own tools, and whatever is new. They go back untouched.
    Other,
}

/// The blocks of `reply`: the `original` ones, but for text and calls that have changed.
pub(crate) fn rewrite(
    original: &[Value],
    reply: &Reply,
    kind: impl Fn(&Value) -> Kind,
    text_block: impl Fn(&str) -> Value,
    call_block: impl Fn(&Call, Option<&Value>) -> Value,
) -> Vec<Value> {
    let text = |block| {
        if let Kind::Text(text) = kind(block) {
            Some(text)
        } else {
            None
        }
    };
    let keeps_text = original.iter().filter_map(text).collect::<String>() == reply.text;
    let mut new_text =
        (!keeps_text && !reply.text.trim().is_empty()).then(|| text_block(&reply.text));
    let mut blocks = Vec::new();
    let mut calls = reply.calls.iter();
    for block in original {
        match kind(block) {
            Kind::Text(_) if !keeps_text => blocks.extend(new_text.take()),
            Kind::Call => {
                blocks.extend(new_text.take());
                blocks.extend(calls.next().map(|call| call_block(call, Some(block))));
            }
            _ => blocks.push(block.clone()),
        }
    }
    blocks.extend(new_text);
    blocks.extend(calls.map(|call| call_block(call, None)));
    blocks
}
