//! The ways in which model families write a tag.

use super::Tag;
use crate::cursor::Cursor;

/// MiniMax M3 puts this token before each tag of a call.
const MINIMAX_MARK: &str = "]<]minimax[>[";
const PIPES: [&str; 2] = ["|", "｜"];
const BRACKETED: &[&str] = &[
    "TOOL_CALLS]",
    "TOOL_CALL]",
    "ARGS]",
    "CALL_ID]",
    "THINK]",
    "TOOL_REQUEST]",
    "END_TOOL_REQUEST]",
    "TOOL_RESULTS]",
];
/// Names that Hunyuan follows with a suffix, and Solar with a part: `tool_call:opensource`, `tool_call:begin`.
const SUFFIXED: &[&str] = &[
    "tool_calls",
    "tool_call",
    "tool_sep",
    "tool_arg",
    "arg_key",
    "arg_value",
    "think",
];
const PARTS: &[&str] = &["begin", "start", "name", "args", "value", "end"];
/// One family's word for what another calls something else. A leading `/` makes it a closing tag.
const ALIASES: &[(&str, &str)] = &[
    // PLaMo
    ("begintoolrequests", "toolcallsbegin"),
    ("begintoolrequest", "toolcallbegin"),
    ("begintoolname", "toolcallbegin"),
    ("endtoolname", "toolsep"),
    ("begintoolarguments", "toolsep"),
    ("endtoolarguments", "toolcallend"),
    ("endtoolrequests", "toolcallsend"),
    ("msg", "toolsep"),
    // Solar
    ("toolcallargs", "toolsep"),
    ("toolargstart", "argkey"),
    ("toolargvalue", "argvalue"),
    ("toolargend", "/argvalue"),
    // Pangu
    ("unused11", "toolcalls"),
    ("unused12", "/toolcalls"),
    ("unused16", "think"),
    ("unused17", "/think"),
];

pub(super) fn read(mut cursor: Cursor<'_>) -> Option<Tag<'_>> {
    cursor.eat(MINIMAX_MARK);
    let mut tag = if cursor.sees("<|open|>") || cursor.sees("<|close|>") {
        tokenized(cursor)?
    } else if cursor.eat("<") {
        angled(cursor)?
    } else if cursor.eat("[") {
        bracketed(cursor)?
    } else if cursor.eat("◁") {
        let closing = cursor.eat("/");
        cursor.eat("think▷").then(|| Tag {
            closing,
            end: cursor.at,
            ..Tag::named("think")
        })?
    } else {
        return None;
    };
    if let Some((_, alias)) = ALIASES
        .iter()
        .find(|(kind, _)| tag.is_special && *kind == tag.kind)
    {
        tag.closing = alias.starts_with('/');
        alias.trim_start_matches('/').clone_into(&mut tag.kind);
    }
    Some(tag)
}

fn bracketed(mut cursor: Cursor<'_>) -> Option<Tag<'_>> {
    let start = cursor.at;
    if cursor.eat("unused1") {
        cursor.take_while(|c| c.is_ascii_digit());
        let written = cursor.since(start);
        return cursor.eat("]").then(|| Tag {
            is_special: true,
            end: cursor.at,
            ..Tag::named(written)
        });
    }
    let closing = cursor.eat("/");
    let token = BRACKETED.iter().find(|token| cursor.eat(token))?;
    Some(Tag {
        closing,
        end: cursor.at,
        ..Tag::named(token.trim_end_matches(']'))
    })
}

/// Kimi K3 has tokens in place of the angle brackets: `<|open|>call tool="NAME"<|sep|>`.
fn tokenized(mut cursor: Cursor<'_>) -> Option<Tag<'_>> {
    let closing = cursor.eat("<|close|>");
    cursor.eat("<|open|>");
    let mut tag = Tag {
        closing,
        is_special: true,
        ..Tag::named(cursor.word())
    };
    match tag.written {
        "tools" => tag.kind = "toolcalls".into(),
        "call" => tag.kind = "invoke".into(),
        _ => {}
    }
    loop {
        cursor.skip_blanks();
        if cursor.eat("<|sep|>") {
            tag.end = cursor.at;
            return Some(tag);
        }
        match attribute(&mut cursor)? {
            ("tool" | "key", value) => tag.label = Some(value),
            ("type", value) => tag.is_string = Some(value == "string"),
            _ => {}
        }
    }
}

fn angled(mut cursor: Cursor<'_>) -> Option<Tag<'_>> {
    let closing = cursor.eat("/");
    let is_piped = eat_pipes(&mut cursor);
    let mut name = tag_name(&mut cursor);
    let mut is_piped_after = eat_pipes(&mut cursor);
    // What stands before a pipe and another name is a namespace: `<｜DSML｜ invoke>`, `<ifm|tool_call>`.
    let has_namespace = is_piped_after && !cursor.sees(">");
    if has_namespace {
        cursor.skip_blanks();
        name = tag_name(&mut cursor);
        is_piped_after = eat_pipes(&mut cursor);
    }
    let mut tag = Tag::named(without_namespace(name).filter(|name| !name.is_empty())?);
    if has_namespace && tag.kind == "calls" {
        tag.kind = "toolcalls".into();
    }
    tag.is_special = is_piped || is_piped_after && !has_namespace;
    // Gemma closes `<|tool_call>` with `<tool_call|>`.
    tag.closing = closing || is_piped_after && !is_piped;
    if cursor.eat("=") {
        tag.label = Some(attribute_value(&mut cursor)?);
        tag.inline_label = true;
    }
    loop {
        cursor.skip_blanks();
        tag.self_closing = cursor.eat("/>");
        // Llama sometimes drops the `>` before the arguments.
        if tag.self_closing || cursor.eat(">") || tag.inline_label && cursor.sees("{") {
            tag.end = cursor.at;
            return Some(tag);
        }
        match attribute(&mut cursor)? {
            ("name" | "key", value) => tag.label = Some(value),
            ("string", value) => tag.is_string = Some(value == "true"),
            ("id" | "type" | "index", _) => {}
            _ => tag.has_other_attributes = true,
        }
    }
}

fn eat_pipes(cursor: &mut Cursor) -> bool {
    let found = cursor.eat_any(&PIPES);
    // DeepSeek's are sometimes doubled.
    if found {
        cursor.eat_any(&PIPES);
    }
    found
}

fn tag_name<'a>(cursor: &mut Cursor<'a>) -> &'a str {
    cursor.take_while(|c| c.is_alphanumeric() || "_-▁:.".contains(c))
}

fn without_namespace(name: &str) -> Option<&str> {
    match name.split_once(':') {
        Some((first, part)) if SUFFIXED.contains(&first) && PARTS.contains(&part) => Some(name),
        Some((first, _)) if SUFFIXED.contains(&first) => Some(first),
        // PLaMo has its name on both sides.
        Some((_, rest)) => rest.split(':').next(),
        None => Some(name),
    }
}

fn attribute<'a>(cursor: &mut Cursor<'a>) -> Option<(&'a str, &'a str)> {
    let name = cursor.word();
    if name.is_empty() || !cursor.eat("=") {
        return None;
    }
    Some((name, attribute_value(cursor)?))
}

fn attribute_value<'a>(cursor: &mut Cursor<'a>) -> Option<&'a str> {
    cursor.skip_blanks();
    match cursor.peek()? {
        quote @ ('"' | '\'') => {
            cursor.bump();
            let value = cursor.take_while(|c| c != quote && c != '<' && c != '\n');
            (cursor.bump()? == quote).then_some(value)
        }
        _ => Some(cursor.take_while(|c| !c.is_whitespace() && !"<>{".contains(c))),
    }
}
