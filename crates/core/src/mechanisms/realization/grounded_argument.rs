use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Narrowing, Realize, Verdict, list_some, veto};
use crate::Call;
use crate::facts::{Context, Facts};
use crate::mechanisms::{Answer, Behaviour, Mechanism};
use crate::pattern::Pattern;
use crate::text::{mentions, shorten};

const MAX_CANDIDATES: usize = 200;

/// Refuses a value that the conversation never held, such as an id that was made up or copied from a worked
/// example. With a `pattern`, it names the values that would do, and a constrained retry chooses among them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct GroundedArgument {
    /// The argument's name. Each item of a list is checked.
    argument: String,
    /// Where the value must have appeared: anywhere (default), in a user message, or in the result of a call that did not fail.
    #[serde(default)]
    source: Origin,
    /// Finds the values that would do; a value must then be one of its matches (or their first groups).
    pattern: Option<Pattern>,
    /// A value that matches this passes too, if the source has it as it is and it is no mere piece of a match of `pattern`.
    other_forms: Option<Pattern>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Origin {
    #[default]
    Any,
    User,
    Results,
}

impl Mechanism for GroundedArgument {
    const NAME: &str = "grounded_argument";
    const EXAMPLE: &str = r#"argument = "booking_id"
pattern = 'B-\d+'"#;

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Realization(Box::new(self)))
    }
}

impl Realize for GroundedArgument {
    fn is_policy(&self) -> bool {
        true
    }

    fn judge_call(&self, context: &Context, call: &Call) -> Answer<Verdict<Call>> {
        let values = match call.argument(&self.argument) {
            Some(Value::Array(items)) => items.as_slice(),
            Some(value) => std::slice::from_ref(value),
            None => return Ok(None),
        };
        let facts = context.facts;
        let mut texts = values.iter().filter_map(|value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        });
        let Some(stray) =
            texts.find(|text| !self.sources(facts).any(|source| self.holds(source, text)))
        else {
            return Ok(None);
        };
        let place = match self.source {
            Origin::Any => "this conversation",
            Origin::User => "the user's request",
            Origin::Results => "a tool result",
        };
        let problem = format!(
            "`{}` is not a value for `{}` from {place}.",
            shorten(&stray, 80),
            self.argument
        );
        let Some(pattern) = &self.pattern else {
            return veto(
                format!("{problem} Copy the value exactly."),
                Narrowing::Anything,
            );
        };
        let mut candidates: Vec<String> = Vec::new();
        for found in self
            .sources(facts)
            .flat_map(|source| pattern.extract(source))
            .take(MAX_CANDIDATES)
        {
            if !candidates.iter().any(|known| known == found) {
                candidates.push(found.to_owned());
            }
        }
        if candidates.is_empty() {
            return veto(format!("{problem} Look it up first."), Narrowing::OtherTool);
        }
        let numeric = values.iter().all(Value::is_number);
        let typed = |text: &String| match text.parse() {
            Ok(number) if numeric => Value::Number(number),
            _ => text.as_str().into(),
        };
        let narrowing = Narrowing::Values {
            argument: self.argument.clone(),
            values: candidates.iter().map(typed).collect(),
        };
        veto(
            format!("{problem} Use one of: {}.", list_some(&candidates)),
            narrowing,
        )
    }
}

impl GroundedArgument {
    /// Newest results first. Failed calls do not count: their errors echo the bad value.
    fn sources<'f>(&self, facts: &'f Facts) -> impl Iterator<Item = &'f str> {
        let source = self.source;
        let results = facts
            .exchanges
            .iter()
            .rev()
            .filter(move |exchange| source != Origin::User && !exchange.failed());
        let turns = facts
            .user_turns
            .iter()
            .rev()
            .filter(move |_| source != Origin::Results);
        results
            .map(|exchange| &*exchange.result)
            .chain(turns.map(|turn| &**turn))
    }

    fn holds(&self, source: &str, value: &str) -> bool {
        let Some(pattern) = &self.pattern else {
            return mentions(source, value);
        };
        let number = value.parse::<f64>().ok();
        let is_same =
            |found: &str| found == value || (number.is_some() && found.parse().ok() == number);
        if pattern.extract(source).any(is_same) {
            return true;
        }
        self.other_forms
            .as_ref()
            .is_some_and(|forms| forms.is_match(value))
            && mentions(source, value)
            && !pattern.extract(source).any(|found| found.contains(value))
    }
}
