//! Reading what a store holds, without its transcripts.

use std::time::Duration;

use rusqlite::{Row, params};
use serde::Serialize;
use serde_json::Value;

use crate::{EpisodeId, Error, RunId, Store};

/// Which episodes to list. The default is all.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// `runner`, `proxy` or `import`.
    pub source: Option<String>,
    pub model: Option<String>,
    pub run: Option<RunId>,
    pub episode: Option<EpisodeId>,
    /// The name that a proxy gave it.
    pub name: Option<String>,
    /// A client's name for its session, as [`session_hash`](crate::session_hash) gives it.
    pub session: Option<String>,
    /// Nothing has been added to it for at least this long.
    pub idle_for: Option<Duration>,
}

/// An episode without its events.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Listed {
    pub id: EpisodeId,
    pub source: String,
    pub name: Option<String>,
    pub task: Value,
    pub model: String,
    pub harness: String,
    /// `open`, `finished` or `error`.
    pub status: String,
    pub reward: Option<f64>,
    pub details: Value,
    /// Seconds since 1970.
    pub started: i64,
    pub ended: Option<i64>,
    /// The first run that it was part of.
    pub run: Option<RunId>,
    /// Some of its turns could not be written.
    pub has_gap: bool,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StoredRun {
    pub id: RunId,
    pub label: String,
    pub settings: Value,
    pub started: i64,
}

fn json(row: &Row, column: usize) -> rusqlite::Result<Value> {
    Ok(row
        .get::<_, Option<String>>(column)?
        .and_then(|text| serde_json::from_str(&text).ok())
        .unwrap_or_default())
}

impl Store {
    /// The selected episodes, oldest first, read a page at a time.
    pub fn episodes<'s>(
        &'s self,
        selection: &'s Selection,
    ) -> impl Iterator<Item = Result<Listed, Error>> + 's {
        let mut page = Vec::new().into_iter();
        let mut after = Some(0);
        std::iter::from_fn(move || {
            if page.len() == 0 {
                match self.page(selection, after.take()?) {
                    Ok(next) => {
                        (after, page) = (next.last().map(|listed| listed.id.0), next.into_iter())
                    }
                    Err(error) => return Some(Err(error)),
                }
            }
            page.next().map(Ok)
        })
    }

    fn page(&self, selection: &Selection, after: i64) -> Result<Vec<Listed>, Error> {
        let connection = self.connection();
        let mut select = connection.prepare_cached(
            "SELECT id, source, key, task, model, harness, status, reward, details, started, ended,
                    (SELECT min(run) FROM run_episodes WHERE episode = id), has_gap
             FROM episodes
             WHERE id > ?1 AND id <= ?2 AND source = coalesce(?3, source) AND model = coalesce(?4, model)
               AND (?5 IS NULL OR EXISTS (SELECT 1 FROM run_episodes WHERE run = ?5 AND episode = id))
               AND (?6 IS NULL OR key = ?6) AND (?7 IS NULL OR session = ?7)
               AND (?8 IS NULL OR coalesce(ended, started) <= unixepoch() - ?8)
             ORDER BY id LIMIT 500",
        )?;
        let (after, last) = selection
            .episode
            .map_or((after, i64::MAX), |only| (after.max(only.0 - 1), only.0));
        let listed = |row: &Row| {
            Ok(Listed {
                id: EpisodeId(row.get(0)?),
                source: row.get(1)?,
                name: row.get(2)?,
                task: json(row, 3)?,
                model: row.get(4)?,
                harness: row.get(5)?,
                status: row.get(6)?,
                reward: row.get(7)?,
                details: json(row, 8)?,
                started: row.get(9)?,
                ended: row.get(10)?,
                run: row.get::<_, Option<i64>>(11)?.map(RunId),
                has_gap: row.get(12)?,
            })
        };
        let run = selection.run.map(|run| run.0);
        let idle_seconds = selection
            .idle_for
            .map(|time| i64::try_from(time.as_secs()).unwrap_or(i64::MAX));
        let values = params![
            after,
            last,
            selection.source,
            selection.model,
            run,
            selection.name,
            selection.session,
            idle_seconds
        ];
        Ok(select
            .query_map(values, listed)?
            .collect::<Result<_, _>>()?)
    }

    pub fn runs(&self) -> Result<Vec<StoredRun>, Error> {
        let connection = self.connection();
        let mut select =
            connection.prepare("SELECT id, label, settings, started FROM runs ORDER BY id")?;
        let run = |row: &Row| {
            Ok(StoredRun {
                id: RunId(row.get(0)?),
                label: row.get(1)?,
                settings: json(row, 2)?,
                started: row.get(3)?,
            })
        };
        Ok(select.query_map([], run)?.collect::<Result<_, _>>()?)
    }

    /// What SQLite finds wrong with the file. A sound store gives nothing.
    pub fn faults(&self) -> Result<Vec<String>, Error> {
        let connection = self.connection();
        let mut check = connection.prepare("PRAGMA integrity_check")?;
        let lines: Vec<String> = check
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        Ok(lines.into_iter().filter(|line| line != "ok").collect())
    }
}
