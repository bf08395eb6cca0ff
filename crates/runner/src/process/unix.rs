//! On Unix, a tree is a process group and whatever else has inherited its variable.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::process::ExitStatus;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{Child, Command};

use super::watchdog::Watchdog;
use super::{Pipes, with_pipes};

/// Descendants inherit this variable even if they leave the process group.
const TAG: &str = "SNAFFLE_PROCESS_TREE";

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

/// A child and its descendants. Dropping it kills them all.
pub struct Tree {
    child: Child,
    tag: String,
}

impl Tree {
    pub fn spawn(command: &mut Command) -> std::io::Result<(Self, Pipes)> {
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
        let mut child = with_pipes(command).spawn()?;
        let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        live.groups.extend(group.map(|group| (tag.clone(), group)));
        live.tell_watchdog();
        let pipes = Pipes::new(child.stdin.take(), child.stdout.take(), child.stderr.take());
        Ok((Self { child, tag }, pipes))
    }

    pub fn id(&self) -> Option<u32> {
        self.child.id()
    }

    /// Waits for the child alone.
    pub async fn wait(&mut self) -> std::io::Result<ExitStatus> {
        self.child.wait().await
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
