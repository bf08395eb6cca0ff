use schemars::JsonSchema;
use serde::Deserialize;

use super::{Guidance, Progress, Regulate};
use crate::ResultKind;
use crate::facts::{Context, Exchange};
use crate::mechanisms::{Answer, Behaviour, Mechanism};
use crate::pattern::Pattern;
use crate::repetition::is_meant_to_repeat;

const MAX_WINDOW: usize = 100;

/// Notices that most of the latest calls got nowhere, and says so. It fires only when the newest call is one of them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stall {
    /// What counts: a call that `failed`, found nothing (`empty`), is `matching` the pattern, or is `repeated`, with
    /// the same result, from earlier in the window, as in a cycle.
    sign: Sign,
    /// How many of the latest calls must show it.
    count: usize,
    /// How many calls to look back over; by default `count`, and twice that for `repeated`.
    window: Option<usize>,
    /// What a call (as `NAME ARGUMENTS`) or its result must match to count.
    pattern: Option<Pattern>,
    /// A call or result that matches does not count.
    except: Option<Pattern>,
    /// Say nothing after scrolling, a key press, waiting for a job or a repeat that the user has asked for.
    #[serde(default)]
    skip_repeatable: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Sign {
    Failed,
    Empty,
    Matching,
    Repeated,
}

impl Mechanism for Stall {
    const NAME: &str = "stall";
    const EXAMPLE: &str = r#"sign = "matching"
pattern = "Nothing happens"
count = 3
window = 4"#;

    fn build(self) -> Result<Behaviour, String> {
        // The first of a set of repeats is not itself one.
        let least = self
            .count
            .saturating_add(usize::from(self.sign == Sign::Repeated));
        if self.count == 0 || !(least..=MAX_WINDOW).contains(&self.window()) {
            return Err(format!(
                "it could never fire: `count` must be at least 1, and `window` from {least} to {MAX_WINDOW}"
            ));
        }
        if self.sign == Sign::Matching && self.pattern.is_none() {
            return Err("the sign `matching` needs a `pattern`".into());
        }
        Ok(Behaviour::Regulation(Box::new(self)))
    }
}

impl Stall {
    fn window(&self) -> usize {
        self.window.unwrap_or(if self.sign == Sign::Repeated {
            self.count.saturating_mul(2)
        } else {
            self.count
        })
    }

    fn shows_sign(&self, exchange: &Exchange, earlier: &[&Exchange]) -> bool {
        let matches = |pattern: &Pattern| {
            pattern.is_match(&exchange.signature) || pattern.is_match(&exchange.result)
        };
        let shown = match self.sign {
            Sign::Failed => exchange.failed(),
            Sign::Empty => exchange.kind == ResultKind::Empty,
            Sign::Matching => true,
            Sign::Repeated => earlier.iter().any(|other| {
                other.signature == exchange.signature && other.result == exchange.result
            }),
        };
        shown
            && self.pattern.as_ref().is_none_or(matches)
            && !self.except.as_ref().is_some_and(matches)
    }
}

impl Regulate for Stall {
    fn regulate(&self, context: &Context, _: &Exchange, _: Progress) -> Answer<Guidance> {
        let window: Vec<&Exchange> = context.facts.recent().take(self.window()).collect();
        let shows = |position: &usize| self.shows_sign(window[*position], &window[position + 1..]);
        if window.is_empty() || !shows(&0) || (0..window.len()).filter(shows).count() < self.count {
            return Ok(None);
        }
        // Looking after each step makes a cycle of two, so the call before counts as well.
        let is_repeatable =
            |exchange: &&Exchange| is_meant_to_repeat(context.facts, exchange, self.count);
        if self.skip_repeatable && window.iter().take(2).any(is_repeatable) {
            return Ok(None);
        }
        let note = match self.sign {
            Sign::Failed => {
                "Several calls have failed. Read the last error and change your approach."
            }
            Sign::Empty => {
                "Several calls have found nothing. Check the names and values, or search more broadly."
            }
            Sign::Matching => "The last calls made no progress. Try something different.",
            Sign::Repeated => {
                "You are repeating calls and getting the same results. Use what you have, or try something new."
            }
        };
        Ok(Some(Guidance::Note(note.into())))
    }
}
