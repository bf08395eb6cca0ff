//! The result of an evolution, for scripts and for people.

use std::collections::BTreeMap;

use serde::Serialize;
use snaffle_evolve::{Audit, Cause, Recovery, Search, Trial};

use super::verdict::{Judged, write_sides};
use crate::output;
use crate::page::Page;

#[derive(Serialize)]
pub struct Evolved {
    #[serde(flatten)]
    pub judged: Judged,
    pub out: String,
    /// The tasks are so few that those of `test` also helped to certify.
    pub test_also_certified: bool,
    /// On the test tasks.
    pub recovery: Recovery,
    pub search: Search,
}

pub(super) fn by_cause(causes: &BTreeMap<Cause, usize>) -> String {
    let counts: Vec<String> = causes
        .iter()
        .map(|(cause, count)| format!("{cause} {count}"))
        .collect();
    if counts.is_empty() {
        String::new()
    } else {
        format!(" (earliest cause: {})", counts.join(", "))
    }
}

pub(super) fn trial_line(trial: &Trial) -> String {
    let counts = trial.paired.as_ref().map_or_else(String::new, |paired| {
        let won = paired.won.len();
        let lost = paired.lost.len();
        format!(
            " (of {}: won {won}, lost {lost}, wrong writes {:+})",
            paired.tasks,
            paired.harm()
        )
    });
    let fate = if trial.kept { "kept" } else { "refused" };
    let layer = trial
        .layer
        .map_or("all layers".to_owned(), |layer| layer.to_string());
    output::plain(&format!(
        "{fate:<8}{} [{layer}]: {}{counts}",
        trial.title, trial.reason
    ))
}

impl Evolved {
    pub fn text(&self) -> String {
        let mut page = Page::default();
        self.write(&mut page);
        format!("\n{}", page.finish())
    }

    pub fn write(&self, page: &mut Page) {
        let Search {
            trials,
            episodes,
            origin,
            solutions,
            out_of_budget,
            ..
        } = &self.search;
        let kept = trials.iter().filter(|trial| trial.kept).count();
        self.judged.write_heading(page);
        page.line(&format!(
            "Kept {kept} of {} edits in {episodes} episodes, learning from {solutions} {origin}.",
            trials.len()
        ));
        if *out_of_budget {
            page.line("The budget ended the search; a larger --budget goes on from here.");
        }
        self.judged.write_verdict(page, "confirm tasks");
        write_sides(page, "test tasks", &self.judged.test.paired);
        if self.test_also_certified {
            page.line("With so few tasks, the test tasks are among the confirm tasks. The search saw neither.");
        }
        let Recovery {
            refused, solved, ..
        } = self.recovery;
        if refused > 0 {
            let tasks = output::counted(refused, "test task");
            page.line(&format!("A rule refused a reply in {tasks}, and the model went on to solve {solved} of those."));
        }
        self.write_audit(page);
        page.line(&format!("The harness is in {}.", self.out));
    }

    fn write_audit(&self, page: &mut Page) {
        let Audit {
            literal,
            single_task_rules,
            train_tasks,
            train_successes,
            ..
        } = &self.search.audit;
        let test = &self.judged.test;
        if test.tasks > 0 && *train_tasks > 0 {
            let gap = 100.0
                * (*train_successes as f64 / *train_tasks as f64
                    - test.after as f64 / test.tasks as f64);
            page.line(&format!(
                "It solves {train_successes} of {train_tasks} training tasks, {gap:+.0} points from its rate on the test tasks."
            ));
        }
        if let Some((task, literal)) = literal {
            page.line(&format!(
                "It holds `{literal}`, which belongs to task {task} alone."
            ));
        }
        if !single_task_rules.is_empty() {
            let rules: Vec<&str> = single_task_rules.keys().map(String::as_str).collect();
            page.line(&format!(
                "These fired in only one training task: {}.",
                rules.join(", ")
            ));
        }
    }
}
