//! Snaffle's SQLite store of runs, episodes, cached replies and harness versions.
//!
//! Every method blocks, and commits before it returns. Several processes may share one store.

mod canaries;
mod canary_history;
mod connection;
mod episodes;
mod error;
mod events;
mod forgetting;
mod harnesses;
mod imports;
mod journal;
mod ledger;
mod listing;
mod presence;
mod read_only;
mod replies;
mod schema;
mod shadows;

pub use canaries::{Assignment, Canary, CanaryId, CanaryState};
pub use canary_history::CanarySession;
pub use connection::{FILE_NAMES, Store};
pub use episodes::{Conclusion, EpisodeId, RunId, Source, StoredEpisode};
pub use error::Error;
pub use forgetting::{Forgotten, session_hash};
pub use imports::{Record, Written};
pub use journal::{Corrections, Mark, Turn, TurnEnd, TurnName};
pub use listing::{Listed, Selection, StoredRun};
pub use presence::Presence;
pub use replies::CachedReply;
pub use shadows::ShadowCounts;
