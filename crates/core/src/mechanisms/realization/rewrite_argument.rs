use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Phase, Realize, Verdict, with_argument};
use crate::Call;
use crate::facts::Context;
use crate::language::Expr;
use crate::mechanisms::{Answer, Behaviour, Mechanism};
use crate::pattern::Pattern;

/// Puts an argument into the form that its tool expects: another dialect's operator, an answer with its unit, a
/// word for "nothing". Give `pattern` and `replace`, or `to`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RewriteArgument {
    /// The argument's name.
    argument: String,
    /// What to replace, in a string or in each string of a list.
    pattern: Option<Pattern>,
    /// The replacement; `${1}` is the first group.
    replace: Option<String>,
    /// The whole new value, worked out from `value`. If it is undefined, nothing changes.
    to: Option<Expr>,
}

impl Mechanism for RewriteArgument {
    const NAME: &str = "rewrite_argument";
    const EXAMPLE: &str = r#"tools = ["submit"]
argument = "answer"
pattern = '^(\d+) files?$'
replace = "${1}""#;

    fn build(self) -> Result<Behaviour, String> {
        match (&self.pattern, &self.replace, &self.to) {
            (Some(_), Some(_), None) | (None, None, Some(_)) => {
                Ok(Behaviour::Realization(Box::new(self)))
            }
            _ => Err("give either `pattern` and `replace`, or `to`".into()),
        }
    }
}

impl Realize for RewriteArgument {
    fn phase(&self) -> Phase {
        Phase::Rewrite
    }

    fn judge_call(&self, context: &Context, call: &Call) -> Answer<Verdict<Call>> {
        let Some(value) = call.argument(&self.argument) else {
            return Ok(None);
        };
        let rewritten = match (&self.pattern, &self.replace, &self.to) {
            (Some(pattern), Some(replacement), _) => Some(replace(value, pattern, replacement)),
            (_, _, Some(to)) => to.json(&Context {
                value: Some(value),
                ..*context
            })?,
            _ => None,
        };
        Ok(rewritten.and_then(|value| with_argument(call, &self.argument, value)))
    }
}

fn replace(value: &Value, pattern: &Pattern, replacement: &str) -> Value {
    match value {
        Value::String(text) => pattern.replace_all(text, replacement).into(),
        Value::Array(items) => items
            .iter()
            .map(|item| replace(item, pattern, replacement))
            .collect(),
        other => other.clone(),
    }
}
