mod call_rescue;
mod confirm;
mod drop_stutter;
mod edit_check;
mod grounded_argument;
mod guard;
mod idle_reply;
mod no_destructive_commands;
mod no_test_edits;
mod no_writes_outside_project;
mod patch_format;
mod placeholder_check;
mod project_guard;
mod quote_names;
mod redirect;
mod repeat_guard;
mod require_call;
mod requires_prior;
mod review;
mod rewrite_argument;
mod schema_check;
mod snap_to_choices;
mod whole_functions;

use serde_json::Value;

pub(super) use call_rescue::CallRescue;
pub(super) use confirm::Confirm;
pub(super) use drop_stutter::DropStutter;
pub(super) use edit_check::EditCheck;
pub(super) use grounded_argument::GroundedArgument;
pub(super) use guard::Guard;
pub(super) use idle_reply::IdleReply;
pub(super) use no_destructive_commands::NoDestructiveCommands;
pub(super) use no_test_edits::NoTestEdits;
pub(super) use no_writes_outside_project::NoWritesOutsideProject;
pub(super) use patch_format::PatchFormat;
pub(super) use placeholder_check::PlaceholderCheck;
pub(super) use quote_names::QuoteNames;
pub(super) use redirect::Redirect;
pub(super) use repeat_guard::RepeatGuard;
pub(super) use require_call::RequireCall;
pub(super) use requires_prior::RequiresPrior;
pub(super) use review::Review;
pub(super) use rewrite_argument::RewriteArgument;
pub(super) use schema_check::SchemaCheck;
pub(super) use snap_to_choices::SnapToChoices;
pub(super) use whole_functions::WholeFunctions;

use super::Answer;
use crate::facts::Context;
use crate::{Call, Grant, Reply};

/// A rule's judgement of a reply or of one call. No verdict is a pass.
pub(crate) enum Verdict<T> {
    Repair(T),
    Veto {
        reason: String,
        narrowing: Narrowing,
    },
    /// Ask again as the user, with no word of a refusal. The reply's words are not taken back.
    GoOn {
        reason: String,
        /// What the model sees in its place. A reply that is empty or has calls needs one.
        stand_in: Option<&'static str>,
    },
    /// Let the call run, and say this with its result.
    Warn(String),
}

/// What a constrained retry may choose from.
pub(crate) enum Narrowing {
    Anything,
    /// Any tool but the refused one.
    OtherTool,
    /// These tools, given the `redirect` grant; else as `OtherTool`.
    Tools(Vec<String>),
    /// The same tool, with one of these values.
    Values {
        argument: String,
        values: Vec<Value>,
    },
}

/// Calls are read, then mended, then judged, in whatever order a manifest lists the rules.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Read,
    /// Sorting out which calls there are, and of which tools.
    Sort,
    Check,
    Rewrite,
    Judge,
    Review,
}

pub(crate) trait Realize: Send + Sync {
    fn phase(&self) -> Phase {
        Phase::Judge
    }

    /// Whether its vetoes are policy, and not help. See [`Rule::is_guard`](crate::harness::rule::Rule::is_guard).
    fn is_policy(&self) -> bool {
        false
    }

    /// Whether its veto of this call holds once the turn's retries are spent, which ends the turn. Help steps aside.
    fn insists(&self, _context: &Context, _call: &Call) -> bool {
        self.is_policy()
    }

    /// The grant that its repairs need, if they do more than carry out what the model asked for.
    fn repair_needs(&self) -> Option<Grant> {
        None
    }

    /// It may put a question to the helper model.
    fn consults(&self) -> bool {
        false
    }

    /// Whether the next reply should be decoded as a call.
    fn demands_call(&self) -> bool {
        false
    }

    /// Asked about a reply that holds no call.
    fn judge_text(&self, _context: &Context, _reply: &Reply) -> Answer<Verdict<Reply>> {
        Ok(None)
    }

    /// Asked about a reply that holds calls, before each of them is judged.
    fn mend_calls(&self, _context: &Context, _reply: &Reply) -> Option<Reply> {
        None
    }

    fn judge_call(&self, _context: &Context, _call: &Call) -> Answer<Verdict<Call>> {
        Ok(None)
    }
}

fn veto<T>(reason: String, narrowing: Narrowing) -> Answer<Verdict<T>> {
    Ok(Some(Verdict::Veto { reason, narrowing }))
}

/// A repair that gives one argument a new value, unless that changes nothing.
fn with_argument(call: &Call, name: &str, value: Value) -> Option<Verdict<Call>> {
    let mut arguments = call.arguments.value()?.as_object()?.clone();
    let unchanged = arguments.insert(name.to_owned(), value.clone()) == Some(value);
    (!unchanged).then(|| Verdict::Repair(Call::new(&call.id, &call.name, arguments.into())))
}

/// Lists choices for the model, without flooding it.
fn list_some(choices: &[String]) -> String {
    const SHOWN: usize = 12;
    let more = if choices.len() > SHOWN { ", ..." } else { "" };
    format!("{}{more}", choices[..choices.len().min(SHOWN)].join(", "))
}
