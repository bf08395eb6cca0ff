//! Lists and objects written as nested elements, as MiniMax M3 does: `<tags><item>a</item><item>b</item></tags>`.

use std::cell::Cell;

use crate::cursor::Cursor;
use crate::node::Node;
use crate::schema::Schema;
use crate::tag::Tag;
use crate::{lenient, limits};

/// `None` unless the schema asks for a list or an object, and `text` is nothing but elements.
pub fn read(text: &str, schema: Schema) -> Option<Node> {
    nested(text, schema, 0)
}

fn nested(text: &str, schema: Schema, depth: usize) -> Option<Node> {
    let types = schema.types();
    let is_list = types.contains(&"array");
    if depth > limits::DEPTH || types.contains(&"string") || !is_list && !types.contains(&"object")
    {
        return None;
    }
    let saw_end = Cell::new(false);
    let children =
        children(Cursor::new(text, 0, &saw_end)).filter(|children| !children.is_empty())?;
    if is_list {
        let items = children
            .iter()
            .map(|(_, text)| value(text, schema.items(), depth));
        return Some(Node::Array(items.collect()));
    }
    let members = children
        .iter()
        .map(|(key, text)| ((*key).to_owned(), value(text, schema.property(key), depth)));
    Node::object(members.collect()).ok()
}

fn value(text: &str, schema: Option<Schema>, depth: usize) -> Node {
    let is_text = schema.is_some_and(|schema| schema.types().contains(&"string"));
    let parsed = || {
        if !is_text && lenient::is_strict(text) {
            lenient::whole(text).ok()
        } else {
            None
        }
    };
    let inner = schema.and_then(|schema| nested(text, schema, depth + 1));
    inner
        .or_else(parsed)
        .unwrap_or_else(|| Node::String(text.to_owned()))
}

/// Each element's name and content.
fn children(mut cursor: Cursor<'_>) -> Option<Vec<(&str, &str)>> {
    let mut found = Vec::new();
    while !cursor.after_space().at_end() {
        let opener = Tag::eat_if(&mut cursor, |tag| !tag.closing && !tag.self_closing)?;
        found.push((
            opener.label.unwrap_or(opener.written),
            content(&mut cursor, &opener)?,
        ));
    }
    Some(found)
}

/// Moves past the tag that closes `opener`, and gives the text before it.
fn content<'a>(cursor: &mut Cursor<'a>, opener: &Tag) -> Option<&'a str> {
    let start = cursor.at;
    let mut open = 1;
    loop {
        let text = cursor.since(start);
        let Some(tag) = Tag::peek(*cursor) else {
            cursor.bump()?;
            continue;
        };
        tag.pass(cursor);
        if tag.closes(opener) {
            open -= 1;
        } else if tag.kind == opener.kind {
            open += 1;
        }
        if open == 0 {
            return Some(text);
        }
    }
}
