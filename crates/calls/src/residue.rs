//! What a chat template leaves around a reply when the server does not parse it: `<|im_start|>assistant`, `<|eom|>`.

use std::cell::Cell;

use crate::cursor::Cursor;
use crate::tag::Tag;

/// Tokens that are followed by a role, a channel or a tool's name, which is no part of the reply either.
const HEADERS: &[&str] = &[
    "start",
    "begin",
    "imstart",
    "startheaderid",
    "startofrole",
    "channel",
    "turn",
];
const HEADER_WORDS: &[&str] = &[
    "assistant",
    "model",
    "analysis",
    "commentary",
    "final",
    "thought",
];

/// Consumes one such token, with the words that belong to it.
pub fn eat(cursor: &mut Cursor) -> bool {
    if cursor.eat_any(&[
        "to=self<|message|>",
        "to=user<|message|>",
        "function call<|role_sep|>",
    ]) {
        return true;
    }
    let Some(tag) = Tag::peek(*cursor).filter(|tag| tag.is_special) else {
        return false;
    };
    tag.pass(cursor);
    if tag.opens(HEADERS) {
        cursor.eat_any(HEADER_WORDS);
    } else if tag.opens(&["messagemodel"]) {
        let mut ahead = *cursor;
        if ahead.name().is_some() && (ahead.sees("<|content_invoke") || ahead.at_end()) {
            *cursor = ahead;
        }
    }
    true
}

/// The words of `text` without such tokens. Where one stood between words, a line break does.
pub fn strip(text: &str) -> String {
    let saw_end = Cell::new(false);
    let mut cursor = Cursor::new(text, 0, &saw_end);
    let mut kept = String::new();
    let mut is_after_token = false;
    loop {
        if eat(&mut cursor) {
            cursor.skip_space();
            is_after_token = true;
            continue;
        }
        let Some(letter) = cursor.bump() else {
            return kept;
        };
        if is_after_token && !kept.is_empty() && !kept.ends_with('\n') {
            kept.push('\n');
        }
        is_after_token = false;
        kept.push(letter);
    }
}

/// `text` without the tokens at its end that open a message.
pub fn before_header(text: &str) -> &str {
    let saw_end = Cell::new(false);
    let mut cursor = Cursor::new(text, 0, &saw_end);
    let mut end = 0;
    while !cursor.at_end() {
        let is_closer = Tag::peek(cursor)
            .is_some_and(|tag| tag.closing || tag.is_closer() || tag.ends_thought());
        if !eat(&mut cursor) {
            cursor.bump();
        } else if !is_closer {
            cursor.skip_space();
            continue;
        }
        end = cursor.at;
    }
    &text[..end]
}
