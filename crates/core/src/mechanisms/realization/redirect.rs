use schemars::JsonSchema;
use serde::Deserialize;

use super::{Phase, Realize, Verdict};
use crate::facts::Context;
use crate::language::CallTemplate;
use crate::mechanisms::{Answer, Behaviour, Mechanism};
use crate::{Call, Grant};

/// Replaces a call by a call of another tool. It needs the `redirect` grant.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Redirect {
    /// The call to make in its place: `tool`, and `arguments` as expressions.
    to: CallTemplate,
}

impl Mechanism for Redirect {
    const NAME: &str = "redirect";
    const EXAMPLE: &str = r#"tools = ["delete_file"]
to = { tool = "move_to_trash", arguments = { path = "args.path" } }"#;

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Realization(Box::new(self)))
    }

    fn grants(&self) -> Vec<Grant> {
        vec![Grant::Redirect]
    }
}

impl Realize for Redirect {
    fn phase(&self) -> Phase {
        Phase::Rewrite
    }

    fn repair_needs(&self) -> Option<Grant> {
        Some(Grant::Redirect)
    }

    fn judge_call(&self, context: &Context, call: &Call) -> Answer<Verdict<Call>> {
        let Some(mut other) = self.to.build(context)? else {
            return Ok(None);
        };
        other.id.clone_from(&call.id);
        Ok(Some(Verdict::Repair(other)))
    }
}
