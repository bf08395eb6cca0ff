//! Playing episodes: tasks and environments, suites and adapters, and the runner that schedules and keeps them.

mod adapter;
mod combined;
mod environment;
mod loading;
mod model_routes;
mod outcome;
pub mod peer;
pub mod process;
mod runner;
mod sample;
pub mod sandbox;
mod suite;
mod text_file;

pub use adapter::Adapter;
pub use combined::combine;
pub use environment::{
    Agent, AgentEnd, AgentError, Briefing, Environment, Feedback, Score, Split, Task, User, World,
};
pub use loading::{EnvironmentLoader, EnvironmentOptions, load_own_environment};
pub use model_routes::{Destination, ModelRoutes};
pub use outcome::{Ending, Outcome, Tally};
pub use process::{Finished, kill_process_trees, run_command};
pub use runner::{
    Account, Cast, Described, Estimate, Job, ModelSpecs, Models, Played, Rescored, Reuse, Runner,
    Simulator, Worker, Workers, play_reference, play_replies,
};
pub use sample::sample;
pub use snaffle_model::{Fault, ModelError, cache_folder, digest, variable};
pub use suite::proxy_variables;
pub use text_file::read_text;
