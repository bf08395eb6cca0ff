//! `snaffle doctor`: what a model's server can do, how Snaffle adapts to it, and what to change on it.

use std::sync::Arc;

use serde::Serialize;
use snaffle_model::{
    Abilities, Fault, Loader, Outgoing, Role, ServerKind, ToolSupport, WholeResponse,
};
use snaffle_proxy::{Deployment, Finding, Log, ModelLessons, first_model, probe, probe_strictness};

use crate::args::GlobalArgs;
use crate::deployment::DeploymentArgs;
use crate::exit::Status;
use crate::output;

/// A coding agent's instructions and tools alone can take half of this.
const AGENT_WINDOW: u64 = 32_000;
const NO_ANSWER: &str = "check that the server is running, and the model's name";

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  snaffle doctor --upstream http://localhost:8080/v1\n  snaffle doctor --model qwen3:4b@http://localhost:11434/v1"
)]
pub struct DoctorArgs {
    /// The model server's base URL. A running proxy's also shows what that has learned
    #[arg(long, value_name = "BASE_URL")]
    upstream: Option<String>,
    /// NAME@BASE_URL; with --upstream, a name. By default, the first model that the server lists
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    deployment: DeploymentArgs,
}

#[derive(Serialize)]
struct Report {
    location: String,
    model: String,
    server: ServerKind,
    /// The weights behind the name, if the server tells.
    identity: Option<String>,
    tools: ToolSupport,
    thinks: bool,
    window: Option<u64>,
    adaptations: Vec<String>,
    problems: Vec<Finding>,
    /// What the server has learned of its own upstream, if it is a Snaffle proxy.
    proxy: Vec<ModelLessons>,
}

async fn load(args: &DoctorArgs) -> Result<Deployment, Fault> {
    // The report has all that would be logged.
    let (loader, log): (Loader, Log) = (args.deployment.loader()?, Arc::new(|_| {}));
    let deployment = match (&args.upstream, &args.model) {
        (_, Some(spec)) if spec.starts_with("local:") => {
            return Err(Fault::new("an embedded model has no server to probe")
                .with_hint("give --upstream BASE_URL"));
        }
        (_, Some(spec)) if args.upstream.is_none() || Loader::split(spec).is_some() => {
            Deployment::named(loader.load(spec, Role::Agent).await?, log)
        }
        (Some(url), name) => {
            let model = loader.upstream(url)?;
            let name = match name {
                Some(name) => name.clone(),
                None => first_model(model.as_ref())
                    .await
                    .map_err(|cause| Fault::new(cause).with_hint(NO_ANSWER))?,
            };
            Deployment {
                model_name: Some(name),
                ..Deployment::bare(model, log)
            }
        }
        (None, _) => {
            return Err(Fault::new("there is no server to probe")
                .with_hint("give --upstream BASE_URL, or --model"));
        }
    };
    Ok(deployment.with_conditions(args.deployment.conditions()))
}

async fn lessons_of_proxy(deployment: &Deployment) -> Option<Vec<ModelLessons>> {
    let response = deployment
        .model
        .send(Outgoing::get("/snaffle/lessons"))
        .await
        .ok()?;
    serde_json::from_slice(&WholeResponse::read(response).await.ok()?.body).ok()
}

async fn examine(args: &DoctorArgs) -> Result<Report, Fault> {
    let deployment = load(args).await?;
    let proxy = lessons_of_proxy(&deployment).await.unwrap_or_default();
    let unanswered = |cause| Fault::new(cause).with_hint(NO_ANSWER);
    let mut problems = probe(&deployment).await.map_err(unanswered)?;
    problems.extend(probe_strictness(&deployment).await.map_err(unanswered)?);

    let Abilities {
        server,
        tools,
        identity,
        thinks,
        window,
        ..
    } = deployment.abilities().await;
    let learned = deployment.lessons.report().pop();
    let window = window.or(learned.as_ref().and_then(|learned| learned.window));
    let is_known_problem = problems
        .iter()
        .any(|finding| finding.fix == snaffle_proxy::HOW_TO_RAISE);
    if let Some(window) = window.filter(|window| *window < AGENT_WINDOW && !is_known_problem) {
        let problem = format!("a context of {window} tokens is small for a coding agent");
        problems.push(Finding::new(problem, snaffle_proxy::HOW_TO_RAISE));
    }
    Ok(Report {
        location: deployment.model.info().location.clone(),
        model: deployment.name().to_owned(),
        server,
        identity: identity.map(|identity| identity.label),
        tools,
        thinks,
        window,
        adaptations: learned
            .map(|learned| learned.adaptations)
            .unwrap_or_default(),
        problems,
        proxy,
    })
}

fn describe(report: &Report) -> String {
    let server = match report.server {
        ServerKind::LlamaServer => "llama-server at ",
        ServerKind::Ollama => "Ollama at ",
        _ => "",
    };
    let weights = report
        .identity
        .as_ref()
        .map(|label| format!(" ({label})"))
        .unwrap_or_default();
    let tools = match &report.tools {
        ToolSupport::Works => "the server says that it supports them".to_owned(),
        ToolSupport::Missing(reason) => {
            format!("the server {reason}, so Snaffle shows them in the prompt")
        }
        ToolSupport::Unknown => "the server does not say".to_owned(),
    };
    let window = report
        .window
        .map_or("the server does not say".to_owned(), |window| {
            format!("{window} tokens")
        });
    let mut lines = vec![
        format!("server   {server}{}", report.location),
        format!(
            "model    {}{weights}{}",
            report.model,
            if report.thinks { ", which thinks" } else { "" }
        ),
        format!("tools    {tools}"),
        format!("context  {window}"),
    ];
    lines.extend(
        report
            .adaptations
            .iter()
            .map(|adaptation| format!("learned  Snaffle {adaptation}")),
    );
    for ModelLessons {
        model,
        window,
        cuts_prompts,
        adaptations,
    } in &report.proxy
    {
        let window = window.map(|window| format!("has found a context of {window} tokens"));
        let cut = cuts_prompts.then(|| "has seen a prompt cut silently".to_owned());
        let facts = adaptations.iter().cloned().chain(window).chain(cut);
        lines.extend(facts.map(|fact| format!("proxy    for {model}, it {fact}")));
    }
    for Finding { problem, fix, .. } in &report.problems {
        lines.push(format!("\nproblem  {problem}\nfix      {fix}"));
    }
    if report.problems.is_empty() {
        lines.push(
            "\nNo problems found with tools, call parsing, the context or the order of turns."
                .into(),
        );
    }
    lines.join("\n")
}

pub async fn execute(args: &DoctorArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let report = examine(args).await?;
    if global.json {
        output::print_json(&report)?;
    } else {
        output::print(describe(&report))?;
    }
    Ok(if report.problems.is_empty() {
        Status::Done
    } else {
        Status::CheckFailed
    })
}
