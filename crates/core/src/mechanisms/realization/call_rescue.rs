use schemars::JsonSchema;
use serde::Deserialize;
use snaffle_calls::Rescue;

use super::{Narrowing, Phase, Realize, Verdict, veto};
use crate::facts::Context;
use crate::mechanisms::{Answer, Behaviour, Mechanism};
use crate::{Call, Reply};

/// Turns a call that the model left in its text, in any family's format, into a real one. It makes no call from
/// cut-off output, a quotation, an example or a dropped thought.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct CallRescue {}

impl Mechanism for CallRescue {
    const NAME: &str = "call_rescue";
    const EXAMPLE: &str = "";

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Realization(Box::new(self)))
    }
}

impl Realize for CallRescue {
    fn phase(&self) -> Phase {
        Phase::Read
    }

    fn judge_text(&self, context: &Context, reply: &Reply) -> Answer<Verdict<Reply>> {
        let facts = context.facts;
        match facts
            .toolset
            .rescue(&reply.text, reply.reasoning.as_deref(), reply.cut_off)
        {
            Rescue::Text => Ok(None),
            Rescue::Refused { reason } => veto(reason, Narrowing::Anything),
            Rescue::Calls { calls, text, .. } => {
                let calls = calls.iter().enumerate().map(|(position, call)| {
                    let id = facts.call_id(&format!("{position} {}", call.arguments));
                    Call::from_text(id, &call.name, &call.arguments)
                });
                Ok(Some(Verdict::Repair(Reply {
                    text,
                    calls: calls.collect(),
                    ..reply.clone()
                })))
            }
        }
    }
}
