//! Rules for someone who has logs and no tasks to run. Logs can suggest a change; only runs or a canary can prove it.
//!
//! A few templates are fitted on some tasks, and counted on the others. There is no free search over conditions: on a
//! few hundred runs it finds rules that look perfect on their own tasks and hold back one success in five on new ones.
//!
//! A template is kept if it flags failures in two tasks and disturbs no success. It may disturb up to 2% of successes,
//! rounded up, if it flags three tasks, and failures three times as often. One that fails as a whole is tried for each
//! tool, and may then disturb none.

mod templates;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;
use sha2::{Digest, Sha256};
use snaffle_core::{Effect, Harness, Problems};

use self::templates::Candidate;
pub(crate) use self::templates::rules_for_failing_checks;
use crate::{Episode, replay};

const FOLDS: usize = 5;
/// The share of successes that a suggestion may disturb, rounded up to a whole episode.
const MAX_DISTURBED: f64 = 0.02;
/// One that disturbs any must flag failures this many times as often, and in this many tasks.
const MIN_RATIO: f64 = 3.0;
const MIN_TASKS_IF_DISTURBING: usize = 3;
const MIN_TASKS: usize = 2;

/// The episodes in which rules would have stepped in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Flagged {
    pub failures: usize,
    /// The successes in which they would have held back or changed a call that its tool accepted, or the last reply.
    pub successes: usize,
    pub unscored: usize,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Suggestion {
    pub name: String,
    /// Each episode is counted under the rules that were fitted without its task's fold.
    pub held_out: Flagged,
    /// Why it is not in the harness.
    pub dropped: Option<&'static str>,
}

#[derive(Serialize)]
#[non_exhaustive]
pub struct Suggestions {
    /// The kept rules. They only observe, unless `suggest` was asked for active ones.
    #[serde(skip)]
    pub harness: Harness,
    pub folds: usize,
    pub episodes: Flagged,
    /// For all that any fold fitted, whether or not it was dropped afterwards.
    pub held_out: Flagged,
    pub suggestions: Vec<Suggestion>,
}

/// Where one candidate steps in, for each episode.
struct Firings {
    fires: Vec<bool>,
    disturbs: Vec<bool>,
}

/// Replays each candidate once, however many folds ask for it.
struct Bench<'e> {
    episodes: &'e [Episode],
    firings: BTreeMap<String, Firings>,
}

/// `is_active` leaves out the `mode = "observe"` of each rule, and extends `general`.
pub fn suggest(episodes: &[Episode], is_active: bool) -> Result<Suggestions, Problems> {
    let mut bench = Bench {
        episodes,
        firings: BTreeMap::new(),
    };
    let everything: Vec<usize> = (0..episodes.len()).collect();
    let fold_of = folds(episodes);
    let mut flagged_by: BTreeMap<String, BTreeSet<usize>> = BTreeMap::new();
    for fold in 0..FOLDS {
        let (held_out, training): (Vec<usize>, Vec<usize>) = everything
            .iter()
            .partition(|place| fold_of[**place] == fold);
        for candidate in bench.fit(&training)? {
            flagged_by
                .entry(candidate.name.clone())
                .or_default()
                .extend(bench.flagged(&candidate, &held_out));
        }
    }
    let mut suggestions = Vec::new();
    let mut manifest = String::new();
    let all = bench.count(everything.iter().copied());
    let final_fit = bench.fit(&everything)?;
    for candidate in &final_fit {
        let held_out = bench.count(
            flagged_by
                .get(&candidate.name)
                .into_iter()
                .flatten()
                .copied(),
        );
        let dropped = if held_out.successes > allowance(all.successes) {
            Some("it disturbs successes on other tasks")
        } else if held_out.failures + held_out.unscored == 0 && !candidate.is_general {
            Some("it flags nothing on other tasks")
        } else {
            manifest += &candidate.manifest(is_active, &evidence(held_out, all));
            None
        };
        suggestions.push(Suggestion {
            name: candidate.name.clone(),
            held_out,
            dropped,
        });
    }
    for (name, places) in flagged_by
        .iter()
        .filter(|(name, _)| final_fit.iter().all(|kept| kept.name != **name))
    {
        let held_out = bench.count(places.iter().copied());
        suggestions.push(Suggestion {
            name: name.clone(),
            held_out,
            dropped: Some("it does not hold on all of the tasks"),
        });
    }
    // An active harness takes the place of the live one, which is `general` by default.
    let opening = if is_active {
        "description = \"Suggested by logs, and not proven.\"\nextends = \"general\""
    } else {
        "description = \"Suggested by logs, and not proven. These rules only observe: `--active` writes them switched on.\""
    };
    Ok(Suggestions {
        harness: Harness::from_manifest(&format!("format = 1\n{opening}\n{manifest}"))?,
        folds: FOLDS,
        episodes: all,
        held_out: bench.count(
            flagged_by
                .into_values()
                .flatten()
                .collect::<BTreeSet<_>>()
                .into_iter(),
        ),
        suggestions,
    })
}

/// For each episode, the fold of its task. Tasks are dealt out in the order of their hashes.
fn folds(episodes: &[Episode]) -> Vec<usize> {
    let hash = |episode: &Episode| Sha256::digest(&episode.task).to_vec();
    let tasks: Vec<Vec<u8>> = episodes
        .iter()
        .map(hash)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    episodes
        .iter()
        .map(|episode| tasks.partition_point(|task| *task < hash(episode)) % FOLDS)
        .collect()
}

fn allowance(successes: usize) -> usize {
    (MAX_DISTURBED * successes as f64).ceil() as usize
}

fn evidence(held_out: Flagged, all: Flagged) -> String {
    if all.failures + all.successes == 0 {
        return format!(
            "It steps into {} of {} episodes without a score.",
            held_out.unscored, all.unscored
        );
    }
    format!(
        "On tasks that it was not fitted on, it flags {} of {} failures and disturbs {} of {} successes.",
        held_out.failures, all.failures, held_out.successes, all.successes
    )
}

impl Bench<'_> {
    /// The candidates that hold on these episodes. Where a template fails as a whole, it may hold for single tools.
    fn fit(&mut self, places: &[usize]) -> Result<Vec<Candidate>, Problems> {
        let training: Vec<&Episode> = places.iter().map(|place| &self.episodes[*place]).collect();
        let mut kept = Vec::new();
        for mut candidate in templates::candidates(&training) {
            let parts = std::mem::take(&mut candidate.parts);
            if self.holds(&candidate, places, true)? {
                kept.push(candidate);
                continue;
            }
            for part in parts {
                if self.holds(&part, places, false)? {
                    kept.push(part);
                }
            }
        }
        Ok(kept)
    }

    fn holds(
        &mut self,
        candidate: &Candidate,
        places: &[usize],
        may_disturb: bool,
    ) -> Result<bool, Problems> {
        self.replay(candidate)?;
        let flagged = self.flagged(candidate, places);
        let all = self.count(places.iter().copied());
        let counts = self.count(flagged.iter().copied());
        let episodes = flagged.iter().map(|place| &self.episodes[*place]);
        let is_evidence =
            |episode: &&Episode| !episode.success && (episode.is_scored || all.failures == 0);
        let tasks = episodes
            .filter(is_evidence)
            .map(|episode| &episode.task)
            .collect::<BTreeSet<_>>()
            .len();
        // Only a success can show that a policy does no harm. Help that mends calls and loops needs none.
        if all.successes == 0 && !candidate.is_general {
            return Ok(false);
        }
        if counts.successes == 0 {
            return Ok(tasks >= if candidate.is_general { 1 } else { MIN_TASKS });
        }
        let leans = (counts.failures * all.successes) as f64
            >= MIN_RATIO * (counts.successes * all.failures) as f64;
        Ok(may_disturb
            && leans
            && tasks >= MIN_TASKS_IF_DISTURBING
            && counts.successes <= allowance(all.successes))
    }

    fn replay(&mut self, candidate: &Candidate) -> Result<(), Problems> {
        let manifest = candidate.manifest(true, "");
        if self.firings.contains_key(&manifest) {
            return Ok(());
        }
        let harness = Arc::new(Harness::from_manifest(&format!("format = 1\n{manifest}"))?);
        let mut firings = Firings {
            fires: Vec::new(),
            disturbs: Vec::new(),
        };
        for episode in self.episodes {
            let replayed = replay(&harness, "", episode);
            let fires = replayed
                .interventions
                .iter()
                .any(|done| done.effect != Effect::Fault);
            firings.fires.push(fires);
            firings
                .disturbs
                .push(if candidate.may_fire_on_refused_calls {
                    !replayed.disturbed.is_empty()
                } else {
                    fires
                });
        }
        self.firings.insert(manifest, firings);
        Ok(())
    }

    /// Of these episodes, the successes that it disturbs and the others that it steps into.
    fn flagged(&self, candidate: &Candidate, places: &[usize]) -> Vec<usize> {
        let firings = &self.firings[&candidate.manifest(true, "")];
        let is_flagged = |place: &usize| {
            if self.episodes[*place].success {
                firings.disturbs[*place]
            } else {
                firings.fires[*place]
            }
        };
        places.iter().copied().filter(is_flagged).collect()
    }

    fn count(&self, places: impl Iterator<Item = usize>) -> Flagged {
        let mut counts = Flagged::default();
        for episode in places.map(|place| &self.episodes[place]) {
            match (episode.is_scored, episode.success) {
                (false, _) => counts.unscored += 1,
                (true, true) => counts.successes += 1,
                (true, false) => counts.failures += 1,
            }
        }
        counts
    }
}
