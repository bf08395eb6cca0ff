use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Narrowing, Realize, Verdict, veto};
use crate::facts::{Context, Facts, signature};
use crate::mechanisms::{Answer, Behaviour, Mechanism};
use crate::pattern::Pattern;
use crate::{Call, mentions};

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is sound")
}

static YES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(yes|yeah|yep|ok|okay|sure|i confirm|confirmed|i agree|go ahead|proceed|please do|do it|correct|that's right|sounds good)\b",
    )
});
/// A yes with one of these may be a yes to something else.
static RESERVATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(no|nope|not|don['’]?t|can['’]?t|cannot|never|wait|stop|but|instead|except|unless|rather|only if|before you)\b|\?\s*$",
    )
});
static PLEASANTRY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\b(no (problem|worries)|why not)\b"));
static NUMBER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:^|[^\w.,-])(-?\d+(?:,\d{3})*(?:\.\d+)?)"));

/// Refuses a call until the model has put its details to the user, and the user's next message, which must be the
/// newest, has agreed. One yes covers every call whose details were put, once each.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Confirm {
    /// The arguments whose values the model must have stated. By default, every number, and every word with a digit
    /// in it, such as an id.
    details: Option<Vec<String>>,
    /// What the user's agreement matches. By default, a yes in English with no reservation.
    agreed: Option<Pattern>,
}

impl Mechanism for Confirm {
    const NAME: &str = "confirm";
    const EXAMPLE: &str = r#"tools = ["cancel_booking", "refund"]
details = ["booking_id", "amount"]"#;

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Realization(Box::new(self)))
    }
}

fn collect_values<'v>(value: &'v Value, values: &mut Vec<&'v Value>) {
    match value {
        Value::Array(items) => {
            for item in items.iter() {
                collect_values(item, values);
            }
        }
        Value::Object(fields) => {
            for field in fields.values() {
                collect_values(field, values);
            }
        }
        Value::String(text) if text.is_empty() => {}
        Value::String(_) | Value::Number(_) => values.push(value),
        Value::Null | Value::Bool(_) => {}
    }
}

fn is_id_or_number(value: &Value) -> bool {
    let is_id =
        |word: &str| word.contains(|letter: char| letter.is_ascii_digit()) && !word.contains(' ');
    value.as_str().is_none_or(is_id)
}

/// A number counts however it is written: 1200 as "$1,200.00".
fn states(words: &str, value: &Value) -> bool {
    let Some(text) = value.as_str() else {
        let mut numbers = NUMBER
            .captures_iter(words)
            .map(|found| found[1].replace(',', "").parse::<f64>().ok());
        return numbers.any(|number| number == value.as_f64());
    };
    mentions(
        &words.to_lowercase(),
        text.trim_start_matches('#').to_lowercase().as_str(),
    )
}

impl Confirm {
    fn details_of<'c>(&self, call: &'c Call) -> Vec<&'c Value> {
        let mut values = Vec::new();
        for (name, value) in call
            .arguments
            .value()
            .and_then(Value::as_object)
            .into_iter()
            .flatten()
        {
            if self
                .details
                .as_ref()
                .is_none_or(|details| details.contains(name))
            {
                collect_values(value, &mut values);
            }
        }
        if self.details.is_none() {
            values.retain(|value| is_id_or_number(value));
        }
        values
    }

    fn is_agreement(&self, answer: &str) -> bool {
        match &self.agreed {
            Some(agreed) => agreed.is_match(answer),
            None => {
                YES.is_match(answer) && !RESERVATION.is_match(&PLEASANTRY.replace_all(answer, ""))
            }
        }
    }

    /// Why the call is not confirmed.
    fn doubt(&self, facts: &Facts, call: &Call) -> Option<&'static str> {
        let (Some(question), Some(answer)) = (facts.words_before_user(), facts.user_turns.last())
        else {
            return Some("The user has not been asked");
        };
        if !self
            .details_of(call)
            .into_iter()
            .all(|value| states(question, value))
        {
            return Some("The user has not been told these details");
        }
        if !self.is_agreement(answer) {
            return Some("The user has not plainly agreed");
        }
        let signature = signature(call);
        let has_run = facts
            .recent()
            .any(|earlier| earlier.signature == signature && !earlier.failed());
        has_run.then_some("The call that the user agreed to has run already")
    }
}

impl Realize for Confirm {
    fn is_policy(&self) -> bool {
        true
    }

    fn judge_call(&self, context: &Context, call: &Call) -> Answer<Verdict<Call>> {
        let Some(doubt) = self.doubt(context.facts, call) else {
            return Ok(None);
        };
        let written = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        let details: Vec<String> = self.details_of(call).into_iter().map(written).collect();
        let naming = if details.is_empty() {
            String::new()
        } else {
            format!(", naming {}", details.join(", "))
        };
        let reason = format!(
            "{doubt}. Reply in words, with no call: say what {} will do{naming}, and ask the user to confirm with a yes.",
            call.name
        );
        veto(reason, Narrowing::Anything)
    }
}
