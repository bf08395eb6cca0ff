//! Calls whose arguments are tagged text. It is not real XML: nothing is escaped, so a closing tag
//! counts only where the call goes on after it, and the schema decides each value's type.

use super::{RawCall, block, elements};
use crate::cursor::Cursor;
use crate::fault::Fault;
use crate::node::{Loss, Members, Node};
use crate::schema::{Schema, has_type};
use crate::tag::Tag;
use crate::toolset::Toolset;
use crate::{lenient, limits};

const NAME_ELEMENTS: [&str; 3] = ["name", "toolname", "functionname"];
const CDATA_START: &str = "<![CDATA[";
const CDATA_END: &str = "]]>";
const ARGUMENT_ELEMENTS: [&str; 5] = ["arguments", "parameters", "args", "params", "input"];

/// Reads the call that starts with `tag`.
pub fn call(tools: &Toolset, cursor: &mut Cursor, tag: &Tag) -> Result<RawCall, Fault> {
    tag.pass(cursor);
    let mut owner = tag.clone();
    let name = match tag.label {
        Some(name) if tag.is_function() => name,
        _ if !tag.closing && tools.exact(tag.written).is_some() => tag.written,
        _ if tag.opens(&NAME_ELEMENTS) => name_element(cursor, tag)?,
        _ if tag.opens(&["invoke", "function"]) => {
            let inner =
                Tag::eat_if(cursor, |tag| tag.opens(&NAME_ELEMENTS)).ok_or(Fault::NotCall)?;
            name_element(cursor, &inner)?
        }
        _ => return Err(Fault::NotCall),
    };
    if tag.has_other_attributes || tag.label.is_some() && !tag.is_function() {
        return Err(Fault::malformed("arguments cannot be given as attributes"));
    }
    if tag.self_closing {
        return Ok(RawCall::new(name, &Node::empty()));
    }
    let declared = tools
        .resolve(name)
        .map(|tool| tool.schema().property_names())
        .unwrap_or_default();
    if let Some(wrapper) = Tag::eat_if(cursor, |tag| {
        tag.opens(&ARGUMENT_ELEMENTS) && !declared.contains(&tag.written)
    }) {
        owner = wrapper;
    }
    let next = cursor.after_space();
    let arguments = if next.sees("{") || next.sees("```") {
        block::fenced(cursor, lenient::value)?
    } else {
        parameters(tools, cursor, name, Some(&owner))?
    };
    Tag::eat_if(cursor, |next| next.closes(&owner));
    if owner.kind != tag.kind {
        Tag::eat_if(cursor, |next| next.closes(tag));
    }
    Ok(RawCall::new(name, &arguments))
}

fn name_element<'a>(cursor: &mut Cursor<'a>, tag: &Tag) -> Result<&'a str, Fault> {
    let name = cursor.take_while(|c| c != '<').trim();
    Tag::eat_if(cursor, |next| next.closes(tag))
        .ok_or_else(|| lenient::unexpected(*cursor, "the end of the name"))?;
    Ok(name)
}

/// GLM sometimes drops the first `<arg_key>`.
pub fn sees_bare_key(mut cursor: Cursor) -> bool {
    !cursor.word().is_empty()
        && Tag::peek(cursor).is_some_and(|tag| tag.closing && tag.kind.ends_with("argkey"))
}

/// Reads parameters up to the tag that ends the call, which is left in place.
pub fn parameters(
    tools: &Toolset,
    cursor: &mut Cursor,
    name: &str,
    owner: Option<&Tag>,
) -> Result<Node, Fault> {
    let schema = tools.resolve(name).map(|tool| tool.schema());
    let call = Call {
        owner,
        declared: schema.map(Schema::property_names).unwrap_or_default(),
    };
    let mut members = Members::new();
    loop {
        cursor.skip_space();
        // With no closing tag, only a full set of parameters shows that none was cut away.
        let is_full = !members.is_empty()
            && call
                .declared
                .iter()
                .all(|key| members.iter().any(|(given, _)| given == key));
        if cursor.at_end() && is_full || Tag::peek(*cursor).is_some_and(|tag| call.ends_at(&tag)) {
            return Node::object(members);
        }
        if members.len() >= limits::CALLS {
            return Err(Fault::TooMany);
        }
        let (key, tag) = key(cursor)?;
        let text = if tag.self_closing {
            ""
        } else {
            call.value(cursor, &tag, key)?
        };
        let types = schema
            .map(|schema| schema.property_types(key))
            .unwrap_or_default();
        let nested = schema.and_then(|schema| elements::read(text, schema.property(key)?));
        members.push((
            key.to_owned(),
            nested.unwrap_or_else(|| typed(&without_layout(text, &tag), &tag, &types)),
        ));
    }
}

/// A parameter's name, and the tag that opens its value.
fn key<'a>(cursor: &mut Cursor<'a>) -> Result<(&'a str, Tag<'a>), Fault> {
    let missing = |cursor: &Cursor| match cursor.rest().contains('>') {
        true => lenient::unexpected(*cursor, "a parameter or the end of the call"),
        false => Fault::CutOff,
    };
    if !sees_bare_key(*cursor) {
        let tag = Tag::eat_if(cursor, |tag| !tag.closing).ok_or_else(|| missing(cursor))?;
        if !tag.kind.ends_with("argkey") {
            return Ok((tag.label.unwrap_or(tag.written), tag));
        }
    }
    let key = cursor.take_while(|c| c != '<').trim();
    Tag::eat_if(cursor, |tag| tag.closing);
    // K2 Horizon may state the value's type, which the schema knows better.
    if Tag::eat_if(cursor, |tag| tag.opens(&["argtype"])).is_some() {
        cursor.take_while(|c| c != '<');
        Tag::eat_if(cursor, |tag| tag.closing);
    }
    let tag =
        Tag::eat_if(cursor, |tag| tag.kind.ends_with("argvalue")).ok_or_else(|| missing(cursor))?;
    Ok((key, tag))
}

struct Call<'a> {
    owner: Option<&'a Tag<'a>>,
    declared: Vec<&'a str>,
}

impl Call<'_> {
    fn ends_at(&self, tag: &Tag) -> bool {
        tag.is_closer() && (tag.closing || !self.declared.contains(&tag.written))
            || self.owner.is_some_and(|owner| tag.closes(owner))
    }

    /// Whether what follows a value is more of the call, and not more of the value.
    fn goes_on(&self, cursor: Cursor, opener: &Tag) -> bool {
        let next = cursor.after_space();
        let is_element = opener.label.is_none() && !opener.kind.ends_with("argvalue");
        match Tag::peek(next) {
            Some(tag) => {
                self.ends_at(&tag)
                    || tag.is_parameter()
                    || !tag.closing && (is_element || tag.kind.ends_with("argkey"))
            }
            None => next.at_end(),
        }
    }

    fn value<'t>(
        &self,
        cursor: &mut Cursor<'t>,
        opener: &Tag,
        key: &str,
    ) -> Result<&'t str, Fault> {
        let start = cursor.at;
        // A value may hold whole calls, as when a model writes a file about them.
        let mut inner_calls = 0usize;
        // Or elements named like its own: an HTML `<body>` in a parameter called `body`.
        let mut namesakes = 0usize;
        // Nothing inside a CDATA section that quotes the value is markup.
        let mut quoted = cursor.after_space();
        while quoted.eat(CDATA_START) && quoted.until(CDATA_END).is_some() {
            *cursor = quoted;
        }
        loop {
            cursor.take_while(|c| c != '<' && c != ']');
            if cursor.at_end() {
                return Err(Fault::CutOff);
            }
            let Some(tag) = Tag::peek(*cursor) else {
                cursor.bump();
                continue;
            };
            let text = cursor.since(start);
            let mut after = *cursor;
            tag.pass(&mut after);
            if tag.is_function() && !tag.self_closing {
                inner_calls += 1;
            } else if inner_calls > 0 {
                inner_calls -= usize::from(tag.closing && tag.is_closer());
            } else if tag.written == key && opener.written == key && !tag.closing {
                namesakes += usize::from(!tag.self_closing);
            } else if namesakes > 0 && tag.closes(opener) {
                namesakes -= 1;
            } else if tag.closes(opener) || tag.closing && tag.written == key {
                if self.goes_on(after, opener) {
                    *cursor = after;
                    return Ok(text);
                }
            } else if opener.is_parameter() && self.lacks_closer(text, &tag, after, key) {
                return Ok(text);
            }
            *cursor = after;
        }
    }

    /// Whether `tag` shows that the value ended without its own closing tag.
    fn lacks_closer(&self, text: &str, tag: &Tag, after: Cursor, key: &str) -> bool {
        if tag.is_parameter() {
            return text.ends_with('\n')
                && tag
                    .label
                    .is_some_and(|next| next != key && self.declared.contains(&next));
        }
        let next = after.after_space();
        self.owner.is_some_and(|owner| tag.closes(owner))
            && (next.at_end()
                || Tag::peek(next)
                    .is_some_and(|next| next.format().is_some() || next.is_function()))
    }
}

/// Qwen's template puts a line break inside each tag. Others do so only around a block of lines.
fn without_layout(text: &str, tag: &Tag) -> String {
    if let Some(data) = text
        .trim()
        .strip_prefix(CDATA_START)
        .and_then(|rest| rest.strip_suffix(CDATA_END))
    {
        // A value that holds the end mark is written as several sections.
        let sections: Vec<&str> = data.split("]]><![CDATA[").collect();
        if !sections.iter().any(|section| section.contains(CDATA_END)) {
            return sections.concat();
        }
    }
    let line_break = if text.starts_with("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    let after_first = text.strip_prefix(line_break);
    let value = if tag.inline_label {
        let text = after_first.unwrap_or(text);
        text.strip_suffix(line_break).unwrap_or(text)
    } else if tag.is_string.is_some() || tag.kind.ends_with("argvalue") {
        text
    } else {
        after_first
            .and_then(|text| text.strip_suffix(line_break))
            .unwrap_or(text)
    };
    value.to_owned()
}

/// Text stays text unless it is JSON of a type that the schema asks for. `repair` does the rest.
fn typed(text: &str, tag: &Tag, types: &[&str]) -> Node {
    let is_wanted = |node: &Node| match node {
        _ if tag.is_string == Some(false) => true,
        Node::String(_) => false,
        // Null for an optional number or list means that it is left out.
        Node::Null if !types.contains(&"string") => true,
        _ => types.is_empty() || has_type(&node.clone().into_value(&mut Loss::default()), types),
    };
    let may_be_json = tag.is_string != Some(true)
        && (types != ["string"] || tag.is_string.is_some())
        && lenient::is_strict(text);
    if may_be_json
        && let Ok(node) = lenient::whole(text)
        && is_wanted(&node)
    {
        return node;
    }
    Node::String(text.to_owned())
}
