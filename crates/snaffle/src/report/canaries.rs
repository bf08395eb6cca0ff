//! Each canary: its verdict, its totals, and the sessions from which the page draws it over time.

use serde_json::{Value, json};
use snaffle_proxy::{CanaryRules, CanaryTally};
use snaffle_store::Store;

pub fn gather(store: &Store) -> anyhow::Result<Vec<Value>> {
    let mut canaries = Vec::new();
    for canary in store.canaries()? {
        // The tally is null until the first reward.
        let tally: CanaryTally = serde_json::from_value(canary.tally.clone()).unwrap_or_default();
        let rules = CanaryRules {
            attempt: canary.attempt,
            live_sessions: canary.live_sessions,
            candidate_sessions: canary.candidate_sessions,
        };
        canaries.push(json!({
            "id": canary.id.0,
            "state": canary.state,
            "reason": tally.reason_to_roll_back(),
            "live": {"version": canary.live, "sessions": canary.live_sessions, "tally": tally.live},
            "candidate": {"version": canary.candidate, "sessions": canary.candidate_sessions, "tally": tally.candidate},
            "evidence": tally.evidence(),
            "evidence_to_promote": rules.wealth_to_promote(),
            "harm_weight": canary.conditions["harm_weight"],
            "started": canary.started,
            "decided": canary.decided,
            "sessions": store.canary_sessions(canary.id)?,
        }));
    }
    Ok(canaries)
}
