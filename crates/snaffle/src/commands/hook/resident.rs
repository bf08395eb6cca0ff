//! A process that stays between events, so that each need not compile the harness and replay the session.
//!
//! It holds nothing that the store does not. So it may end at any time, and an event that finds none handles itself.

use std::io::{ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use snaffle_model::digest;

use super::Options;
use super::event::HookEvent;
use super::handler::Handler;
use super::lock::{folder, lock};

const MAX_IDLE: Duration = Duration::from_secs(600);
/// How often it looks whether its store is still there.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Less than the agents wait for a hook, since they let a call run once they have given up.
const PATIENCE: Duration = Duration::from_secs(45);

/// A socket's path may have only about 100 bytes, so this enters its folder and gives its name. Another command line
/// or another build has another socket.
fn enter_folder(options: &Options) -> std::io::Result<String> {
    std::env::set_current_dir(folder(options))?;
    let words = options.command_line();
    let built = std::fs::metadata(&words[0])
        .and_then(|program| program.modified())
        .ok();
    Ok(format!(
        "{:.16}.sock",
        digest(&format!(
            "{words:?} {built:?} {}",
            env!("CARGO_PKG_VERSION")
        ))
    ))
}

/// The resident's answer, unless there is none or it has just ended.
pub fn ask(options: &Options, event: &[u8]) -> anyhow::Result<Option<String>> {
    let Ok(mut stream) = enter_folder(options).and_then(UnixStream::connect) else {
        return Ok(None);
    };
    let mut answer = String::new();
    let mut exchange = || {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        stream.write_all(event)?;
        stream.shutdown(Shutdown::Write)?;
        stream.read_to_string(&mut answer)
    };
    match exchange() {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
            bail!(
                "the harness gave no answer in {} seconds",
                PATIENCE.as_secs()
            )
        }
        Err(_) => Ok(None),
        Ok(_) => Ok(answer.strip_suffix('\n').map(str::to_owned)),
    }
}

/// The socket is made here and handed over, so the next event can connect at once.
pub fn start(options: &Options) -> anyhow::Result<()> {
    let socket = enter_folder(options)?;
    let _lock = lock(options)?;
    if UnixStream::connect(&socket).is_ok() {
        return Ok(());
    }
    let _ = std::fs::remove_file(&socket);
    let listener = OwnedFd::from(UnixListener::bind(&socket)?);
    let words = options.command_line();
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).arg("--resident").process_group(0);
    // The agent waits until its hook's pipes are closed.
    command
        .stdin(listener)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    Ok(())
}

/// Ends with a session, when idle, or when its socket is gone.
pub async fn serve(mut handler: Handler) -> anyhow::Result<()> {
    let listener = UnixListener::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    listener.set_nonblocking(true)?;
    let socket = folder(&handler.options).join(
        listener
            .local_addr()?
            .as_pathname()
            .context("it has no socket")?,
    );
    let listener = tokio::net::UnixListener::from_std(listener)?;
    let identity = || std::fs::metadata(&socket).map(|file| file.ino()).ok();
    let own = identity().context("its socket is gone")?;

    let mut last_event = Instant::now();
    while last_event.elapsed() < MAX_IDLE {
        if identity() != Some(own) {
            return Ok(());
        }
        let Ok(accepted) = tokio::time::timeout(LOOK_EVERY, listener.accept()).await else {
            continue;
        };
        last_event = Instant::now();
        // A hook that has left takes only its own answer with it.
        if answer(&mut handler, accepted?.0.into_std()?).is_ok_and(|event| event.ends_session()) {
            break;
        }
    }
    Ok(std::fs::remove_file(&socket)?)
}

fn answer(handler: &mut Handler, mut stream: UnixStream) -> anyhow::Result<HookEvent> {
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes)?;
    let event = HookEvent::parse(&bytes)?;
    stream.write_all(format!("{}\n", handler.answer(&event)).as_bytes())?;
    Ok(event)
}
