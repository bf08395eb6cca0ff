//! SQLite's errors in MySQL's words, which is what models have learnt to read.

use rusqlite::ErrorCode;

use super::lexer::tokenize;

const MAX_NEAR_CHARS: usize = 80;

#[derive(Debug, thiserror::Error)]
#[error("{code}: {message}")]
pub(in crate::dbbench) struct SqlError {
    /// The error's number and SQL state.
    code: &'static str,
    message: String,
}

impl SqlError {
    fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
        }
    }

    pub(super) fn empty() -> Self {
        Self::new("1065 (42000)", "Query was empty")
    }

    pub(super) fn too_large() -> Self {
        Self::new(
            "1153 (08S01)",
            "Got a packet bigger than 'max_allowed_packet' bytes",
        )
    }

    /// A syntax error at the byte offset `at`.
    pub(super) fn syntax(sql: &str, at: usize) -> Self {
        let near: String = sql[at..]
            .trim_end_matches([';', ' ', '\n'])
            .chars()
            .take(MAX_NEAR_CHARS)
            .collect();
        let line = sql[..at].matches('\n').count() + 1;
        let message = format!(
            "You have an error in your SQL syntax; check the manual that corresponds to your MySQL server version \
             for the right syntax to use near '{near}' at line {line}"
        );
        Self::new("1064 (42000)", message)
    }

    pub(super) fn from_sqlite(error: &rusqlite::Error, sql: &str) -> Self {
        Self::from_sqlite_at(error, sql, None)
    }

    /// `at` is the byte offset in `sql` that SQLite blames, if it names one.
    pub(super) fn from_sqlite_at(error: &rusqlite::Error, sql: &str, at: Option<usize>) -> Self {
        let (code, said) = match error {
            rusqlite::Error::SqlInputError { error, msg, .. } => (Some(error.code), msg.clone()),
            other => (other.sqlite_error_code(), other.to_string()),
        };
        match code {
            Some(ErrorCode::OperationInterrupted) => Self::new(
                "3024 (HY000)",
                "Query execution was interrupted, maximum statement execution time exceeded",
            ),
            Some(ErrorCode::TooBig) => Self::too_large(),
            Some(ErrorCode::DiskFull) => Self::new("1114 (HY000)", "The table is full"),
            Some(ErrorCode::OutOfMemory) => Self::new("1037 (HY001)", "Out of memory"),
            _ => Self::from_wording(&said, sql, at),
        }
    }

    fn from_wording(said: &str, sql: &str, at: Option<usize>) -> Self {
        let after = |marker: &str| said.split_once(marker).map(|(_, name)| name);
        if let Some(table) = after("no such table: ") {
            Self::new("1146 (42S02)", format!("Table '{table}' doesn't exist"))
        } else if let Some(column) =
            after("no such column: ").or_else(|| after("has no column named "))
        {
            Self::new(
                "1054 (42S22)",
                format!(
                    "Unknown column '{column}' in '{}'",
                    clause(&sql[..at.unwrap_or(0)])
                ),
            )
        } else if let Some(column) = after("ambiguous column name: ") {
            Self::new(
                "1052 (23000)",
                format!("Column '{column}' in field list is ambiguous"),
            )
        } else if let Some(function) = after("no such function: ") {
            Self::new(
                "1305 (42000)",
                format!("FUNCTION {function} does not exist"),
            )
        } else if let Some(column) = after("duplicate column name: ") {
            Self::new("1060 (42S21)", format!("Duplicate column name '{column}'"))
        } else if let Some(table) =
            after("table ").and_then(|rest| rest.strip_suffix(" already exists"))
        {
            Self::new(
                "1050 (42S01)",
                format!("Table '{}' already exists", table.trim_matches('`')),
            )
        } else if said.ends_with("syntax error")
            || said.starts_with("unrecognized token")
            || said == "incomplete input"
        {
            Self::syntax(sql, at.unwrap_or(sql.len()))
        } else if ["values for", "values were supplied", "all VALUES must"]
            .iter()
            .any(|words| said.contains(words))
        {
            Self::new(
                "1136 (21S01)",
                "Column count doesn't match value count at row 1",
            )
        } else if said.starts_with("misuse of aggregate") {
            Self::new("1111 (HY000)", "Invalid use of group function")
        } else if said.contains("not authorized") {
            Self::new("1227 (42000)", "Access denied for this operation")
        } else {
            Self::new("1105 (HY000)", said)
        }
    }
}

/// MySQL's name for the clause that `sql` breaks off in.
fn clause(sql: &str) -> &'static str {
    let named = |word: &str| match word.to_ascii_uppercase().as_str() {
        "SELECT" | "SET" => Some("field list"),
        "WHERE" => Some("where clause"),
        "ORDER" => Some("order clause"),
        "GROUP" => Some("group statement"),
        "HAVING" => Some("having clause"),
        "ON" => Some("on clause"),
        _ => None,
    };
    tokenize(sql)
        .unwrap_or_default()
        .iter()
        .rev()
        .find_map(|token| named(token.written))
        .unwrap_or("field list")
}
