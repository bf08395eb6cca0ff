//! String literals, in every quoting style that models use.

use crate::cursor::Cursor;
use crate::fault::Fault;

/// Gemma's delimiters, between which nothing is escaped.
const VERBATIM: [&str; 2] = ["<|\"|>", "<escape>"];
const QUOTES: [(&str, &str); 6] = [
    ("\"\"\"", "\"\"\""),
    ("'''", "'''"),
    ("\"", "\""),
    ("'", "'"),
    ("“", "”"),
    ("‘", "’"),
];

/// `None` if no string starts here.
pub fn read(cursor: &mut Cursor) -> Option<Result<String, Fault>> {
    literal(cursor, true)
}

pub fn read_key(cursor: &mut Cursor) -> Option<Result<String, Fault>> {
    literal(cursor, false)
}

fn literal(cursor: &mut Cursor, allow_inner_quotes: bool) -> Option<Result<String, Fault>> {
    if let Some(mark) = VERBATIM.iter().find(|mark| cursor.eat(mark)) {
        return Some(cursor.until(mark).map(str::to_owned).ok_or(Fault::CutOff));
    }
    let mut ahead = *cursor;
    let raw = ahead.eat("r");
    let (_, closer) = QUOTES.iter().find(|(opener, _)| ahead.eat(opener))?;
    *cursor = ahead;
    Some(if raw {
        raw_body(cursor, closer)
    } else {
        body(cursor, closer, allow_inner_quotes && *closer == "\"")
    })
}

fn raw_body(cursor: &mut Cursor, closer: &str) -> Result<String, Fault> {
    let start = cursor.at;
    while !cursor.sees(closer) {
        if cursor.bump().ok_or(Fault::CutOff)? == '\\' {
            cursor.bump();
        }
    }
    let text = cursor.since(start).to_owned();
    cursor.eat(closer);
    Ok(text)
}

fn body(cursor: &mut Cursor, closer: &str, allow_inner_quotes: bool) -> Result<String, Fault> {
    let mut text = String::new();
    let mut escaped = false;
    let mut stray_backslash = false;
    loop {
        let plain = cursor.take_while(|c| c != '\\' && !closer.starts_with(c));
        text.push_str(plain);
        if cursor.eat(closer) {
            if allow_inner_quotes && let Some(phrase) = quoted_phrase(cursor) {
                text.extend(["\"", phrase, "\""]);
            } else {
                break;
            }
        } else if !cursor.eat("\\") {
            text.push(cursor.bump().ok_or(Fault::CutOff)?);
        } else if let Some(meant) = escape(cursor, closer)? {
            escaped |= !matches!(meant, '"' | '\'');
            text.push(meant);
        } else {
            stray_backslash = true;
            text.push('\\');
        }
    }
    // In `C:\data\new`, `\d` shows that backslashes were not escaped, so `\n` has two readings.
    if escaped && stray_backslash {
        return Err(Fault::malformed(
            "a string has an invalid escape; write each backslash as `\\\\`",
        ));
    }
    Ok(text)
}

/// After a quote that cannot end the string, reads the phrase that it opens: `"say "hi" now"`.
/// Anything that could be JSON structure disqualifies the phrase.
fn quoted_phrase<'a>(cursor: &mut Cursor<'a>) -> Option<&'a str> {
    if !cursor.peek()?.is_alphanumeric() {
        return None;
    }
    let mut ahead = *cursor;
    let phrase = ahead.take_while(|c| !"\"\\\n:=,{}[]".contains(c));
    if !ahead.eat("\"")
        || ahead
            .after_space()
            .peek()
            .is_none_or(|c| ",:}]".contains(c))
    {
        return None;
    }
    *cursor = ahead;
    Some(phrase)
}

/// What follows a backslash. `None`, with nothing consumed, if that is not an escape.
fn escape(cursor: &mut Cursor, closer: &str) -> Result<Option<char>, Fault> {
    let mut ahead = *cursor;
    let meant = match ahead.bump().ok_or(Fault::CutOff)? {
        'n' => Some('\n'),
        't' => Some('\t'),
        'r' => Some('\r'),
        'b' => Some('\u{8}'),
        'f' => Some('\u{c}'),
        same @ ('"' | '\'' | '\\' | '/') => Some(same),
        'x' if closer.starts_with('\'') => {
            hex(&mut ahead, 2).and_then(|unit| char::from_u32(unit.into()))
        }
        // Python means a character by this, and a regular expression in JSON means the text.
        'x' if hex(&mut ahead, 2).is_some() => {
            return Err(Fault::malformed(
                "`\\x` is not a JSON escape; write `\\u00..` or `\\\\x`",
            ));
        }
        'u' => hex(&mut ahead, 4)
            .map(|unit| character(unit, &mut ahead))
            .transpose()?,
        _ => None,
    };
    if meant.is_some() {
        *cursor = ahead;
    }
    Ok(meant)
}

fn character(first: u16, cursor: &mut Cursor) -> Result<char, Fault> {
    char::from_u32(first.into())
        .or_else(|| {
            if !cursor.eat("\\u") {
                return None;
            }
            let second = hex(cursor, 4)?;
            char::decode_utf16([first, second]).next()?.ok()
        })
        .ok_or_else(|| Fault::malformed("a string holds half of a surrogate pair"))
}

fn hex(cursor: &mut Cursor, length: usize) -> Option<u16> {
    let digits = cursor
        .rest()
        .get(..length)
        .filter(|digits| !digits.starts_with('+'))?;
    let unit = u16::from_str_radix(digits, 16).ok()?;
    cursor.at += length;
    Some(unit)
}
