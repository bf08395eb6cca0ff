//! Runbooks: a graph of states that an agent must get through before it may finish.

mod check;
mod graph;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) use self::check::{Check, CheckId, Finding, TestCommand};
use crate::Grant;
use crate::facts::Facts;
use crate::language::{Expr, Template};
use crate::mechanisms::savers::Shell;
use crate::mechanisms::{Behaviour, Mechanism};
use crate::verify::{self, Verdict};

/// Keeps the agent on a graph of states. It cannot finish before it reaches a final one, and the evidence of a check
/// goes stale at the next edit. [Runbooks](runbooks.md) gives the keys of states, edges and checks.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Runbook {
    /// The first is where each request starts.
    pub states: Vec<State>,
    /// Holds for a call that ends the task. A reply without a call always does.
    pub finish: Option<Expr>,
    /// Holds for a call, which has just succeeded, that changed something.
    pub edits: Option<Expr>,
    /// The `tool` and `argument` that run a check's command. By default, the usual names are looked for.
    #[serde(default)]
    pub shell: Shell,
    /// Go `to` a state after `steps` steps, or when `steps_left` remain.
    pub deadline: Option<Deadline>,
    /// The final state for an agent that insists on finishing, or has no step left. Without it, that agent gets the
    /// harness's `refusal` in place of its reply.
    pub give_up: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(crate) struct State {
    pub name: String,
    pub instructions: Option<Template>,
    #[serde(default)]
    pub next: Vec<Edge>,
    #[serde(default, rename = "final")]
    pub is_final: bool,
    pub max_visits: Option<u32>,
    /// Where a visit past `max_visits` goes.
    pub exhausted: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(crate) struct Edge {
    pub to: String,
    #[serde(default)]
    pub on: Trigger,
    pub when: Option<Expr>,
    #[serde(default)]
    pub checks: Vec<Check>,
    /// Where a failed check leads. By default the state is visited again.
    pub otherwise: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub(crate) enum Trigger {
    /// The agent tries to finish.
    #[default]
    Finish,
    Result,
    Edit,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
pub(crate) struct Deadline {
    steps: Option<u32>,
    steps_left: Option<u32>,
    pub to: String,
}

impl Deadline {
    pub fn is_due(&self, facts: &Facts, started: u32) -> bool {
        self.steps
            .is_some_and(|steps| facts.steps - started >= steps)
            || self
                .steps_left
                .zip(facts.steps_left())
                .is_some_and(|(least, left)| left <= least)
    }
}

/// Where one episode is in a runbook.
#[derive(Clone, Default)]
pub(crate) struct Position {
    /// `None` while the runbook does not apply.
    pub state: Option<usize>,
    pub started: u32,
    pub is_late: bool,
    pub visits: BTreeMap<usize, u32>,
    /// What each check has found since the last edit: that it passed, or why not.
    pub evidence: BTreeMap<CheckId, Result<(), String>>,
    /// What the agent has yet to be told.
    pub news: Option<String>,
    /// What the user is to be told with the finishing reply.
    pub admission: Option<String>,
}

impl Mechanism for Runbook {
    const NAME: &str = "runbook";
    const EXAMPLE: &str = r#"edits = "tool == 'edit_file'"
states = [
  { name = "work", next = [{ to = "done", checks = [{ command = "make test" }] }] },
  { name = "done", final = true },
]"#;

    fn build(self) -> Result<Behaviour, String> {
        let faults = self.faults();
        if faults.is_empty() {
            Ok(Behaviour::Runbook(Box::new(self)))
        } else {
            Err(faults.join("; "))
        }
    }

    fn grants(&self) -> Vec<Grant> {
        let has_command = |check: &Check| {
            check.command.is_some() || check.tests.as_ref().and_then(TestCommand::given).is_some()
        };
        if self.checks().any(|(_, check)| has_command(check)) {
            vec![Grant::Force]
        } else {
            Vec::new()
        }
    }
}

impl Runbook {
    pub fn place_of(&self, name: &str) -> Option<usize> {
        self.states.iter().position(|state| state.name == name)
    }

    pub fn checks(&self) -> impl Iterator<Item = (CheckId, &Check)> {
        let mut all = Vec::new();
        for (state, State { next, .. }) in self.states.iter().enumerate() {
            for (edge, Edge { checks, .. }) in next.iter().enumerate() {
                for (place, check) in checks.iter().enumerate() {
                    all.push((CheckId { state, edge, place }, check));
                }
            }
        }
        all.into_iter()
    }

    /// What a `tests` check still finds.
    pub fn untested(&self, facts: &Facts) -> Option<String> {
        let tests = self.checks().find_map(|(_, check)| check.tests.as_ref())?;
        match verify::verdict(facts, tests.given()) {
            Verdict::Passed => None,
            Verdict::Failed(reason) | Verdict::Unknown(reason) => Some(reason),
        }
    }

    pub fn has_review(&self) -> bool {
        self.checks().any(|(_, check)| check.review.is_some())
    }
}
