//! The command line, with one module for each command.

mod certify;
mod check;
mod compare;
mod demo;
mod diagnose;
mod doctor;
pub mod evolve;
mod export;
mod forget;
mod handbook;
mod history;
mod hook;
mod import;
mod init;
mod replay;
mod report;
mod run;
mod serve;
mod trust;
mod worker;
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
    /// Test whether a harness that you wrote helps, on all of the tasks
    Certify(certify::CertifyArgs),
    /// Compare harnesses, models or versions of an agent, and fail if one is worse
    Compare(compare::CompareArgs),
    /// List every candidate that evolve tried, show its diff, or bring it back
    History(history::HistoryArgs),
    /// Read other tools' logs into the store
    Import(import::ImportArgs),
    /// Write stored episodes as ATIF, CSV or OpenTelemetry traces
    Export(export::ExportArgs),
    /// Erase stored episodes, by number, session or age
    Forget(forget::ForgetArgs),
    /// Rank the signs that set stored failures apart from successes
    Diagnose(diagnose::DiagnoseArgs),
    /// Show where a harness would have stepped into stored episodes, and what it would have saved
    Replay(replay::ReplayArgs),
    /// Map a harness's code by behaviour, and find the lines to change
    Handbook(handbook::HandbookArgs),
    /// Write the store as one HTML page
    Report(report::ReportArgs),
    /// Write a harness, a suite and a sample agent to start from
    Init(init::InitArgs),
    /// Let this folder's snaffle.toml name servers, programs and harnesses
    Trust(trust::TrustArgs),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Load a harness and report every problem in it
    Check(check::CheckArgs),
    /// Put a harness in front of a model's server, for any agent to use
    Serve(serve::ServeArgs),
    /// Probe a model's server, and say what Snaffle adapts to and what to change on it
    Doctor(doctor::DoctorArgs),
    /// Run an agent with a harness between it and its model
    Wrap(wrap::WrapArgs),
    /// Apply a harness through Claude Code's or Codex's own hooks, with no proxy
    Hook(hook::HookArgs),
    /// Play episodes for `run`, `evolve` and `compare` on other machines
    Worker(worker::WorkerArgs),
}

impl Cli {
    pub fn handles_signals(&self) -> bool {
        matches!(
            self.command,
            Command::Serve(_) | Command::Wrap(_) | Command::Worker(_)
        )
    }

    pub async fn execute(self) -> anyhow::Result<Status> {
        if self.global.verbose {
            crate::verbose::start();
        }
        match self.command {
            Command::Run(args) => run::execute(args, &self.global).await,
            Command::Demo(args) => demo::execute(args, &self.global).await,
            Command::Evolve(args) => evolve::execute(args, &self.global).await,
            Command::Certify(args) => certify::execute(args, &self.global).await,
            Command::Serve(args) => serve::execute(args, &self.global).await,
            Command::Doctor(args) => doctor::execute(&args, &self.global).await,
            Command::Wrap(args) => wrap::execute(args, &self.global).await,
            Command::Hook(args) => hook::execute(args, &self.global).await,
            Command::Worker(args) => worker::execute(args, &self.global).await,
            Command::Compare(args) => compare::execute(args, &self.global).await,
            Command::History(args) => history::execute(&args, &self.global),
            Command::Import(args) => import::execute(&args, &self.global),
            Command::Export(args) => export::execute(&args, &self.global).await,
            Command::Forget(args) => forget::execute(&args, &self.global),
            Command::Trust(args) => trust::execute(&args, &self.global),
            Command::Diagnose(args) => diagnose::execute(&args, &self.global).await,
            Command::Replay(args) => replay::execute(&args, &self.global).await,
            Command::Handbook(args) => handbook::execute(args, &self.global).await,
            Command::Report(args) => report::execute(&args, &self.global),
            Command::Init(args) => init::execute(&args, &self.global),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(
                    shell,
                    &mut <Self as clap::CommandFactory>::command(),
                    "snaffle",
                    &mut script,
                );
                crate::output::print(String::from_utf8_lossy(&script)).map(|()| Status::Done)
            }
            Command::Check(args) => check::execute(&args, &self.global),
        }
    }
}
