//! The `snaffle` command.

mod args;
mod commands;
mod exit;
mod output;
mod show;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    exit::run_to_exit(commands::Cli::parse().execute())
}
