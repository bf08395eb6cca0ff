//! Rewriting MySQL as SQLite, token by token.

use super::error::SqlError;
use super::functions::NUMERIC_COLLATION;
use super::guard::MAX_STATEMENT_BYTES;
use super::lexer::{Kind, Token, tokenize};
use super::{quote_name, reserved};

const FIRST_WORDS: [&str; 13] = [
    "SELECT",
    "WITH",
    "INSERT",
    "REPLACE",
    "UPDATE",
    "DELETE",
    "CREATE",
    "ALTER",
    "DROP",
    "BEGIN",
    "COMMIT",
    "ROLLBACK",
    "SAVEPOINT",
];
const COMPARISONS: [&str; 8] = ["=", "<", ">", "<=", ">=", "<>", "!=", "BETWEEN"];
const ARITHMETIC: [&str; 6] = ["+", "-", "*", "/", "%", "DIV"];

pub(super) enum Statement<'a> {
    ShowDatabases,
    ShowTables,
    Describe(String),
    Other(Translation<'a>),
}

pub(super) struct Translation<'a> {
    pub sql: String,
    original: &'a str,
    /// Where each token starts in `sql` and in `original`.
    offsets: Vec<(usize, usize)>,
}

impl Translation<'_> {
    /// MySQL's wording of an error, quoting what the model wrote and not what it became.
    pub(super) fn explain(&self, error: &rusqlite::Error) -> SqlError {
        let offset = match error {
            rusqlite::Error::SqlInputError { offset, .. } => usize::try_from(*offset).ok(),
            _ => None,
        };
        let token =
            offset.and_then(|offset| self.offsets.iter().rfind(|(start, _)| *start <= offset));
        SqlError::from_sqlite_at(error, self.original, token.map(|(_, start)| *start))
    }
}

pub(super) fn translate(sql: &str) -> Result<Statement<'_>, SqlError> {
    if sql.len() > MAX_STATEMENT_BYTES {
        return Err(SqlError::too_large());
    }
    // SQLite would stop reading there, and run the first half.
    if let Some(at) = sql.find('\0') {
        return Err(SqlError::syntax(sql, at));
    }
    let mut tokens = tokenize(sql)?;
    while tokens.pop_if(|token| token.is_any(&[";"])).is_some() {}
    if tokens.is_empty() {
        return Err(SqlError::empty());
    }
    if let Some(statement) = inspection(&tokens) {
        return Ok(statement);
    }
    if let Some(token) = first_refused(&tokens).or_else(|| reserved::first_used_as_name(&tokens)) {
        return Err(SqlError::syntax(sql, token.start));
    }
    let mut translation = Translation {
        sql: String::new(),
        original: sql,
        offsets: Vec::new(),
    };
    for (index, token) in tokens.iter().enumerate() {
        translation
            .offsets
            .push((translation.sql.len(), token.start));
        translation.sql += &rewrite(&tokens[..index], token, &tokens[index + 1..]);
        translation.sql.push(' ');
    }
    Ok(Statement::Other(translation))
}

/// The statements with which MySQL shows its schema.
fn inspection(tokens: &[Token<'_>]) -> Option<Statement<'static>> {
    let table = match tokens {
        [show, what] if show.is_any(&["SHOW"]) && what.is_any(&["TABLES"]) => {
            return Some(Statement::ShowTables);
        }
        [show, what] if show.is_any(&["SHOW"]) && what.is_any(&["DATABASES"]) => {
            return Some(Statement::ShowDatabases);
        }
        [describe, table] if describe.is_any(&["DESCRIBE", "DESC", "EXPLAIN"]) => table,
        [show, what, from, table]
            if show.is_any(&["SHOW"])
                && what.is_any(&["COLUMNS", "FIELDS"])
                && from.is_any(&["FROM", "IN"]) =>
        {
            table
        }
        _ => return None,
    };
    match &table.kind {
        Kind::Word => Some(Statement::Describe(table.written.to_owned())),
        Kind::Name(name) => Some(Statement::Describe(name.clone())),
        _ => None,
    }
}

/// The first token that MySQL refuses though SQLite might not: a string in place of a name, a name
/// in square brackets, a placeholder, or a second statement.
fn first_refused<'a>(tokens: &'a [Token<'a>]) -> Option<&'a Token<'a>> {
    if !tokens[0].is_any(&FIRST_WORDS) {
        return tokens.first();
    }
    let mut in_column_list = tokens[0].is_any(&["INSERT", "REPLACE"]);
    let mut in_trim = false;
    for (previous, token) in tokens.iter().zip(&tokens[1..]) {
        in_column_list &= !token.is_any(&["VALUES", "VALUE", "SELECT", "SET"]);
        in_trim =
            token.is_any(&["TRIM", "SUBSTRING", "EXTRACT"]) || (in_trim && !token.is_any(&[")"]));
        let wants_name = in_column_list
            || previous.is_any(&["JOIN", "UPDATE", "TABLE", "SET", "."])
            || (previous.is_any(&["FROM"]) && !in_trim);
        if (wants_name && matches!(token.kind, Kind::Text(_)))
            || token.is_any(&["[", "?", ":", "@"])
            || previous.is_any(&[";"])
        {
            return Some(token);
        }
    }
    None
}

fn rewrite(before: &[Token<'_>], token: &Token<'_>, after: &[Token<'_>]) -> String {
    let follows = |choices: &[&str]| before.last().is_some_and(|token| token.is_any(choices));
    let precedes = |choices: &[&str]| after.first().is_some_and(|token| token.is_any(choices));
    match &token.kind {
        Kind::Text(text) => format!("'{}'", text.replace('\'', "''")),
        Kind::Name(name) => quote_name(name),
        Kind::Number => rewrite_number(before, token.written, after),
        Kind::Word | Kind::Symbol => match token.written.to_ascii_uppercase().as_str() {
            "/" => "* 1.0 /".into(),
            "DIV" => "/".into(),
            "||" => "OR".into(),
            "&&" => "AND".into(),
            "<=>" => "IS".into(),
            "RLIKE" => "REGEXP".into(),
            "SEPARATOR"
                if after
                    .first()
                    .is_some_and(|token| matches!(token.kind, Kind::Text(_))) =>
            {
                ",".into()
            }
            "IGNORE" if follows(&["INSERT", "UPDATE"]) => "OR IGNORE".into(),
            "VALUE" if follows(&[")"]) && precedes(&["("]) => "VALUES".into(),
            "IF" if precedes(&["("]) => "iif".into(),
            "CONCAT" | "LEFT" | "RIGHT" | "LENGTH" if precedes(&["("]) => {
                format!("mysql_{}", token.written)
            }
            // SQLite takes these for a broken number and for a placeholder.
            word if word.starts_with(|c: char| c.is_ascii_digit() || c == '$') => {
                quote_name(token.written)
            }
            _ => token.written.into(),
        },
    }
}

/// MySQL compares text with a number as numbers, and stores `1.50` in a text column as it is written.
fn rewrite_number(before: &[Token<'_>], written: &str, after: &[Token<'_>]) -> String {
    let back = |distance: usize, choices: &[&str]| {
        before
            .len()
            .checked_sub(distance)
            .is_some_and(|index| before[index].is_any(choices))
    };
    let precedes = |choices: &[&str]| after.first().is_some_and(|token| token.is_any(choices));
    let as_text = match written.trim_start_matches('0') {
        digits if digits.starts_with(|c: char| c.is_ascii_digit()) => format!("'{digits}'"),
        fraction => format!("'0{fraction}'"),
    };

    let upper_bound = back(1, &["AND"]) && (back(3, &["BETWEEN"]) || back(4, &["BETWEEN"]));
    let compared = back(1, &COMPARISONS) || upper_bound || precedes(&COMPARISONS);
    let in_arithmetic = back(1, &ARITHMETIC) || precedes(&ARITHMETIC);
    if compared && !in_arithmetic {
        // The cast turns the other side into text too, and the collation reads both as numbers.
        format!("CAST({as_text} AS TEXT) COLLATE {NUMERIC_COLLATION}")
    } else if compared || (back(1, &["-"]) && back(2, &COMPARISONS)) {
        format!("{written} COLLATE {NUMERIC_COLLATION}")
    } else if back(1, &["(", ","]) && precedes(&[",", ")"]) && is_in_values(before) {
        as_text
    } else {
        written.to_owned()
    }
}

/// Whether the next token is directly inside a row of `VALUES`.
fn is_in_values(before: &[Token<'_>]) -> bool {
    let Some(values) = before.iter().position(|token| token.is_any(&["VALUES"])) else {
        return false;
    };
    let count = |symbol| {
        before[values..]
            .iter()
            .filter(|token| token.is_any(&[symbol]))
            .count()
    };
    before[0].is_any(&["INSERT", "REPLACE"]) && count("(") == count(")") + 1
}
