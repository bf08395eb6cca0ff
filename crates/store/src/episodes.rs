//! Runs, their episodes, and the events of each.

use rusqlite::{OptionalExtension, TransactionBehavior, params};
use serde_json::Value;
use snaffle_core::{Event, Transcript};

use crate::{Error, Store, events};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct RunId(pub i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct EpisodeId(pub i64);

/// Where an episode comes from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Source {
    /// `key` covers everything that decides the outcome, so that a finished episode can be reused.
    Runner {
        key: String,
        task: Value,
    },
    Proxy,
    Import,
}

/// How an episode ended.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Conclusion {
    /// The machinery failed. Such an episode is kept, but never reused.
    pub is_error: bool,
    pub reward: Option<f64>,
    /// Whatever else its source records.
    pub details: Value,
}

impl Conclusion {
    pub fn finished(reward: Option<f64>, details: Value) -> Self {
        Self {
            is_error: false,
            reward,
            details,
        }
    }

    pub fn error(details: Value) -> Self {
        Self {
            is_error: true,
            reward: None,
            details,
        }
    }
}

/// An episode as it was saved.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StoredEpisode {
    pub id: EpisodeId,
    pub transcript: Transcript,
    pub reward: Option<f64>,
    /// Null until the episode is concluded.
    pub details: Value,
}

impl Store {
    pub fn begin_run(&self, label: &str, settings: &Value) -> Result<RunId, Error> {
        let connection = self.connection();
        connection.execute(
            "INSERT INTO runs (label, settings) VALUES (?, ?)",
            params![label, settings.to_string()],
        )?;
        Ok(RunId(connection.last_insert_rowid()))
    }

    /// `harness` is a harness's version.
    pub fn begin_episode(
        &self,
        source: &Source,
        model: &str,
        harness: &str,
    ) -> Result<EpisodeId, Error> {
        let (source, key, task) = match source {
            Source::Runner { key, task } => ("runner", Some(key), Some(task.to_string())),
            Source::Proxy => ("proxy", None, None),
            Source::Import => ("import", None, None),
        };
        let connection = self.connection();
        connection.execute(
            "INSERT INTO episodes (source, key, task, model, harness) VALUES (?, ?, ?, ?, ?)",
            params![source, key, task, model, harness],
        )?;
        Ok(EpisodeId(connection.last_insert_rowid()))
    }

    pub fn add_to_run(&self, run: RunId, episode: EpisodeId) -> Result<(), Error> {
        self.connection().execute(
            "INSERT OR IGNORE INTO run_episodes VALUES (?, ?)",
            [run.0, episode.0],
        )?;
        Ok(())
    }

    /// Saves all of `events` or none.
    pub fn append_events(&self, episode: EpisodeId, events: &[Event]) -> Result<(), Error> {
        let mut connection = self.connection();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        events::append(&transaction, episode, events)?;
        Ok(transaction.commit()?)
    }

    pub fn conclude_episode(
        &self,
        episode: EpisodeId,
        conclusion: &Conclusion,
    ) -> Result<(), Error> {
        let status = if conclusion.is_error {
            "error"
        } else {
            "finished"
        };
        self.connection().execute(
            "UPDATE episodes SET status = ?, reward = coalesce(?, reward), details = ?, ended = unixepoch()
             WHERE id = ?",
            params![status, conclusion.reward, conclusion.details.to_string(), episode.0],
        )?;
        Ok(())
    }

    /// Records a reward that is known only later. It ends an open episode.
    pub fn set_reward(&self, episode: EpisodeId, reward: f64) -> Result<(), Error> {
        let sql = "UPDATE episodes SET reward = ?, status = iif(status = 'open', 'finished', status) WHERE id = ?";
        self.connection().execute(sql, params![reward, episode.0])?;
        Ok(())
    }

    /// Sets one field of an episode's details.
    pub fn set_detail(&self, episode: EpisodeId, field: &str, value: &Value) -> Result<(), Error> {
        let sql = "UPDATE episodes SET details = json_set(coalesce(details, '{}'), '$.' || ?, json(?)) WHERE id = ?";
        self.connection()
            .execute(sql, params![field, value.to_string(), episode.0])?;
        Ok(())
    }

    /// The newest episode with this key that ran to its end without a fault.
    pub fn finished_episode(&self, key: &str) -> Result<Option<StoredEpisode>, Error> {
        let sql = "SELECT id FROM episodes WHERE key = ? AND status = 'finished' ORDER BY id DESC LIMIT 1";
        let id = self
            .connection()
            .query_row(sql, [key], |row| row.get(0))
            .optional()?;
        id.map(|id| self.episode(EpisodeId(id))).transpose()
    }

    pub fn episode(&self, id: EpisodeId) -> Result<StoredEpisode, Error> {
        let mut connection = self.connection();
        // One snapshot, since another process may be moving a parent's events to its forks.
        let transaction = connection.transaction()?;
        let (reward, details): (_, String) = transaction.query_row(
            "SELECT reward, coalesce(details, 'null') FROM episodes WHERE id = ?",
            [id.0],
            |row| Ok((row.get(0)?, row.get(1)?)),
        )?;
        let events = events::read(&transaction, id)?;
        Ok(StoredEpisode {
            id,
            transcript: events.into(),
            reward,
            details: serde_json::from_str(&details)?,
        })
    }
}
