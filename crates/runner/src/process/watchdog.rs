//! Ending the children of a process that was killed outright, and so had no chance to.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// Reads lists of process groups until its pipe closes, which the system does however its parent ends. It then kills
/// the groups of the last list, and any process that has left its group but has the variable that starts with `$1`.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
for file in $(grep -lz "^$1" /proc/[0-9]*/environ); do
    process=${file#/proc/}
    kill -s KILL "${process%/environ}"
done
"#;

pub(crate) struct Watchdog(Child);

impl Watchdog {
    pub fn start(variable_prefix: &str) -> std::io::Result<Self> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SCRIPT, "snaffle-watchdog", variable_prefix]);
        // It needs no key, and must outlive a signal to its parent's group.
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .current_dir("/")
            .process_group(0);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
    }

    /// Replaces the groups that it is to kill.
    pub fn watch(&mut self, groups: impl Iterator<Item = i32>) {
        let line: Vec<String> = groups.map(|group| group.to_string()).collect();
        if let Some(pipe) = &mut self.0.stdin {
            // If someone has killed the watchdog, the run is no worse off than without one.
            let _ = pipe.write_all(format!("{}\n", line.join(" ")).as_bytes());
        }
    }
}
