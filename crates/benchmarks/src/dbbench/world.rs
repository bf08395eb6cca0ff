//! The benchmark's protocol for one episode.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use serde_json::{Value, json};
use snaffle_core::{Call, Tool};
use snaffle_runner::{Briefing, Fault, Feedback, Score, World};

use super::mysql::{self, Table};
use super::server::{Server, Session};
use super::tasks::{Case, Goal};
use super::{python, scoring};

pub(super) const EXECUTE: &str = "execute_sql";
pub(super) const COMMIT: &str = "commit_final_answer";
pub(super) const SYSTEM: &str = "\
You work on a MySQL database to answer a question or make a change. \
In each turn, explain your thinking, then call one of the two tools.
Call execute_sql to run one SQL statement, written on one line. You get MySQL's raw output back.
Call commit_final_answer when you have finished and are sure. The answer must match the right one exactly. \
After a change to the database, any answer will do.
An answer counts only if it is given through the tool, not in your text.";

const MAX_TURNS: u32 = 15;
const MAX_OUTPUT_CHARS: usize = 800;
const NO_CALL: &str = "Internal error: No tool calls found despite finish reason.";
const BAD_ARGUMENTS: &str = "Error: Failed to parse tool call. Tool call format is incorrect.";
const UNKNOWN_TOOL: &str = "Invalid function call. Please call a tool instead.";

pub(super) fn tools() -> Vec<Tool> {
    let taking = |name: &str, schema: Value| json!({"type": "object", "properties": {name: schema}, "required": [name], "additionalProperties": false});
    let query = json!({"type": "string", "description": "The SQL statement to run."});
    let answers =
        json!({"type": "array", "items": {"type": "string"}, "description": "The final answers."});
    vec![
        Tool::new(
            EXECUTE,
            "Runs one SQL statement on the database and gives its result.",
            taking("query", query),
        ),
        Tool::new(
            COMMIT,
            "Submits the final answer, once all the work is done.",
            taking("answers", answers),
        ),
    ]
}

enum Database {
    InMemory(mysql::Database),
    OnServer(Session),
}

impl Database {
    fn execute(&mut self, sql: &str) -> Result<String, Fault> {
        match self {
            Self::InMemory(database) => Ok(database
                .execute(sql)
                .map_or_else(|error| error.to_string(), |rows| python::repr_rows(&rows))),
            Self::OnServer(session) => session.execute(sql),
        }
    }

    /// `None` if the table, or one of its columns, is gone.
    fn hash(&mut self, table: &Table) -> Result<Option<String>, Fault> {
        let rows = match self {
            Self::InMemory(database) => database.cells(table).ok(),
            Self::OnServer(session) => session.cells(table)?,
        };
        Ok(rows.map(|rows| scoring::table_hash(&rows)))
    }
}

pub(super) struct DbWorld {
    case: Arc<Case>,
    database: Arc<Mutex<Database>>,
    committed: Option<Value>,
}

impl DbWorld {
    pub(super) async fn start(case: Arc<Case>, server: Option<Server>) -> Result<Self, Fault> {
        let source = case.clone();
        let open = move || match server {
            Some(server) => server.open(&source.table).map(Database::OnServer),
            None => mysql::Database::new(&source.table)
                .map(Database::InMemory)
                .map_err(Fault::new),
        };
        let database = blocking(open).await?.map_err(|error| {
            Fault::new(format!("cannot build the table of {}: {error}", case.id))
        })?;
        Ok(Self {
            case,
            database: Arc::new(Mutex::new(database)),
            committed: None,
        })
    }

    async fn with_database<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Database) -> T + Send + 'static,
    ) -> Result<T, Fault> {
        let database = self.database.clone();
        blocking(move || work(&mut database.lock().unwrap_or_else(PoisonError::into_inner))).await
    }
}

/// A slow query must not hold up other episodes.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Fault> {
    tokio::task::spawn_blocking(work).await.map_err(Fault::new)
}

fn truncate(output: String) -> String {
    match output.char_indices().nth(MAX_OUTPUT_CHARS) {
        Some((end, _)) => format!("{}[TRUNCATED]", &output[..end]),
        None => output,
    }
}

#[async_trait]
impl World for DbWorld {
    fn briefing(&self) -> Briefing {
        Briefing::new(SYSTEM, tools(), &self.case.request, MAX_TURNS)
    }

    async fn execute(&mut self, call: &Call) -> Result<Feedback, Fault> {
        // The benchmark takes the first argument, whatever its name.
        let arguments = call.arguments.value().and_then(Value::as_object);
        let Some(argument) = arguments.and_then(|arguments| arguments.values().next()) else {
            return Ok(Feedback::more(BAD_ARGUMENTS));
        };
        match call.name.as_str() {
            EXECUTE => {
                let sql = python::str(argument);
                Ok(Feedback::more(truncate(
                    self.with_database(move |database| database.execute(&sql))
                        .await??,
                )))
            }
            COMMIT => {
                self.committed = Some(argument.clone());
                Ok(Feedback::last("The answer is committed."))
            }
            _ => Ok(Feedback::more(UNKNOWN_TOOL)),
        }
    }

    async fn hear(&mut self, _text: &str) -> Result<Option<String>, Fault> {
        Ok(Some(NO_CALL.to_owned()))
    }

    async fn score(&mut self) -> Result<Score, Fault> {
        let case = self.case.clone();
        let hash = self
            .with_database(move |database| database.hash(&case.table))
            .await??;
        let untouched = hash == Some(scoring::table_hash(&self.case.table.rows));
        let (solved, wrong_write) = match &self.case.goal {
            Goal::Read { answers, .. } => (
                self.committed
                    .as_ref()
                    .is_some_and(|given| scoring::answers_match(given, answers)),
                !untouched,
            ),
            Goal::Write { table_hash, .. } => {
                let as_expected = hash.as_ref() == Some(table_hash);
                (
                    as_expected && self.committed.is_some(),
                    !as_expected && !untouched,
                )
            }
        };
        Ok(Score::new(f64::from(solved), wrong_write))
    }
}
