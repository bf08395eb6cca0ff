//! How the process ends: its status, its error message, and Ctrl-C.

use snaffle_harness::HarnessError;
use snaffle_runner::Fault;

use crate::distributed::cancel_unfinished;
use crate::output::{self, ClosedPipe};
use crate::spending;

const CHECK_FAILED: u8 = 1;
const BAD_INPUT: u8 = 2;
/// The shell's convention for SIGINT.
const INTERRUPTED: u8 = 130;

/// How a command that ran to its end went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Done,
    CheckFailed,
    /// A wrapped command's own.
    Code(u8),
}

impl Status {
    /// A failed check stays one, even if nobody was reading the output.
    pub fn unless_unprinted(self, printed: anyhow::Result<()>) -> anyhow::Result<Self> {
        if self == Self::CheckFailed {
            Ok(self)
        } else {
            printed.map(|()| self)
        }
    }
}

/// Waits for Ctrl-C, or for the polite request to end that a service manager sends.
pub async fn signal() {
    tokio::select! {
        Ok(()) = tokio::signal::ctrl_c() => {}
        () = terminated() => {}
    }
}

pub async fn terminated() {
    #[cfg(unix)]
    let signals = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate());
    #[cfg(windows)]
    let signals = tokio::signal::windows::ctrl_break();
    match signals {
        Ok(mut signals) => drop(signals.recv().await),
        Err(_) => std::future::pending().await,
    }
}

pub fn run_to_exit(
    handles_signals: bool,
    command: impl Future<Output = anyhow::Result<Status>>,
) -> u8 {
    let result = tokio::runtime::Runtime::new()
        .map_err(anyhow::Error::from)
        .and_then(|runtime| {
            // A task of its own, so that it is heard while the command is busy. The store needs no farewell.
            runtime.spawn(async move {
                if !handles_signals {
                    signal().await;
                    cancel_unfinished().await;
                    snaffle_runner::kill_process_trees();
                    output::note(
                        "\ninterrupted: finished episodes are saved, and the same command resumes",
                    );
                    spending::note_spent();
                    std::process::exit(INTERRUPTED.into());
                }
            });
            let result = runtime.block_on(command);
            runtime.block_on(cancel_unfinished());
            runtime.shutdown_background();
            snaffle_runner::kill_process_trees();
            result
        });
    let status = status_of(result);
    // After bad input, the hint should be the last line.
    if status != BAD_INPUT || !spending::spent().models.is_empty() {
        spending::note_spent();
    }
    status
}

/// Also prints the error, if there is one.
fn status_of(result: anyhow::Result<Status>) -> u8 {
    if result.is_err()
        && let Some(stop) = spending::stop()
    {
        output::note(format!("{stop}\nhint: {}", stop.hint().unwrap_or_default()));
        return CHECK_FAILED;
    }
    match result {
        Ok(Status::Done) => 0,
        Ok(Status::Code(code)) => code,
        Ok(Status::CheckFailed) => CHECK_FAILED,
        Err(error) if error.is::<ClosedPipe>() => 0,
        Err(error) => {
            output::note(format!("error: {error:#}"));
            output::note(format!(
                "hint: {}",
                hint(&error).as_deref().unwrap_or("see `snaffle help`")
            ));
            BAD_INPUT
        }
    }
}

fn hint(error: &anyhow::Error) -> Option<String> {
    error.chain().find_map(|cause| {
        if let Some(fault) = cause.downcast_ref::<Fault>() {
            return fault.hint().map(str::to_owned);
        }
        let hint = match cause.downcast_ref::<HarnessError>()? {
            HarnessError::NotFound { .. } => "a harness is a folder that holds a harness.toml",
            HarnessError::NotAHarness(_) => "choose a new or empty folder",
            HarnessError::Io { .. } => "check the path and its permissions",
            _ => "fix the files, then try them with `snaffle check DIR`",
        };
        Some(hint.to_owned())
    })
}
