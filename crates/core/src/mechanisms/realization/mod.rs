mod call_rescue;
mod grounded_argument;
mod guard;
mod quote_names;
mod redirect;
mod repeat_guard;
mod require_call;
mod requires_prior;
mod rewrite_argument;
mod schema_check;
mod snap_to_choices;

use serde_json::Value;

pub(super) use call_rescue::CallRescue;
pub(super) use grounded_argument::GroundedArgument;
pub(super) use guard::Guard;
pub(super) use quote_names::QuoteNames;
pub(super) use redirect::Redirect;
pub(super) use repeat_guard::RepeatGuard;
pub(super) use require_call::RequireCall;
pub(super) use requires_prior::RequiresPrior;
pub(super) use rewrite_argument::RewriteArgument;
pub(super) use schema_check::SchemaCheck;
pub(super) use snap_to_choices::SnapToChoices;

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
    Check,
    Rewrite,
    Judge,
}

pub(crate) trait Realize: Send + Sync {
    fn phase(&self) -> Phase {
        Phase::Judge
    }

    /// The grant that its repairs need, if they do more than carry out what the model asked for.
    fn repair_needs(&self) -> Option<Grant> {
        None
    }

    /// Whether the next reply should be decoded as a call.
    fn demands_call(&self) -> bool {
        false
    }

    /// Asked about a reply that holds no call.
    fn judge_text(&self, _context: &Context, _reply: &Reply) -> Answer<Verdict<Reply>> {
        Ok(None)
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
