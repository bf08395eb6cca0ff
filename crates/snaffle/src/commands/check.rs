//! `snaffle check`: is this harness sound?

use std::path::Path;

use serde::Serialize;
use serde_json::json;
use snaffle_core::Harness;
use snaffle_rollout::{HarnessError, load_harness};

use crate::args::GlobalArgs;
use crate::exit::Status;
use crate::output::{self, ClosedPipe};

#[derive(clap::Args)]
pub struct CheckArgs {
    /// A harness folder, or the name of a shipped harness
    #[arg(value_name = "DIR")]
    harness: String,
}

#[derive(Serialize)]
struct Finding {
    file: String,
    line: Option<usize>,
    message: String,
}

pub fn execute(args: &CheckArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let findings: Vec<Finding> = match load_harness(&args.harness) {
        Ok(harness) => return summarise(&args.harness, &harness, global).map(|()| Status::Done),
        Err(HarnessError::Invalid { problems, .. }) => problems
            .iter()
            .map(|problem| Finding { file: problem.file.clone(), line: problem.line, message: problem.message.clone() })
            .collect(),
        Err(HarnessError::Unreadable { files, .. }) => {
            files.into_iter().map(|(file, message)| Finding { file, line: None, message }).collect()
        }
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
    for Finding { file, line, message } in findings {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        output::print(format!("{}{line}: {message}", dir.join(file).display()))?;
    }
    output::note(format!("{} has {}", dir.display(), output::counted(findings.len(), "problem")));
    Ok(())
}

fn summarise(name: &str, harness: &Harness, global: &GlobalArgs) -> anyhow::Result<()> {
    let rules: Vec<_> = harness.rules().collect();
    let skills: Vec<_> = harness.skill_names().collect();
    let hooks: Vec<_> = harness.parts().filter_map(|(id, _)| id.strip_prefix("hook:")).collect();
    if global.json {
        let runbooks: std::collections::BTreeMap<_, _> = harness.runbook_graphs().collect();
        let rules: Vec<_> = rules
            .iter()
            .map(|rule| json!({"id": rule.id, "mechanism": rule.mechanism, "layer": rule.layer, "needs": rule.needs}))
            .collect();
        return output::print_json(
            &json!({"ok": true, "problems": [], "version": harness.version(), "rules": rules, "skills": skills, "hooks": hooks, "runbooks": runbooks}),
        );
    }
    output::print(format!(
        "{name} is valid: {}, {}, version {}",
        output::counted(rules.len(), "rule"),
        output::counted(skills.len(), "skill"),
        harness.version()
    ))?;
    for rule in &rules {
        let layer = rule.layer.map(|layer| format!(", {layer}")).unwrap_or_default();
        let needs: String = rule.needs.iter().map(|grant| format!(", needs --grant {grant}")).collect();
        output::print(format!("  rule {} ({}{layer}{needs})", rule.id, rule.mechanism))?;
    }
    skills.iter().try_for_each(|skill| output::print(format!("  skill {skill}")))?;
    hooks.iter().try_for_each(|hook| output::print(format!("  hook {hook}")))?;
    harness
        .runbook_graphs()
        .try_for_each(|(id, graph)| output::print(format!("\nrunbook {id}:\n```mermaid\n{graph}\n```")))
}
