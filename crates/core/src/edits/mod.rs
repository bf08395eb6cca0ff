//! Checking an edit against what the conversation shows of its file.
//!
//! Three rules keep this harmless. A file that may have changed is forgotten (see `workspace`). In a file that was read
//! in part, only blanks, escapes and repeated matches are judged. Context may be mended, the lines to be replaced never.

mod envelope;
mod escapes;
mod functions;
mod hunk;
mod indent;
mod locate;
mod patch;
mod patch_check;
mod placeholder;
mod replace;
mod rewrap;
mod show;

pub(crate) use self::envelope::{find_patch, here_document};
pub(crate) use self::functions::{Shown, concerns_one_function, shown_functions};
pub(crate) use self::patch::{Action, Form, Patch, patched_files};
pub(crate) use self::patch_check::check_patch;
pub(crate) use self::placeholder::find_placeholder;
pub(crate) use self::replace::Replacement;

/// What is to be done with an edit.
pub(crate) enum Finding<T> {
    /// It applies, or nothing can be told.
    Leave,
    Mended(T),
    /// It is sure to fail. The text is for the model.
    Doomed(String),
}

/// A text without its blanks.
fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

/// From 0 to 1: the share of pairs of letters that two texts have in common.
fn likeness(one: &str, other: &str) -> f64 {
    const COMPARED_BYTES: usize = 400;
    fn pairs(text: &str) -> Vec<&[u8]> {
        let mut pairs: Vec<&[u8]> = text.as_bytes()[..text.len().min(COMPARED_BYTES)]
            .windows(2)
            .collect();
        pairs.sort_unstable();
        pairs
    }
    if one == other {
        return 1.0;
    }
    let ones = pairs(one);
    let others = pairs(other);
    let mut left = 0;
    let mut right = 0;
    let mut shared = 0;
    while left < ones.len() && right < others.len() {
        let order = ones[left].cmp(others[right]);
        shared += usize::from(order.is_eq());
        left += usize::from(order.is_le());
        right += usize::from(order.is_ge());
    }
    2.0 * shared as f64 / (ones.len() + others.len()).max(1) as f64
}
