//! `snaffle wrap`: a proxy that lasts as long as one command.

use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::sync::Arc;

use rustix::process::{Pid, Signal, kill_process};
use snaffle_proxy::Proxy;
use snaffle_rollout::{Fault, proxy_variables};
use tokio::net::TcpListener;
use tokio::process::Command;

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
    /// The agent and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

fn agent(line: &[OsString], address: &str) -> Command {
    let mut command = Command::new(&line[0]);
    let name = Path::new(&line[0]).file_stem().unwrap_or_default();
    // Codex reads its provider from its configuration, not from the environment.
    if name == "codex" {
        let provider = format!(
            r#"{{name = "snaffle", base_url = "{address}/v1", env_key = "OPENAI_API_KEY", wire_api = "responses"}}"#
        );
        command.args(["-c", "model_provider=snaffle", "-c", &format!("model_providers.snaffle={provider}")]);
    }
    command.args(&line[1..]).envs(proxy_variables(address)).env_remove("SNAFFLE_API_KEY");
    // SDKs refuse to start without a key, even for a server that wants none.
    for names in [&["OPENAI_API_KEY"][..], &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"]] {
        if names.iter().all(|name| std::env::var_os(name).is_none()) {
            command.env(names[0], "snaffle");
        }
    }
    command
}

pub async fn execute(args: WrapArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let mut settings = args.proxy.settings(global).await?;
    // Log lines would tear a full-screen agent's display.
    if std::io::stderr().is_terminal() {
        let path = global.store.join("proxy.log");
        let file = std::fs::OpenOptions::new().create(true).write(true).truncate(true).mode(0o600).open(&path)?;
        settings.log = Arc::new(move |line| drop(writeln!(&file, "{line}")));
        output::note(format!("snaffle: interventions are logged in {}", path.display()));
    }
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = format!("http://{}", listener.local_addr()?);
    let mut child = agent(&args.command, &address).spawn().map_err(|error| {
        Fault::new(format!("cannot start `{}`: {error}", args.command[0].display()))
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
                () = exit::terminated() => {
                    let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
                    let _ = pid.map(|pid| kill_process(pid, Signal::TERM));
                }
            }
        }
    };
    let proxy = Proxy::new(settings);
    let (status, served) =
        tokio::join!(waiting, proxy.serve(listener, axum::Router::new(), async { drop(has_ended.await) }));
    served?;
    let status = status?;
    Ok(Status::Code(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
}
