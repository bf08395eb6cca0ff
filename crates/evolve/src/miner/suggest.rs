//! Rules for someone who has logs and no scorer. Logs can suggest a change; only runs can prove it.

use std::collections::BTreeSet;
use std::sync::Arc;

use snaffle_core::Harness;

use super::corpus::Corpus;
use super::draft::Draft;
use super::{IDEAS, Miner};
use crate::solutions::shortest_successes;
use crate::{Episode, Evidence, Origin, replay};

impl Miner {
    /// `general` and the mined rules that would have fired in these episodes, all only observing.
    pub fn suggest(episodes: &[Episode]) -> Result<Harness, snaffle_core::Problems> {
        let general = Harness::shipped("general").unwrap_or_else(Harness::none);
        // Without a score, calls that their tools accepted are the best sign of how things are done.
        let presumed: Vec<Episode> = episodes
            .iter()
            .map(|episode| Episode { success: episode.success || !episode.is_scored, ..episode.clone() })
            .collect();
        let (solutions, none) = (shortest_successes(&presumed), BTreeSet::new());
        let evidence = Evidence {
            harness: &general,
            runs: episodes,
            history: episodes,
            solutions: &solutions,
            origin: Origin::OwnSuccesses,
            grants: &BTreeSet::new(),
            trials: &[],
            stale: &none,
            guide: None,
        };
        let (corpus, mut draft) = (Corpus::new(evidence), Draft::new(&general));
        for idea in IDEAS {
            if let Some(change) = idea(&corpus, &draft).filter(|change| change.examples.is_none()) {
                draft = draft.with(&change).unwrap_or(draft);
            }
        }
        let all = Arc::new(Harness::from_files(draft.files())?);
        let fired: Vec<BTreeSet<String>> = episodes
            .iter()
            .map(|episode| replay(&all, "", episode).interventions.into_iter().map(|done| done.rule).collect())
            .collect();
        // A rule that fires as often in successes as in failures addresses no failure.
        let rate = |id: &str, success: bool| {
            let group = episodes.iter().zip(&fired).filter(|(episode, _)| episode.success == success);
            group.clone().filter(|(_, rules)| rules.contains(id)).count() as f64 / group.count().max(1) as f64
        };
        let idle: Vec<&str> = all.parts().map(|(id, _)| id).filter(|id| rate(id, false) <= rate(id, true)).collect();
        let kept = all.without(&idle)?;
        let rules = kept.files()["harness.toml"].split("[[rule]]\n").skip(1);
        let observing: String = rules
            .map(|rule| {
                format!(
                    "[[rule]]\n{}{rule}",
                    if rule.contains("use = \"capture\"") || rule.contains("use = \"remember\"") {
                        ""
                    } else {
                        "mode = \"observe\"\n"
                    }
                )
            })
            .collect();
        Harness::from_manifest(&format!(
            "format = 1\ndescription = \"Suggested by logs, and not proven. Delete a rule's `mode` line to switch it on.\"\n\n{observing}"
        ))
    }
}
