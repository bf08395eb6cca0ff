//! Judging edits: free checks, a lenient paired test for the search, and a strict one for the result.

mod attempts;
mod certify;
mod checks;
mod design;
mod guards;
mod paired;
mod provisional;

pub(crate) use attempts::{marks, next_attempt};
pub use certify::{Certificate, Doubt, Verdict};
pub(crate) use certify::{Stopping, certify};
pub(crate) use checks::{added_text, admit, find_literal, has_support};
pub(crate) use design::Design;
pub(crate) use guards::own_guards;
pub use paired::{DEFAULT_HARM_WEIGHT, Paired, Side};
pub(crate) use provisional::Judgement;
