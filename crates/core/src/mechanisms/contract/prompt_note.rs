use schemars::JsonSchema;
use serde::Deserialize;

use super::{Amend, Amendment};
use crate::facts::Context;
use crate::language::Template;
use crate::mechanisms::{Answer, Behaviour, Mechanism};

/// Adds text to the end of the system text. Text that differs by task belongs in a `context_card`, where it
/// does not spoil the prefix cache.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PromptNote {
    /// The text to add.
    text: Template,
}

impl Mechanism for PromptNote {
    const NAME: &str = "prompt_note";
    const EXAMPLE: &str = r#"text = "Look a booking up before you change it.""#;

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Contract(Box::new(self)))
    }
}

impl Amend for PromptNote {
    fn amend(&self, context: &Context) -> Answer<Amendment> {
        let text = self.text.render(context)?;
        Ok((!text.is_empty()).then_some(Amendment::System(text)))
    }
}
