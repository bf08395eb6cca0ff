//! The three stages in order, with their news on stderr and their result in a folder.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;
use snaffle_evolve::{
    CommandProposer, Evolution, Notice, Paired, Proposer, Recovery, Search, Verdict, replace_file,
};
use snaffle_runner::{Fault, Outcome};

use super::folder::{self, Ancestry};
use super::pace::{Pace, Phase};
use super::result::{self, Evolved};
use super::verdict::Judged;
use crate::output;

const PATCH: &str = "source.patch";

/// An evolution's result, and each test task's outcomes before and after.
pub struct Finished {
    pub evolved: Evolved,
    pub pairs: Vec<(Outcome, Outcome)>,
}

/// Evolves a harness into `out`. `baseline_folder` is where the baseline was read from, if from a folder.
pub async fn evolve(
    evolution: &Evolution,
    proposer: &mut dyn Proposer,
    out: &Path,
    baseline_folder: Option<&Path>,
) -> anyhow::Result<Finished> {
    folder::check_destination(out)?;
    let pace = Pace::start(evolution)?;
    output::note("Searching on training tasks.");
    let search = evolution
        .search(proposer, &mut |notice| announce(notice, &pace))
        .await?;
    let version = search.harness.version();
    let is_unchanged = version == evolution.baseline.version();
    // A search that kept no edit has learned nothing from its tasks, and says nothing against an earlier verdict.
    if is_unchanged && folder::holds_certified(out, version)? {
        output::note(format!(
            "No edit was kept, so {} keeps its certificate.",
            out.display()
        ));
        return prove(evolution, search, out, None, &pace).await;
    }
    let trained_on = if is_unchanged {
        BTreeSet::new()
    } else {
        evolution.training_marks()
    };
    let ancestry = write_candidate(evolution, &search, trained_on, out, baseline_folder)?;
    prove(evolution, search, out, Some(&ancestry), &pace).await
}

/// Evolves a patch to the agent's source.
pub async fn evolve_source(
    evolution: &Evolution,
    proposer: &CommandProposer,
    out: &Path,
    baseline_folder: Option<&Path>,
) -> anyhow::Result<Finished> {
    folder::check_destination(out)?;
    let pace = Pace::start(evolution)?;
    let (search, edited, patch) = evolution
        .search_source(proposer, &mut |notice| announce(notice, &pace))
        .await?;
    let ancestry = write_candidate(
        evolution,
        &search,
        evolution.training_marks(),
        out,
        baseline_folder,
    )?;
    let path = out.join(PATCH);
    replace_file(&evolution.runner.store, &path, &patch)?;
    output::note(format!(
        "The patch is in {}. Apply it in the source folder with `patch -p1`.",
        path.display()
    ));
    prove(&edited, search, out, Some(&ancestry), &pace).await
}

fn write_candidate(
    evolution: &Evolution,
    search: &Search,
    mut trained_on: BTreeSet<String>,
    out: &Path,
    baseline_folder: Option<&Path>,
) -> anyhow::Result<Ancestry> {
    let store = &evolution.runner.store;
    trained_on.extend(
        baseline_folder
            .map(Ancestry::read)
            .unwrap_or_default()
            .trained_on,
    );
    let ancestry = Ancestry {
        harness_version: search.harness.version().to_owned(),
        started_from: Some(evolution.baseline.version().to_owned()),
        trained_on,
    };
    store
        .save_harness(&evolution.baseline)
        .map_err(Fault::from)?;
    folder::replace(store, out, &search.harness)?;
    // An earlier run's verdict must not stand beside this candidate if the run is cut short.
    folder::write_record(
        store,
        out,
        &json!({"verdict": Verdict::NotProven}),
        &ancestry,
    )?;
    Ok(ancestry)
}

/// Without an `ancestry`, the folder's record stays as it is.
async fn prove(
    evolution: &Evolution,
    search: Search,
    out: &Path,
    ancestry: Option<&Ancestry>,
    pace: &Pace<'_>,
) -> anyhow::Result<Finished> {
    output::note("Certifying on confirm tasks.");
    pace.note(Phase::Certify);
    let certificate = evolution.certify(&search.harness).await?;
    let test_tasks = evolution.test_tasks();
    if !test_tasks.is_empty() {
        output::note("Measuring on test tasks.");
        pace.note(Phase::Measure);
    }
    let (before, after) = evolution.measure(&search.harness).await?;
    crate::args::note_account(&evolution.runner);
    let test = Paired::of(&before, &after, evolution.harm_weight);
    let evolved = Evolved {
        judged: Judged::new(
            evolution,
            &search.harness,
            certificate,
            test,
            pace.seconds(),
        )
        .await,
        out: out.display().to_string(),
        test_also_certified: test_tasks.iter().any(|task| task.is_in_small_set),
        recovery: Recovery::of(&after),
        search,
    };
    if let Some(ancestry) = ancestry {
        folder::write_record(&evolution.runner.store, out, &evolved, ancestry)?;
    }
    keep_result(evolution, &evolved.judged, json!(evolved.search.audit))?;
    Ok(Finished {
        evolved,
        pairs: before.into_iter().zip(after).collect(),
    })
}

/// Adds a verdict to the store's history, and writes the report again.
pub fn keep_result(
    evolution: &Evolution,
    judged: &Judged,
    audit: serde_json::Value,
) -> Result<(), Fault> {
    let result = json!({
        "verdict": judged.verdict,
        "harness_version": judged.harness_version,
        "test": judged.test,
        "certificate": judged.certificate,
        "audit": audit,
    });
    evolution.record(&json!({"result": result}))?;
    // The result is safe by now, so a report that cannot be written must not take it away.
    let report = evolution.runner.store.dir().join("report.html");
    match crate::report::write(&evolution.runner.store, None, &report) {
        Ok(()) => output::note(format!("The report is in {}.", report.display())),
        Err(error) => output::warn(format!("{error:#}")),
    }
    Ok(())
}

fn announce(notice: Notice<'_>, pace: &Pace<'_>) {
    match notice {
        Notice::Diagnosed { episodes, causes } => {
            let failed: usize = causes.values().sum();
            output::note(format!(
                "  {failed} of {episodes} fail at the start{}",
                result::by_cause(causes)
            ));
            pace.note(Phase::Search);
        }
        Notice::Solving { done, total } => output::note(format!(
            "  playing reference solutions: {done}/{total} (--no-references does without them)"
        )),
        Notice::Solutions { count, origin } => {
            output::note(format!("  learning from {count} {origin}"))
        }
        Notice::Drifted(drifts) => {
            for drift in drifts {
                output::note(format!("  mending {} ({})", drift.rule, drift.reason));
            }
        }
        Notice::GuardDrifted(drift) => output::warn(format!(
            "your guard `{}` stays as it is; check that it still fits ({})",
            drift.rule, drift.reason
        )),
        Notice::TextOnly => {
            output::note("  the agent offers no tools, so the harness gets a [text] table")
        }
        Notice::Unseen => output::warn(crate::args::UNSEEN),
        Notice::Tried(trial) => {
            output::note(format!("  {}", result::trial_line(trial)));
            if trial.paired.is_some() {
                pace.note(Phase::Search);
            }
        }
        _ => {}
    }
}
