//! The `snaffle` command. To use a harness from Rust, start at `snaffle_core::Session`.

mod args;
mod commands;
mod exit;
mod output;
mod project;
mod report;
mod show;
mod stored;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches};

/// The argument with which this program starts itself to run hooks.
const HOOK_WORKER: &str = "__hook-worker";

/// Runs a command line, and gives its exit status. `program` with `prefix` must start this function again.
#[doc(hidden)]
pub fn main(arguments: Vec<OsString>, program: PathBuf, prefix: &[&str]) -> u8 {
    if arguments.get(1).is_some_and(|first| first == HOOK_WORKER) {
        return snaffle_hooks::work().is_err().into();
    }
    snaffle_hooks::install(program, prefix.iter().chain(&[HOOK_WORKER]).map(ToString::to_string).collect());
    let parsed = project::apply(commands::Cli::command()).map(|cli| {
        commands::Cli::from_arg_matches(&cli.get_matches_from(arguments)).unwrap_or_else(|error| error.exit())
    });
    let handles_signals = parsed.as_ref().is_ok_and(commands::Cli::handles_signals);
    exit::run_to_exit(handles_signals, async { parsed?.execute().await })
}
