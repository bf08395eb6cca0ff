//! Snaffle's models, environments and episode runner.

mod cache;
mod digest;
mod download;
mod environment;
mod envs;
mod fault;
mod harness_folder;
mod models;
mod outcome;
mod peer;
mod process;
mod runner;
mod sample;
mod text_file;

pub use digest::digest;
pub use environment::{Agent, Briefing, Environment, Feedback, Score, Split, Task, User, World};
pub use envs::{EnvironmentOptions, combine, load_environment, proxy_variables};
pub use fault::Fault;
pub use harness_folder::{HarnessError, check_harness_destination, load_harness, read_harness_files, write_harness};
pub use models::{Model, ModelError, Request, Sampling, load_backend, load_model, load_upstream};
pub use outcome::{Ending, Outcome, Tally};
pub use process::{Finished, kill_process_trees, run_command};
pub use runner::{Cast, Job, Played, RemoteModel, Reuse, Runner, Worker, Workers, play_reference};
pub use sample::sample;
#[doc(hidden)]
pub use snaffle_local::{causes, variable};
pub use text_file::read_text;
