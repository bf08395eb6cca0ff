//! Opening a store, and sharing it.

use std::fs::OpenOptions;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode};

use crate::{Error, schema};

pub(crate) const FILE_NAME: &str = "snaffle.db";
/// What Snaffle writes in a store's folder, as git's patterns.
const OWN_FILES: [&str; 6] = [
    "/snaffle.db*",
    "/agent-hooks/",
    "/proxies.lock",
    "/proxy.log",
    "/report.html",
    "/handbooks/",
];
/// Everything that Snaffle may write to in a store's folder.
pub const FILE_NAMES: [&str; 10] = [
    FILE_NAME,
    "snaffle.db-wal",
    "snaffle.db-shm",
    "snaffle.db-erasures",
    ".gitignore",
    "proxies.lock",
    "proxy.log",
    "report.html",
    "handbooks",
    "agent-hooks",
];
pub(crate) const LOCK_WAIT: Duration = Duration::from_secs(30);

/// A handle on a store. Clones share one connection.
#[derive(Clone, Debug)]
pub struct Store {
    dir: PathBuf,
    connection: Arc<Mutex<Connection>>,
}

impl Store {
    /// Opens the store in `dir`, making it if need be.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_by(dir.as_ref(), connect)
    }

    /// Opens a store that is there, for reading. That needs no right to write, and leaves an older format as it is.
    pub fn open_to_read(dir: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_by(dir.as_ref(), crate::read_only::connect)
    }

    fn open_by(dir: &Path, connect: fn(&Path) -> Result<Connection, Error>) -> Result<Self, Error> {
        let dir = dir.to_owned();
        match connect(&dir) {
            Ok(connection) => Ok(Self {
                dir,
                connection: Arc::new(Mutex::new(connection)),
            }),
            Err(Error::Database(cause)) => Err(Error::Open { dir, cause }),
            Err(error) => Err(error),
        }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub(crate) fn connection(&self) -> MutexGuard<'_, Connection> {
        // A panic rolls its transaction back, so the connection stays sound.
        self.connection
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

fn connect(dir: &Path) -> Result<Connection, Error> {
    create_privately(dir).map_err(|cause| Error::Open {
        dir: dir.to_owned(),
        cause: cause.to_string(),
    })?;
    let mut connection = Connection::open(dir.join(FILE_NAME))?;
    connection.busy_timeout(LOCK_WAIT)?;
    enter_wal_mode(&connection)?;
    connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
    schema::migrate(&mut connection, dir)?;
    Ok(connection)
}

/// Transcripts hold whatever an agent saw, so only their owner may read them. SQLite gives its
/// side files the permissions of the database.
fn create_privately(dir: &Path) -> std::io::Result<()> {
    snaffle_system::create_private_folder(dir)?;
    keep_out_of_git(dir)?;
    // Never open an existing file here: closing it would drop this process's SQLite locks.
    match snaffle_system::private_file()
        .write(true)
        .create_new(true)
        .open(dir.join(FILE_NAME))
    {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

/// The user may name a folder that holds other things too, and those must not vanish from git.
fn keep_out_of_git(dir: &Path) -> std::io::Result<()> {
    let path = dir.join(".gitignore");
    let present = match std::fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
        bytes => String::from_utf8_lossy(&bytes?).into_owned(),
    };
    if present
        .lines()
        .any(|line| ["*", OWN_FILES[0]].contains(&line.trim()))
    {
        return Ok(());
    }
    let is_own_folder = dir.ends_with(".snaffle") || dir.read_dir()?.next().is_none();
    let patterns = if is_own_folder {
        "*".to_owned()
    } else {
        OWN_FILES.join("\n")
    };
    let gap = if present.is_empty() { "" } else { "\n" };
    let lines = format!("{gap}# Snaffle's store holds whatever its agents saw.\n{patterns}\n");
    OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)?
        .write_all(lines.as_bytes())
}

/// SQLite does not wait for the lock that this switch needs, so two first openers can collide.
fn enter_wal_mode(connection: &Connection) -> rusqlite::Result<()> {
    let started = Instant::now();
    loop {
        match connection.query_row("PRAGMA journal_mode = WAL", [], |_| Ok(())) {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && started.elapsed() < LOCK_WAIT =>
            {
                std::thread::sleep(Duration::from_millis(10));
            }
            result => return result,
        }
    }
}
