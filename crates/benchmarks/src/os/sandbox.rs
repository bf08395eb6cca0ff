//! A disposable system under bubblewrap. Nothing of a task or a model ever runs outside one.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;
use snaffle_runner::peer::Peer;
use snaffle_runner::process::{Pipes, Tree, run_step};
use snaffle_runner::{Fault, digest};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::cache;

const SUPERVISOR: &str = include_str!("../../adapters/os_supervisor.py");
const SUITE: &str = "bookworm";
const PACKAGES: &str = "python3,git,vim-tiny,curl,wget,zip,unzip,tree,procps,sudo,adduser,bc,file";
const MIRROR: &str = "SNAFFLE_DEBIAN_MIRROR";
const INSTALL_HINT: &str = "it needs Linux with user namespaces, bubblewrap 0.11 or later, and mmdebstrap: \
                            `apt install bubblewrap mmdebstrap`";
/// Real root stays root in a plain sandbox, and could write to /proc/sys. So its ids are mapped far from any user's.
const ID_RANGE: &str = "0 1879048192 65536";
const ISOLATION: &str = "--unshare-pid --unshare-net --unshare-ipc --unshare-uts --unshare-cgroup-try --hostname sandbox \
    --die-with-parent --new-session --as-pid-1 --proc /proc --dev /dev --chdir /root --clearenv \
    --setenv HOME /root --setenv PATH /usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin --cap-drop ALL";
const CAPABILITIES: [&str; 8] = [
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "SETGID",
    "SETUID",
    "AUDIT_WRITE",
];

/// The process that holds a user namespace open, until its pipes close.
type Namespace = (Tree, Pipes);

pub(super) struct Sandbox {
    /// Never written to: each episode has an overlay in memory.
    root: PathBuf,
    is_root: bool,
}

/// One episode's system. Dropping it ends every process in it, and discards its files.
pub(super) struct System {
    supervisor: Peer,
    _namespace: Option<Namespace>,
}

#[derive(Deserialize)]
pub(super) struct Ran {
    pub output: String,
    pub ok: bool,
}

impl Sandbox {
    pub(super) async fn prepare() -> Result<Self, Fault> {
        let prepare = async {
            if !run_step("start the sandbox", Command::new("bwrap").arg("--help"))
                .await?
                .contains("--tmp-overlay")
            {
                return Err(Fault::new("this bubblewrap is too old for the sandbox"));
            }
            let is_root = rustix::process::geteuid().is_root();
            let folder = home(is_root)?.join(format!(
                "os/{SUITE}-{}",
                &digest(&format!("{PACKAGES} {is_root}"))[..12]
            ));
            let sandbox = Self {
                root: folder.join("root"),
                is_root,
            };
            cache::make_once(
                &folder,
                "Building a Debian system for the os tasks",
                sandbox.build(&folder),
            )
            .await?;
            sandbox.start().await?.run(&["true"]).await.map(|_| sandbox)
        };
        prepare
            .await
            .map_err(|fault| fault.with_hint(format!("os runs only in a sandbox; {INSTALL_HINT}")))
    }

    pub(super) fn has_many_users(&self) -> bool {
        self.is_root
    }

    pub(super) fn fingerprint(&self) -> String {
        digest(&json!([SUITE, PACKAGES, SUPERVISOR, self.is_root]).to_string())
    }

    async fn build(&self, folder: &Path) -> Result<(), Fault> {
        let archive = folder.join("root.tar");
        let what = "build the sandbox's system";
        let mut bootstrap = Command::new("mmdebstrap");
        bootstrap.args(["--variant=minbase", &format!("--include={PACKAGES}")]);
        // A caching mirror may serve old indexes. Their signatures are still checked.
        bootstrap.args([
            "--aptopt=Acquire::Check-Valid-Until false",
            "--aptopt=Acquire::Check-Date false",
        ]);
        run_step(
            what,
            bootstrap
                .arg(SUITE)
                .arg(&archive)
                .args(snaffle_runner::variable(MIRROR)),
        )
        .await?;

        let _ = std::fs::remove_dir_all(&self.root);
        std::fs::create_dir(&self.root).map_err(Fault::at(&self.root))?;
        if self.is_root {
            let first = ID_RANGE.split(' ').nth(1).and_then(|id| id.parse().ok());
            std::os::unix::fs::chown(&self.root, first, first).map_err(Fault::at(&self.root))?;
        }
        // Unpacking inside the namespace gives each file its mapped owner. What is left out describes the host.
        let (mut tar, _namespace) = self.command("tar").await?;
        let left_out = [
            "./dev/*",
            "./etc/hostname",
            "./etc/resolv.conf",
            "./etc/apt/sources.list",
        ];
        tar.args(left_out.map(|name| format!("--exclude={name}")))
            .args(["--numeric-owner", "-xpf"])
            .arg(&archive);
        run_step(what, tar.arg("-C").arg(&self.root)).await?;
        for (name, text) in [
            ("etc/hostname", "sandbox\n"),
            ("etc/hosts", "127.0.0.1 localhost sandbox\n"),
        ] {
            let (mut shell, _namespace) = self.command("sh").await?;
            run_step(
                what,
                shell
                    .args(["-c", r#"printf %s "$1" > "$0""#])
                    .arg(self.root.join(name))
                    .arg(text),
            )
            .await?;
        }
        std::fs::remove_file(&archive).map_err(Fault::at(&archive))
    }

    /// For root, the program runs in a new user namespace, which the process beside it holds open.
    async fn command(&self, program: &str) -> Result<(Command, Option<Namespace>), Fault> {
        if !self.is_root {
            return Ok((Command::new(program), None));
        }
        let fault =
            |error: std::io::Error| Fault::new(format!("cannot make a user namespace: {error}"));
        let (holder, mut pipes) =
            Tree::spawn(Command::new("unshare").args(["--user", "sh", "-c", "echo; exec cat"]))
                .map_err(fault)?;
        let Some(id) = holder.id() else {
            return Err(fault(std::io::ErrorKind::BrokenPipe.into()));
        };
        pipes.stdout.read_u8().await.map_err(fault)?;
        for map in ["uid_map", "gid_map"] {
            std::fs::write(format!("/proc/{id}/{map}"), ID_RANGE).map_err(fault)?;
        }
        let mut command = Command::new("nsenter");
        command
            .args([
                "--user",
                "--setuid=0",
                "--setgid=0",
                &format!("--target={id}"),
                program,
            ])
            .current_dir("/");
        Ok((command, Some((holder, pipes))))
    }

    pub(super) async fn start(&self) -> Result<System, Fault> {
        let (mut bwrap, namespace) = self.command("bwrap").await?;
        // No process near the episode should ever have held a key.
        bwrap
            .env_clear()
            .envs(snaffle_runner::variable("PATH").map(|path| ("PATH", path)));
        if !self.is_root {
            bwrap.args(["--unshare-user", "--uid", "0", "--gid", "0"]);
        }
        bwrap
            .arg("--overlay-src")
            .arg(&self.root)
            .args(["--tmp-overlay", "/"])
            .args(ISOLATION.split_whitespace());
        for name in CAPABILITIES {
            bwrap.args(["--cap-add", &format!("CAP_{name}")]);
        }
        // The source goes in on stdin, since tasks count and search the command lines of processes.
        bwrap.args([
            "python3",
            "-I",
            "-c",
            "import json,sys;exec(json.loads(sys.stdin.buffer.readline()))",
        ]);
        let mut supervisor = Peer::spawn("the sandbox", &mut bwrap)?;
        supervisor.exchange(&SUPERVISOR.into()).await?;
        Ok(System {
            supervisor,
            _namespace: namespace,
        })
    }
}

/// The mapped ids cannot enter root's home, so root's system may have to live outside its cache.
fn home(is_root: bool) -> Result<PathBuf, Fault> {
    let cache = cache::folder()?;
    let is_closed = |folder: &Path| {
        folder
            .metadata()
            .is_ok_and(|found| found.permissions().mode() & 1 == 0)
    };
    Ok(if is_root && cache.ancestors().any(is_closed) {
        "/var/cache/snaffle".into()
    } else {
        cache
    })
}

impl System {
    /// Types a script into the agent's own shell.
    pub(super) async fn type_in(&mut self, script: &str) -> Result<Ran, Fault> {
        self.supervisor
            .ask(&json!({"op": "type", "script": script}))
            .await
    }

    /// Runs a program apart from that shell, and gives its stdout.
    pub(super) async fn run(&mut self, command: &[&str]) -> Result<Ran, Fault> {
        self.supervisor
            .ask(&json!({"op": "run", "command": command}))
            .await
    }
}
