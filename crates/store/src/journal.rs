//! Episodes that come from outside the runner: a proxy's, written turn by turn, and imported ones.

use std::time::Duration;

use rusqlite::{OptionalExtension, TransactionBehavior, params};
use serde_json::Value;
use snaffle_core::Event;

use crate::{EpisodeId, Error, Store};

/// A hash of a client's history.
pub type Mark = [u8; 16];

/// A new episode, or more of a known one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Record {
    /// Tells it from every other episode. An import's is a hash of its content.
    pub name: String,
    pub is_import: bool,
    pub task: Option<Value>,
    pub model: String,
    /// A harness's version.
    pub harness: String,
    /// A hash of the client's own name for its session.
    pub session: Option<String>,
    pub reward: Option<f64>,
    pub details: Value,
    /// The position of the first of `events`.
    pub first: usize,
    pub events: Vec<Event>,
    /// The histories that lead to the end of `events`.
    pub marks: Vec<Mark>,
}

impl Store {
    /// Saves all of the records or none, and counts the episodes that are new.
    pub fn write_records(&self, records: &[Record]) -> Result<usize, Error> {
        let mut connection = self.connection();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut added = 0;
        for record in records {
            let Record { name, model, harness, session, reward, .. } = record;
            let (source, status) = if record.is_import { ("import", "finished") } else { ("proxy", "open") };
            let (task, details) = (record.task.as_ref().map(Value::to_string), record.details.to_string());
            let mut update = transaction.prepare_cached(
                "UPDATE episodes SET details = ?, ended = unixepoch() WHERE key = ? AND source != 'runner' RETURNING id",
            )?;
            let id: i64 = match update.query_row([&details, name], |row| row.get(0)).optional()? {
                Some(id) => id,
                None => {
                    let mut insert = transaction.prepare_cached(
                        "INSERT INTO episodes (source, status, key, task, model, harness, session, reward, details, ended)
                         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, unixepoch())",
                    )?;
                    added += 1;
                    insert.insert(params![source, status, name, task, model, harness, session, reward, details])?
                }
            };
            let mut insert = transaction.prepare_cached("INSERT OR IGNORE INTO events VALUES (?, ?, ?)")?;
            for (position, event) in (record.first as i64..).zip(&record.events) {
                insert.execute(params![id, position, serde_json::to_string(event)?])?;
            }
            let mut insert = transaction.prepare_cached("INSERT OR REPLACE INTO journal VALUES (?, ?, ?)")?;
            for mark in &record.marks {
                insert.execute(params![mark, id, (record.first + record.events.len()) as i64])?;
            }
        }
        transaction.commit()?;
        Ok(added)
    }

    /// The episode that a history leads to, and how many of its events had happened by then.
    pub fn follow_mark(&self, mark: &Mark) -> Result<Option<(EpisodeId, usize)>, Error> {
        let connection = self.connection();
        let mut select = connection.prepare_cached("SELECT episode, position FROM journal WHERE mark = ?")?;
        Ok(select.query_row([mark], |row| Ok((EpisodeId(row.get(0)?), row.get::<_, u32>(1)? as usize))).optional()?)
    }

    /// Gives a reward to the proxy's episode of this name, or to all of this session's. Returns how many there were.
    pub fn reward_proxied(&self, name: Option<&str>, session: Option<&str>, reward: f64) -> Result<usize, Error> {
        let sql =
            "UPDATE episodes SET reward = ?, status = 'finished' WHERE (key = ? OR session = ?) AND source = 'proxy'";
        Ok(self.connection().execute(sql, params![reward, name, session])?)
    }

    /// Erases the proxy's episodes that have been idle for longer than `age`, and counts them.
    pub fn forget_proxied(&self, age: Duration) -> Result<usize, Error> {
        let mut connection = self.connection();
        connection.execute_batch("PRAGMA secure_delete = ON")?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let now: i64 = transaction.query_row("SELECT unixepoch()", [], |row| row.get(0))?;
        let cutoff = now.saturating_sub(age.as_secs().try_into().unwrap_or(i64::MAX));
        let old = "SELECT id FROM episodes WHERE source = 'proxy' AND ended <= ?";
        for table in ["journal", "events"] {
            transaction.execute(&format!("DELETE FROM {table} WHERE episode IN ({old})"), [cutoff])?;
        }
        let erased = transaction.execute(&format!("DELETE FROM episodes WHERE id IN ({old})"), [cutoff])?;
        transaction.commit()?;
        Ok(erased)
    }
}
