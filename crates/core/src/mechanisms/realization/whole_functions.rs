use schemars::JsonSchema;
use serde::Deserialize;

use super::{Narrowing, Phase, Realize, Verdict, veto};
use crate::edits::{Replacement, Shown, concerns_one_function, shown_functions};
use crate::facts::{Context, Facts};
use crate::mechanisms::{Answer, Behaviour, Mechanism};
use crate::profile::{Meaning, ToolRole};
use crate::prose::Words;
use crate::{Call, Reply, verify};

const ASK: &str = "Do not call a tool yet. First write the whole corrected function in a code block, with no other words.";
const UNCHANGED: &str =
    "That function is just as it was. Run the tests, to see what is wrong with it.";

/// In the sentence before a code block: it is not the fix.
const DISCLAIMERS: &[&str] = &[
    "old", "buggy", "original", "was", "could", "would", "will not", "won't", "do not", "don't",
];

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
        let path = held_edit(context).and_then(|edit| context.facts.edited_path(edit));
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
        let edit = own_edit.or(held_edit(context));
        let path = match edit {
            Some(edit) => facts.edited_path(edit)?,
            None => facts.file_being_edited.as_deref()?,
        };
        let edits = match shown_in(facts, reply, path) {
            // The model's own edit was the fix, then, and whatever else the block changes may be a slip.
            Shown::Changed(changes)
                if own_edit.is_none() && repeats_withdrawn_edit(facts, path, &changes) =>
            {
                vec![facts.withdrawn_call.clone()?]
            }
            Shown::Changed(changes) => {
                if edit.is_none() && !believes_it_has_edited(facts, reply) {
                    return None;
                }
                calls_for(facts, path, changes)?
            }
            // The model's own edit is then the next best.
            Shown::Unclear if own_edit.is_none() => vec![facts.withdrawn_call.clone()?],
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
            _ if held_edit(context).is_none() => Ok(ask_for_function(reply)),
            Shown::Unchanged => veto(UNCHANGED.into(), Narrowing::OtherTool),
            Shown::Unclear => Ok(None),
        }
    }
}

/// The reply is withdrawn, or the model would copy its own poor edit. So one with further calls, which would be lost, goes on.
fn ask_for_function(reply: &Reply) -> Option<Verdict<Call>> {
    if reply.calls.len() > 1 {
        return None;
    }
    Some(Verdict::GoOn {
        reason: ASK.into(),
        stand_in: Some("I will correct the code."),
    })
}

fn edits_a_function(facts: &Facts, call: &Call) -> bool {
    let file = facts
        .edited_path(call)
        .and_then(|path| facts.workspace.last_seen(path));
    let edits = facts
        .profile
        .use_of(call)
        .and_then(|used| Replacement::all_of(&used));
    match (file, edits.as_deref()) {
        (Some(file), Some([edit])) => concerns_one_function(edit, file),
        _ => false,
    }
}

/// Whether the withdrawn edit would have applied, and one of these changes holds it along with others.
fn repeats_withdrawn_edit(facts: &Facts, path: &str, changes: &[Replacement]) -> bool {
    let edits = facts
        .withdrawn_call
        .as_ref()
        .and_then(|call| Replacement::all_of(&facts.profile.use_of(call)?));
    let (Some([edit]), Some(file)) = (edits.as_deref(), facts.workspace.last_seen(path)) else {
        return false;
    };
    let holds_edit = |change: &Replacement| {
        change.old.contains(&edit.old)
            && change.new.contains(&edit.new)
            && !change.old.contains(&edit.new)
    };
    let is_all =
        matches!(changes, [change] if change.old.replace(&edit.old, &edit.new) == change.new);
    edit.applied_to(file).is_some() && changes.iter().any(holds_edit) && !is_all
}

/// The edit that was answered in this turn by asking for its function.
fn held_edit<'c>(context: &Context<'c>) -> Option<&'c Call> {
    context
        .refused
        .iter()
        .find(|call| edits_a_function(context.facts, call))
}

fn shown_in(facts: &Facts, reply: &Reply, path: &str) -> Shown {
    match facts.workspace.last_seen(path) {
        Some(file) => shown_functions(&reply.text, file),
        None => Shown::Unclear,
    }
}

/// A model whose tests fail often only shows its next fix. One that ends on a question is proposing it.
fn believes_it_has_edited(facts: &Facts, reply: &Reply) -> bool {
    let opening = reply.text.split("```").next().unwrap_or_default();
    let lead = opening
        .trim_end()
        .rsplit(['\n', '.'])
        .find(|sentence| !sentence.is_empty());
    let closing = reply.text.rsplit("```").next().unwrap_or_default();
    !Words::of(lead.unwrap_or_default()).has(DISCLAIMERS)
        && !closing.contains('?')
        && verify::have_just_failed(facts)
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
