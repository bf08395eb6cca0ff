//! `snaffle wrap`: a proxy that lasts as long as one command.

mod account;
mod agent;
mod settings;

use std::ffi::OsString;
use std::fs::File;
use std::io::{IsTerminal, Write};
use std::sync::{Arc, OnceLock};

use clap::builder::PossibleValuesParser;
use snaffle_core::{AgentCommand, LaunchProfile};
use snaffle_proxy::{Gateway, Log};
use snaffle_runner::Fault;
use tokio::net::TcpListener;
use tokio::process::Child;

use self::agent::Agent;
use super::serve::ProxyArgs;
use crate::args::GlobalArgs;
use crate::exit::{self, Status};
use crate::output;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  snaffle wrap --upstream http://localhost:11434/v1 -- codex -m qwen3:4b\n  snaffle wrap --model qwen3:4b@http://localhost:11434/v1 -- claude"
)]
pub struct WrapArgs {
    #[command(flatten)]
    proxy: ProxyArgs,
    /// Which agent it is, where the command does not tell
    #[arg(long, value_name = "NAME", value_parser = profile_names())]
    profile: Option<String>,
    /// The agent and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

fn profile_names() -> PossibleValuesParser {
    LaunchProfile::all()
        .iter()
        .map(|profile| profile.name)
        .into()
}

pub async fn execute(args: WrapArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    // Until the agent starts, all lines go to stderr.
    let log_file = Arc::new(OnceLock::<File>::new());
    let file = log_file.clone();
    let log: Log = Arc::new(move |line| match file.get() {
        Some(mut file) => drop(writeln!(file, "{line}")),
        None => output::note(line),
    });
    let settings = args.proxy.settings(global, log).await?;
    let lessons = settings.deployment.lessons.clone();
    let said_before = lessons.said().len();
    // Log lines would tear a full-screen agent's display.
    if std::io::stderr().is_terminal() {
        let path = global.store.join("proxy.log");
        let file = snaffle_system::private_file()
            .create(true)
            .write(true)
            .truncate(true)
            .open(&path)?;
        log_file.get_or_init(|| file);
        output::note(format!(
            "snaffle: interventions are logged in {}",
            path.display()
        ));
    }
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = format!("http://{}", listener.local_addr()?);
    let line = AgentCommand::new(
        &args.command,
        args.profile.as_deref().and_then(LaunchProfile::named),
    );
    let mut agent = Agent::prepare(line, &address, &settings.deployment).await?;
    let mut child = agent.command.spawn().map_err(|error| {
        Fault::new(format!(
            "cannot start `{}`: {error}",
            args.command[0].display()
        ))
        .with_hint("put the agent's command after --")
    })?;
    let (ended, has_ended) = tokio::sync::oneshot::channel::<()>();
    let waiting = async {
        // Dropping it ends the proxy.
        let _ended = ended;
        loop {
            tokio::select! {
                status = child.wait() => return status,
                // The terminal sends Ctrl-C to the agent too, which may only mean "stop this reply".
                Ok(()) = tokio::signal::ctrl_c() => {}
                () = exit::terminated() => ask_to_end(&mut child),
            }
        }
    };
    let proxy = Gateway::new(settings);
    let (status, served) = tokio::join!(
        waiting,
        proxy.serve(listener, axum::Router::new(), async {
            drop(has_ended.await)
        })
    );
    served?;
    // What was found out about the server or the certificate must not stay hidden in the log.
    if log_file.get().is_some() {
        for line in lessons.said().iter().skip(said_before) {
            output::note(line);
        }
    }
    account::give(&proxy, agent.profile);
    Ok(Status::Code(snaffle_system::exit_code(status?)))
}

#[cfg(unix)]
fn ask_to_end(child: &mut Child) {
    use rustix::process::{Pid, Signal, kill_process};
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
        let _ = kill_process(pid, Signal::TERM);
    }
}

/// Windows has no polite way to end a process.
#[cfg(windows)]
fn ask_to_end(child: &mut Child) {
    let _ = child.start_kill();
}
