use schemars::JsonSchema;
use serde::Deserialize;

use super::{Guidance, Progress, Regulate};
use crate::Grant;
use crate::facts::{Context, Exchange};
use crate::language::{CallTemplate, EvalError, Expr, Template};
use crate::mechanisms::{Answer, Behaviour, Mechanism};

/// Follows a task through fixed stages and tells the model what the present one is for. Use one rule for each kind
/// of task, chosen by `when`. A hint that works out the very next action should declare `needs = ["plan"]`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Stages {
    /// The stages in order. Each has `until`, the expression that ends it, a `hint`, and optionally a call to
    /// `force` when the hint is ignored, which needs the `force` grant.
    stages: Vec<PlanStep>,
    /// How many results may follow a stage's hint before its call is forced.
    #[serde(default = "default_patience")]
    patience: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct PlanStep {
    until: Expr,
    hint: Template,
    force: Option<CallTemplate>,
}

fn default_patience() -> u32 {
    2
}

impl Mechanism for Stages {
    const NAME: &str = "stages";
    const EXAMPLE: &str = r#"stages = [
  { until = "called.edit_file", hint = "Make the change." },
  { until = "tool == 'run_tests' and not result.failed", hint = "Run the tests until they pass." },
]"#;

    fn build(self) -> Result<Behaviour, String> {
        if self.stages.is_empty() {
            return Err("`stages` is empty".into());
        }
        Ok(Behaviour::Regulation(Box::new(self)))
    }

    fn grants(&self) -> Vec<Grant> {
        self.stages
            .iter()
            .find_map(|stage| stage.force.as_ref())
            .map(|_| Grant::Force)
            .into_iter()
            .collect()
    }
}

impl Regulate for Stages {
    fn track(&self, context: &Context, mut progress: Progress) -> Result<Progress, EvalError> {
        while let Some(stage) = self.stages.get(progress.stage)
            && stage.until.holds(context)?
        {
            progress = Progress {
                stage: progress.stage + 1,
                results_in_stage: 0,
            };
        }
        progress.results_in_stage += 1;
        Ok(progress)
    }

    fn regulate(&self, context: &Context, _: &Exchange, progress: Progress) -> Answer<Guidance> {
        let Some(stage) = self.stages.get(progress.stage) else {
            return Ok(None);
        };
        let hint = stage.hint.render(context)?;
        // Forced once: a call that does not end its stage would otherwise be made for ever.
        if let Some(force) = stage.force.as_ref()
            && progress.results_in_stage == self.patience.saturating_add(1)
            && let Some(call) = force.build(context)?
        {
            return Ok(Some(Guidance::Force {
                call,
                otherwise: hint,
            }));
        }
        Ok(Some(Guidance::Note(hint)))
    }
}
