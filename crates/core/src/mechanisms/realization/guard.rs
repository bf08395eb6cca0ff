use schemars::JsonSchema;
use serde::Deserialize;

use super::{Narrowing, Realize, Verdict, veto};
use crate::Call;
use crate::facts::Context;
use crate::language::{Expr, StrictLimits};
use crate::mechanisms::{Answer, Behaviour, Mechanism};

/// Refuses, or warns of, a call for which a condition fails. The condition can weigh the arguments alone (a
/// denylist, a range, a blank answer), against the task's wording, or against `records`. To let a call pass while
/// its record is unknown, add `when = "args.ID in records"`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Guard {
    /// What must hold for the call to run.
    require: Expr,
    /// Let the call run, and add the message to its result.
    #[serde(default)]
    warn: bool,
    /// The right tools for the case. With the `redirect` grant, a constrained retry must call one of them.
    #[serde(default)]
    instead: Vec<String>,
    #[serde(skip)]
    limits: Option<StrictLimits>,
}

impl Mechanism for Guard {
    const NAME: &str = "guard";
    const EXAMPLE: &str = r#"tools = ["cancel_booking"]
require = "records[args.booking_id].status == 'open'"
message = "That booking is {{ records[args.booking_id].status }}; only an open one can be cancelled.""#;

    fn build(mut self) -> Result<Behaviour, String> {
        self.limits = StrictLimits::of(&self.require);
        Ok(Behaviour::Realization(Box::new(self)))
    }
}

impl Realize for Guard {
    fn is_policy(&self) -> bool {
        !self.warn
    }

    fn judge_call(&self, context: &Context, call: &Call) -> Answer<Verdict<Call>> {
        // A limit on an argument says nothing about a tool that has no such argument.
        let schema = context
            .facts
            .tool(&call.name)
            .map(|tool| &tool.parameters["properties"]);
        let is_taken = |name: &String| {
            call.argument(name)
                .or(schema.and_then(|schema| schema.get(name)))
                .is_some()
        };
        let limits = self
            .limits
            .as_ref()
            .filter(|limits| limits.arguments.iter().all(is_taken));
        if limits
            .map_or(&self.require, |limits| &limits.condition)
            .holds(context)?
        {
            return Ok(None);
        }
        let reason = format!("{} requires that {}.", call.name, self.require.source());
        if self.warn {
            Ok(Some(Verdict::Warn(reason)))
        } else if self.instead.is_empty() {
            veto(reason, Narrowing::Anything)
        } else {
            veto(
                format!("{reason} Call {} instead.", self.instead.join(" or ")),
                Narrowing::Tools(self.instead.clone()),
            )
        }
    }
}
