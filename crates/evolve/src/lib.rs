//! Evolving a harness: search leniently on `train`, certify strictly on `confirm`, measure once on `test`.
//!
//! A [`Proposer`] sees [`Evidence`] from training tasks and nothing else. It never judges its own edits.

mod audit;
mod compare;
mod corrections;
mod diagnosis;
mod episode;
mod evolution;
mod gate;
mod guide;
mod history;
mod looking;
mod masking;
mod miner;
mod plan;
mod proposer;
mod provenance;
mod recovery;
mod replace;
mod replay;
mod savings;
mod search;
mod searched;
mod solutions;
mod source;
pub mod statistics;
mod suggest;
mod written;

pub use audit::Audit;
pub use compare::{
    Adherence, Arm, Cell, Comparison, Contender, Failure, Findings, Role, Stratum, switch_off,
};
pub use diagnosis::{
    Cause, Diagnosis, Example, Group, Grouping, Judge, Label, Report, ScorerNotes, Waste, diagnose,
    group_failures,
};
pub use episode::{Episode, Exchange};
pub use evolution::{Evolution, Measure, Notice, Objective};
pub use gate::{Certificate, DEFAULT_HARM_WEIGHT, Doubt, Paired, Side, Verdict};
pub use history::{diff, evolutions};
pub use miner::Miner;
pub use plan::Plan;
pub use proposer::{Edit, Evidence, Origin, Proposer};
pub use recovery::Recovery;
pub use replace::{Replaced, harness_in, replace_file, replace_harness, replaced_harnesses};
pub use replay::{Replayed, replay};
pub use savings::{Bill, Fit, Recording};
pub use search::{Search, Trial, Workbench};
pub use suggest::{Flagged, Suggestion, Suggestions, suggest};
pub use written::{CommandProposer, ModelProposer, Reach};
