mod budget;
mod result_hint;
mod stages;
mod stall;
mod stop;
mod verify;

pub(super) use budget::Budget;
pub(super) use result_hint::ResultHint;
pub(super) use stages::Stages;
pub(super) use stall::Stall;
pub(super) use stop::Stop;
pub(super) use verify::Verify;

use super::Answer;
use crate::Call;
use crate::facts::{Context, Exchange};
use crate::language::EvalError;

pub(crate) enum Guidance {
    Note(String),
    /// What the model sees in place of the result.
    Reshape(String),
    /// A call to make for the model, and the note to give when that is not granted.
    Force {
        call: Call,
        otherwise: String,
    },
    /// End the episode, with these words for the client.
    Stop(String),
    /// End the episode for this cause. The client gets the harness's refusal.
    Abort(String),
}

/// A rule's place in a sequence. The session keeps it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    pub stage: usize,
    pub results_in_stage: u32,
}

pub(crate) trait Regulate: Send + Sync {
    /// It hides text from the model, which then needs the recall tool.
    fn removes_text(&self) -> bool {
        false
    }

    /// It may put a question to the helper model.
    fn consults(&self) -> bool {
        false
    }
    /// Sees every result, even while the rule may not fire.
    fn track(&self, _context: &Context, progress: Progress) -> Result<Progress, EvalError> {
        Ok(progress)
    }

    fn regulate(
        &self,
        context: &Context,
        exchange: &Exchange,
        progress: Progress,
    ) -> Answer<Guidance>;
}
