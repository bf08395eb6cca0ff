//! Reads a run of calls. Families differ in their framing tokens but share a few kinds of body, so
//! any body is accepted in any frame.

use super::opening::{self, Form, Opening};
use super::{RawCall, envelope, python, react, xml};
use crate::cursor::Cursor;
use crate::fault::Fault;
use crate::node::Node;
use crate::tag::Tag;
use crate::toolset::Toolset;
use crate::{lenient, limits, names};

pub type Calls = Result<Vec<RawCall>, Fault>;

pub fn read(tools: &Toolset, cursor: &mut Cursor, opening: Opening) -> Calls {
    let calls = match opening.form {
        Form::React => react::read(tools, cursor),
        Form::Plain => run(tools, cursor, opening.is_marked),
        Form::Fenced => fenced(cursor, |cursor| run(tools, cursor, opening.is_marked)),
    }?;
    let is_credible =
        opening.is_marked || calls.iter().any(|call| tools.resolve(&call.name).is_some());
    if is_credible {
        Ok(calls)
    } else {
        Err(Fault::NotCall)
    }
}

/// Runs `inner` inside a code fence, if one starts here.
pub fn fenced<T>(
    cursor: &mut Cursor,
    inner: impl FnOnce(&mut Cursor) -> Result<T, Fault>,
) -> Result<T, Fault> {
    cursor.skip_space();
    if opening::eat_fence(cursor).is_none() {
        return inner(cursor);
    }
    cursor.skip_space();
    let found = inner(cursor)?;
    cursor.skip_space();
    // A fence that holds more than calls is a program.
    if cursor.eat("```") || cursor.at_end() {
        Ok(found)
    } else {
        Err(Fault::NotCall)
    }
}

fn run(tools: &Toolset, cursor: &mut Cursor, is_marked: bool) -> Calls {
    let mut calls = Vec::new();
    let mut is_closed = true;
    loop {
        let mut ahead = cursor.after_space();
        if !calls.is_empty() && ahead.eat_any(&[";", ","]) {
            ahead.skip_space();
        }
        let frame = ahead.at;
        let is_framed = eat_openers(&mut ahead);
        if !is_framed && !calls.is_empty() && !continues(tools, ahead) {
            let rest = ahead.rest().trim_end();
            let is_half_a_tag =
                rest.starts_with('<') && !rest.starts_with("</") && !rest.contains(['>', ' ']);
            return if is_half_a_tag {
                Err(Fault::CutOff)
            } else {
                Ok(calls)
            };
        }
        ahead.skip_space();
        // The last call was closed with an opening tag.
        if !is_closed && ahead.at_end() && ahead.since(frame).trim_end() == "<tool_call>" {
            *cursor = ahead;
            return Ok(calls);
        }
        let stands_alone = ahead.since(frame).ends_with('\n');
        match fenced(&mut ahead, |ahead| body(tools, ahead, is_marked)) {
            Ok(found) => calls.extend(found),
            Err(Fault::NotCall)
                if is_marked && (!calls.is_empty() || is_framed && stands_alone) =>
            {
                return Err(Fault::malformed(
                    "it needs a tool name and a JSON object of arguments",
                ));
            }
            Err(fault) => return Err(fault),
        }
        if calls.len() > limits::CALLS {
            return Err(Fault::TooMany);
        }
        *cursor = ahead;
        is_closed = eat_closers(cursor)?;
    }
}

fn eat_openers(cursor: &mut Cursor) -> bool {
    let start = cursor.at;
    while Tag::eat_if(cursor, |tag| {
        tag.is_opener() || tag.opens(&["plugin", "tools"])
    })
    .is_some()
    {}
    if cursor.sees("functools[") {
        cursor.eat("functools");
    }
    opening::eat_harmony_header(cursor);
    cursor.at > start
}

/// Returns whether there were any.
fn eat_closers(cursor: &mut Cursor) -> Result<bool, Fault> {
    cursor.take_while(|c| c == '}');
    // A brace too many, or an unescaped quote, ended the JSON early: the rest would be lost.
    let mut ahead = cursor.after_space();
    if cursor.sees("\"") && cursor.rest().contains('}')
        || ahead.eat(",") && ahead.after_space().sees("\"")
    {
        return Err(lenient::unexpected(*cursor, "the end of the call"));
    }
    Ok(std::iter::from_fn(|| Tag::eat_if(cursor, Tag::is_closer)).count() > 0)
}

/// Whether another call follows without a frame of its own.
fn continues(tools: &Toolset, cursor: Cursor) -> bool {
    envelope::starts(tools, cursor)
        || python::starts(cursor).is_some()
        || opening::probe(tools, cursor, true).is_some_and(|next| next.form == Form::Plain)
}

fn body(tools: &Toolset, cursor: &mut Cursor, is_marked: bool) -> Calls {
    if let Some(tag) = Tag::peek(*cursor) {
        return xml::call(tools, cursor, &tag).map(|call| vec![call]);
    }
    if python::starts(*cursor).is_some() {
        return python::read(tools, cursor);
    }
    match cursor.peek() {
        None => Err(Fault::CutOff),
        Some('{' | '[') => envelope::calls(tools, lenient::value(cursor)?, is_marked),
        Some('<') if !cursor.rest().contains('>') => Err(Fault::CutOff),
        Some(_) => named(tools, cursor),
    }
}

/// A bare name, then separators, then arguments: Mistral, DeepSeek, Kimi, harmony, Gemma, GLM.
fn named(tools: &Toolset, cursor: &mut Cursor) -> Calls {
    cursor.eat_any(&[">>>", "call:"]);
    let mut name = cursor.name().ok_or(Fault::NotCall)?;
    // Solar gives the call's id first.
    if Tag::eat_if(cursor, |tag| tag.opens(&["toolcallname"])).is_some() {
        name = cursor
            .name()
            .ok_or_else(|| lenient::unexpected(*cursor, "a tool name"))?;
    }
    if name == "function"
        && tools.exact(name).is_none()
        && Tag::eat_if(cursor, Tag::is_separator).is_some()
    {
        cursor.skip_space();
        if let Some(tag) = Tag::peek(*cursor) {
            return Ok(vec![xml::call(tools, cursor, &tag)?]);
        }
        name = cursor
            .name()
            .ok_or_else(|| lenient::unexpected(*cursor, "a tool name"))?;
    }
    let is_separated = eat_separators(cursor);
    cursor.skip_space();
    let arguments = match Tag::peek(*cursor) {
        _ if cursor.sees("{") || cursor.sees("```") => fenced(cursor, lenient::value)?,
        Some(tag) if tag.is_closer() => Node::empty(),
        Some(tag) if tag.is_opener() || tag.is_function() => return addressed(tools, cursor, name),
        Some(_) => xml::parameters(tools, cursor, name, None)?,
        None if xml::sees_bare_key(*cursor) => xml::parameters(tools, cursor, name, None)?,
        None if is_separated || tools.offers(name) || cursor.at_end() => {
            return Err(lenient::unexpected(*cursor, "a JSON object of arguments"));
        }
        None => return Err(Fault::NotCall),
    };
    Ok(vec![RawCall::new(name, &arguments)])
}

/// A whole call after a header that has named its tool already: Muse, Inkling.
fn addressed(tools: &Toolset, cursor: &mut Cursor, recipient: &str) -> Calls {
    eat_openers(cursor);
    cursor.skip_space();
    let calls = match Tag::peek(*cursor) {
        Some(tag) => vec![xml::call(tools, cursor, &tag)?],
        None => envelope::calls(tools, lenient::value(cursor)?, true)?,
    };
    if calls
        .first()
        .is_some_and(|call| names::undecorated(&call.name) == names::undecorated(recipient))
    {
        Ok(calls)
    } else {
        Err(Fault::malformed(
            "its header names another tool than its body",
        ))
    }
}

fn eat_separators(cursor: &mut Cursor) -> bool {
    let start = cursor.at;
    loop {
        let mut ahead = cursor.after_space();
        if Tag::eat_if(&mut ahead, |tag| tag.opens(&["callid", "channel"])).is_some() {
            ahead.word();
        } else if Tag::eat_if(&mut ahead, Tag::is_separator).is_none()
            && !ahead.eat_any(&["json", "code", "commentary", ":"])
        {
            return cursor.at > start;
        }
        *cursor = ahead;
    }
}
