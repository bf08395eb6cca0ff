//! A guarded SQLite database that behaves enough like MySQL for the benchmark.
//!
//! These follow MySQL:
//!
//! - Double quotes make a string, backslashes escape, and `#` starts a comment. A string or `[name]` in place of a
//!   table is a syntax error, and so is an unquoted reserved word such as `Rank`.
//! - Text compared with a number literal is read as a number (`'35 ewes' > 30`), while `MAX` and `ORDER BY` are
//!   lexicographic.
//! - `/` does not round, `||` is `OR`, and `1.50` is stored as written.
//! - `SHOW TABLES`, `SHOW DATABASES`, `SHOW COLUMNS`, `DESCRIBE` and `INSERT IGNORE` work. So do `CONCAT`, `IF`,
//!   `LEFT`, `RIGHT`, `LENGTH`, `CHAR_LENGTH`, `LOCATE`, `SUBSTRING_INDEX`, `REGEXP`, `FLOOR`, `CEIL`, `MOD`, `POW`,
//!   `SQRT`, `YEAR`, `MONTH`, `DAY` and `GROUP_CONCAT … SEPARATOR`, beside SQLite's own functions.
//!
//! These do not:
//!
//! | | MySQL | Here |
//! |---|---|---|
//! | text comparison | ignores case and accents | ignores ASCII case, and only against a column |
//! | table names | case-sensitive on Linux | not case-sensitive |
//! | ungrouped columns beside an aggregate | an error | allowed |
//! | text that is no number, compared with one in an `UPDATE` | an error | read as its leading number, or 0 |
//! | text compared with `IN (1, 2)` or a computed number | as numbers | as text |
//! | `SUM` and arithmetic on text | a float, `45.0` | an integer where all are, `45` |
//! | `STR_TO_DATE`, `DATE_FORMAT`, `NOW`, `CONVERT`, `information_schema`, `TRUNCATE`, `INSERT … SET`, `ON DUPLICATE KEY`, `UPDATE … LIMIT` | work | an error |
//! | error 1146 | names the database too | names only the table |

mod dialect;
mod error;
mod functions;
mod guard;
mod lexer;
mod reserved;

use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, params_from_iter};

use self::dialect::Statement;
use self::error::SqlError;

/// More than a cut-off output can show.
pub(super) const MAX_ROWS: usize = 200;

/// A task's initial data. Every column is text.
pub(super) struct Table {
    pub name: String,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

pub(super) struct Database {
    connection: Connection,
}

impl Database {
    pub(super) fn new(table: &Table) -> rusqlite::Result<Self> {
        let mut connection = Connection::open_in_memory()?;
        let name = quote_name(&table.name);
        let columns: Vec<_> = table
            .columns
            .iter()
            .map(|name| format!("{} TEXT COLLATE NOCASE", quote_name(name)))
            .collect();
        connection.execute(&format!("CREATE TABLE {name} ({})", columns.join(", ")), [])?;
        let insert = format!(
            "INSERT INTO {name} VALUES ({})",
            vec!["?"; columns.len()].join(", ")
        );
        for row in &table.rows {
            connection.execute(&insert, params_from_iter(row))?;
        }
        functions::register(&mut connection)?;
        guard::install(&mut connection)?;
        Ok(Self { connection })
    }

    /// Runs one statement of MySQL, and gives its first rows.
    pub(super) fn execute(&mut self, sql: &str) -> Result<Vec<Vec<Value>>, SqlError> {
        let text = |text: &str| Value::Text(text.to_owned());
        match dialect::translate(sql)? {
            Statement::ShowDatabases => Ok(vec![vec![text("dbbench")]]),
            Statement::ShowTables => self
                .query(
                    "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') ORDER BY name",
                    MAX_ROWS,
                )
                .map_err(|error| SqlError::from_sqlite(&error, sql)),
            Statement::Describe(table) => {
                let select = self
                    .connection
                    .prepare(&format!("SELECT * FROM {}", quote_name(&table)));
                let select = select.map_err(|error| SqlError::from_sqlite(&error, sql))?;
                let describe = |name| {
                    vec![
                        text(name),
                        text("text"),
                        text("YES"),
                        text(""),
                        Value::Null,
                        text(""),
                    ]
                };
                Ok(select.column_names().map(describe).collect())
            }
            Statement::Other(translation) => self
                .query(&translation.sql, MAX_ROWS)
                .map_err(|error| translation.explain(&error)),
        }
    }

    /// What the table's original columns hold now, without the NULLs.
    pub(super) fn cells(&mut self, table: &Table) -> rusqlite::Result<Vec<Vec<String>>> {
        let columns: Vec<_> = table
            .columns
            .iter()
            .map(|name| format!("CAST({} AS TEXT)", quote_name(name)))
            .collect();
        let sql = format!(
            "SELECT {} FROM {}",
            columns.join(", "),
            quote_name(&table.name)
        );
        // A table that has grown this much is wrong whatever the rest of it holds.
        let rows = self.query(&sql, table.rows.len() + MAX_ROWS)?;
        let text = |cell| {
            if let Value::Text(text) = cell {
                Some(text)
            } else {
                None
            }
        };
        Ok(rows
            .into_iter()
            .map(|row| row.into_iter().filter_map(text).collect())
            .collect())
    }

    fn query(&mut self, sql: &str, max_rows: usize) -> rusqlite::Result<Vec<Vec<Value>>> {
        guard::renew_budget(&mut self.connection)?;
        let mut statement = self.connection.prepare(sql)?;
        let width = statement.column_count();
        let rows = statement.query_map([], |row| {
            (0..width)
                .map(|index| Ok(owned(row.get_ref(index)?)))
                .collect()
        })?;
        rows.take(max_rows).collect()
    }
}

/// SQLite lets text hold bytes that are not UTF-8.
fn owned(cell: ValueRef<'_>) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Real(number),
        ValueRef::Text(bytes) => Value::Text(String::from_utf8_lossy(bytes).into_owned()),
        ValueRef::Blob(bytes) => Value::Blob(bytes.to_owned()),
    }
}

/// Backticks, because SQLite reads an unknown name in double quotes as a string.
pub(super) fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}
