//! A real MySQL or MariaDB server, as the official benchmark has.

use std::time::Duration;

use mysql::consts::ColumnType;
use mysql::prelude::Queryable;
use mysql::{Conn, Opts, OptsBuilder, Row};
use snaffle_runner::Fault;

use super::mysql::{MAX_ROWS, Table, quote_name};
use super::python;

const QUERY_SECONDS: u64 = 5;
const RIGHTS: &str = "SELECT, INSERT, UPDATE, DELETE, CREATE, DROP, ALTER, INDEX, CREATE VIEW, CREATE TEMPORARY TABLES";
const HINT: &str =
    "give mysql://USER:PASSWORD@HOST:PORT, for an account that may create databases and users";

#[derive(Clone)]
pub(super) struct Server {
    options: Opts,
    pub version: String,
}

/// A database and an account of one episode's own, so that a model's SQL can reach nothing else.
pub(super) struct Session {
    server: Server,
    name: String,
    connection: Option<Conn>,
}

fn fault(error: mysql::Error) -> Fault {
    Fault::new(format!("the database server: {error}"))
}

impl Server {
    pub(super) fn reach(url: &str) -> Result<Self, Fault> {
        // The parser's own message could repeat the password.
        let options = Opts::from_url(&url.replacen("mariadb://", "mysql://", 1));
        let options =
            options.map_err(|_| Fault::new("the database's URL is not valid").with_hint(HINT))?;
        let patience = Some(Duration::from_secs(3 * QUERY_SECONDS));
        let options = OptsBuilder::from_opts(options)
            .prefer_socket(false)
            .tcp_connect_timeout(patience)
            .read_timeout(patience);
        let mut server = Self {
            options: options.into(),
            version: String::new(),
        };
        let version = Conn::new(server.options.clone())
            .and_then(|mut connection| connection.query_first("SELECT VERSION()"));
        server.version = version
            .map_err(|error| fault(error).with_hint(HINT))?
            .unwrap_or_default();
        Ok(server)
    }

    pub(super) fn open(&self, table: &Table) -> Result<Session, Fault> {
        let random = || {
            getrandom::u64()
                .map(|number| format!("{number:016x}"))
                .map_err(Fault::new)
        };
        let name = format!("snaffle{}", random()?);
        let password = format!("Aa1-{}{}", random()?, random()?);
        let mut admin = Conn::new(self.options.clone()).map_err(fault)?;
        let mut session = Session {
            server: self.clone(),
            name: name.clone(),
            connection: None,
        };
        admin
            .query_drop(format!("CREATE DATABASE {name} CHARACTER SET utf8mb4"))
            .map_err(fault)?;
        admin
            .query_drop(format!("CREATE USER {name} IDENTIFIED BY '{password}'"))
            .map_err(fault)?;
        admin
            .query_drop(format!("GRANT {RIGHTS} ON {name}.* TO {name}"))
            .map_err(fault)?;

        let own = OptsBuilder::from_opts(self.options.clone())
            .user(Some(&name))
            .pass(Some(password))
            .db_name(Some(&name));
        let connection = session.connection.insert(Conn::new(own).map_err(fault)?);
        let columns: Vec<_> = table
            .columns
            .iter()
            .map(|name| format!("{} TEXT", quote_name(name)))
            .collect();
        connection
            .query_drop(format!(
                "CREATE TABLE {} ({})",
                quote_name(&table.name),
                columns.join(", ")
            ))
            .map_err(fault)?;
        let literal =
            |cell: &String| mysql::Value::from(cell).as_sql(connection.no_backslash_escape());
        let rows: Vec<_> = table
            .rows
            .iter()
            .map(|row| {
                format!(
                    "({})",
                    row.iter().map(literal).collect::<Vec<_>>().join(", ")
                )
            })
            .collect();
        if !rows.is_empty() {
            connection
                .query_drop(format!(
                    "INSERT INTO {} VALUES {}",
                    quote_name(&table.name),
                    rows.join(", ")
                ))
                .map_err(fault)?;
        }
        let limit = if self.version.contains("MariaDB") {
            "max_statement_time = 1"
        } else {
            "max_execution_time = 1000"
        };
        connection
            .query_drop(format!("SET {limit} * {QUERY_SECONDS}"))
            .map_err(fault)?;
        Ok(session)
    }
}

impl Session {
    /// The rows or the error, as the benchmark prints them.
    pub(super) fn execute(&mut self, sql: &str) -> Result<String, Fault> {
        let output = match self.query(sql, MAX_ROWS)? {
            Ok(rows) => python::repr_tuples(
                rows.iter()
                    .map(|row| (0..row.len()).map(|place| repr(row, place)).collect()),
            ),
            Err(error) => format!("{} ({}): {}", error.code, error.state, error.message),
        };
        // A random name in a result would defeat the reply cache.
        Ok(output.replace(&self.name, "dbbench"))
    }

    /// What the table's original columns hold now, without the NULLs. `None` if they are gone.
    pub(super) fn cells(&mut self, table: &Table) -> Result<Option<Vec<Vec<String>>>, Fault> {
        let columns: Vec<_> = table.columns.iter().map(|name| quote_name(name)).collect();
        let sql = format!(
            "SELECT {} FROM {}",
            columns.join(", "),
            quote_name(&table.name)
        );
        let rows = self.query(&sql, table.rows.len() + MAX_ROWS)?.ok();
        Ok(rows.map(|rows| {
            rows.iter()
                .map(|row| {
                    (0..row.len())
                        .filter_map(|place| text(row, place))
                        .collect()
                })
                .collect()
        }))
    }

    fn query(
        &mut self,
        sql: &str,
        max_rows: usize,
    ) -> Result<Result<Vec<Row>, mysql::MySqlError>, Fault> {
        let connection = self
            .connection
            .as_mut()
            .ok_or_else(|| Fault::new("the database is closed"))?;
        match connection
            .query_iter(sql)
            .and_then(|rows| rows.take(max_rows).collect())
        {
            Ok(rows) => Ok(Ok(rows)),
            Err(mysql::Error::MySqlError(error)) => Ok(Err(error)),
            Err(error) => Err(fault(error)),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let kill = self
            .connection
            .take()
            .map(|connection| format!("KILL {}", connection.connection_id()));
        if let Ok(mut admin) = Conn::new(self.server.options.clone()) {
            let drops =
                ["DATABASE", "USER"].map(|kind| format!("DROP {kind} IF EXISTS {}", self.name));
            for statement in kill.into_iter().chain(drops) {
                let _ = admin.query_drop(statement);
            }
        }
    }
}

fn text(row: &Row, place: usize) -> Option<String> {
    match row.as_ref(place)? {
        mysql::Value::Bytes(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
        _ => None,
    }
}

fn repr(row: &Row, place: usize) -> String {
    let Some(text) = text(row, place) else {
        return "None".into();
    };
    match row.columns_ref()[place].column_type() {
        ColumnType::MYSQL_TYPE_DOUBLE | ColumnType::MYSQL_TYPE_FLOAT => {
            text.parse().map_or(text, python::repr_float)
        }
        ColumnType::MYSQL_TYPE_NEWDECIMAL => format!("Decimal('{text}')"),
        kind if kind.is_numeric_type() => text,
        _ => python::repr_text(&text),
    }
}
