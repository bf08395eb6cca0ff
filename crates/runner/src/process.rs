//! Child processes that leave nothing behind.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::runtime::{Builder, Runtime};

use crate::Fault;
use crate::watchdog::Watchdog;

/// Descendants inherit this variable even if they leave the process group.
const TAG: &str = "SNAFFLE_PROCESS_TREE";
/// Only the end of a child's output is kept.
const TAIL_BYTES: usize = 64 << 10;

/// The trees that are running, and the process that ends them if this one is killed.
struct Live {
    groups: BTreeMap<String, Pid>,
    watchdog: Option<Watchdog>,
}

static LIVE: Mutex<Live> = Mutex::new(Live {
    groups: BTreeMap::new(),
    watchdog: None,
});

fn live() -> MutexGuard<'static, Live> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Live {
    fn tell_watchdog(&mut self) {
        if let Some(watchdog) = &mut self.watchdog {
            watchdog.watch(
                self.groups
                    .values()
                    .map(|group| group.as_raw_nonzero().get()),
            );
        }
    }
}

/// Kills every process tree that is still running. For a program that is about to exit without unwinding.
pub fn kill_process_trees() {
    let mut live = live();
    for (tag, group) in std::mem::take(&mut live.groups) {
        kill(&tag, group);
    }
    live.tell_watchdog();
}

fn kill(tag: &str, group: Pid) {
    let _ = kill_process_group(group, Signal::KILL);
    let wanted = format!("{TAG}={tag}");
    for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(pid) = entry
            .file_name()
            .to_str()
            .and_then(|name| Pid::from_raw(name.parse().ok()?))
        else {
            continue;
        };
        let variables = std::fs::read(entry.path().join("environ")).unwrap_or_default();
        if variables
            .split(|byte| *byte == 0)
            .any(|variable| variable == wanted.as_bytes())
        {
            let _ = kill_process(pid, Signal::KILL);
        }
    }
}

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

/// A child and its descendants. Dropping it kills them all.
pub struct Tree {
    pub child: Child,
    tag: String,
}

impl Tree {
    pub fn spawn(command: &mut Command) -> std::io::Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        // Process ids are used again, and those of another namespace may be the same.
        static OWNER: LazyLock<String> =
            LazyLock::new(|| format!("{:x}", RandomState::new().hash_one(0)));
        let tag = format!("{}-{}", *OWNER, COUNT.fetch_add(1, Relaxed));
        let mut live = live();
        if live.watchdog.is_none() {
            live.watchdog = Some(Watchdog::start(&format!("{TAG}={}-", *OWNER))?);
        }
        command.env(TAG, &tag).process_group(0).kill_on_drop(true);
        let child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        live.groups.extend(group.map(|group| (tag.clone(), group)));
        live.tell_watchdog();
        Ok(Self { child, tag })
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        let group = live().groups.remove(&self.tag);
        if let Some(group) = group {
            kill(&self.tag, group);
            live().tell_watchdog();
        }
    }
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

pub async fn read_tail(pipe: Option<impl AsyncRead + Unpin>) -> String {
    let (mut tail, mut chunk) = (Vec::new(), vec![0; 8192]);
    let Some(mut pipe) = pipe else {
        return String::new();
    };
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
    let mut tree = Tree::spawn(command)?;
    let stdin = tree.child.stdin.take();
    let (stdout, stderr) = (
        tokio::spawn(read_tail(tree.child.stdout.take())),
        tokio::spawn(read_tail(tree.child.stderr.take())),
    );
    // A command is free not to read its input.
    tokio::spawn(async move { stdin?.write_all(input.as_bytes()).await.ok() });
    let status = tokio::time::timeout(timeout, tree.child.wait())
        .await
        .ok()
        .transpose()?;
    drop(tree);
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
