//! The tables, and how an older store catches up with them.

use std::path::Path;

use rusqlite::{Connection, TransactionBehavior};

use crate::Error;

/// A store of format N has had the first N of these. Append; never edit a released one.
const MIGRATIONS: &[&str] = &[
    "
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY,
        label TEXT NOT NULL,
        settings TEXT NOT NULL,
        started INTEGER NOT NULL DEFAULT (unixepoch())
    );
    -- An episode from a proxy or an import has no key or task, and its reward may come late or never.
    CREATE TABLE episodes (
        id INTEGER PRIMARY KEY,
        source TEXT NOT NULL,
        key TEXT,
        task TEXT,
        model TEXT NOT NULL,
        harness TEXT NOT NULL,
        status TEXT NOT NULL DEFAULT 'open' CHECK (status IN ('open', 'finished', 'error')),
        reward REAL,
        details TEXT,
        started INTEGER NOT NULL DEFAULT (unixepoch()),
        ended INTEGER
    );
    CREATE INDEX episodes_by_key ON episodes (key, status);
    -- A reused episode belongs to several runs.
    CREATE TABLE run_episodes (
        run INTEGER NOT NULL REFERENCES runs,
        episode INTEGER NOT NULL REFERENCES episodes,
        PRIMARY KEY (run, episode)
    ) WITHOUT ROWID;
    CREATE TABLE events (
        episode INTEGER NOT NULL REFERENCES episodes,
        position INTEGER NOT NULL,
        event TEXT NOT NULL,
        PRIMARY KEY (episode, position)
    );
    CREATE TABLE replies (key TEXT PRIMARY KEY, reply TEXT NOT NULL);
    CREATE TABLE harnesses (version TEXT PRIMARY KEY, files TEXT NOT NULL);
    CREATE TABLE ledger (id INTEGER PRIMARY KEY, key TEXT NOT NULL, entry TEXT NOT NULL);
    CREATE INDEX ledger_by_key ON ledger (key);
",
    "
    ALTER TABLE episodes ADD COLUMN session TEXT;
    CREATE UNIQUE INDEX episodes_by_name ON episodes (key) WHERE source != 'runner';
    CREATE INDEX episodes_by_session ON episodes (session) WHERE session IS NOT NULL;
    CREATE INDEX runs_by_episode ON run_episodes (episode);
    -- Where a client's history leads: an episode, and how many of its events had happened.
    CREATE TABLE journal (
        mark BLOB PRIMARY KEY,
        episode INTEGER NOT NULL REFERENCES episodes,
        position INTEGER NOT NULL
    ) WITHOUT ROWID;
    CREATE INDEX journal_by_episode ON journal (episode);
",
];

pub(crate) fn migrate(connection: &mut Connection, dir: &Path) -> Result<(), Error> {
    let known = MIGRATIONS.len() as u32;
    // Holding the write lock from the start keeps two processes from both migrating.
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let found: u32 = transaction.query_row("PRAGMA user_version", [], |row| row.get(0))?;
    if found > known {
        return Err(Error::TooNew { dir: dir.to_owned(), found, known });
    }
    for (done, migration) in MIGRATIONS.iter().enumerate().skip(found as usize) {
        transaction.execute_batch(migration)?;
        transaction.execute_batch(&format!("PRAGMA user_version = {}", done + 1))?;
    }
    Ok(transaction.commit()?)
}
