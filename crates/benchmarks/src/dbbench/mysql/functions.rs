//! The MySQL functions that models reach for and SQLite lacks.

use rusqlite::Connection;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::Value;

/// Orders texts by the numbers that they start with.
pub(super) const NUMERIC_COLLATION: &str = "as_number";

/// A function of arguments that are read as text. It is NULL if any of them is.
type Function = fn(&[String]) -> Value;

/// Name, number of arguments (-1 for any), and body. The dialect adds `mysql_` to names that SQLite has taken.
const FUNCTIONS: &[(&str, i32, Function)] = &[
    ("mysql_concat", -1, |texts| texts.concat().into()),
    ("mysql_length", 1, |a| integer(a[0].len())),
    ("mysql_left", 2, |a| {
        a[0].chars().take(count(&a[1])).collect::<String>().into()
    }),
    ("mysql_right", 2, |a| {
        a[0].chars()
            .skip(a[0].chars().count().saturating_sub(count(&a[1])))
            .collect::<String>()
            .into()
    }),
    ("char_length", 1, |a| integer(a[0].chars().count())),
    ("lcase", 1, |a| a[0].to_lowercase().into()),
    ("ucase", 1, |a| a[0].to_uppercase().into()),
    ("locate", 2, |a| {
        let text = a[1].to_lowercase();
        integer(
            text.find(&a[0].to_lowercase())
                .map_or(0, |at| text[..at].chars().count() + 1),
        )
    }),
    ("substring_index", 3, |a| {
        substring_index(&a[0], &a[1], number(&a[2]) as i64).into()
    }),
    ("regexp", 2, |a| {
        let pattern = regex::RegexBuilder::new(&a[0])
            .case_insensitive(true)
            .size_limit(1 << 20)
            .build();
        pattern.map_or(Value::Null, |pattern| pattern.is_match(&a[1]).into())
    }),
    ("floor", 1, |a| (number(&a[0]).floor() as i64).into()),
    ("ceil", 1, |a| (number(&a[0]).ceil() as i64).into()),
    ("ceiling", 1, |a| (number(&a[0]).ceil() as i64).into()),
    ("mod", 2, |a| (number(&a[0]) % number(&a[1])).into()),
    ("pow", 2, |a| number(&a[0]).powf(number(&a[1])).into()),
    ("power", 2, |a| number(&a[0]).powf(number(&a[1])).into()),
    ("sqrt", 1, |a| number(&a[0]).sqrt().into()),
    ("year", 1, |a| date_part(&a[0], 0)),
    ("month", 1, |a| date_part(&a[0], 1)),
    ("day", 1, |a| date_part(&a[0], 2)),
    ("database", 0, |_| "dbbench".to_owned().into()),
];

pub(super) fn register(connection: &mut Connection) -> rusqlite::Result<()> {
    // Adding zero turns -0 into 0, which `total_cmp` would tell apart.
    connection.create_collation(NUMERIC_COLLATION, |a, b| {
        (number(a) + 0.0).total_cmp(&(number(b) + 0.0))
    })?;
    for &(name, arity, function) in FUNCTIONS {
        let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
        connection.create_scalar_function(name, arity, flags, move |context| {
            let arguments: Option<Vec<String>> = (0..context.len())
                .map(|index| text(super::owned(context.get_raw(index))))
                .collect();
            Ok(arguments.map_or(Value::Null, |arguments| function(&arguments)))
        })?;
    }
    Ok(())
}

fn text(value: Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::Integer(number) => Some(number.to_string()),
        Value::Real(number) => Some(number.to_string()),
        Value::Text(text) => Some(text),
        Value::Blob(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
    }
}

/// The number that `text` starts with, or 0: `'12 km'` is 12 and `'1,200'` is 1.
fn number(text: &str) -> f64 {
    const MAX_LENGTH: usize = 40;
    let text = text.trim_start();
    let length = text
        .bytes()
        .take(MAX_LENGTH)
        .take_while(|byte| b"0123456789+-.eE".contains(byte))
        .count();
    (1..=length)
        .rev()
        .find_map(|end| text[..end].parse().ok())
        .unwrap_or(0.0)
}

fn count(text: &str) -> usize {
    number(text) as usize
}

fn integer(count: usize) -> Value {
    Value::Integer(count as i64)
}

fn substring_index(text: &str, delimiter: &str, count: i64) -> String {
    if delimiter.is_empty() {
        return String::new();
    }
    let parts: Vec<&str> = text.split(delimiter).collect();
    let kept = count.unsigned_abs().min(parts.len() as u64) as usize;
    if count < 0 {
        parts[parts.len() - kept..].join(delimiter)
    } else {
        parts[..kept].join(delimiter)
    }
}

/// One part of a date written as `2024-03-31`; NULL for anything else.
fn date_part(text: &str, index: usize) -> Value {
    let parts: Option<Vec<i64>> = text
        .split(['-', ' '])
        .take(3)
        .map(|part| part.parse().ok())
        .collect();
    parts
        .filter(|parts| parts.len() == 3)
        .map_or(Value::Null, |parts| parts[index].into())
}
