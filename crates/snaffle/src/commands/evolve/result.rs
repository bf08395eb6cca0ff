//! The result of an evolution, for scripts and for people.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use serde::Serialize;
use snaffle_core::Grant;
use snaffle_evolve::{Audit, Cause, Certificate, Paired, Search, Side, Trial, Verdict};

use crate::output;

#[derive(Serialize)]
pub struct Evolved {
    pub verdict: Verdict,
    pub test: Test,
    pub env: String,
    pub model: String,
    pub grants: Vec<Grant>,
    pub out: String,
    pub harness_version: String,
    pub seconds: u64,
    pub search: Search,
    pub certificate: Certificate,
}

#[derive(Serialize)]
pub struct Test {
    tasks: usize,
    before: usize,
    after: usize,
    points: f64,
    interval: (f64, f64),
    paired: Paired,
}

impl From<Paired> for Test {
    fn from(paired: Paired) -> Self {
        let (tasks, before, after) = (paired.tasks, paired.before.successes, paired.after.successes);
        Self { tasks, before, after, points: paired.points(), interval: paired.interval(), paired }
    }
}

pub(super) fn by_cause(causes: &BTreeMap<Cause, usize>) -> String {
    let counts: Vec<String> = causes.iter().map(|(cause, count)| format!("{cause} {count}")).collect();
    if counts.is_empty() { String::new() } else { format!(" (earliest cause: {})", counts.join(", ")) }
}

pub(super) fn trial_line(trial: &Trial) -> String {
    let counts = trial.paired.as_ref().map_or_else(String::new, |paired| {
        let (won, lost) = (paired.won.len(), paired.lost.len());
        format!(" (of {}: won {won}, lost {lost}, wrong writes {:+})", paired.tasks, paired.harm())
    });
    let fate = if trial.kept { "kept" } else { "refused" };
    let layer = trial.layer.map_or("all layers".to_owned(), |layer| layer.to_string());
    output::plain(&format!("{fate:<8}{} [{layer}]: {}{counts}", trial.title, trial.reason))
}

impl Display for Evolved {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Search { trials, episodes, origin, solutions, out_of_budget, .. } = &self.search;
        let kept = trials.iter().filter(|trial| trial.kept).count();
        writeln!(f, "\n{} on {}", self.model, self.env)?;
        if !self.grants.is_empty() {
            writeln!(f, "Grants: {}.", self.grants.iter().map(Grant::to_string).collect::<Vec<_>>().join(", "))?;
        }
        writeln!(
            f,
            "Kept {kept} of {} edits in {episodes} episodes, learning from {solutions} {origin}.",
            trials.len()
        )?;
        if *out_of_budget {
            writeln!(f, "The budget ended the search; a larger --budget goes on from here.")?;
        }
        writeln!(f, "{}", verdict(&self.certificate))?;
        if self.test.tasks > 0 {
            writeln!(f, "\n{}\n", self.test)?;
        }
        let Audit { literal, single_task_rules, train_tasks, train_successes, .. } = &self.search.audit;
        if self.test.tasks > 0 && *train_tasks > 0 {
            let gap = 100.0
                * (*train_successes as f64 / *train_tasks as f64 - self.test.after as f64 / self.test.tasks as f64);
            writeln!(
                f,
                "It solves {train_successes} of {train_tasks} training tasks, {gap:+.0} points from its rate on the test tasks."
            )?;
        }
        if let Some((task, literal)) = literal {
            writeln!(f, "It holds `{}`, which belongs to task {task} alone.", output::plain(literal))?;
        }
        if !single_task_rules.is_empty() {
            writeln!(
                f,
                "These fired in only one training task: {}.",
                single_task_rules.keys().cloned().collect::<Vec<_>>().join(", ")
            )?;
        }
        let errors = self.test.paired.errors + self.certificate.paired.errors;
        if errors > 0 {
            writeln!(
                f,
                "{} left out after an error, which the same command retries.",
                output::counted(errors, "task")
            )?;
        }
        write!(f, "The harness is in {}.", self.out)
    }
}

fn verdict(certificate: &Certificate) -> String {
    let Certificate { paired, e_value, threshold, .. } = certificate;
    let (won, lost) = (paired.won.len(), paired.lost.len());
    let cheaper = if paired.cheaper > 0 { format!(", and was cheaper on {}", paired.cheaper) } else { String::new() };
    let counts = format!(
        "won {won} and lost {lost} of {} confirm tasks{cheaper} (e-value {e_value:.1}, needs {threshold:.0})",
        paired.tasks
    );
    match (certificate.verdict, certificate.more_tasks) {
        (Verdict::Certified, _) => format!("Certified: it {counts}."),
        (_, Some(more)) => format!("Not proven: it {counts}. About {more} more tasks would settle it."),
        _ if paired.does_more_harm_than_good() => {
            format!("Not proven: it {counts}, and added {} wrong writes.", paired.harm())
        }
        _ => format!("Not proven: it {counts}. At these rates, more tasks would not help."),
    }
}

impl Display for Test {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Paired { before, after, won, lost, .. } = &self.paired;
        let row = |name: &str, side: &Side| {
            let tokens = |total: u64| (total / self.tasks as u64).to_string();
            let solved = format!("{}/{}", side.successes, self.tasks);
            [
                name.to_owned(),
                solved,
                side.wrong_writes.to_string(),
                tokens(side.input_tokens),
                tokens(side.output_tokens),
            ]
        };
        let header = ["test tasks", "solved", "wrong writes", "tokens in/task", "tokens out/task"];
        writeln!(f, "{}", output::table(header, [row("before", before), row("after", after)]))?;
        let (low, high) = self.interval;
        write!(
            f,
            "{:+.1} points (95% interval {low:+.1} to {high:+.1}); won {}, lost {}",
            self.points,
            won.len(),
            lost.len()
        )?;
        if lost.is_empty() { Ok(()) } else { write!(f, ": {}", lost.join(", ")) }
    }
}
