//! Decides how much of a streaming reply can be shown before its end is known.

use super::scan::{Event, Scanner};
use crate::toolset::Toolset;

/// [`Toolset::safe_prefix`] with a memory, so that a whole stream costs one pass. One for each reply.
#[derive(Debug, Clone, Default)]
pub struct Holdback {
    scanner: Scanner,
    released: usize,
    /// Only the end of the reply settles whether an opening is a call, so it holds all that follows.
    /// So does a token of the chat template, which goes if there are calls.
    met_opening: bool,
}

impl Holdback {
    pub fn new() -> Holdback {
        Holdback::default()
    }

    /// The same answer as [`Toolset::safe_prefix`]. Each `text_so_far` must extend the one before;
    /// if it does not, the answer is meaningless but still a character boundary.
    pub fn safe_prefix(&mut self, tools: &Toolset, text_so_far: &str) -> usize {
        if tools.is_empty() {
            return text_so_far.len();
        }
        let resumed = self.scanner.at;
        if !self.met_opening && text_so_far.is_char_boundary(resumed) {
            let mut events = std::iter::from_fn(|| self.scanner.next(tools, text_so_far, false));
            self.met_opening = events.any(|event| matches!(event, Event::Opening(_)));
            self.met_opening |= self.scanner.first_residue.is_some();
            let end = self.scanner.first_residue.unwrap_or(self.scanner.at);
            // White space waits for the next word, because it is dropped before a call.
            let fresh = text_so_far[resumed..end].trim_end();
            if !fresh.is_empty() {
                self.released = resumed + fresh.len();
            }
        }
        text_so_far.floor_char_boundary(self.released)
    }
}

impl Toolset {
    /// The byte length of the part of a streaming reply that can be shown now, as it cannot turn out
    /// to be part of a call. It never shrinks as the text grows.
    ///
    /// This reads all of the text. To ask after every delta, keep a [`Holdback`].
    pub fn safe_prefix(&self, text_so_far: &str) -> usize {
        Holdback::new().safe_prefix(self, text_so_far)
    }
}
