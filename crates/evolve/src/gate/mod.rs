//! Judging edits: free checks, a lenient paired test for the search, and a strict one for the result.

mod certify;
mod checks;
mod paired;

pub(crate) use certify::certify;
pub use certify::{Certificate, Verdict, e_value};
pub(crate) use checks::{added_text, admit, find_literal};
pub use paired::{Paired, Side};
