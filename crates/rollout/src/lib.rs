//! Snaffle's models, environments and episode runner.

mod digest;
mod environment;
mod envs;
mod fault;
mod harness_folder;
mod models;
mod outcome;
mod runner;
mod sample;

pub use environment::{Briefing, Environment, Feedback, Score, Split, Task, World};
pub use envs::{EnvironmentOptions, load_environment};
pub use fault::Fault;
pub use harness_folder::{HarnessError, check_harness_destination, load_harness, write_harness};
pub use models::{Model, ModelError, Request, Sampling, load_model};
pub use outcome::{Ending, Outcome, Tally};
pub use runner::{Reuse, Runner, play_reference};
pub use sample::sample;
