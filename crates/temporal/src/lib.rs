//! Plays Snaffle's episodes on many machines, through Temporal.
//!
//! Each episode is one workflow with one activity, so no history grows with the run. The coordinator keeps the
//! order of the tasks, the statistics and the only store that counts.
//!
//! | What happens | Result |
//! |---|---|
//! | the model fails the task | that is the result; it is never played again |
//! | a fault of the machinery | three tries, then an error that the next run retries |
//! | a worker dies | after 15 seconds without a heartbeat, another takes its episodes; 10 attempts at most |
//! | a worker is asked to stop | its episodes get 10 seconds, and then go to another |
//! | the server is down | everyone waits for it |
//! | the command is killed | the same command resumes, and joins the episodes that are still running |
//! | Ctrl-C | its episodes are cancelled |
//!
//! A thousand workers with 8 episodes each, at a minute an episode, finish 133 a second. At the costs that
//! `tools/worker_cost.py` measures, that takes 13 cores of a production Temporal server, and 1.5 for the command,
//! whose store has one writer. The model's server is the likeliest limit. `evolve` tries one edit at a time, so
//! only `run` and `compare` fill many workers.

mod connection;
mod coordinator;
mod parcel;
mod worker;
mod workflows;

pub use connection::Queue;
pub use coordinator::cancel_unfinished;
pub use worker::work;
