//! What the agent is told on stdout. Codex takes an answer with a key that it does not expect for no answer at all.

use serde_json::{Value, json};
use snaffle_core::{HookAnswer, HookProfile, mask_secrets};

use super::event::{HookEvent, Kind};

pub fn render(profile: &HookProfile, kind: Kind, answer: HookAnswer) -> Value {
    let HookAnswer {
        context,
        refusal,
        arguments,
        stop,
    } = answer;
    let mut whole = json!({});
    if matches!(kind, Kind::Stop | Kind::SubagentStop) {
        if let Some(cause) = stop {
            whole["systemMessage"] = format!("Snaffle: {cause}").into();
        } else if let Some(reason) = refusal {
            whole = json!({"decision": "block", "reason": format!("{reason}\n\n{context}").trim()});
        }
        return whole;
    }

    let mut specific = json!({});
    if let Some(reason) = refusal {
        specific = denial(&reason);
    } else if let Some(arguments) = arguments {
        specific["updatedInput"] = arguments;
        if profile.repair_needs_allow {
            specific["permissionDecision"] = "allow".into();
        }
    }
    if !context.is_empty() {
        specific["additionalContext"] = context.into();
    }
    if specific != json!({}) {
        whole = for_event(kind, specific);
    }
    match stop {
        Some(cause) if profile.can_end_turn => {
            whole["continue"] = false.into();
            whole["stopReason"] = cause.into();
        }
        Some(cause) => whole["systemMessage"] = format!("Snaffle: {cause}").into(),
        None => {}
    }
    whole
}

/// When the harness could not be applied, a call that a guard may cover is refused. All else goes on, with a warning.
pub fn for_failure(event: &HookEvent, error: &anyhow::Error, may_be_guarded: bool) -> Value {
    let cause = mask_secrets(&format!("{error:#}")).into_owned();
    if event.kind == Kind::PreToolUse && may_be_guarded {
        let reason = format!("Not run, because Snaffle could not check it. Tell the user: {cause}");
        return for_event(event.kind, denial(&reason));
    }
    json!({"systemMessage": format!("Snaffle's harness was not applied: {cause}")})
}

fn denial(reason: &str) -> Value {
    json!({"permissionDecision": "deny", "permissionDecisionReason": reason})
}

fn for_event(kind: Kind, mut specific: Value) -> Value {
    specific["hookEventName"] = format!("{kind:?}").into();
    json!({"hookSpecificOutput": specific})
}
