use schemars::JsonSchema;
use serde::Deserialize;

use super::{Narrowing, Realize, Verdict, veto};
use crate::facts::Context;
use crate::mechanisms::{Answer, Behaviour, Mechanism};
use crate::pattern::Pattern;
use crate::{Call, ResultKind};

/// Refuses a call until another has succeeded: read before you write, query before you answer. With the
/// `redirect` grant, a constrained retry must call a prerequisite; without it, any other tool.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RequiresPrior {
    /// The tools of which one must have succeeded.
    prior: Vec<String>,
    /// An argument that both calls must give the same value.
    same: Option<String>,
    /// What the earlier call's arguments, as JSON, must match.
    matching: Option<Pattern>,
    /// The earlier call must have found something.
    #[serde(default)]
    non_empty: bool,
}

impl Mechanism for RequiresPrior {
    const NAME: &str = "requires_prior";
    const EXAMPLE: &str = r#"tools = ["cancel_booking"]
prior = ["get_booking"]
same = "booking_id""#;

    fn build(self) -> Result<Behaviour, String> {
        if self.prior.is_empty() {
            return Err("`prior` names no tool".into());
        }
        Ok(Behaviour::Realization(Box::new(self)))
    }
}

impl Realize for RequiresPrior {
    fn is_policy(&self) -> bool {
        true
    }

    fn judge_call(&self, context: &Context, call: &Call) -> Answer<Verdict<Call>> {
        let met = context.facts.exchanges.iter().rev().any(|earlier| {
            self.prior.contains(&earlier.call.name)
                && !earlier.failed()
                && !(self.non_empty && earlier.kind == ResultKind::Empty)
                && self.same.as_ref().is_none_or(|name| {
                    call.argument(name)
                        .is_some_and(|value| earlier.call.argument(name) == Some(value))
                })
                && self
                    .matching
                    .as_ref()
                    .is_none_or(|pattern| pattern.is_match(&earlier.call.arguments.to_text()))
        });
        if met {
            return Ok(None);
        }
        let same = self
            .same
            .as_ref()
            .map(|name| format!(" with the same `{name}`"))
            .unwrap_or_default();
        let reason = format!(
            "Call {}{same} first, and see it succeed, before {}.",
            self.prior.join(" or "),
            call.name
        );
        veto(reason, Narrowing::Tools(self.prior.clone()))
    }
}
