use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Grant;
use crate::language::Expr;
use crate::mechanisms::runbook::{Runbook, TestCommand};
use crate::mechanisms::{Behaviour, Mechanism};

/// A ready-made runbook: after an edit, the agent may finish only once the project's tests have passed. If it cannot get
/// there, it is told to say what still fails, and its last reply gets a note that says so too. A request with no edit is
/// never held up. See [The verify gate](edits.md#the-verify-gate).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Verify {
    /// The command that must pass. By default it is found in the conversation. With the `force` grant, the harness
    /// issues this one itself.
    command: Option<String>,
    /// How often the agent is sent back to work.
    #[serde(default = "three")]
    attempts: NonZeroU32,
    /// Holds for a call that ends the task. A reply without a call always does. By default, the usual ones are known.
    finish: Option<Expr>,
}

fn three() -> NonZeroU32 {
    NonZeroU32::MIN.saturating_add(2)
}

impl Mechanism for Verify {
    const NAME: &str = "verify";
    const EXAMPLE: &str = r#"command = "make check""#;

    fn build(self) -> Result<Behaviour, String> {
        let mut runbook: Runbook =
            toml::from_str(include_str!("verify.toml")).map_err(|error| error.to_string())?;
        runbook.finish = self.finish.or(runbook.finish);
        for state in &mut runbook.states {
            if state.max_visits.is_some() {
                state.max_visits = Some(self.attempts.get());
            }
            for check in state.next.iter_mut().flat_map(|edge| &mut edge.checks) {
                check.tests = Some(
                    self.command
                        .clone()
                        .map_or(TestCommand::Found(true), TestCommand::Given),
                );
            }
        }
        runbook.build()
    }

    fn grants(&self) -> Vec<Grant> {
        if self.command.is_some() {
            vec![Grant::Force]
        } else {
            Vec::new()
        }
    }
}
