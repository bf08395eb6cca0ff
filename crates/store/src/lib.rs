//! Snaffle's SQLite store of runs, episodes, cached replies and harness versions.
//!
//! Every method blocks, and commits before it returns. Several processes may share one store.

mod connection;
mod episodes;
mod error;
mod harnesses;
mod journal;
mod ledger;
mod listing;
mod replies;
mod schema;

pub use connection::Store;
pub use episodes::{Conclusion, EpisodeId, RunId, Source, StoredEpisode};
pub use error::Error;
pub use journal::{Mark, Record};
pub use listing::{Listed, Selection, StoredRun};
