//! The `snaffle` command. To use a harness from Rust, start at `snaffle_core::Session`.

mod args;
mod certificate;
mod collector;
mod commands;
mod deployment;
mod distributed;
mod exit;
mod output;
mod page;
mod plan;
mod private_file;
mod project;
mod reference;
mod release;
mod report;
mod rescoring;
mod show;
mod spending;
mod stored;
mod trust;
mod verbose;

use std::ffi::OsString;
use std::path::PathBuf;

#[doc(hidden)]
pub use commands::evolve::{folder::starting_harness, stages::evolve};
#[doc(hidden)]
pub use reference::command_reference;
#[doc(hidden)]
pub use spending::read_price_table;

use clap::{CommandFactory, FromArgMatches};

/// The words that start this program.
static OWN_COMMAND: std::sync::OnceLock<Vec<String>> = std::sync::OnceLock::new();

/// The argument with which this program starts itself to run hooks.
const HOOK_WORKER: &str = "__hook-worker";

/// Lets this process run hooks. `program` with `prefix` must start [`main`].
#[doc(hidden)]
pub fn enable_hooks(program: PathBuf, prefix: &[&str]) {
    let words = || prefix.iter().map(ToString::to_string);
    OWN_COMMAND.get_or_init(|| {
        [program.display().to_string()]
            .into_iter()
            .chain(words())
            .collect()
    });
    snaffle_hooks::install(program, words().chain([HOOK_WORKER.to_owned()]).collect());
}

/// Runs a command line, and gives its exit status. `program` with `prefix` must start this function again.
#[doc(hidden)]
pub fn main(arguments: Vec<OsString>, program: PathBuf, prefix: &[&str]) -> u8 {
    if arguments.get(1).is_some_and(|first| first == HOOK_WORKER) {
        return snaffle_hooks::work().is_err().into();
    }
    enable_hooks(program, prefix);
    let parsed = project::parse(commands::Cli::command(), arguments).map(|matches| {
        commands::Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    });
    let handles_signals = parsed.as_ref().is_ok_and(commands::Cli::handles_signals);
    exit::run_to_exit(handles_signals, async { parsed?.execute().await })
}
