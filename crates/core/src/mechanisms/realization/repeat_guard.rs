use schemars::JsonSchema;
use serde::Deserialize;

use super::{Narrowing, Realize, Verdict, veto};
use crate::Call;
use crate::facts::{Context, signature};
use crate::mechanisms::{Answer, Behaviour, Mechanism};
use crate::pattern::Pattern;
use crate::repetition::is_meant_to_repeat;

/// Refuses a call that has just been made several times in a row with the same result. Any other call in between,
/// a changed result or a user turn starts the count again, so edit-then-test goes on.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RepeatGuard {
    /// How many such calls may run.
    #[serde(default = "default_times")]
    times: std::num::NonZeroUsize,
    /// Count only calls that failed.
    #[serde(default)]
    only_failed: bool,
    /// Parts of a result that differ from run to run and mean nothing, such as timings.
    ignore: Option<Pattern>,
    /// A call (as `NAME ARGUMENTS`) or a result that matches is polling, and always passes.
    polling: Option<Pattern>,
    /// Let scrolling, key presses, waiting for a job and repeats that the user has asked for go on.
    #[serde(default)]
    skip_repeatable: bool,
}

fn default_times() -> std::num::NonZeroUsize {
    const { std::num::NonZeroUsize::new(3).unwrap() }
}

impl Mechanism for RepeatGuard {
    const NAME: &str = "repeat_guard";
    const EXAMPLE: &str = r#"times = 2
polling = '(?i)\b(sleep|pending)\b'"#;

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Realization(Box::new(self)))
    }
}

impl Realize for RepeatGuard {
    fn insists(&self, _: &Context, _: &Call) -> bool {
        true
    }

    fn judge_call(&self, context: &Context, call: &Call) -> Answer<Verdict<Call>> {
        let times = self.times.get();
        let signature = signature(call);
        let run: Vec<_> = context
            .facts
            .recent()
            .take(times)
            .take_while(|earlier| earlier.signature == signature)
            .collect();
        if run.len() < times || (self.only_failed && !run[0].failed()) {
            return Ok(None);
        }
        let polling = self.polling.as_ref().is_some_and(|polling| {
            polling.is_match(&signature) || polling.is_match(&run[0].result)
        });
        let essence = |result: &str| {
            self.ignore.as_ref().map_or_else(
                || result.to_owned(),
                |noise| noise.replace_all(result, "").into_owned(),
            )
        };
        if polling
            || run
                .windows(2)
                .any(|pair| essence(&pair[0].result) != essence(&pair[1].result))
        {
            return Ok(None);
        }
        if self.skip_repeatable {
            let made = context
                .facts
                .recent()
                .take_while(|earlier| earlier.signature == signature)
                .count();
            if is_meant_to_repeat(context.facts, run[0], made) {
                return Ok(None);
            }
        }
        let outcome = if run[0].failed() {
            "failed, and would fail again. Change it"
        } else {
            "ran, and would give the same result. Use that result"
        };
        veto(
            format!(
                "This exact {} call already {outcome}, or do something else.",
                call.name
            ),
            Narrowing::Anything,
        )
    }
}
