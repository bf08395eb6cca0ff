//! Running a program so that it sees only the files that it is shown. It keeps the network, to reach its model.
//!
//! A command proposer is shown:
//!
//! | What | How |
//! |---|---|
//! | its scratch folder | the only place where what it writes is kept |
//! | the system, the programs on `PATH`, and the files that its command line names | read-only |
//! | its settings, in `~/.NAME`, `~/.NAME.json`, `~/.config/NAME` or `~/.local/share/NAME` | a copy, without folders and logs of sessions. Its login file is the real one, so that it can be renewed |
//! | the variables for the locale, proxies and model providers, and those that start with `NAME_` | |
//! | whatever `--proposer-path PATH` and `--proposer-variable NAME` add | read-only |

mod sight;

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use tokio::process::Command;

pub use self::sight::Sight;
use self::sight::{Access, Rule};
use crate::process::last_lines;
use crate::{Fault, run_command};

/// With its own processes and no capabilities, it can neither look through ours nor undo a mount.
const BUBBLEWRAP_FLAGS: &str = "--unshare-user --unshare-pid --unshare-ipc --cap-drop ALL --new-session \
                                --die-with-parent --proc /proc --dev /dev --tmpfs /tmp";
/// Names and sizes stay readable, since no path can be resolved without them.
const SEATBELT_START: &str = "(version 1)\n(allow default)\n(deny file-read-data file-write*)\n(deny appleevent-send)\n\
                              (allow file-read-data (literal \"/\"))\n(allow file-read-data file-write* (subpath \"/dev\"))\n";

/// The platform's means of confinement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sandbox {
    Bubblewrap,
    Seatbelt,
}

impl Sandbox {
    /// This platform's sandbox, once it has been seen to run a program.
    pub async fn find() -> Result<Self, Fault> {
        let sandbox = if cfg!(target_os = "macos") {
            Self::Seatbelt
        } else {
            Self::Bubblewrap
        };
        let folder = tempfile::tempdir().map_err(Fault::new)?;
        let line = ["/bin/sh", "-c", ":"].map(str::to_owned);
        let mut command = sandbox.command(
            Sight::of_programs(&[]),
            &line,
            folder.path(),
            folder.path(),
            std::env::vars_os(),
        );
        let cause = match run_command(&mut command, String::new(), Duration::from_secs(20)).await {
            Ok(finished) if finished.status.is_some_and(|status| status.success()) => {
                return Ok(sandbox);
            }
            Ok(finished) => last_lines(&finished.stderr).trim().to_owned(),
            Err(error) => error.to_string(),
        };
        Err(Fault::new(format!(
            "there is no sandbox to keep the answers from what is judged ({}: {cause})",
            sandbox.program()
        ))
        .with_hint("install bubblewrap, or accept the risk with --grant unconfined, which the certificate records"))
    }

    fn program(self) -> &'static str {
        match self {
            Self::Bubblewrap => "bwrap",
            Self::Seatbelt => "/usr/bin/sandbox-exec",
        }
    }

    /// `line`, to be run in `folder` with only these variables. It may write in `folder` and in `home`.
    pub fn command(
        self,
        mut sight: Sight,
        line: &[String],
        folder: &Path,
        home: &Path,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Command {
        sight.allow_writing(folder);
        sight.allow_writing(home);
        let mut command = Command::new(self.program());
        match self {
            Self::Bubblewrap => command
                .args(bubblewrap_flags(&sight.rules()))
                .arg("--chdir")
                .arg(folder)
                .arg("--"),
            Self::Seatbelt => command.arg("-p").arg(seatbelt_profile(&sight.rules())),
        };
        command
            .args(line)
            .current_dir(folder)
            .env_clear()
            .envs(variables);
        command
            .env("HOME", home)
            .env("TMPDIR", home)
            .env("PWD", folder)
            .env_remove("OLDPWD");
        // Python looks for the user's own packages under the home folder.
        if cfg!(target_os = "linux")
            && let Some(real_home) = std::env::home_dir()
        {
            command.env("PYTHONUSERBASE", real_home.join(".local"));
        }
        command
    }
}

fn bubblewrap_flags(rules: &[Rule]) -> Vec<OsString> {
    let mut flags: Vec<OsString> = BUBBLEWRAP_FLAGS
        .split_whitespace()
        .map(OsString::from)
        .collect();
    for Rule { path, access } in rules {
        match access {
            Access::Read => flags.extend(["--ro-bind".into(), path.into()]),
            Access::Write => flags.extend(["--bind".into(), path.into()]),
            Access::Hidden if path.is_dir() => flags.push("--tmpfs".into()),
            Access::Hidden => flags.extend(["--ro-bind".into(), "/dev/null".into()]),
        }
        flags.push(path.into());
    }
    flags
}

/// In a profile, the last rule that covers a path decides.
fn seatbelt_profile(rules: &[Rule]) -> String {
    let mut profile = SEATBELT_START.to_owned();
    for Rule { path, access } in rules {
        let verdict = match access {
            Access::Read => "allow file-read-data",
            Access::Write => "allow file-read-data file-write*",
            Access::Hidden => "deny file-read-data file-write*",
        };
        let quoted = path
            .to_string_lossy()
            .replace('\\', "\\\\")
            .replace('"', "\\\"");
        profile += &format!("({verdict} (subpath \"{quoted}\"))\n");
    }
    profile
}
