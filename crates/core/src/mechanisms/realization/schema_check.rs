use schemars::JsonSchema;
use serde::Deserialize;
use snaffle_calls::{Repair, Toolset};

use super::{Narrowing, Phase, Realize, Verdict, veto};
use crate::Call;
use crate::facts::{Context, Facts};
use crate::mechanisms::{Answer, Behaviour, Mechanism};

/// How many of the latest calls are searched for one that the agent accepted with the same fault.
const PRECEDENTS: usize = 20;

/// Checks a call against its tool's schema. It repairs broken JSON, names and types that have exactly one
/// reading, among them another coding agent's name for a tool or an argument, such as `read_file` for `Read`. It
/// refuses the rest with the field and what was expected. Agents are more lenient than their schemas, so a
/// whole call goes on once the retries are spent, and at once if the agent has accepted the same fault before.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SchemaCheck {
    /// Refuse a call that cannot be repaired. If false, it goes on for the tool to reject.
    #[serde(default = "yes")]
    refuse: bool,
}

fn yes() -> bool {
    true
}

impl Mechanism for SchemaCheck {
    const NAME: &str = "schema_check";
    const EXAMPLE: &str = "";

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Realization(Box::new(self)))
    }
}

impl Realize for SchemaCheck {
    fn phase(&self) -> Phase {
        Phase::Check
    }

    fn insists(&self, context: &Context, call: &Call) -> bool {
        is_cut_off(context, call) || Toolset::ends_early(&call.arguments_text())
    }

    fn judge_call(&self, context: &Context, call: &Call) -> Answer<Verdict<Call>> {
        let facts = context.facts;
        match facts.toolset.repair(
            &call.name,
            &call.arguments_text(),
            is_cut_off(context, call),
        ) {
            Repair::Repaired {
                name, arguments, ..
            } => Ok(Some(Verdict::Repair(Call::new(&call.id, name, arguments)))),
            Repair::Refused { .. }
                if !is_cut_off(context, call)
                    && let Some(renamed) = by_synonyms(facts, call) =>
            {
                Ok(Some(Verdict::Repair(renamed)))
            }
            Repair::Refused { reason }
                if self.refuse
                    && (self.insists(context, call) || !was_accepted(context, call, &reason)) =>
            {
                veto(reason, Narrowing::Anything)
            }
            Repair::Valid | Repair::Refused { .. } => Ok(None),
        }
    }
}

/// The call in this agent's names, if that makes it sound.
fn by_synonyms(facts: &Facts, call: &Call) -> Option<Call> {
    if call.repeats_a_key() {
        return None;
    }
    let renamed = facts.profile.in_own_names(&facts.tools, call)?;
    match facts
        .toolset
        .repair(&renamed.name, &renamed.arguments_text(), false)
    {
        Repair::Valid => Some(renamed),
        Repair::Repaired {
            name, arguments, ..
        } => Some(Call::new(&call.id, name, arguments)),
        Repair::Refused { .. } => None,
    }
}

fn is_cut_off(context: &Context, call: &Call) -> bool {
    context
        .reply
        .is_some_and(|reply| reply.cut_off && reply.calls.last() == Some(call))
}

/// Whether the latest call of this tool with the same fault ran without an error.
fn was_accepted(context: &Context, call: &Call, fault: &str) -> bool {
    let has_same_fault = |earlier: &Call| {
        earlier.name == call.name
            && matches!(context.facts.toolset.repair(&earlier.name, &earlier.arguments_text(), false), Repair::Refused { reason } if reason == fault)
    };
    let mut latest = context.facts.exchanges.iter().rev().take(PRECEDENTS);
    latest
        .find(|earlier| has_same_fault(&earlier.call))
        .is_some_and(|earlier| !earlier.failed())
}
