use schemars::JsonSchema;
use serde::Deserialize;

use super::{Amend, Amendment};
use crate::Grant;
use crate::facts::Context;
use crate::language::{CallTemplate, Template};
use crate::mechanisms::{Answer, Behaviour, Mechanism};
use crate::text::shorten;

/// Shows the model facts about this task before its first turn: from the task's own text, or from a read-only
/// call of the harness's own. A probe costs a step and needs the `probe` grant.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ContextCard {
    /// The card. It joins the first user message or, with a probe, stands in for the probe's `result`.
    text: Template,
    /// The call to make first: `tool`, and `arguments` as expressions.
    probe: Option<CallTemplate>,
    /// The most characters of the card.
    #[serde(default = "default_max_chars")]
    max_chars: usize,
}

fn default_max_chars() -> usize {
    2000
}

impl Mechanism for ContextCard {
    const NAME: &str = "context_card";
    const EXAMPLE: &str = r#"probe = { tool = "list_files", arguments = { path = "'.'" } }
text = "The folder holds: {{ result.text }}""#;

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Contract(Box::new(self)))
    }

    fn grants(&self) -> Vec<Grant> {
        self.probe.iter().map(|_| Grant::Probe).collect()
    }
}

impl Amend for ContextCard {
    fn amend(&self, context: &Context) -> Answer<Amendment> {
        Ok(match &self.probe {
            Some(probe) => probe.build(context)?.map(Amendment::Probe),
            None => self.present(context)?.map(Amendment::Task),
        })
    }

    fn present(&self, context: &Context) -> Answer<String> {
        let card = self.text.render(context)?;
        Ok((!card.is_empty()).then(|| shorten(&card, self.max_chars)))
    }
}
