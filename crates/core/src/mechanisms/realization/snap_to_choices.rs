use schemars::JsonSchema;
use serde::Deserialize;

use super::{Narrowing, Phase, Realize, Verdict, list_some, veto, with_argument};
use crate::Call;
use crate::facts::Context;
use crate::language::Expr;
use crate::mechanisms::{Answer, Behaviour, Mechanism};
use crate::pattern::Pattern;

/// Similarity takes quadratic time, and a choice is a short phrase.
const MAX_COMPARED_BYTES: usize = 1000;

/// Replaces a value that is not among those on offer by the one that is clearly nearest, and otherwise refuses
/// it and lists them. With no choices known, the call passes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SnapToChoices {
    /// The argument's name.
    argument: String,
    /// The list of values on offer.
    choices: Expr,
    /// The least similarity, from 0 to 1, at which a value is replaced.
    #[serde(default = "default_threshold")]
    threshold: f64,
    /// Replace a value only by one that starts with the same word, so that a verb never changes.
    #[serde(default)]
    same_first_word: bool,
    /// Values that always pass.
    except: Option<Pattern>,
}

fn default_threshold() -> f64 {
    0.8
}

impl Mechanism for SnapToChoices {
    const NAME: &str = "snap_to_choices";
    const EXAMPLE: &str = r#"tools = ["click"]
argument = "button"
choices = '''result.text | findall('<button>(.*?)</button>')'''"#;

    fn build(self) -> Result<Behaviour, String> {
        if !(0.0..=1.0).contains(&self.threshold) {
            return Err("`threshold` must be from 0 to 1".into());
        }
        Ok(Behaviour::Realization(Box::new(self)))
    }
}

impl Realize for SnapToChoices {
    fn phase(&self) -> Phase {
        Phase::Rewrite
    }

    fn judge_call(&self, context: &Context, call: &Call) -> Answer<Verdict<Call>> {
        let Some(value) = call
            .argument(&self.argument)
            .and_then(|value| value.as_str())
        else {
            return Ok(None);
        };
        let choices = self.choices.strings(context)?;
        let exempt = self
            .except
            .as_ref()
            .is_some_and(|except| except.is_match(value));
        if exempt || choices.is_empty() || choices.iter().any(|choice| choice == value) {
            return Ok(None);
        }
        if let Some(nearest) = self.nearest(value, &choices) {
            return Ok(with_argument(call, &self.argument, nearest.into()));
        }
        let reason = format!(
            "`{}` must be one of: {}.",
            self.argument,
            list_some(&choices)
        );
        veto(
            reason,
            Narrowing::Values {
                argument: self.argument.clone(),
                values: choices.into_iter().map(Into::into).collect(),
            },
        )
    }
}

impl SnapToChoices {
    fn nearest<'c>(&self, value: &str, choices: &'c [String]) -> Option<&'c str> {
        let value = value.to_lowercase();
        let mut scored: Vec<(f64, &str)> = Vec::new();
        for choice in choices
            .iter()
            .filter(|choice| choice.len().max(value.len()) <= MAX_COMPARED_BYTES)
        {
            let lower = choice.to_lowercase();
            if !self.same_first_word
                || lower.split_whitespace().next() == value.split_whitespace().next()
            {
                scored.push((strsim::normalized_levenshtein(&value, &lower), choice));
            }
        }
        let &(best, nearest) = scored.iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
        let tied = scored
            .iter()
            .any(|&(score, choice)| score == best && choice != nearest);
        (best >= self.threshold && !tied).then_some(nearest)
    }
}
