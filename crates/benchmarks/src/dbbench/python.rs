//! The benchmark is written in Python, and its protocol shows it: values as Python prints and reads them.

use std::sync::LazyLock;

use regex::Regex;
use rusqlite::types::Value as Cell;
use serde_json::Value;

/// Python's `str()` of a JSON value.
pub(super) fn str(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        other => repr_json(other),
    }
}

fn repr_json(value: &Value) -> String {
    match value {
        Value::Null => "None".into(),
        Value::Bool(true) => "True".into(),
        Value::Bool(false) => "False".into(),
        Value::Number(number) if number.is_f64() => repr_float(number.as_f64().unwrap_or_default()),
        Value::Number(number) => number.to_string(),
        Value::String(text) => repr_text(text),
        Value::Array(items) => format!("[{}]", join(items.iter().map(repr_json))),
        Value::Object(fields) => {
            format!(
                "{{{}}}",
                join(fields.iter().map(|(name, value)| format!(
                    "{}: {}",
                    repr_text(name),
                    repr_json(value)
                )))
            )
        }
    }
}

/// Rows as a list of tuples.
pub(super) fn repr_rows(rows: &[Vec<Cell>]) -> String {
    repr_tuples(rows.iter().map(|row| row.iter().map(repr_cell).collect()))
}

pub(super) fn repr_tuples(rows: impl Iterator<Item = Vec<String>>) -> String {
    let tuple = |row: Vec<String>| {
        format!(
            "({}{})",
            row.join(", "),
            if row.len() == 1 { "," } else { "" }
        )
    };
    format!("[{}]", join(rows.map(tuple)))
}

fn join(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn repr_cell(cell: &Cell) -> String {
    match cell {
        Cell::Null => "None".into(),
        Cell::Integer(number) => number.to_string(),
        Cell::Real(number) => repr_float(*number),
        Cell::Text(text) => repr_text(text),
        Cell::Blob(bytes) => format!("b'{}'", bytes.escape_ascii()),
    }
}

pub(super) fn repr_float(number: f64) -> String {
    // Rust switches to an exponent at the same sizes, but writes it without a sign or padding.
    let text = format!("{number:?}");
    match text
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text,
    }
}

pub(crate) fn repr_text(text: &str) -> String {
    static ESCAPED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\\'\p{C}\p{Z}--\x20]").expect("a valid pattern"));
    let quote = if text.contains('\'') && !text.contains('"') {
        '"'
    } else {
        '\''
    };
    let escaped = ESCAPED.replace_all(text, |found: &regex::Captures<'_>| {
        match found[0].chars().next().unwrap_or_default() {
            '\'' if quote == '"' => "'".to_owned(),
            c @ ('\'' | '\\' | '\n' | '\r' | '\t') => c.escape_default().to_string(),
            c @ ..='\u{ff}' => format!("\\x{:02x}", u32::from(c)),
            c @ ..='\u{ffff}' => format!("\\u{:04x}", u32::from(c)),
            c => format!("\\U{:08x}", u32::from(c)),
        }
    });
    format!("{quote}{escaped}{quote}")
}

/// The items, each as `str()` gives it, of a literal list of scalars or of 1-tuples.
pub(super) fn parse_list(text: &str) -> Option<Vec<String>> {
    let mut rest = text
        .trim()
        .strip_prefix('[')?
        .strip_suffix(']')?
        .trim_start();
    let mut items = Vec::new();
    while !rest.is_empty() {
        let (item, after) = match rest.strip_prefix('(') {
            Some(inside) => {
                let (item, after) = parse_scalar(inside.trim_start())?;
                let after = after.trim_start();
                (
                    item,
                    after
                        .strip_prefix(',')
                        .unwrap_or(after)
                        .trim_start()
                        .strip_prefix(')')?,
                )
            }
            None => parse_scalar(rest)?,
        };
        items.push(item);
        rest = match after.trim_start() {
            "" => "",
            more => more.strip_prefix(',')?.trim_start(),
        };
    }
    Some(items)
}

/// A scalar at the start of `text`, and what follows it.
fn parse_scalar(text: &str) -> Option<(String, &str)> {
    let mut chars = text.chars();
    let Some(quote @ ('\'' | '"')) = chars.next() else {
        let (word, rest) = text.split_at(text.find([',', ')']).unwrap_or(text.len()));
        let word = word.trim_end();
        let is_scalar =
            ["None", "True", "False"].contains(&word) || word.parse().is_ok_and(f64::is_finite);
        return is_scalar.then(|| (word.to_owned(), rest));
    };
    let mut value = String::new();
    loop {
        match chars.next()? {
            c if c == quote => return Some((value, chars.as_str())),
            '\\' => match chars.next()? {
                'n' => value.push('\n'),
                'r' => value.push('\r'),
                't' => value.push('\t'),
                'x' => value.push(parse_code_point(&mut chars, 2)?),
                'u' => value.push(parse_code_point(&mut chars, 4)?),
                'U' => value.push(parse_code_point(&mut chars, 8)?),
                c @ ('\\' | '\'' | '"') => value.push(c),
                c => value.extend(['\\', c]),
            },
            c => value.push(c),
        }
    }
}

fn parse_code_point(chars: &mut std::str::Chars<'_>, digits: usize) -> Option<char> {
    char::from_u32(
        (0..digits).try_fold(0, |code, _| Some(code * 16 + chars.next()?.to_digit(16)?))?,
    )
}
