mod context_card;
mod prompt_note;
mod tool_note;

pub(super) use context_card::ContextCard;
pub(super) use prompt_note::PromptNote;
pub(super) use tool_note::ToolNote;

use super::Answer;
use crate::facts::Context;
use crate::{Call, Tool};

pub(crate) enum Amendment {
    System(String),
    /// Joins the first user message.
    Task(String),
    /// Joins the description of a tool.
    Tool {
        name: String,
        text: String,
    },
    /// Replaces the tool of its name.
    Brief(Tool),
    Several(Vec<Amendment>),
    Probe(Call),
}

pub(crate) trait Amend: Send + Sync {
    /// What it leaves out must be within reach of the `recall` tool.
    fn removes_text(&self) -> bool {
        false
    }

    /// Asked once, before the first turn.
    fn amend(&self, _context: &Context) -> Answer<Amendment> {
        Ok(None)
    }

    /// Asked once for each tool.
    fn amend_tool(&self, _context: &Context) -> Answer<Amendment> {
        Ok(None)
    }

    /// What the model sees in place of the result of this rule's probe.
    fn present(&self, _context: &Context) -> Answer<String> {
        Ok(None)
    }
}
