//! The command line, with one module for each command.

mod check;
mod demo;
mod evolve;
mod run;
mod serve;
mod wrap;

use clap::{Parser, Subcommand};

use crate::args::GlobalArgs;
use crate::exit::Status;

#[derive(Parser)]
#[command(name = "snaffle", version, about)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Watch a small model get better at unseen tasks, with no key or server
    Demo(demo::DemoArgs),
    /// Run a model on an environment's tasks, with or without a harness
    Run(run::RunArgs),
    /// Evolve a harness from a model's failures, and test whether it helps
    Evolve(evolve::EvolveArgs),
    /// Load a harness and report every problem in it
    Check(check::CheckArgs),
    /// Put a harness in front of a model's server, for any agent to use
    Serve(serve::ServeArgs),
    /// Run an agent with a harness between it and its model
    Wrap(wrap::WrapArgs),
}

impl Cli {
    pub fn handles_signals(&self) -> bool {
        matches!(self.command, Command::Serve(_) | Command::Wrap(_))
    }
    pub async fn execute(self) -> anyhow::Result<Status> {
        match self.command {
            Command::Run(args) => run::execute(args, &self.global).await,
            Command::Demo(args) => demo::execute(args, &self.global).await,
            Command::Evolve(args) => evolve::execute(args, &self.global).await,
            Command::Serve(args) => serve::execute(args, &self.global).await,
            Command::Wrap(args) => wrap::execute(args, &self.global).await,
            Command::Check(args) => check::execute(&args, &self.global),
        }
    }
}
