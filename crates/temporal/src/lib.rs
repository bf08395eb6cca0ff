//! Plays Snaffle's episodes on many machines, through Temporal.
//!
//! Each episode is one workflow with one activity, so no history grows with the run. The coordinator keeps the
//! order of the tasks, the statistics and the only store that counts.

mod connection;
mod coordinator;
mod parcel;
mod worker;
mod workflows;

pub use connection::Queue;
pub use coordinator::cancel_unfinished;
pub use worker::work;
