use schemars::JsonSchema;
use serde::Deserialize;

use super::{Phase, Realize};
use crate::facts::{Context, Facts, signature};
use crate::mechanisms::{Behaviour, Mechanism};
use crate::repetition::{is_count_requested, is_step};
use crate::{Call, Reply};

/// The longest run of calls whose repeats are looked for.
const MAX_RUN: usize = 16;
/// More copies than this of a step are a stutter too, unless the user has asked for them.
const MAX_STEPS: usize = 20;

/// Keeps one copy of a call, or of a run of calls, that a reply repeats back to back. Scrolling and key presses stay,
/// and so do as many copies as the user's request names.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DropStutter {}

impl Mechanism for DropStutter {
    const NAME: &str = "drop_stutter";
    const EXAMPLE: &str = "";

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Realization(Box::new(self)))
    }
}

impl Realize for DropStutter {
    fn phase(&self) -> Phase {
        Phase::Sort
    }

    fn mend_calls(&self, context: &Context, reply: &Reply) -> Option<Reply> {
        // A stutter often runs into the token limit, which cuts its last copy.
        let whole = &reply.calls[..reply.calls.len() - usize::from(reply.cut_off)];
        if whole.len() < 2 {
            return None;
        }
        let signatures: Vec<String> = whole.iter().map(signature).collect();
        let mut kept = Vec::new();
        let mut place = 0;
        let mut ends_in_stutter = false;
        while place < whole.len() {
            let stutter = find_stutter(context.facts, &whole[place..], &signatures[place..]);
            let Stutter { run, length } = stutter.unwrap_or(Stutter { run: 1, length: 1 });
            kept.extend_from_slice(&whole[place..place + run]);
            place += length;
            ends_in_stutter = length > run;
        }
        if kept.len() == whole.len() || reply.cut_off && !ends_in_stutter {
            return None;
        }
        Some(Reply {
            calls: kept,
            cut_off: false,
            ..reply.clone()
        })
    }
}

/// The first `length` calls are copies of the first `run`.
struct Stutter {
    run: usize,
    length: usize,
}

fn find_stutter(facts: &Facts, calls: &[Call], signatures: &[String]) -> Option<Stutter> {
    for run in 1..=MAX_RUN.min(calls.len() / 2) {
        let repeated = signatures
            .iter()
            .zip(&signatures[run..])
            .take_while(|(first, again)| first == again)
            .count();
        let copies = 1 + repeated / run;
        if copies < 2 {
            continue;
        }
        let length = run + repeated;
        let are_steps = copies <= MAX_STEPS && calls[..run].iter().any(is_step);
        let is_meant = are_steps || is_count_requested(facts, copies);
        return Some(Stutter {
            run: if is_meant { length } else { run },
            length,
        });
    }
    None
}
