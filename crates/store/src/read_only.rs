//! Reading a store that may not be written to: a backup, a mounted volume or another user's.

use std::fmt::Write;
use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use crate::connection::{FILE_NAME, LOCK_WAIT};
use crate::{Error, schema};

pub(crate) fn connect(dir: &Path) -> Result<Connection, Error> {
    let path = dir.join(FILE_NAME);
    if !path.exists() {
        return caught_up(Connection::open_in_memory()?, dir);
    }
    let connection = match open_shared(&path) {
        Ok(connection) => connection,
        // SQLite cannot make its side files here. With no log beside it, nobody is writing and the file is all there is.
        Err(_) if !has_log(dir) => open_unchanging(&path)?,
        Err(_) => open_with_private_index(&path)?,
    };
    if schema::is_current(&connection)? {
        connection.execute_batch("PRAGMA query_only = ON")?;
        return Ok(connection);
    }
    caught_up(private_copy(&connection)?, dir)
}

fn has_log(dir: &Path) -> bool {
    dir.join(format!("{FILE_NAME}-wal"))
        .metadata()
        .is_ok_and(|log| log.len() > 0)
}

/// SQLite falls back to reading if the file is protected. Where it may write, it tidies its side files away at the end.
fn open_shared(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.busy_timeout(LOCK_WAIT)?;
    connection.query_row("SELECT count(*) FROM sqlite_schema", [], |_| Ok(()))?;
    Ok(connection)
}

fn open_unchanging(path: &Path) -> rusqlite::Result<Connection> {
    open_with_option(path, "immutable=1")
}

/// For a copy that has the log of a killed writer and not its index. In this mode SQLite builds the index in memory.
fn open_with_private_index(path: &Path) -> rusqlite::Result<Connection> {
    let connection = open_with_option(path, "vfs=unix-none")?;
    connection.query_row("PRAGMA locking_mode = EXCLUSIVE", [], |_| Ok(()))?;
    Ok(connection)
}

fn open_with_option(path: &Path, option: &str) -> rusqlite::Result<Connection> {
    let mut uri = String::from("file:");
    for byte in path.as_os_str().as_encoded_bytes() {
        let _ = write!(uri, "%{byte:02x}");
    }
    Connection::open_with_flags(
        format!("{uri}?{option}"),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )
}

/// A copy in a temporary file, which SQLite deletes.
fn private_copy(original: &Connection) -> rusqlite::Result<Connection> {
    let mut copy = Connection::open("")?;
    rusqlite::backup::Backup::new(original, &mut copy)?.run_to_completion(
        i32::MAX,
        std::time::Duration::from_millis(50),
        None,
    )?;
    Ok(copy)
}

fn caught_up(mut connection: Connection, dir: &Path) -> Result<Connection, Error> {
    schema::migrate(&mut connection, dir)?;
    connection.execute_batch("PRAGMA query_only = ON")?;
    Ok(connection)
}
