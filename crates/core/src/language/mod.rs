//! The Jinja expressions and templates of a manifest.
//! Each is compiled when the harness loads, so a mistake is found by `check` and not in an episode.

mod dates;
mod expression;
mod filters;
mod limits;

pub(crate) use expression::{CallTemplate, EvalError, Expr, Template, VARIABLES};
pub(crate) use limits::StrictLimits;
