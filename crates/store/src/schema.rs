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
    "
    -- Large events and lists of tools, each kept once.
    CREATE TABLE contents (id INTEGER PRIMARY KEY, hash BLOB NOT NULL UNIQUE, json TEXT NOT NULL);
    -- With `content`, the event is there and `event` is empty. With `tools`, the event's list of tools is there.
    ALTER TABLE events ADD COLUMN content INTEGER;
    ALTER TABLE events ADD COLUMN tools INTEGER;
    -- A fork has rows only from position `inherited` on. The events before that are its parent's.
    ALTER TABLE episodes ADD COLUMN parent INTEGER;
    ALTER TABLE episodes ADD COLUMN inherited INTEGER NOT NULL DEFAULT 0;
    -- Some of its turns could not be written.
    ALTER TABLE episodes ADD COLUMN has_gap INTEGER NOT NULL DEFAULT 0;
    CREATE INDEX episodes_by_parent ON episodes (parent) WHERE parent IS NOT NULL;
    -- Format 2's marks could lead to another user's episode. They were only an index, and hold no content.
    DROP TABLE journal;
    -- A proxy's turn, and how many events its episode had once it was over.
    CREATE TABLE turns (name BLOB PRIMARY KEY, episode INTEGER NOT NULL, position INTEGER NOT NULL) WITHOUT ROWID;
    -- The turn that a client's history leads to. Null if several turns gave the same mark.
    CREATE TABLE marks (mark BLOB PRIMARY KEY, turn BLOB) WITHOUT ROWID;
    CREATE TABLE settings (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;
    -- Where an imported episode was read, and how far its log had got, so that it can be brought up to date.
    CREATE TABLE imports (episode INTEGER PRIMARY KEY, place TEXT NOT NULL, fingerprint TEXT NOT NULL, revision INTEGER NOT NULL);
    CREATE INDEX imports_by_place ON imports (place);
    CREATE INDEX imported_by_task ON episodes (task) WHERE source = 'import';
    -- The episode that a logged reply is counted in. Its copies in forks are only context.
    CREATE TABLE imported_replies (name TEXT PRIMARY KEY, episode INTEGER NOT NULL) WITHOUT ROWID;
    CREATE INDEX imported_replies_by_episode ON imported_replies (episode);
    -- A candidate harness on trial against the live one. `tally` is the proxy's own JSON.
    CREATE TABLE canaries (
        id INTEGER PRIMARY KEY,
        live TEXT NOT NULL,
        candidate TEXT NOT NULL,
        conditions TEXT NOT NULL,
        attempt INTEGER NOT NULL,
        state TEXT NOT NULL DEFAULT 'running' CHECK (state IN ('running', 'promoted', 'rolled_back')),
        tally TEXT,
        live_sessions INTEGER NOT NULL DEFAULT 0,
        candidate_sessions INTEGER NOT NULL DEFAULT 0,
        started INTEGER NOT NULL DEFAULT (unixepoch()),
        decided INTEGER,
        UNIQUE (live, candidate, conditions)
    );
    -- `member` is a hash of a session and its client's key, or else an episode's name. `share` is the chance that it had of the candidate.
    CREATE TABLE canary_sessions (
        member TEXT NOT NULL,
        canary INTEGER NOT NULL,
        is_candidate INTEGER NOT NULL,
        share REAL NOT NULL,
        is_scored INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (member, canary)
    ) WITHOUT ROWID;
    -- The rules of a harness in shadow that would have fired in an episode. An empty rule says that it was watched.
    CREATE TABLE shadow_firings (
        harness TEXT NOT NULL,
        episode TEXT NOT NULL,
        rule TEXT NOT NULL,
        PRIMARY KEY (harness, episode, rule)
    ) WITHOUT ROWID;
",
];

pub(crate) fn is_current(connection: &Connection) -> Result<bool, Error> {
    let found: u32 = connection.query_row("PRAGMA user_version", [], |row| row.get(0))?;
    Ok(found as usize == MIGRATIONS.len())
}

pub(crate) fn migrate(connection: &mut Connection, dir: &Path) -> Result<(), Error> {
    let known = MIGRATIONS.len() as u32;
    // Holding the write lock from the start keeps two processes from both migrating.
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let found: u32 = transaction.query_row("PRAGMA user_version", [], |row| row.get(0))?;
    if found > known {
        return Err(Error::TooNew {
            dir: dir.to_owned(),
            found,
            known,
        });
    }
    for (done, migration) in MIGRATIONS.iter().enumerate().skip(found as usize) {
        transaction.execute_batch(migration)?;
        transaction.execute_batch(&format!("PRAGMA user_version = {}", done + 1))?;
    }
    Ok(transaction.commit()?)
}
