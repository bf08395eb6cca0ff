//! Child processes that leave nothing behind.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod tree;
#[cfg(unix)]
mod watchdog;

use std::process::{ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::runtime::{Builder, Runtime};

pub use self::tree::{Tree, kill_process_trees};
use crate::Fault;

/// Only the end of a child's output is kept.
const TAIL_BYTES: usize = 64 << 10;

/// Waits for slow set-up from code that is not async. What the work starts stays usable on any runtime.
pub fn wait_for<T: Send>(work: impl Future<Output = Result<T, Fault>> + Send) -> Result<T, Fault> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
    });
    let runtime = RUNTIME.as_ref().map_err(Fault::new)?;
    std::thread::scope(|scope| scope.spawn(|| runtime.block_on(work)).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Runs a step of some set-up to its end, and reports the last that it wrote if it fails.
pub async fn run_step(what: &str, command: &mut Command) -> Result<String, Fault> {
    let program = command.as_std().get_program().display().to_string();
    let finished = run_command(command, String::new(), Duration::from_secs(3600)).await;
    let Finished {
        status,
        stdout,
        stderr,
    } = finished.map_err(|error| Fault::new(format!("cannot {what}: {program}: {error}")))?;
    if status.is_some_and(|status| status.success()) {
        return Ok(stdout);
    }
    Err(Fault::new(format!(
        "cannot {what}: {program} failed\n{}",
        last_lines(&stderr)
    )))
}

pub fn last_lines(text: &str) -> String {
    let lines: Vec<_> = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    lines[lines.len().saturating_sub(8)..]
        .iter()
        .map(|line| format!("  {line}"))
        .collect::<Vec<_>>()
        .join("\n")
}

/// The standard streams of a [`Tree`]'s child.
pub struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

impl Pipes {
    fn new(
        stdin: Option<ChildStdin>,
        stdout: Option<ChildStdout>,
        stderr: Option<ChildStderr>,
    ) -> Self {
        Self {
            stdin: stdin.expect("it was piped"),
            stdout: stdout.expect("it was piped"),
            stderr: stderr.expect("it was piped"),
        }
    }
}

fn with_pipes(command: &mut Command) -> &mut Command {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
}

/// How a command ended, and the last of what it wrote.
#[derive(Debug)]
#[non_exhaustive]
pub struct Finished {
    /// `None` if it ran out of time.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

pub async fn read_tail(mut pipe: impl AsyncRead + Unpin) -> String {
    let mut tail = Vec::new();
    let mut chunk = vec![0; 8192];
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        tail.extend_from_slice(&chunk[..length]);
        if tail.len() > 2 * TAIL_BYTES {
            tail.drain(..tail.len() - TAIL_BYTES);
        }
    }
    String::from_utf8_lossy(&tail).into_owned()
}

/// Runs a command with `input` on stdin. When it ends, or after `timeout`, whatever it started is killed.
pub async fn run_command(
    command: &mut Command,
    input: String,
    timeout: Duration,
) -> std::io::Result<Finished> {
    tracing::debug!(program = ?command.as_std().get_program(), "starting a command");
    let (mut tree, pipes) = Tree::spawn(command)?;
    let mut stdin = pipes.stdin;
    let stdout = tokio::spawn(read_tail(pipes.stdout));
    let stderr = tokio::spawn(read_tail(pipes.stderr));
    // A command is free not to read its input.
    tokio::spawn(async move { stdin.write_all(input.as_bytes()).await.ok() });
    let status = tokio::time::timeout(timeout, tree.wait())
        .await
        .ok()
        .transpose()?;
    drop(tree);
    tracing::debug!(?status, "the command has ended");
    // A descendant that got away could hold the pipes open for ever.
    let collect = async |reader| {
        tokio::time::timeout(Duration::from_secs(5), reader)
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default()
    };
    Ok(Finished {
        status,
        stdout: collect(stdout).await,
        stderr: collect(stderr).await,
    })
}
