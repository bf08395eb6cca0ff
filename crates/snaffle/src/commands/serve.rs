//! `snaffle serve`, and the flags that `wrap` shares with it.

use std::sync::Arc;

use anyhow::Context;
use snaffle_benchmarks::load_harness;
use snaffle_model::{Fault, Loaded, Loader, PriceList, Role, variable};
use snaffle_proxy::{Deployment, Gateway, Log, Settings, probe};
use snaffle_wire::Protocol;
use tokio::net::TcpListener;

use crate::args::{GlobalArgs, PriceArgs, warn_of_missing_grants};
use crate::deployment::DeploymentArgs;
use crate::exit::{self, Status};
use crate::release::CandidateArgs;
use crate::report::LiveReport;
use crate::{certificate, output};

#[derive(clap::Args)]
pub struct ProxyArgs {
    /// The model server's base URL, such as http://localhost:11434/v1
    #[arg(long, value_name = "BASE_URL")]
    upstream: Option<String>,
    /// local:REPO_OR_FOLDER or NAME@BASE_URL; with --upstream, the name that replaces the client's
    #[arg(long)]
    model: Option<String>,
    /// none, a shipped name or a folder
    #[arg(long, default_value = "general")]
    harness: String,
    #[command(flatten)]
    deployment: DeploymentArgs,
    #[command(flatten)]
    prices: PriceArgs,
    /// Change nothing, and record what would have changed
    #[arg(long, conflicts_with = "emulate_tools")]
    observe: bool,
    /// First probe the upstream for dropped tools, a missing parser and a small context
    #[arg(long)]
    check: bool,
    /// Store and log counts, but no text. An episode then does not survive a restart
    #[arg(long)]
    no_content: bool,
    /// From now on, erase this store's proxied episodes once they have been idle for this long; 0 keeps them
    #[arg(long, value_name = "DAYS")]
    retention: Option<u32>,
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
    #[command(flatten)]
    candidate: CandidateArgs,
}

impl ProxyArgs {
    async fn load_model(&self, loader: &Loader, log: &Log) -> Result<Deployment, Fault> {
        match (&self.upstream, &self.model) {
            (Some(_), Some(model))
                if model.starts_with("local:") || Loader::split(model).is_some() =>
            {
                Err(Fault::new("--model names a server of its own")
                    .with_hint("leave --upstream out, or give only a name"))
            }
            (Some(url), name) => Ok(Deployment {
                model_name: name.clone(),
                ..Deployment::bare(loader.upstream(url)?, log.clone())
            }),
            (None, Some(spec)) => Ok(Deployment::named(
                loader.load(spec, Role::Agent).await?,
                log.clone(),
            )),
            (None, None) => Err(Fault::new("there is no model to serve")
                .with_hint("give --upstream BASE_URL, or --model")),
        }
    }

    async fn deployment(&self, log: &Log) -> anyhow::Result<Deployment> {
        let harness = Arc::new(load_harness(&self.harness)?);
        let loader = self.deployment.loader()?;
        let mut deployment = self
            .load_model(&loader, log)
            .await?
            .with_conditions(self.deployment.conditions());
        deployment.helper = match &self.deployment.helper_model {
            Some(spec) => {
                // An embedded model must not be in memory twice.
                let helper = match self.model.as_ref() == Some(spec) && spec.starts_with("local:") {
                    true => Loaded {
                        model: deployment.model.clone(),
                        name: deployment.name().to_owned(),
                    },
                    false => loader.load(spec, Role::Helper).await?,
                };
                Some(Arc::new(Deployment::named(helper, log.clone())))
            }
            None => None,
        };
        if harness.consults() && deployment.helper.is_none() {
            output::warn("some rules need --helper-model");
        }
        warn_of_missing_grants(&harness, &deployment.grants);
        deployment.harness = harness;
        deployment.observe = self.observe;
        let mut prices = PriceList::default();
        prices.given = self.prices.prices;
        deployment.prices = prices.into();
        Ok(deployment)
    }

    /// `log` takes a line for each intervention, and for each thing that is found out about the server.
    pub async fn settings(self, global: &GlobalArgs, log: Log) -> anyhow::Result<Settings> {
        let mut settings = Settings::new(self.deployment(&log).await?);
        if self.check {
            check_upstream(&settings.deployment).await?;
        }
        certificate::hold_against(&self.harness, &mut settings);
        if let Some(name) = settings.deployment.model_name.as_ref()
            && settings.certified_model.is_some()
        {
            settings.compare_with_certified(
                name,
                settings.deployment.abilities().await.identity.as_ref(),
            );
        }
        // Steps are counted in episodes, so with a limit every conversation must be one.
        settings.record_plain = settings.deployment.max_steps.is_some();
        settings.keep_content = !self.no_content;
        settings.store = Some(crate::stored::open_for_proxy(global, self.retention)?);
        settings.log = log;
        Ok(settings)
    }
}

async fn check_upstream(deployment: &Deployment) -> Result<(), Fault> {
    if !deployment.model.info().speaks(Protocol::Chat) {
        output::warn("--check probes only a Chat Completions upstream");
        return Ok(());
    }
    let findings = probe(deployment).await;
    let findings = findings.map_err(|cause| {
        Fault::new(cause).with_hint("check that the server is running, and the model's name")
    })?;
    for finding in &findings {
        output::warn(format!("{}\nhint: {}", finding.problem, finding.fix));
    }
    output::note(format!(
        "check: {} problems found with tools, call parsing and the context",
        findings.len()
    ));
    Ok(())
}

/// Each stream holds two sockets, and the usual soft limit is 1,024.
#[cfg(unix)]
fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum.or(Some(10_240)),
            maximum,
        },
    );
}

async fn listen(address: &str) -> std::io::Result<TcpListener> {
    let address = tokio::net::lookup_host(address)
        .await?
        .next()
        .ok_or(std::io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() {
        tokio::net::TcpSocket::new_v4()
    } else {
        tokio::net::TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    // A burst of clients overflows the default backlog.
    socket.listen(4096)
}

pub async fn execute(args: ServeArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let token = variable("SNAFFLE_TOKEN");
    let addresses = tokio::net::lookup_host(&args.listen)
        .await
        .with_context(|| format!("`{}` is not HOST:PORT", args.listen))?;
    if token.is_none()
        && addresses
            .into_iter()
            .any(|address| !address.ip().is_loopback())
    {
        let hint = "put a secret in SNAFFLE_TOKEN, and have clients send it as their API key";
        return Err(
            Fault::new(format!("listening on {} needs a token", args.listen))
                .with_hint(hint)
                .into(),
        );
    }
    let live = args.proxy.harness.clone();
    let mut settings = args
        .proxy
        .settings(global, Arc::new(|line| output::note(line)))
        .await?;
    (
        settings.token,
        settings.allowed_hosts,
        settings.allowed_origins,
    ) = (token, args.allow_host, args.allow_origin);
    settings.release = Some(args.candidate.source(live, &settings));
    let report = LiveReport::new(settings.store.clone().context("there is no store")?);
    let gateway = Gateway::new(settings);
    let mut announcement = gateway.reload().map_err(Fault::new)?;
    #[cfg(unix)]
    crate::release::reload_on_hangup(gateway.clone())?;
    #[cfg(unix)]
    raise_open_file_limit();
    let listener = listen(&args.listen).await.map_err(|error| {
        Fault::new(format!("cannot listen on {}: {error}", args.listen))
            .with_hint("choose another address with --listen")
    })?;
    let stopping = tokio::spawn(exit::signal());
    let address = format!("http://{}", listener.local_addr()?);
    let report_url = report.url(&address);
    output::note(format!(
        "listening on {address}/v1, with the report at {report_url}"
    ));
    if global.json {
        announcement["base_url"] = format!("{address}/v1").into();
        announcement["report_url"] = report_url.into();
        output::print(announcement)?;
    }
    let shutdown = async {
        let _ = stopping.await;
        output::note("finishing the requests in flight; Ctrl-C again stops at once");
        tokio::spawn(async {
            exit::signal().await;
            std::process::exit(130);
        });
    };
    gateway
        .serve(listener, report.into_router(), shutdown)
        .await?;
    Ok(Status::Done)
}
