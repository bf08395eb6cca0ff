//! Taking a step again once the helper model has answered.

use super::{Session, SessionError, Step};
use crate::advice::key;
use crate::{Event, Input};

/// An input that waits for a helper's answer.
#[derive(Clone)]
pub(super) struct Suspended {
    waiting: Input,
    question: String,
}

impl Session {
    pub(super) fn advance_with_helper(&mut self, input: Input) -> Result<Step, SessionError> {
        let input = match (input, self.suspended.take()) {
            (Input::Advice(reply), Some(Suspended { waiting, question })) => {
                let answer = reply
                    .as_ref()
                    .filter(|reply| !reply.cut_off)
                    .map(|reply| reply.text.clone());
                self.facts.advice.answers.insert(key(&question), answer);
                self.recorder.write(Event::Consulted {
                    question: key(&question),
                    reply,
                });
                waiting
            }
            (
                Input::Messages(more),
                Some(Suspended {
                    waiting: Input::Messages(earlier),
                    ..
                }),
            ) => Input::Messages([earlier, more].concat()),
            (input, _) => input,
        };
        let mut trial = self.clone();
        let step = trial.apply(input.clone())?;
        let Some(question) = trial.facts.advice.wanted.take() else {
            *self = trial;
            return Ok(step);
        };
        self.suspended = Some(Suspended {
            waiting: input,
            question: question.clone(),
        });
        Ok(Step::Consult(question))
    }
}
