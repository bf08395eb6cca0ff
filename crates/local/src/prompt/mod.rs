//! Turns a request into a prompt, with tools shown in the way that each family's makers document.

mod calls;
pub mod json;
mod template;

pub use calls::CallFormat;
pub use template::token_name;

use crate::Error;
use crate::model::Architecture;
use crate::request::{Message, Request, Role};
use crate::vocabulary::Vocabulary;
use serde_json::{Value, json};
use std::path::Path;
use template::Template;

pub struct Prompter {
    template: Template,
    architecture: Architecture,
    pub format: CallFormat,
}

struct Turn {
    role: Role,
    text: String,
}

impl Prompter {
    pub fn load(folder: &Path, architecture: Architecture) -> Result<Prompter, Error> {
        Ok(Prompter {
            template: Template::load(folder)?,
            architecture,
            format: CallFormat::of(architecture),
        })
    }

    /// The prompt, with everything from the request escaped for `Vocabulary::encode_prompt`.
    pub fn render(&self, request: &Request, vocabulary: &Vocabulary) -> Result<String, Error> {
        let mut turns = self.turns(&request.messages, vocabulary);
        let mut variables = json!({"add_generation_prompt": true, "enable_thinking": false});
        if !request.tools.is_empty() {
            let functions = request
                .tools
                .iter()
                .map(|tool| escape_json(&tool.definition, vocabulary));
            let wrapped = |function| json!({"type": "function", "function": function});
            match self.architecture {
                Architecture::Llama => add_to_system(
                    &mut turns,
                    smollm2_instructions(&functions.map(wrapped).collect()),
                ),
                Architecture::SmolLm3 => {
                    variables["xml_tools"] =
                        functions.map(|function| json::spaced(&function)).collect()
                }
                Architecture::Granite => {
                    // The template explains calls only in its default system text.
                    if turns[0].role == Role::System {
                        add_to_system(&mut turns, GRANITE_INSTRUCTIONS.into());
                    }
                    variables["available_tools"] = functions.collect();
                }
            }
        }
        variables["messages"] = turns
            .iter()
            .map(|turn| json!({"role": self.role_name(turn.role), "content": turn.text}))
            .collect();
        self.template.render(&variables)
    }

    /// No supported template renders past calls, so they are written into the text.
    fn turns(&self, messages: &[Message], vocabulary: &Vocabulary) -> Vec<Turn> {
        let mut turns: Vec<Turn> = Vec::new();
        for message in messages {
            let mut text = vocabulary.escape(&message.text);
            if !message.calls.is_empty() {
                text += if text.is_empty() { "" } else { "\n" };
                text += &self
                    .format
                    .render(&message.calls, |text| vocabulary.escape(text));
            }
            if message.role == Role::Tool && self.architecture != Architecture::Granite {
                text = format!("<tool_response>\n{text}\n</tool_response>");
            }
            match (turns.last_mut(), message.role) {
                (Some(last), Role::Tool | Role::System) if last.role == message.role => {
                    last.text += &format!("\n{text}")
                }
                // SmolLM3's template would drop a late system message.
                (Some(_), Role::System) if self.architecture == Architecture::SmolLm3 => turns
                    .push(Turn {
                        role: Role::User,
                        text,
                    }),
                (_, role) => turns.push(Turn { role, text }),
            }
        }
        turns
    }

    fn role_name(&self, role: Role) -> &'static str {
        match role {
            Role::System => "system",
            Role::Assistant => "assistant",
            Role::Tool if self.architecture != Architecture::Llama => "tool",
            Role::User | Role::Tool => "user",
        }
    }
}

const GRANITE_INSTRUCTIONS: &str = "To use the available tools, answer with nothing but <|tool_call|> and then a JSON list of the calls.";

/// SmolLM2's template knows nothing of tools: the model was trained to find them in the system text.
fn smollm2_instructions(tools: &Value) -> String {
    format!(
        "You are skilled at calling functions. Make the function calls that the user's request needs. \
         If no function fits, or a required parameter is missing, say so instead.\n\n\
         These tools are available to you:\n<tools>{}</tools>\n\n\
         Write calls in exactly this format, with the right parameter types and with no other text:\n\
         <tool_call>[{{\"name\": \"function_name\", \"arguments\": {{\"parameter\": \"value\"}}}}]</tool_call>",
        json::spaced(tools)
    )
}

fn add_to_system(turns: &mut Vec<Turn>, text: String) {
    match turns.first_mut() {
        Some(first) if first.role == Role::System => first.text += &format!("\n\n{text}"),
        _ => turns.insert(
            0,
            Turn {
                role: Role::System,
                text,
            },
        ),
    }
}

fn escape_json(value: &Value, vocabulary: &Vocabulary) -> Value {
    match value {
        Value::String(text) => vocabulary.escape(text).into(),
        Value::Array(items) => items
            .iter()
            .map(|item| escape_json(item, vocabulary))
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| (vocabulary.escape(key), escape_json(value, vocabulary)))
            .collect(),
        other => other.clone(),
    }
}
