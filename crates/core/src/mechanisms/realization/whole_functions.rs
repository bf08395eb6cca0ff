use schemars::JsonSchema;
use serde::Deserialize;

use super::{Narrowing, Phase, Realize, Verdict, veto};
use crate::edits::{Replacement, Shown, concerns_a_function, shown_functions};
use crate::facts::{Context, Facts};
use crate::mechanisms::{Answer, Behaviour, Mechanism};
use crate::profile::{Meaning, ToolRole};
use crate::{Call, Reply, verify};

const ASK: &str = "Do not call a tool yet. First write the whole corrected function in a code block, with no other words.";
const UNCHANGED: &str =
    "That function is just as it was. Run the tests, to see what is wrong with it.";

/// For small models, which write code far better than they quote it in a call. It answers an edit of a function by asking
/// for the whole function in a code block, and makes the agent's own edit call of that. A file must be read before it is
/// edited. See [Small models](edits.md#small-models).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct WholeFunctions {}

impl Mechanism for WholeFunctions {
    const NAME: &str = "whole_functions";
    const EXAMPLE: &str = r#"retry = "constrain""#;

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Realization(Box::new(self)))
    }
}

impl Realize for WholeFunctions {
    fn phase(&self) -> Phase {
        Phase::Sort
    }

    fn judge_text(&self, context: &Context, reply: &Reply) -> Answer<Verdict<Reply>> {
        if let Some(mended) = self.mend_calls(context, reply) {
            return Ok(Some(Verdict::Repair(mended)));
        }
        let held = held_edits(context);
        let path = held
            .first()
            .and_then(|edit| context.facts.edited_path(edit));
        if path.is_some_and(|path| matches!(shown_in(context.facts, reply, path), Shown::Unchanged))
        {
            return veto(UNCHANGED.into(), Narrowing::Anything);
        }
        Ok(None)
    }

    fn mend_calls(&self, context: &Context, reply: &Reply) -> Option<Reply> {
        let facts = context.facts;
        let own_edit = reply
            .calls
            .iter()
            .find(|call| facts.edited_path(call).is_some());
        let held = held_edits(context);
        let edit = own_edit.or(held.first().copied());
        let path = match edit {
            Some(edit) => facts.edited_path(edit)?,
            None => facts.file_being_edited.as_deref()?,
        };
        let edits = match shown_in(facts, reply, path) {
            Shown::Changed(changes) => {
                if edit.is_none() && !believes_it_has_edited(facts, reply) {
                    return None;
                }
                calls_for(facts, path, changes)?
            }
            // The model's own edit is then the next best, unless it has moved on or another rule has refused that too.
            Shown::Unclear
                if own_edit.is_none()
                    && held.len() == 1
                    && (reply.calls.is_empty() || reply.text.contains("```")) =>
            {
                vec![held[0].clone()]
            }
            _ => return None,
        };
        let is_replaced =
            |call: &Call| facts.edited_path(call) == Some(path) && edits_a_function(facts, call);
        let mut mended = reply.clone();
        mended.cut_off = false;
        mended
            .calls
            .retain(|call| !reply.cut_off && !is_replaced(call));
        mended.calls.splice(..0, edits);
        Some(mended)
    }

    fn judge_call(&self, context: &Context, call: &Call) -> Answer<Verdict<Call>> {
        let facts = context.facts;
        let (Some(path), Some(reply)) = (facts.edited_path(call), context.reply) else {
            return Ok(None);
        };
        if facts.workspace.last_seen(path).is_none() {
            let reason = format!("You have not seen {path} yet. Read it first.");
            return veto(reason, Narrowing::OtherTool);
        }
        if !edits_a_function(facts, call) {
            return Ok(None);
        }
        match shown_in(facts, reply, path) {
            // This call was made from the code block.
            Shown::Changed(_) => Ok(None),
            // The reply is withdrawn, or the model would copy its own poor edit.
            _ if held_edits(context).is_empty() => Ok(Some(Verdict::GoOn {
                reason: ASK.into(),
                stand_in: Some("I will correct the code."),
            })),
            Shown::Unchanged => veto(UNCHANGED.into(), Narrowing::OtherTool),
            Shown::Unclear => Ok(None),
        }
    }
}

fn edits_a_function(facts: &Facts, call: &Call) -> bool {
    let file = facts
        .edited_path(call)
        .and_then(|path| facts.workspace.last_seen(path));
    let old = facts
        .profile
        .use_of(call)
        .and_then(|used| used.text(Meaning::OldText));
    file.zip(old)
        .is_some_and(|(file, old)| concerns_a_function(old, file))
}

/// The edits of functions that were refused in this turn. The first was answered by asking for its function.
fn held_edits<'c>(context: &Context<'c>) -> Vec<&'c Call> {
    let refused = context.refused.iter();
    refused
        .filter(|call| edits_a_function(context.facts, call))
        .collect()
}

fn shown_in(facts: &Facts, reply: &Reply, path: &str) -> Shown {
    match facts.workspace.last_seen(path) {
        Some(file) => shown_functions(&reply.text, file),
        None => Shown::Unclear,
    }
}

/// A model whose tests fail often only shows its next fix. One that ends on a question is proposing it.
fn believes_it_has_edited(facts: &Facts, reply: &Reply) -> bool {
    let closing = reply.text.rsplit("```").next().unwrap_or_default();
    !closing.contains('?') && verify::have_just_failed(facts)
}

fn calls_for(facts: &Facts, path: &str, changes: Vec<Replacement>) -> Option<Vec<Call>> {
    let mut calls = Vec::new();
    for change in changes {
        let id = facts.call_id(&change.old);
        let arguments = [
            (Meaning::OldText, change.old),
            (Meaning::NewText, change.new),
            (Meaning::Path, path.to_owned()),
        ];
        calls.push(facts.profile.call_of(&id, ToolRole::Edit, &arguments)?);
    }
    Some(calls)
}
