//! Checks one call against its tool, and repairs it where it has one reading.
//!
//! | Fault | Examples |
//! |---|---|
//! | syntax | trailing or missing commas, other quotes, bare keys, comments, raw line breaks, Python literals, fences, stray tokens, a missing last brace |
//! | wrapping | JSON inside a string, `{"arguments": {...}}`, the same object twice |
//! | type | `"5"` for 5, `"True"` for true, 5 for `"5"`, one item for a list, null for an optional parameter |
//! | tool or parameter name | case, separators, a namespace, a slip inside a word (`get_wether`) |
//! | enum | case, separators, padding |
//!
//! Repair follows `$ref`, `allOf`, `anyOf` and `oneOf`, and the result must pass the whole schema. A valid call is
//! never changed, even if it has a misspelt optional key that the schema lets through. `format` is not checked.
//!
//! It never guesses: a missing value, an unknown parameter, duplicate keys that disagree, `"a, b"` for a list,
//! `3.10` for a string and `set_user` for `get_user` are refused. Integers stay exact, so one past 64 bits is
//! refused in a call that needs repair.

mod convert;
mod explain;
mod mend;
mod unwrap;

use serde_json::Value;

use crate::fault::{Fault, excerpt};
use crate::node::Loss;
use crate::toolset::{Tool, Toolset};
use crate::{lenient, limits};

/// What to do with one call.
#[derive(Debug, Clone, PartialEq)]
pub enum Repair {
    /// Hand the call on exactly as it came.
    Valid,
    /// Hand this on in its place. `changes` says what was done, for a log.
    Repaired {
        name: String,
        arguments: Value,
        changes: Vec<String>,
    },
    /// Hand nothing on. `reason` is written for the model.
    Refused { reason: String },
}

impl Toolset {
    /// Checks one call, structured or rescued. `arguments` is the raw JSON text.
    ///
    /// `cut_off` means that the reply hit its token limit and this is its last call. Such a call is
    /// refused even if it looks whole, because servers close the JSON of a call that they cut.
    pub fn repair(&self, name: &str, arguments: &str, cut_off: bool) -> Repair {
        self.try_repair(name, arguments, cut_off)
            .unwrap_or_else(|reason| Repair::Refused { reason })
    }

    /// Whether argument text stops in the middle of a value, whatever the server reported.
    pub fn ends_early(arguments: &str) -> bool {
        arguments.len() <= limits::INPUT_BYTES
            && lenient::arguments(arguments) == Err(Fault::CutOff)
    }

    fn try_repair(&self, name: &str, text: &str, cut_off: bool) -> Result<Repair, String> {
        if cut_off {
            return Err(Fault::CutOff.reason());
        }
        if text.len() > limits::INPUT_BYTES {
            return Err(Fault::TooLarge.reason());
        }
        let tool = self
            .resolve(name)
            .ok_or_else(|| explain::unknown_tool(name, &self.names()))?;
        let mut changes = Vec::new();
        if tool.name != name {
            changes.push(format!(
                "read the name `{}` as `{}`",
                excerpt(name),
                tool.name
            ));
        }
        let mut loss = Loss::default();
        let mut arguments = lenient::arguments(text)
            .map_err(|fault| fault.reason())?
            .into_value(&mut loss);
        if !lenient::is_strict(text) {
            changes.push("rewrote the arguments as valid JSON".to_owned());
        }
        if !accepts(tool, &arguments) {
            arguments = unwrap::arguments(arguments, tool, &mut loss, &mut changes)?;
            if let Some(validator) = tool.validator()
                && !accepts(tool, &arguments)
            {
                changes.extend(mend::mend(&mut arguments, tool.schema(), &mut loss)?);
                if !validator.is_valid(&arguments) {
                    return Err(explain::invalid(tool, validator, &arguments));
                }
            }
        }
        if changes.is_empty() {
            return Ok(Repair::Valid);
        }
        if loss.digits {
            return Err(format!(
                "An integer is too long to keep exact while correcting this call to `{}`. Send valid JSON that matches the schema.",
                tool.name
            ));
        }
        Ok(Repair::Repaired {
            name: tool.name.clone(),
            arguments,
            changes,
        })
    }
}

fn accepts(tool: &Tool, arguments: &Value) -> bool {
    arguments.is_object()
        && tool
            .validator()
            .is_none_or(|validator| validator.is_valid(arguments))
}
