use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::facts::Context;
use crate::mechanisms::{Amend, Amendment, Answer, Behaviour, Mechanism};
use crate::pattern::Globs;
use crate::profile::ToolRole;
use crate::{Tool, shorten};

/// The keywords of a schema that hold one schema or a list of them, and those that hold a map of them.
const SUBSCHEMAS: [&str; 6] = [
    "items",
    "prefixItems",
    "anyOf",
    "oneOf",
    "allOf",
    "additionalProperties",
];
const MAPS_OF_SUBSCHEMAS: [&str; 3] = ["properties", "$defs", "definitions"];

/// Shows rarely used tools briefly: the first words of the description, and the arguments without theirs. The `recall`
/// tool gives the full text, by the tool's name. A coding agent's tools for reading, editing and running stay whole.
/// Nothing changes after the first turn, so the prefix cache stays valid.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct BriefTools {
    /// The rule acts only if all tools together take more bytes than this.
    total_over: usize,
    /// A tool of more bytes than this is shown briefly.
    over: usize,
    /// The most characters that stay of its description.
    keep: usize,
    /// Other tools that stay whole.
    except: Option<Globs>,
}

impl Default for BriefTools {
    fn default() -> Self {
        Self {
            total_over: 8000,
            over: 700,
            keep: 200,
            except: None,
        }
    }
}

impl Mechanism for BriefTools {
    const NAME: &str = "brief_tools";
    const EXAMPLE: &str = r#"except = ["Grep"]"#;

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Contract(Box::new(self)))
    }
}

impl Amend for BriefTools {
    fn removes_text(&self) -> bool {
        true
    }

    fn amend(&self, context: &Context) -> Answer<Amendment> {
        let tools = &context.facts.tools;
        if tools.iter().map(size_of).sum::<usize>() <= self.total_over {
            return Ok(None);
        }
        let mut briefs = Vec::new();
        for tool in tools.iter() {
            let is_excepted = self
                .except
                .as_ref()
                .is_some_and(|except| except.matches(&tool.name));
            let role = context
                .facts
                .profile
                .shape_of(&tool.name)
                .map(|shape| shape.role);
            let is_everyday = role.is_some_and(|role| role != ToolRole::Delegate);
            if size_of(tool) > self.over && !is_excepted && !is_everyday {
                briefs.push(Amendment::Brief(self.brief(tool)));
            }
        }
        Ok(Some(Amendment::Several(briefs)))
    }
}

impl BriefTools {
    fn brief(&self, tool: &Tool) -> Tool {
        let first_paragraph = tool
            .description
            .trim()
            .split("\n\n")
            .next()
            .unwrap_or_default();
        let mut brief = tool.clone();
        brief.description = format!(
            "{} (Before using it, recall id {} for the rest.)",
            shorten(first_paragraph, self.keep),
            tool.name
        );
        remove_descriptions(&mut brief.parameters);
        brief
    }
}

fn size_of(tool: &Tool) -> usize {
    tool.description.len() + tool.parameters.to_string().len()
}

/// What the schema accepts stays the same, so a strict one stays strict.
fn remove_descriptions(schema: &mut Value) {
    match schema {
        Value::Array(schemas) => {
            for schema in schemas.iter_mut() {
                remove_descriptions(schema);
            }
        }
        Value::Object(keywords) => {
            keywords.shift_remove("description");
            for (keyword, value) in keywords {
                if SUBSCHEMAS.contains(&keyword.as_str()) {
                    remove_descriptions(value);
                } else if MAPS_OF_SUBSCHEMAS.contains(&keyword.as_str())
                    && let Value::Object(schemas) = value
                {
                    for schema in schemas.values_mut() {
                        remove_descriptions(schema);
                    }
                }
            }
        }
        _ => {}
    }
}
