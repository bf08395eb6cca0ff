//! Erasing episodes. Nothing here runs unless the store's owner has asked for it.

use std::io::Write;
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use sha2::{Digest, Sha256};

use crate::{EpisodeId, Error, Selection, Store};

const DAY: Duration = Duration::from_secs(24 * 3600);
/// Grows by a byte at each erasure, so that a running proxy learns of one without a query.
const ERASURES_FILE: &str = "snaffle.db-erasures";

/// What the store keeps in place of a client's name for its session.
pub fn session_hash(session: &str) -> String {
    format!("{:.32x}", Sha256::digest(session))
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Forgotten {
    pub episodes: usize,
    /// Episodes that stay, and that have their first turns in common with one that is gone.
    pub relatives: Vec<EpisodeId>,
}

impl Store {
    /// For how many days the proxy's idle episodes are kept, if not for good.
    pub fn retention_days(&self) -> Result<Option<u32>, Error> {
        let sql = "SELECT value FROM settings WHERE name = 'retention_days'";
        let days: Option<u32> = self
            .connection()
            .query_row(sql, [], |row| row.get(0))
            .optional()?;
        Ok(days.filter(|days| *days > 0))
    }

    /// With 0, they are kept for good.
    pub fn set_retention_days(&self, days: u32) -> Result<(), Error> {
        self.connection().execute(
            "INSERT OR REPLACE INTO settings VALUES ('retention_days', ?)",
            [days],
        )?;
        Ok(())
    }

    /// Erases the proxy's episodes that are past this store's retention, if it has one.
    pub fn forget_expired(&self) -> Result<Forgotten, Error> {
        let Some(days) = self.retention_days()? else {
            return Ok(Forgotten::default());
        };
        self.forget(&Selection {
            source: Some("proxy".into()),
            idle_for: Some(DAY * days),
            ..Selection::default()
        })
    }

    /// A number that changes whenever episodes are erased. It costs one look at a file's length.
    pub fn erasures(&self) -> u64 {
        self.dir()
            .join(ERASURES_FILE)
            .metadata()
            .map_or(0, |file| file.len())
    }

    fn count_erasure(&self) -> Result<(), Error> {
        let file = snaffle_system::private_file()
            .create(true)
            .append(true)
            .open(self.dir().join(ERASURES_FILE));
        file.and_then(|mut file| file.write_all(b".")).map_err(|cause| {
            Error::Database(format!(
                "the episodes are erased, but a running proxy keeps them until it restarts: {cause}"
            ))
        })
    }

    /// Erases the selected episodes, and overwrites their bytes on the disk.
    pub fn forget(&self, selection: &Selection) -> Result<Forgotten, Error> {
        let doomed: Vec<EpisodeId> = self
            .episodes(selection)
            .map(|listed| Ok(listed?.id))
            .collect::<Result<_, Error>>()?;
        if doomed.is_empty() {
            return Ok(Forgotten::default());
        }
        let mut connection = self.connection();
        connection.execute_batch("PRAGMA secure_delete = ON")?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut relatives = Vec::new();
        // Forks first, so that nothing is handed down to an episode that is about to go.
        for episode in doomed.iter().rev() {
            relatives.extend(erase(&transaction, *episode)?);
        }
        transaction.execute_batch(
            "DELETE FROM turns WHERE episode NOT IN (SELECT id FROM episodes);
             DELETE FROM marks WHERE turn IS NOT NULL AND turn NOT IN (SELECT name FROM turns);
             DELETE FROM shadow_firings WHERE episode NOT IN (SELECT key FROM episodes WHERE key IS NOT NULL);
             DELETE FROM contents WHERE id NOT IN (
                 SELECT content FROM events WHERE content IS NOT NULL
                 UNION SELECT tools FROM events WHERE tools IS NOT NULL
             );",
        )?;
        transaction.commit()?;
        let counted = self.count_erasure();
        // The write-ahead log still has the old pages.
        connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        counted?;
        relatives.retain(|relative| {
            doomed
                .binary_search_by_key(&relative.0, |episode| episode.0)
                .is_err()
        });
        relatives.sort_by_key(|relative| relative.0);
        relatives.dedup();
        Ok(Forgotten {
            episodes: doomed.len(),
            relatives,
        })
    }
}

/// Gives its forks their own copy of what they inherit from it. Returns those, and its parent.
pub(crate) fn erase(connection: &Connection, episode: EpisodeId) -> Result<Vec<EpisodeId>, Error> {
    let sql = "SELECT parent, inherited FROM episodes WHERE id = ?";
    let origin = connection
        .query_row(sql, [episode.0], |row| Ok((row.get(0)?, row.get(1)?)))
        .optional()?;
    let Some((parent, inherited)): Option<(Option<i64>, i64)> = origin else {
        return Ok(Vec::new());
    };
    connection.execute(
        "INSERT INTO events SELECT fork.id, position, event, content, tools
         FROM episodes AS fork JOIN events ON episode = ?1 AND position < fork.inherited WHERE fork.parent = ?1",
        [episode.0],
    )?;
    let mut hand_down = connection.prepare_cached(
        "UPDATE episodes SET parent = ?, inherited = min(inherited, ?) WHERE parent = ? RETURNING id",
    )?;
    let forks = hand_down.query_map(params![parent, inherited, episode.0], |row| row.get(0))?;
    let mut relatives: Vec<i64> = forks.collect::<Result<_, _>>()?;
    relatives.extend(parent);
    connection.execute("DELETE FROM events WHERE episode = ?", [episode.0])?;
    connection.execute("DELETE FROM imports WHERE episode = ?", [episode.0])?;
    connection.execute(
        "DELETE FROM imported_replies WHERE episode = ?",
        [episode.0],
    )?;
    connection.execute("DELETE FROM run_episodes WHERE episode = ?", [episode.0])?;
    connection.execute("DELETE FROM episodes WHERE id = ?", [episode.0])?;
    Ok(relatives.into_iter().map(EpisodeId).collect())
}
