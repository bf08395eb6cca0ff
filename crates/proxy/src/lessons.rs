//! What a server's answers have shown, so that the next request is right at once.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use snaffle_model::ToolSupport;
use snaffle_wire::adapt::Adaptations;

use crate::Log;

/// Clients choose the model's name, so what is kept by it needs a bound.
const MAX_ENTRIES: usize = 256;

/// What has been learned of one model on one server.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Learned {
    pub tools: ToolSupport,
    pub adaptations: Adaptations,
    /// The size of the context, if a refusal has told it.
    pub window: Option<u64>,
    /// The server has counted far fewer tokens than a prompt had.
    pub cuts_prompts: bool,
    /// The server turned down a demand for a call, or a schema to decode to.
    pub refuses_constraints: bool,
}

/// The same, for people.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelLessons {
    pub model: String,
    pub window: Option<u64>,
    pub cuts_prompts: bool,
    /// In words that follow "Snaffle".
    pub adaptations: Vec<String>,
}

#[derive(Default)]
struct State {
    by_model: HashMap<String, Arc<Learned>>,
    nothing: Arc<Learned>,
    said: Vec<String>,
}

pub struct Lessons {
    state: Mutex<State>,
    log: Log,
    /// Requests that raise the same doubt together settle it once.
    pub(crate) probing: tokio::sync::Mutex<()>,
}

impl Lessons {
    pub(crate) fn new(log: Log) -> Self {
        Self {
            state: Mutex::default(),
            log,
            probing: tokio::sync::Mutex::default(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn of(&self, model: &str) -> Arc<Learned> {
        let state = self.state();
        state.by_model.get(model).unwrap_or(&state.nothing).clone()
    }

    pub(crate) fn learn(&self, model: &str, change: impl FnOnce(&mut Learned)) {
        let mut state = self.state();
        if state.by_model.len() >= MAX_ENTRIES && !state.by_model.contains_key(model) {
            state.by_model.clear();
        }
        change(Arc::make_mut(
            state.by_model.entry(model.to_owned()).or_default(),
        ));
    }

    /// What has been learned of each model, by name.
    pub fn report(&self) -> Vec<ModelLessons> {
        let mut report = Vec::new();
        for (model, learned) in &self.state().by_model {
            let mut adaptations: Vec<String> = learned
                .adaptations
                .iter()
                .map(ToString::to_string)
                .collect();
            if let ToolSupport::Missing(reason) = &learned.tools {
                adaptations.push(format!(
                    "shows tools in the prompt, since the server {reason}"
                ));
            }
            if learned.refuses_constraints {
                adaptations.push(
                    "gives the reason for a retry in words, since the server cannot force a call"
                        .into(),
                );
            }
            let Learned {
                window,
                cuts_prompts,
                ..
            } = **learned;
            report.push(ModelLessons {
                model: model.clone(),
                window,
                cuts_prompts,
                adaptations,
            });
        }
        report.sort_by(|one, other| one.model.cmp(&other.model));
        report
    }

    /// Logs a line, unless it has been logged before.
    pub fn say_once(&self, line: &str) {
        // A model's name is a client's text.
        let line = line.replace(char::is_control, " ");
        let mut state = self.state();
        if state.said.len() < MAX_ENTRIES && !state.said.contains(&line) {
            (self.log)(&line);
            state.said.push(line);
        }
    }

    /// The lines that have been logged, in order.
    pub fn said(&self) -> Vec<String> {
        self.state().said.clone()
    }
}
