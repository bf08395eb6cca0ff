use schemars::JsonSchema;
use serde::Deserialize;
use snaffle_calls::Repair;

use super::{Narrowing, Phase, Realize, Verdict, veto};
use crate::Call;
use crate::facts::Context;
use crate::mechanisms::{Answer, Behaviour, Mechanism};

/// Checks a call against its tool's schema. It repairs broken JSON, names and types that have exactly one
/// reading, and refuses the rest with the field and what was expected.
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

    fn judge_call(&self, context: &Context, call: &Call) -> Answer<Verdict<Call>> {
        let cut_off = context.reply.is_some_and(|reply| reply.cut_off && reply.calls.last() == Some(call));
        match context.facts.toolset.repair(&call.name, &call.arguments_text(), cut_off) {
            Repair::Repaired { name, arguments, .. } => Ok(Some(Verdict::Repair(Call::new(&call.id, name, arguments)))),
            Repair::Refused { reason } if self.refuse => veto(reason, Narrowing::Anything),
            Repair::Valid | Repair::Refused { .. } => Ok(None),
        }
    }
}
