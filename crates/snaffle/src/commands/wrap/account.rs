//! The few lines with which `wrap` ends.

use snaffle_core::{Effect, LaunchProfile};
use snaffle_proxy::Gateway;

use crate::output::{self, counted};

/// An effect, what is said of it, and what it is counted in.
const DEEDS: [(Effect, &str, &str); 7] = [
    (Effect::Repair, "made", "repair"),
    (Effect::Veto, "held a reply back", "time"),
    (Effect::Note, "gave", "note"),
    (Effect::Stop, "stopped the agent", "time"),
    (Effect::Reshape, "reshaped", "result"),
    (Effect::Fuse, "fused", "command"),
    (Effect::Compact, "compacted", "time"),
];

pub fn give(gateway: &Gateway, profile: &LaunchProfile) {
    let requests =
        gateway.total("requests_total", &[]) + gateway.total("unread_requests_total", &[]);
    if requests == 0 {
        output::warn(format!(
            "no request came through Snaffle, so the harness did nothing\nhint: {}",
            hint(profile)
        ));
        return;
    }
    let mut deeds = Vec::new();
    for (effect, verb, noun) in DEEDS {
        let count = gateway.total(
            "interventions_total",
            &[("effect", &effect.to_string()), ("applied", "true")],
        );
        if count > 0 {
            deeds.push(format!("{verb} {}", counted(count, noun)));
        }
    }
    let observed = gateway.total("interventions_total", &[("applied", "false")]);
    if observed > 0 {
        deeds.push(format!("only observed {}", counted(observed, "time")));
    }
    let deeds = if deeds.is_empty() {
        "nothing needed mending".into()
    } else {
        deeds.join(", ")
    };
    output::note(format!(
        "snaffle: {}; {deeds}",
        counted(requests, "request")
    ));

    let mut without_harness = 0;
    let mut with_harness = 0;
    for conversation in gateway.conversations() {
        let estimate = conversation
            .transcript
            .estimate_input(conversation.inherited);
        without_harness += estimate.client;
        with_harness += estimate.model;
    }
    if with_harness < without_harness {
        let saved = without_harness - with_harness;
        output::note(format!(
            "snaffle: saved about {saved} of {without_harness} input tokens"
        ));
    }
}

fn hint(profile: &LaunchProfile) -> String {
    if profile.is_fallback() {
        let names: Vec<&str> = LaunchProfile::all()
            .iter()
            .map(|profile| profile.name)
            .collect();
        let names = names.join(", ");
        return format!(
            "have the agent use OPENAI_BASE_URL or ANTHROPIC_BASE_URL, or give --profile ({names})"
        );
    }
    format!(
        "if {} did ask a model, a setting that Snaffle cannot override names another server",
        profile.name
    )
}
