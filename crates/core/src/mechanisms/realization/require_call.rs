use schemars::JsonSchema;
use serde::Deserialize;

use super::{Narrowing, Realize, Verdict, veto};
use crate::Reply;
use crate::facts::Context;
use crate::mechanisms::{Answer, Behaviour, Mechanism};

/// Refuses a reply that makes no call. Plain text is a fair answer for most agents, so say with `when` that the
/// work is not done yet. Once the retries are spent, the text goes through.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RequireCall {
    /// How many replies in a row without a call are let through first.
    #[serde(default)]
    tolerate: u32,
    /// Ask for a call from the first try, which saves a step where the back end can constrain its decoding.
    #[serde(default)]
    upfront: bool,
}

impl Mechanism for RequireCall {
    const NAME: &str = "require_call";
    const EXAMPLE: &str = r#"when = "not called.submit"
retry = "constrain""#;

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Realization(Box::new(self)))
    }
}

impl Realize for RequireCall {
    fn demands_call(&self) -> bool {
        self.upfront
    }

    fn judge_text(&self, context: &Context, _: &Reply) -> Answer<Verdict<Reply>> {
        let facts = context.facts;
        if facts.tools.is_empty() || facts.replies_without_call < self.tolerate {
            return Ok(None);
        }
        let names: Vec<String> = facts.tools.iter().map(|tool| tool.name.clone()).collect();
        veto(
            format!(
                "That reply made no tool call. Call one of: {}.",
                super::list_some(&names)
            ),
            Narrowing::Anything,
        )
    }
}
