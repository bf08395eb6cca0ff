//! Which call made a wrong write. A scorer reports only that there was one.

use super::signs::{self, Action, Step};
use super::tools::{self, ToolKind};
use super::{Cause, Diagnosis, ScorerNotes, expected};
use crate::Episode;

pub(super) const WRONG_WRITE: &str = "made a change that the task did not call for";

/// Blames the first of the calls that may have made it, and lists the steps of the others.
pub(super) fn blame(episode: &Episode, steps: &[Step], notes: &ScorerNotes) -> Option<Diagnosis> {
    if !episode.wrong_write {
        return None;
    }
    let sign = Diagnosis::new(Cause::Reasoning, WRONG_WRITE, "guard or grounded_argument");
    let mut suspects = possible_writes(&signs::actions_of(steps));
    if let Some(expected) = &notes.expected {
        narrow(&mut suspects, |action| {
            !expected::includes(expected, action.call)
        });
    }
    let feedback = episode.feedback.as_deref().unwrap_or(&notes.feedback);
    narrow(&mut suspects, |action| {
        snaffle_core::mentions(feedback, &action.call.name)
    });

    let Some(first) = suspects.first() else {
        return Some(signs::at_the_end(sign, steps));
    };
    let mut sign = sign.at_call(first.step, first.call);
    for other in &suspects {
        if other.step != first.step && !sign.other_steps.contains(&other.step) {
            sign.other_steps.push(other.step);
        }
    }
    Some(sign)
}

/// A tool's name is only a hint, so each test is passed over if it would leave no call.
fn possible_writes<'e>(actions: &[Action<'e>]) -> Vec<Action<'e>> {
    let mut suspects = actions.to_vec();
    narrow(&mut suspects, |action| !tools::only_reads(action.call));
    narrow(&mut suspects, |action| !action.failed());
    narrow(&mut suspects, |action| {
        tools::kind_of(&action.call.name) != ToolKind::Ends && !tools::declines(&action.call.name)
    });
    suspects
}

/// Keeps the suspects that pass the test, unless none does.
fn narrow(suspects: &mut Vec<Action>, test: impl Fn(&Action) -> bool) {
    if suspects.iter().any(&test) {
        suspects.retain(test);
    }
}
