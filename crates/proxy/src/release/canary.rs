//! A candidate on trial: who gets it, and what came of that. The store holds the trial, and this only follows it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use snaffle_core::Harness;
use snaffle_store::{Assignment, Canary, CanaryId, CanaryState, Error, Listed, Store};

use super::tally::{ArmTally, CanaryOutcome, CanaryRules, CanaryTally};
use crate::journal::named::NamedSession;
use crate::{Log, Settings, random_name};

/// A store that another process has locked must not hold a new session up for longer.
const JOIN_PATIENCE: Duration = Duration::from_secs(2);
/// Clients choose the model's name, so their number needs a bound.
const MAX_MODELS: usize = 8;

#[derive(Clone)]
pub struct CanaryPlan {
    pub candidate: Arc<Harness>,
    /// Of new sessions: above 0, and below 1.
    pub share: f64,
    /// How many successes one wrong write cancels.
    pub harm_weight: f64,
    /// Takes the certificate, once there is a verdict. After a restart it gets the same one again.
    pub on_verdict: Arc<dyn Fn(&Value) + Send + Sync>,
}

pub(super) struct Trial {
    id: CanaryId,
    plan: CanaryPlan,
    store: Store,
    log: Log,
    verdict: OnceLock<CanaryState>,
}

impl Trial {
    pub fn open(
        plan: CanaryPlan,
        live: &Harness,
        store: &Store,
        settings: &Settings,
    ) -> Result<Self, Error> {
        let kept: Vec<String> = plan.candidate.rules().map(|rule| rule.id).collect();
        let mut dropped: Vec<String> = live.rules().map(|rule| rule.id).collect();
        dropped.retain(|id| !kept.contains(id));
        if !dropped.is_empty() {
            (settings.log)(&format!(
                "the canary's candidate lacks these rules of the live harness: {}",
                dropped.join(", ")
            ));
        }
        let deployment = &settings.deployment;
        let conditions = json!({"harm_weight": plan.harm_weight, "model": deployment.name(), "deployment": deployment.describe()});
        let canary = store.open_canary(live.version(), plan.candidate.version(), &conditions)?;
        let trial = Self {
            id: canary.id,
            plan,
            store: store.clone(),
            log: settings.log.clone(),
            verdict: OnceLock::new(),
        };
        trial.follow(&canary);
        Ok(trial)
    }

    pub fn candidate(&self) -> &Arc<Harness> {
        &self.plan.candidate
    }

    pub fn is_running(&self) -> bool {
        self.verdict.get().is_none()
    }

    /// The harnesses that a new session may get.
    pub fn in_play<'t>(&'t self, live: &'t Arc<Harness>) -> Vec<&'t Arc<Harness>> {
        match self.verdict.get() {
            None => vec![live, self.candidate()],
            Some(CanaryState::Promoted) => vec![self.candidate()],
            Some(_) => vec![live],
        }
    }

    /// Whether a new episode gets the candidate, and the name that it must have if it is in no session.
    pub async fn assign(
        self: &Arc<Self>,
        session: Option<NamedSession>,
    ) -> (bool, Option<Arc<str>>) {
        if let Some(verdict) = self.verdict.get() {
            return (*verdict == CanaryState::Promoted, None);
        }
        let member = session
            .as_ref()
            .map_or_else(random_name, |session| session.owner.clone());
        let name = session.is_none().then(|| member.as_str().into());
        let assignment = Assignment {
            is_candidate: self.draw(&member) < self.plan.share,
            share: self.plan.share,
        };
        let trial = self.clone();
        let joining = tokio::task::spawn_blocking(move || {
            let session = session.as_ref().map(|session| session.name.as_str());
            let (state, is_candidate) = trial
                .store
                .join_canary(trial.id, &member, session, assignment)?;
            if state != CanaryState::Running {
                trial.follow(&trial.store.canary(trial.id)?);
            }
            Ok::<_, Error>(is_candidate)
        });
        match tokio::time::timeout(JOIN_PATIENCE, joining).await {
            Ok(Ok(Ok(is_candidate))) => (is_candidate, name),
            // A slow store may still enrol the session, and must not find it in the other arm.
            Err(_) => (assignment.is_candidate, name),
            Ok(_) => (false, None),
        }
    }

    /// A number from 0 to 1 that every proxy gives this session, and that has nothing to do with its last trial's.
    fn draw(&self, member: &str) -> f64 {
        let hash = Sha256::digest(format!(
            "{} {} {member}",
            self.id.0,
            self.candidate().version()
        ));
        f64::from(u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]))
            / (f64::from(u32::MAX) + 1.0)
    }

    /// Takes note of a verdict, whichever proxy has reached it.
    fn follow(&self, canary: &Canary) {
        if canary.state == CanaryState::Running || self.verdict.set(canary.state).is_err() {
            return;
        }
        let candidate = &canary.candidate;
        (self.log)(&match tally_of(canary).reason_to_roll_back() {
            Some(reason) => {
                format!(
                    "canary: {candidate} is rolled back, since {reason}; new sessions get {}",
                    canary.live
                )
            }
            None => format!("canary: {candidate} is promoted, and all new sessions get it"),
        });
        (self.plan.on_verdict)(&certificate(canary));
    }

    pub fn status(&self) -> Result<Value, Error> {
        let canary = self.store.canary(self.id)?;
        self.follow(&canary);
        let mut status = summary(&canary);
        status["share"] = json!(self.plan.share);
        status["certificate"] = if canary.state == CanaryState::Running {
            Value::Null
        } else {
            certificate(&canary)
        };
        Ok(status)
    }
}

/// Counts the first outcome of an episode's session, in each trial that it is in.
pub(super) fn count(store: &Store, episode: &Listed, outcome: CanaryOutcome) -> Result<(), Error> {
    store.score_canaries(
        episode.name.as_deref(),
        episode.details["owner"].as_str(),
        |canary, assignment| {
            let mut tally = tally_of(canary);
            tally.add(
                assignment,
                outcome,
                canary.conditions["harm_weight"]
                    .as_f64()
                    .unwrap_or_default(),
            );
            if !tally.models.contains(&episode.model) && tally.models.len() < MAX_MODELS {
                tally.models.push(episode.model.clone());
            }
            canary.state = tally.state(rules_of(canary));
            canary.tally = json!(tally);
        },
    )
}

fn tally_of(canary: &Canary) -> CanaryTally {
    serde_json::from_value(canary.tally.clone()).unwrap_or_default()
}

fn rules_of(canary: &Canary) -> CanaryRules {
    CanaryRules {
        attempt: canary.attempt,
        live_sessions: canary.live_sessions,
        candidate_sessions: canary.candidate_sessions,
    }
}

fn summary(canary: &Canary) -> Value {
    let tally = tally_of(canary);
    let arm = |version: &str, sessions: u32, arm: &ArmTally| {
        let mean = |sum: f64| (arm.rewarded > 0).then(|| sum / f64::from(arm.rewarded));
        json!({
            "harness_version": version,
            "sessions": sessions,
            "rewarded": arm.rewarded,
            "missing": sessions.saturating_sub(arm.rewarded),
            "successes": arm.successes,
            "wrong_writes": arm.wrong_writes,
            "mean_reward": mean(arm.reward),
            "mean_score": mean(arm.score),
        })
    };
    let (lead, error) = tally.lead();
    let has_both = tally.live.rewarded > 0 && tally.candidate.rewarded > 0;
    json!({
        "state": canary.state,
        "reason": tally.reason_to_roll_back(),
        "arms": {
            "live": arm(&canary.live, canary.live_sessions, &tally.live),
            "candidate": arm(&canary.candidate, canary.candidate_sessions, &tally.candidate),
        },
        "score_points": has_both.then_some(100.0 * lead),
        "standard_error": has_both.then_some(100.0 * error),
        "evidence": tally.evidence(),
        "evidence_to_promote": rules_of(canary).wealth_to_promote(),
        "attempt": canary.attempt,
        "harm_weight": canary.conditions["harm_weight"],
        "started": canary.started,
        "decided": canary.decided,
    })
}

/// In the form that a harness's folder keeps a verdict in.
fn certificate(canary: &Canary) -> Value {
    json!({
        "verdict": if canary.state == CanaryState::Promoted { "certified" } else { "not_proven" },
        "harness_version": canary.candidate,
        "baseline_version": canary.live,
        "model": tally_of(canary).models.join(", "),
        "deployment": canary.conditions["deployment"],
        "canary": summary(canary),
    })
}
