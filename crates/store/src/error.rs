use std::path::PathBuf;

/// A failure to read or write the store.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot open the store in {}: {cause}", dir.display())]
    Open { dir: PathBuf, cause: String },
    #[error("the store in {} has format {found}, but this Snaffle reads up to format {known}", dir.display())]
    TooNew {
        dir: PathBuf,
        found: u32,
        known: u32,
    },
    #[error("the store failed: {0}")]
    Database(String),
    #[error("the store holds a record that cannot be read: {0}")]
    Record(String),
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Database(error.to_string())
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Record(error.to_string())
    }
}
