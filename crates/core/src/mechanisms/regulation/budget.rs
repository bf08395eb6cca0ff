use schemars::JsonSchema;
use serde::Deserialize;

use super::{Guidance, Progress, Regulate};
use crate::Grant;
use crate::facts::{Context, Exchange};
use crate::language::CallTemplate;
use crate::mechanisms::{Answer, Behaviour, Mechanism};

/// Warns when few steps remain, and can make the finishing call for the model, which needs the `force` grant.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Budget {
    /// The episode's steps, for a proxy, which is not told. An environment's own limit comes first; with neither, the rule is idle.
    limit: Option<u32>,
    /// Warn when this many steps or fewer remain.
    #[serde(default = "default_warn_at")]
    warn_at: u32,
    /// The finishing call: `tool`, and `arguments` as expressions. It is not made while one is undefined.
    force: Option<CallTemplate>,
    /// Make that call when this many steps or fewer remain.
    #[serde(default = "default_force_at")]
    force_at: u32,
}

fn default_warn_at() -> u32 {
    3
}

fn default_force_at() -> u32 {
    1
}

impl Mechanism for Budget {
    const NAME: &str = "budget";
    const EXAMPLE: &str = r#"warn_at = 4
force = { tool = "submit", arguments = { answer = "vars.candidate" } }"#;

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Regulation(Box::new(self)))
    }

    fn grants(&self) -> Vec<Grant> {
        self.force.iter().map(|_| Grant::Force).collect()
    }
}

impl Regulate for Budget {
    fn regulate(&self, context: &Context, exchange: &Exchange, _: Progress) -> Answer<Guidance> {
        let facts = context.facts;
        let left = facts
            .steps_left()
            .or(self.limit.map(|limit| limit.saturating_sub(facts.steps)));
        let Some(left) = left.filter(|left| *left > 0) else {
            return Ok(None);
        };
        let note = format!("Steps left: {left}. Finish now with what you have.");
        if let Some(force) = self.force.as_ref()
            && left <= self.force_at
            && let Some(call) = force
                .build(context)?
                .filter(|call| call.name != exchange.call.name)
        {
            return Ok(Some(Guidance::Force {
                call,
                otherwise: note,
            }));
        }
        Ok((left <= self.warn_at).then_some(Guidance::Note(note)))
    }
}
