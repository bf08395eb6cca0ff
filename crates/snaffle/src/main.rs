//! The `snaffle` command.

mod args;
mod commands;
mod exit;
mod output;
mod show;
mod stored;

use std::process::ExitCode;

use clap::Parser;

/// The argument with which this program starts itself to run hooks.
const HOOK_WORKER: &str = "__hook-worker";

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == HOOK_WORKER) {
        return snaffle_hooks::work().map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    snaffle_hooks::install(std::env::current_exe().unwrap_or_default(), vec![HOOK_WORKER.into()]);
    let cli = commands::Cli::parse();
    exit::run_to_exit(cli.handles_signals(), cli.execute())
}
