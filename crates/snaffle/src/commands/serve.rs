//! `snaffle serve`, and the flags that `wrap` shares with it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use snaffle_core::Grant;
use snaffle_proxy::{Proxy, Settings, probe};
use snaffle_rollout::{Fault, load_backend, load_harness, load_upstream};
use snaffle_store::Store;
use snaffle_wire::Protocol;
use tokio::net::TcpListener;

use crate::args::{GlobalArgs, positive, warn_of_missing_grants};
use crate::exit::{self, Status};
use crate::output;

#[derive(clap::Args)]
pub struct ProxyArgs {
    /// The model server's base URL, such as http://localhost:11434/v1
    #[arg(long, value_name = "BASE_URL")]
    upstream: Option<String>,
    /// What the upstream speaks: any of chat, messages and responses. The others are translated to chat
    #[arg(long, value_name = "APIS", value_delimiter = ',', default_value = "chat")]
    upstream_api: Vec<Protocol>,
    /// local:REPO_OR_FOLDER or NAME@BASE_URL; with --upstream, the name that replaces the client's
    #[arg(long)]
    model: Option<String>,
    /// none, a shipped name or a folder
    #[arg(long, default_value = "general")]
    harness: String,
    /// Let the harness act for the model: probe, force, redirect or plan
    #[arg(long, value_delimiter = ',')]
    grant: Vec<Grant>,
    /// A cheaper model, for rules that delegate reading, summaries or reviews
    #[arg(long, value_name = "MODEL")]
    helper_model: Option<String>,
    /// Change nothing, and record what would have changed
    #[arg(long, conflicts_with = "emulate_tools")]
    observe: bool,
    /// Show tools in the prompt and read calls back, for a model or server without tool support
    #[arg(long)]
    emulate_tools: bool,
    /// Lower the clients' cap on a reply to this
    #[arg(long, value_name = "N", value_parser = positive::<u32>())]
    max_tokens: Option<u32>,
    /// First probe the upstream for dropped tools, a missing parser and a small context
    #[arg(long)]
    check: bool,
    /// Store and log counts, but no text. An episode then does not survive a restart
    #[arg(long)]
    no_content: bool,
    /// Erase episodes that have been idle for this long; 0 keeps them
    #[arg(long, value_name = "DAYS", default_value_t = 30)]
    retention: u32,
}

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  snaffle serve --upstream http://localhost:11434/v1\n  snaffle serve --model local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
)]
pub struct ServeArgs {
    #[command(flatten)]
    proxy: ProxyArgs,
    /// Any address but loopback needs a token in SNAFFLE_TOKEN
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8787")]
    listen: String,
    /// Also answer to this name in the Host header
    #[arg(long, value_name = "NAME")]
    allow_host: Vec<String>,
    /// Let this web origin call the proxy
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
}

fn secret(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

impl ProxyArgs {
    pub async fn settings(self, global: &GlobalArgs) -> anyhow::Result<Settings> {
        let harness = Arc::new(load_harness(&self.harness)?);
        let (backend, model) = match (&self.upstream, self.model) {
            (Some(_), Some(model)) if model.starts_with("local:") || model.contains("@http") => {
                return Err(Fault::new("--model names a server of its own")
                    .with_hint("leave --upstream out, or give only a name")
                    .into());
            }
            (None, None) => {
                return Err(Fault::new("there is no model to serve")
                    .with_hint("give --upstream BASE_URL, or --model")
                    .into());
            }
            (Some(url), name) => (load_upstream(url, self.upstream_api, secret("SNAFFLE_API_KEY"))?, name),
            (None, spec) => load_backend(&spec.unwrap_or_default(), self.upstream_api)
                .await
                .map(|(backend, name)| (backend, Some(name)))?,
        };
        if self.check && !backend.speaks(Protocol::Chat) {
            output::warn("--check probes only a Chat Completions upstream");
        } else if self.check {
            let findings = probe(backend.as_ref(), model.as_deref()).await;
            let findings = findings.map_err(|cause| {
                Fault::new(cause).with_hint("check that the server is running, and the model's name")
            })?;
            findings.iter().for_each(|finding| output::warn(format!("{}\nhint: {}", finding.problem, finding.fix)));
            output::note(format!("check: {} problems found with tools, call parsing and the context", findings.len()));
        }
        let mut settings = Settings::new(backend, harness);
        if let Some(spec) = &self.helper_model {
            settings.helper = Some(load_backend(spec, vec![Protocol::Chat]).await?);
        } else if settings.harness.consults() {
            output::warn("some rules need --helper-model");
        }
        settings.grants = self.grant.into_iter().collect();
        warn_of_missing_grants(&settings.harness, &settings.grants);
        (settings.model, settings.max_tokens) = (model, self.max_tokens);
        (settings.observe, settings.emulate_tools, settings.keep_content) =
            (self.observe, self.emulate_tools, !self.no_content);
        settings.retention = (self.retention > 0).then(|| Duration::from_secs(u64::from(self.retention) * 24 * 3600));
        settings.store = Some(Store::open(&global.store).map_err(Fault::from)?);
        settings.log = Arc::new(|line| output::note(line));
        Ok(settings)
    }
}

/// Each stream holds two sockets, and the usual soft limit is 1,024.
fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(10_240)), maximum });
}

async fn listen(address: &str) -> std::io::Result<TcpListener> {
    let address = tokio::net::lookup_host(address).await?.next().ok_or(std::io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { tokio::net::TcpSocket::new_v4() } else { tokio::net::TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    // A burst of clients overflows the default backlog.
    socket.listen(4096)
}

pub async fn execute(args: ServeArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let token = secret("SNAFFLE_TOKEN");
    let addresses =
        tokio::net::lookup_host(&args.listen).await.with_context(|| format!("`{}` is not HOST:PORT", args.listen))?;
    if token.is_none() && addresses.into_iter().any(|address| !address.ip().is_loopback()) {
        let hint = "put a secret in SNAFFLE_TOKEN, and have clients send it as their API key";
        return Err(Fault::new(format!("listening on {} needs a token", args.listen)).with_hint(hint).into());
    }
    let mut settings = args.proxy.settings(global).await?;
    (settings.token, settings.allowed_hosts, settings.allowed_origins) = (token, args.allow_host, args.allow_origin);
    raise_open_file_limit();
    let listener = listen(&args.listen).await.map_err(|error| {
        Fault::new(format!("cannot listen on {}: {error}", args.listen))
            .with_hint("choose another address with --listen")
    })?;
    let stopping = tokio::spawn(exit::signal());
    let address = format!("http://{}", listener.local_addr()?);
    output::note(format!("listening on {address}/v1, with the report at {address}/report"));
    if global.json {
        output::print(
            serde_json::json!({"base_url": format!("{address}/v1"), "harness_version": settings.harness.version()}),
        )?;
    }
    let shutdown = async {
        let _ = stopping.await;
        output::note("finishing the requests in flight; Ctrl-C again stops at once");
        tokio::spawn(async {
            exit::signal().await;
            std::process::exit(130);
        });
    };
    let store = settings.store.clone();
    let report = move || async move {
        let page =
            tokio::task::spawn_blocking(move || crate::report::page(&store.context("there is no store")?, None)).await;
        page.map_err(anyhow::Error::from)
            .flatten()
            .map(axum::response::Html)
            .map_err(|error| (axum::http::StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
    };
    Proxy::new(settings)
        .serve(listener, axum::Router::new().route("/report", axum::routing::get(report)), shutdown)
        .await?;
    Ok(Status::Done)
}
