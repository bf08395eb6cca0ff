//! Recognises the first few bytes of a call. Streaming relies on these answers, so everything here
//! reads through `Cursor`'s own methods.

use super::{envelope, python, react};
use crate::cursor::Cursor;
use crate::tag::Tag;
use crate::toolset::Toolset;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    Plain,
    Fenced,
    React,
}

#[derive(Debug, Clone, Copy)]
pub struct Opening {
    pub form: Form,
    pub format: &'static str,
    /// Whether the syntax exists only for making calls. Unmarked text needs more evidence.
    pub is_marked: bool,
}

const CALL_FENCES: [&str; 6] = [
    "tool_code",
    "tool_call",
    "tool_calls",
    "tool_use",
    "tool",
    "function_call",
];
const DATA_FENCES: [&str; 6] = ["", "json", "JSON", "jsonc", "json5", "xml"];

fn marked(format: &'static str) -> Opening {
    Opening {
        form: Form::Plain,
        format,
        is_marked: true,
    }
}

fn unmarked(format: &'static str) -> Opening {
    Opening {
        is_marked: false,
        ..marked(format)
    }
}

pub fn probe(tools: &Toolset, cursor: Cursor, starts_line: bool) -> Option<Opening> {
    match cursor.peek()? {
        '`' => fenced(tools, cursor),
        _ if starts_line && react::starts(tools, cursor) => Some(Opening {
            form: Form::React,
            ..marked("react")
        }),
        _ => unfenced(tools, cursor, starts_line),
    }
}

fn unfenced(tools: &Toolset, cursor: Cursor, starts_line: bool) -> Option<Opening> {
    let first = cursor.peek()?;
    if matches!(first, '<' | 'a' | 'c' | 't') && eat_harmony_header(&mut { cursor }) {
        return Some(marked("harmony"));
    }
    if let Some(tag) = Tag::peek(cursor) {
        return tagged(tools, cursor, &tag);
    }
    match first {
        '{' | '[' if envelope::starts(tools, cursor) => Some(unmarked("json")),
        '[' => python::starts(cursor)
            .filter(|name| tools.offers(name))
            .map(|_| unmarked("pythonic")),
        'f' if cursor.sees("functools[") => Some(marked("phi")),
        _ if starts_line => named(tools, cursor),
        _ => None,
    }
}

fn tagged(tools: &Toolset, mut cursor: Cursor, tag: &Tag) -> Option<Opening> {
    if tag.is_opener() {
        return tag.format().map(marked);
    }
    if tag.is_function() {
        return match tag.kind.as_str() {
            _ if tag.inline_label => Some(marked("function_xml")),
            // Ordinary XML documents have these elements too.
            "tool" | "function" => tools.offers(tag.label?).then(|| unmarked("invoke_xml")),
            _ => Some(marked("invoke_xml")),
        };
    }
    let is_tool = tools.exact(tag.written).is_some();
    if tag.closing || !is_tool && !tag.opens(&["tools"]) {
        return None;
    }
    tag.pass(&mut cursor);
    cursor.skip_space();
    if is_tool {
        (tag.self_closing || cursor.sees("<") || cursor.sees("{")).then(|| unmarked("element_xml"))
    } else {
        envelope::starts(tools, cursor).then(|| unmarked("json"))
    }
}

/// A tool's name with its arguments, as is left when a server strips the special tokens.
fn named(tools: &Toolset, mut cursor: Cursor) -> Option<Opening> {
    if python::starts(cursor).is_some_and(|name| tools.offers(name)) {
        return Some(unmarked("pythonic"));
    }
    cursor.eat(">>>");
    let name = cursor.name()?;
    cursor.skip_space();
    let has_arguments = cursor.sees("{")
        || Tag::peek(cursor).is_some_and(|tag| {
            tag.is_separator() || tag.opens(&["argkey", "contentinvoketooljson"])
        });
    (has_arguments && tools.offers(name)).then(|| unmarked("name_json"))
}

fn fenced(tools: &Toolset, mut cursor: Cursor) -> Option<Opening> {
    let language = eat_fence(&mut cursor)?;
    cursor.skip_space();
    let opening = if CALL_FENCES.contains(&language) {
        marked("tool_code")
    } else if DATA_FENCES.contains(&language) {
        unmarked(unfenced(tools, cursor, true)?.format)
    } else {
        return None;
    };
    Some(Opening {
        form: Form::Fenced,
        ..opening
    })
}

/// Consumes the start of a code fence, and returns its language.
pub fn eat_fence<'a>(cursor: &mut Cursor<'a>) -> Option<&'a str> {
    cursor.eat("```").then(|| cursor.word())
}

/// Consumes a harmony header up to the recipient's name. Any of its tokens may have been stripped.
pub fn eat_harmony_header(cursor: &mut Cursor) -> bool {
    let mut ahead = *cursor;
    ahead.eat("<|start|>");
    ahead.eat("assistant");
    let has_channel = ahead.eat("<|channel|>");
    ahead.eat_any(&["commentary", "analysis"]);
    ahead.skip_blanks();
    let found =
        ahead.eat("to=") && (has_channel || ahead.sees("functions.") || names_a_tool(ahead));
    if found {
        *cursor = ahead;
    }
    found
}

/// Muse writes a recipient with no namespace. It also addresses its thoughts and its answers.
fn names_a_tool(mut cursor: Cursor) -> bool {
    cursor
        .name()
        .is_some_and(|name| !["self", "user"].contains(&name))
        && cursor.sees("<|message|>")
}
