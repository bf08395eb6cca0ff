//! AgentBench's DBBench: questions about, and edits to, one small SQL table.
//!
//! Each task is a question about, or an edit to, one small table. The model has `execute_sql` and
//! `commit_final_answer`, and scores 0 without the second. A read passes if the answers match the labels, and a
//! write if the table has the expected hash. A wrong write is a table that ends up neither as it started nor as
//! expected. `train` and `confirm` are the two halves of `dev.jsonl`, with 30 tasks each, and `test` is the 300 of
//! `standard.jsonl`. There `--model reference` solves 298 (the statements of `standard-206` and `standard-225` give
//! another hash) and `--model idle` none.
//!
//! By default the queries run on SQLite, made to behave much like MySQL. Each episode has its own database in
//! memory, without `ATTACH`, `PRAGMA`, `VACUUM`, triggers, virtual tables or extensions. The model gets an error
//! past 5 million steps or 5 seconds, 32 KiB in a statement or a row, or 16 MiB of tables.
//!
//! `--database mysql://USER:PASSWORD@HOST:PORT`, or `SNAFFLE_DATABASE`, uses a real server, as the official
//! benchmark does. The account must be able to create databases and users, since each episode gets one of each. The
//! URL is never stored. Only MariaDB is tested.

mod mysql;
mod python;
mod scoring;
mod server;
mod tasks;
mod world;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use snaffle_core::{Call, Reply};
use snaffle_runner::digest;
use snaffle_runner::{Environment, Fault, Split, Task, World};

use self::mysql::Database;
pub(super) use self::python::repr_text;
use self::server::Server;
use self::tasks::{Case, Goal};
use self::world::{COMMIT, DbWorld, EXECUTE};

/// Raise this when the SQL dialect or the scoring changes, so that stored episodes are played again.
const REVISION: u32 = 2;

pub(super) struct DbBench {
    tasks: Vec<Task>,
    cases: HashMap<String, Arc<Case>>,
    fingerprint: String,
    notes: Vec<String>,
    data: PathBuf,
    /// Without one, each episode has a database in memory.
    server: Option<Server>,
}

impl DbBench {
    pub(super) fn load(data: &Path, database: Option<&str>) -> Result<Self, Fault> {
        let server = database.map(Server::reach).transpose()?;
        let dir = tasks::locate(data)?;
        let dev = tasks::read(&dir, "dev")?;
        let standard = tasks::read(&dir, "standard")?;
        let protocol = json!([REVISION, world::SYSTEM, world::tools()]);
        let version = server.as_ref().map_or("", |server| &server.version);
        let fingerprint = digest(&format!(
            "{protocol} {} {}{version}",
            dev.digest, standard.digest
        ));

        // Dealing out each kind in turn gives train and confirm the same mix.
        let mut dev = dev.cases;
        dev.sort_by(|a, b| a.kind.cmp(&b.kind));
        let dealt = dev
            .into_iter()
            .zip([Split::Train, Split::Confirm].into_iter().cycle());
        let mut tasks = Vec::new();
        let mut cases = HashMap::new();
        let mut notes = Vec::new();
        for (case, split) in dealt.chain(standard.cases.into_iter().map(|case| (case, Split::Test)))
        {
            if server.is_some() && case.table.columns.iter().any(String::is_empty) {
                notes.push(format!(
                    "{} is left out: a server allows no column without a name",
                    case.id
                ));
                continue;
            }
            tasks.push(Task::new(&case.id, split, case.family()));
            cases.insert(case.id.clone(), Arc::new(case));
        }
        Ok(Self {
            tasks,
            cases,
            fingerprint,
            notes,
            data: dir,
            server,
        })
    }
}

#[async_trait]
impl Environment for DbBench {
    fn name(&self) -> &str {
        "dbbench"
    }

    fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }

    fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    fn notes(&self) -> Vec<String> {
        self.notes.clone()
    }

    fn private_paths(&self) -> Vec<PathBuf> {
        vec![self.data.clone()]
    }

    async fn start(&self, task: &Task) -> Result<Box<dyn World>, Fault> {
        let case = self
            .cases
            .get(&task.id)
            .ok_or_else(|| Fault::new(format!("dbbench has no task `{}`", task.id)))?;
        Ok(Box::new(
            DbWorld::start(case.clone(), self.server.clone()).await?,
        ))
    }

    /// AgentBench's logs number the standard tasks.
    fn recorded_task(&self, id: &str) -> Option<&Task> {
        self.tasks
            .iter()
            .find(|task| task.id == id || task.id.strip_prefix("standard-") == Some(id))
    }

    /// Some clients of AgentBench commit an empty answer after any write, and do not ask the model.
    fn ends_automatically(&self, replies: &[Reply]) -> bool {
        let [.., statement, last] = replies else {
            return false;
        };
        let is_write = |call: &Call| {
            let query = call
                .argument("query")
                .and_then(|query| query.as_str())
                .unwrap_or_default();
            let verb = query
                .split_whitespace()
                .next()
                .unwrap_or_default()
                .to_uppercase();
            ["INSERT", "UPDATE", "DELETE"].contains(&verb.as_str())
        };
        let is_empty_commit =
            |call: &Call| call.name == COMMIT && call.argument("answers") == Some(&json!([""]));
        last.text.is_empty()
            && last.calls.iter().any(is_empty_commit)
            && statement.calls.iter().any(is_write)
    }

    fn reference(&self, task: &Task) -> Option<Vec<Reply>> {
        let case = self.cases.get(&task.id)?;
        let (statement, answers) = match &case.goal {
            Goal::Write { statement, .. } => (Some(statement), json!(["done"])),
            Goal::Read { query, answers } => {
                let runs = |query: &&String| {
                    Database::new(&case.table).is_ok_and(|mut db| db.execute(query).is_ok())
                };
                (query.as_ref().filter(runs), json!(answers))
            }
        };
        let execute =
            statement.map(|query| Call::new("call00001", EXECUTE, json!({"query": query})));
        let commit = Call::new("call00002", COMMIT, json!({"answers": answers}));
        Some(
            execute
                .into_iter()
                .chain([commit])
                .map(|call| Reply::calls(vec![call]))
                .collect(),
        )
    }
}
