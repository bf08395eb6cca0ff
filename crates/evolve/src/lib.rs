//! Evolving a harness: search leniently on `train`, certify strictly on `confirm`, measure once on `test`.
//!
//! A [`Proposer`] sees [`Evidence`] from training tasks and nothing else. It never judges its own edits.

mod audit;
mod compare;
mod diagnosis;
mod episode;
mod evolution;
mod gate;
mod guide;
mod history;
mod miner;
mod proposer;
mod provenance;
mod replay;
mod savings;
mod search;
mod solutions;
mod source;
pub mod statistics;
mod written;

pub use audit::Audit;
pub use compare::{Adherence, Arm, Cell, Comparison, Findings, Role, Stratum, switch_off};
pub use diagnosis::{Cause, Diagnosis, Example, Group, Grouping, diagnose, group_failures};
pub use episode::{Episode, Exchange};
pub use evolution::{Evolution, Notice, Objective, Plan};
pub use gate::{Certificate, Paired, Side, Verdict, e_value};
pub use history::{diff, evolutions};
pub use miner::Miner;
pub use proposer::{Edit, Evidence, Origin, Proposer};
pub use replay::{Replayed, replay};
pub use savings::{Bill, bill};
pub use search::{Search, Trial};
pub use written::{CommandProposer, ModelProposer};
