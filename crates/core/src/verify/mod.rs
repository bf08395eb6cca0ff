//! Whether the project's tests have passed since the last edit.

mod discover;
mod runs;

pub(crate) use self::discover::is_checkable;
use self::discover::{Expected, Strictness};
use self::runs::{Outcome, Run};
use crate::facts::Facts;

pub(crate) enum Verdict {
    /// They have passed, or nothing was edited.
    Passed,
    Failed(String),
    /// No run shows anything yet.
    Unknown(String),
}

/// Whether the newest result is a failure of the project's tests.
pub(crate) fn have_just_failed(facts: &Facts) -> bool {
    let runs = runs::latest(facts);
    let expected = discover::expected(facts, &runs);
    runs.iter().any(|run| {
        run.is_newest(facts)
            && expected.accepts(run)
            && !run.is_not_installed()
            && matches!(run.outcome(), Outcome::Failed(_))
    })
}

/// `command` is the harness's own choice of test command.
pub(crate) fn verdict(facts: &Facts, command: Option<&str>) -> Verdict {
    let Some(edit) = facts.workspace.last_edit else {
        return Verdict::Passed;
    };
    let all_runs = runs::latest(facts);
    let mut expected = match command {
        Some(command) => Expected {
            commands: vec![command.to_owned()],
            strictness: Strictness::Exactly,
        },
        None => discover::expected(facts, &all_runs),
    };
    // A command that this machine lacks cannot be demanded, unless the harness does so.
    let is_missing = |run: &Run| expected.accepts(run) && run.is_not_installed();
    if command.is_none()
        && all_runs.iter().any(is_missing)
        && !all_runs
            .iter()
            .any(|run| expected.accepts(run) && run.has_summary())
    {
        expected = Expected::default();
    }
    let runs: Vec<&Run> = all_runs
        .iter()
        .filter(|run| run.comes_after(edit))
        .collect();
    let accepted: Vec<&Run> = runs
        .iter()
        .copied()
        .filter(|run| expected.accepts(run))
        .collect();
    for (place, run) in accepted.iter().enumerate().rev() {
        let Outcome::Failed(detail) = run.outcome() else {
            continue;
        };
        // Failing tests stand until a run that includes them passes. A run that broke down is made good by any pass.
        let makes_good = |later: &&Run| {
            later.outcome() == Outcome::Passed && (!run.has_summary() || later.includes(run))
        };
        if !accepted[place + 1..].iter().any(makes_good) {
            return Verdict::Failed(format!(
                "`{}` failed after the last edit{detail}",
                run.written()
            ));
        }
    }
    if expected.is_met_by(&accepted) {
        return Verdict::Passed;
    }
    for run in accepted.iter().rev() {
        if let Outcome::Unclear(cause) = run.outcome() {
            return Verdict::Unknown(format!(
                "It is not known whether `{}` passed: {cause}.",
                run.written()
            ));
        }
    }
    Verdict::Unknown(match expected.commands.first() {
        Some(command) => format!("`{command}` has not been run since the last edit."),
        None => {
            "No test has been run since the last edit, nor a script that tries the changed code."
                .to_owned()
        }
    })
}
