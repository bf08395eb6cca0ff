//! Splitting a statement into tokens, by MySQL's rules for quotes and comments.

use super::error::SqlError;

#[derive(Debug, PartialEq)]
pub(super) enum Kind {
    Word,
    Number,
    Symbol,
    /// A name in backticks, unquoted.
    Name(String),
    /// A string in single or double quotes, unquoted.
    Text(String),
}

#[derive(Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub written: &'a str,
    /// Its byte offset in the statement.
    pub start: usize,
}

impl Token<'_> {
    /// Whether this is one of some keywords or symbols.
    pub(super) fn is_any(&self, choices: &[&str]) -> bool {
        choices
            .iter()
            .any(|choice| self.written.eq_ignore_ascii_case(choice))
    }
}

const LONG_SYMBOLS: [&str; 9] = ["<=>", "<=", ">=", "<>", "!=", "||", "&&", "<<", ">>"];

pub(super) fn tokenize(sql: &str) -> Result<Vec<Token<'_>>, SqlError> {
    let mut tokens = Vec::new();
    let mut start = 0;
    while let Some(first) = sql[start..].chars().next() {
        let rest = &sql[start..];
        if let Some(length) = blank_length(rest) {
            start += length;
            continue;
        }
        let (kind, length) = if matches!(first, '\'' | '"' | '`') {
            let (value, length) =
                unquote(rest, first).ok_or_else(|| SqlError::syntax(sql, start))?;
            (
                if first == '`' {
                    Kind::Name(value)
                } else {
                    Kind::Text(value)
                },
                length,
            )
        } else if let Some(length) = number_length(rest) {
            (Kind::Number, length)
        } else if is_word_char(first) {
            (
                Kind::Word,
                rest.find(|c| !is_word_char(c)).unwrap_or(rest.len()),
            )
        } else {
            (
                Kind::Symbol,
                LONG_SYMBOLS
                    .iter()
                    .find(|symbol| rest.starts_with(**symbol))
                    .map_or(1, |symbol| symbol.len()),
            )
        };
        tokens.push(Token {
            kind,
            written: &rest[..length],
            start,
        });
        start += length;
    }
    Ok(tokens)
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii()
}

/// The length of the space or comment that `text` starts with.
fn blank_length(text: &str) -> Option<usize> {
    if text.starts_with(|c: char| c.is_ascii_whitespace()) {
        Some(1)
    } else if text.starts_with('#') || text.starts_with("-- ") {
        Some(text.find('\n').unwrap_or(text.len()))
    } else {
        Some(text.strip_prefix("/*")?.find("*/")? + 4)
    }
}

/// `None` too for a name that starts with digits, such as `2nd`.
fn number_length(text: &str) -> Option<usize> {
    let digits_end =
        |from: usize| from + text[from..].bytes().take_while(u8::is_ascii_digit).count();
    let mut end = digits_end(0);
    if text[end..].starts_with('.') {
        end = digits_end(end + 1);
    }
    if matches!(&text[..end], "" | ".") {
        return None;
    }
    if let Some(exponent) = text[end..].strip_prefix(['e', 'E']) {
        let digits = end + 1 + usize::from(exponent.starts_with(['+', '-']));
        if digits_end(digits) > digits {
            end = digits_end(digits);
        }
    }
    (!text[end..].starts_with(is_word_char)).then_some(end)
}

/// The value and written length of the quoted token that `text` starts with, if it is closed.
fn unquote(text: &str, quote: char) -> Option<(String, usize)> {
    let mut chars = text[1..].chars();
    let mut value = String::new();
    loop {
        match chars.next()? {
            c if c == quote && !chars.as_str().starts_with(quote) => {
                return Some((value, text.len() - chars.as_str().len()));
            }
            c if c == quote => value.extend(chars.next()),
            '\\' if quote != '`' => match chars.next()? {
                'n' => value.push('\n'),
                'r' => value.push('\r'),
                't' => value.push('\t'),
                c @ ('%' | '_') => value.extend(['\\', c]),
                c => value.push(c),
            },
            c => value.push(c),
        }
    }
}
