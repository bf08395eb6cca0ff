use schemars::JsonSchema;
use serde::Deserialize;

use super::{Amend, Amendment};
use crate::facts::Context;
use crate::language::Template;
use crate::mechanisms::{Answer, Behaviour, Mechanism};

/// Adds text to the description of each tool that `tools` names.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ToolNote {
    /// The text to add.
    text: Template,
}

impl Mechanism for ToolNote {
    const NAME: &str = "tool_note";
    const EXAMPLE: &str = r#"tools = ["cancel_*"]
text = "This cannot be undone.""#;

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Contract(Box::new(self)))
    }
}

impl Amend for ToolNote {
    fn amend_tool(&self, context: &Context) -> Answer<Amendment> {
        let text = self.text.render(context)?;
        Ok((!text.is_empty()).then_some(Amendment::Tool {
            name: context.tool.unwrap_or_default().to_owned(),
            text,
        }))
    }
}
