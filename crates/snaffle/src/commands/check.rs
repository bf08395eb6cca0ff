//! `snaffle check`: is this harness sound?

use std::path::Path;

use serde::Serialize;
use serde_json::json;
use snaffle_benchmarks::{load_harness, shipped_harness};
use snaffle_core::{Harness, HookLimit};
use snaffle_harness::{Certificate, HarnessError, IgnoredFile, ignored_files};
use snaffle_model::Loader;
use snaffle_proxy::Conditions;

use crate::args::GlobalArgs;
use crate::certificate;
use crate::deployment::DeploymentArgs;
use crate::exit::Status;
use crate::output::{self, ClosedPipe};

#[derive(clap::Args)]
pub struct CheckArgs {
    /// A harness folder, or the name of a shipped harness
    #[arg(value_name = "DIR")]
    harness: String,
    /// The model that it is to be served with. With it, this and the flags below are compared with the certificate
    #[arg(long)]
    model: Option<String>,
    #[command(flatten)]
    deployment: DeploymentArgs,
}

#[derive(Serialize)]
struct Finding {
    file: String,
    line: Option<usize>,
    message: String,
}

pub fn execute(args: &CheckArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let findings: Vec<Finding> = match load_harness(&args.harness) {
        Ok(harness) => return summarise(args, &harness, global).map(|()| Status::Done),
        Err(HarnessError::Invalid { problems, .. }) => problems
            .iter()
            .map(|problem| Finding {
                file: problem.file.clone(),
                line: problem.line,
                message: problem.message.clone(),
            })
            .collect(),
        Err(HarnessError::Unreadable { files, .. }) => files
            .into_iter()
            .map(|(file, message)| Finding {
                file,
                line: None,
                message,
            })
            .collect(),
        Err(error) => return Err(error.into()),
    };
    match report(Path::new(&args.harness), &findings, global) {
        // The check has failed even if nobody reads why.
        Err(error) if !error.is::<ClosedPipe>() => Err(error),
        _ => Ok(Status::CheckFailed),
    }
}

fn report(dir: &Path, findings: &[Finding], global: &GlobalArgs) -> anyhow::Result<()> {
    if global.json {
        return output::print_json(&json!({"ok": false, "problems": findings}));
    }
    for Finding {
        file,
        line,
        message,
    } in findings
    {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        output::print(format!("{}{line}: {message}", dir.join(file).display()))?;
    }
    output::note(format!(
        "{} has {}",
        dir.display(),
        output::counted(findings.len(), "problem")
    ));
    Ok(())
}

/// How the harness, and whatever the command line gives, differ from what was certified.
fn differences(args: &CheckArgs, harness: &Harness, certificate: &Certificate) -> Vec<String> {
    if !certificate.is_certified() {
        return Vec::new();
    }
    let mut differences = Vec::from_iter(certificate.version_difference(harness.version()));
    if args.model.is_some() || args.deployment.conditions() != Conditions::default() {
        differences.extend(certificate.setting_differences(&args.deployment.describe()));
    }
    if let Some(name) = args
        .model
        .as_deref()
        .map(Loader::name_in)
        .filter(|name| *name != certificate.model)
    {
        differences.push(format!(
            "the harness was certified on the model {}, and is used with {name}",
            certificate.model
        ));
    }
    differences
}

fn describe(certificate: &Certificate) -> String {
    if !certificate.is_certified() {
        return "not certified: its gain was not proven".into();
    }
    let reported = certificate
        .reported_model
        .as_ref()
        .filter(|reported| **reported != certificate.model);
    let reported = reported
        .map(|reported| format!(" ({reported})"))
        .unwrap_or_default();
    let flags = certificate.flags();
    let flags = if flags.is_empty() {
        "no grant or override".into()
    } else {
        flags.join(" ")
    };
    format!(
        "certified as version {} on {}{reported}, with {flags}",
        certificate.harness_version, certificate.model
    )
}

fn summarise(args: &CheckArgs, harness: &Harness, global: &GlobalArgs) -> anyhow::Result<()> {
    let name = &args.harness;
    let certificate = certificate::find(&args.harness);
    let differences = certificate
        .as_ref()
        .map(|found| differences(args, harness, found))
        .unwrap_or_default();
    for difference in &differences {
        output::warn(output::plain(difference));
    }
    let ignored = if shipped_harness(name).is_some() {
        Vec::new()
    } else {
        ignored_files(Path::new(name))?
    };
    for IgnoredFile { file, hint } in &ignored {
        output::warn(format!(
            "{} is ignored\nhint: {hint}",
            Path::new(name).join(file).display()
        ));
    }
    let rules: Vec<_> = harness.rules().collect();
    let skills: Vec<_> = harness.skill_names().collect();
    let hooks: Vec<_> = harness
        .parts()
        .filter_map(|(id, _)| id.strip_prefix("hook:"))
        .collect();
    let hook_limits = harness.hook_limits();
    if global.json {
        let runbooks: std::collections::BTreeMap<_, _> = harness.runbook_graphs().collect();
        let rules: Vec<_> = rules
            .iter()
            .map(|rule| json!({"id": rule.id, "mechanism": rule.mechanism, "layer": rule.layer, "needs": rule.needs}))
            .collect();
        let certificate = certificate.map(|found| {
            let Certificate { verdict, harness_version, model, .. } = &found;
            json!({"verdict": verdict, "version": harness_version, "model": model, "flags": found.flags(), "differences": differences})
        });
        return output::print_json(
            &json!({"ok": true, "certificate": certificate, "problems": [], "ignored": ignored, "version": harness.version(), "rules": rules, "skills": skills, "hooks": hooks, "runbooks": runbooks, "hook_limits": hook_limits}),
        );
    }
    output::print(format!(
        "{name} is valid: {}, {}, version {}",
        output::counted(rules.len(), "rule"),
        output::counted(skills.len(), "skill"),
        harness.version()
    ))?;
    if let Some(certificate) = &certificate {
        output::print(format!("  {}", output::plain(&describe(certificate))))?;
    }
    for rule in &rules {
        let layer = rule
            .layer
            .map(|layer| format!(", {layer}"))
            .unwrap_or_default();
        let needs: String = rule
            .needs
            .iter()
            .map(|grant| format!(", needs --grant {grant}"))
            .collect();
        output::print(format!(
            "  rule {} ({}{layer}{needs})",
            rule.id, rule.mechanism
        ))?;
    }
    for skill in &skills {
        output::print(format!("  skill {skill}"))?;
    }
    for hook in &hooks {
        output::print(format!("  hook {hook}"))?;
    }
    for HookLimit {
        rule,
        only_observes,
        reason,
    } in &hook_limits
    {
        let consequence = if *only_observes {
            "only observes"
        } else {
            "is limited"
        };
        output::print(format!(
            "  under `snaffle hook`, {rule} {consequence}: {reason}"
        ))?;
    }
    for (id, graph) in harness.runbook_graphs() {
        output::print(format!("\nrunbook {id}:\n```mermaid\n{graph}\n```"))?;
    }
    Ok(())
}
