//! Evolving a harness: search leniently on `train`, certify strictly on `confirm`, measure once on `test`.
//!
//! A [`Proposer`] sees [`Evidence`] from training tasks and nothing else. It never judges its own edits.

mod diagnosis;
mod episode;
mod evolution;
mod gate;
mod miner;
mod proposer;
mod provenance;
mod replay;
mod search;
mod solutions;

pub use diagnosis::{Cause, Diagnosis, diagnose};
pub use episode::{Episode, Exchange};
pub use evolution::{Evolution, Notice};
pub use gate::{Certificate, Paired, Side, Verdict, e_value};
pub use miner::Miner;
pub use proposer::{Edit, Evidence, Origin, Proposer};
pub use search::{Search, Trial};
