use schemars::JsonSchema;
use serde::Deserialize;

use super::{Guidance, Progress, Regulate};
use crate::facts::{Context, Exchange};
use crate::language::Template;
use crate::mechanisms::{Answer, Behaviour, Mechanism};
use crate::pattern::Pattern;

/// Adds advice to a result, or a digest of it: what fixes this error, the count or sum of a list, an answer that
/// is ready to submit. It can also show the model the digest alone.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ResultHint {
    /// What the result must match. Without it, `tools` and `when` decide.
    pattern: Option<Pattern>,
    /// The advice or digest. If it comes out empty, nothing is added.
    text: Template,
    /// Show the text in place of the result. The client keeps the original.
    #[serde(default)]
    replace: bool,
}

impl Mechanism for ResultHint {
    const NAME: &str = "result_hint";
    const EXAMPLE: &str = r#"tools = ["search_rooms"]
when = "result.json"
text = "{{ result.json | length }} rooms, from {{ result.json | map(attribute='price') | min }} a night.""#;

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Regulation(Box::new(self)))
    }
}

impl Regulate for ResultHint {
    fn regulate(&self, context: &Context, exchange: &Exchange, _: Progress) -> Answer<Guidance> {
        if self
            .pattern
            .as_ref()
            .is_some_and(|pattern| !pattern.is_match(&exchange.result))
        {
            return Ok(None);
        }
        let text = self.text.render(context)?;
        Ok((!text.is_empty()).then_some(if self.replace {
            Guidance::Reshape(text)
        } else {
            Guidance::Note(text)
        }))
    }
}
