//! Questions for a helper model. A rule asks as if the answer were at hand. If it is not, the whole step is thrown
//! away, and taken again once the driver has fetched it.

use std::collections::HashMap;
use std::sync::OnceLock;

use sha2::{Digest, Sha256};

use super::{Input, Session, SessionError, Step};
use crate::Event;

#[derive(Clone)]
pub(crate) struct Advice {
    has_helper: bool,
    answers: HashMap<String, Option<String>>,
    wanted: OnceLock<String>,
}

fn key(question: &str) -> String {
    format!("{:.16x}", Sha256::digest(question))
}

impl Advice {
    pub fn new(has_helper: bool) -> Self {
        Self {
            has_helper,
            answers: HashMap::new(),
            wanted: OnceLock::new(),
        }
    }

    pub fn has_helper(&self) -> bool {
        self.has_helper
    }

    /// The helper's whole answer, if there is a helper and it gave one.
    pub fn ask(&self, question: String) -> Option<&str> {
        let known = self.answers.get(&key(&question));
        if known.is_none() && self.has_helper {
            self.wanted.get_or_init(|| question);
        }
        known?.as_deref()
    }
}

impl Session {
    pub(super) fn advance_with_helper(&mut self, input: Input) -> Result<Step, SessionError> {
        let input = match (input, self.suspended.take()) {
            (Input::Advice(reply), Some((waiting, question))) => {
                let answer = reply
                    .as_ref()
                    .filter(|reply| !reply.cut_off)
                    .map(|reply| reply.text.clone());
                self.facts.advice.answers.insert(key(&question), answer);
                self.book.write(Event::Consulted {
                    question: key(&question),
                    reply,
                });
                waiting
            }
            (Input::Messages(more), Some((Input::Messages(earlier), _))) => {
                Input::Messages([earlier, more].concat())
            }
            (input, _) => input,
        };
        let mut trial = self.clone();
        let step = trial.apply(input.clone())?;
        let Some(question) = trial.facts.advice.wanted.take() else {
            *self = trial;
            return Ok(step);
        };
        self.suspended = Some((input, question.clone()));
        Ok(Step::Consult(question))
    }
}
