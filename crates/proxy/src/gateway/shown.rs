//! How much of a streaming reply's text the client has been shown.

use std::sync::Arc;

use snaffle_calls::{Holdback, Toolset};
use snaffle_wire::Delta;

pub(crate) enum Holding {
    Nothing,
    /// What may be the start of a call to one of these tools.
    Calls(Arc<Toolset>),
    /// Neither text nor thoughts may get out before the reply is judged.
    Everything,
}

pub(crate) struct Shown {
    holding: Holding,
    holdback: Holdback,
    /// The present attempt's text, and how much of it is out.
    text: String,
    released: usize,
    /// What else the present attempt has streamed, such as thoughts, while everything is held.
    held: Vec<Delta>,
    /// What earlier attempts let out.
    earlier: String,
    /// The words that take back what a refused attempt let out.
    withdrawal: String,
}

impl Shown {
    pub fn new(holding: Holding, withdrawal: &str) -> Self {
        Self {
            holding,
            holdback: Holdback::new(),
            text: String::new(),
            released: 0,
            held: Vec::new(),
            earlier: String::new(),
            withdrawal: withdrawal.to_owned(),
        }
    }

    pub fn holds_everything(&self) -> bool {
        matches!(self.holding, Holding::Everything)
    }

    /// Takes a part of the stream that is no text, and gives it back if it can be shown now.
    pub fn pass(&mut self, delta: Delta) -> Option<Delta> {
        if !self.holds_everything() {
            return Some(delta);
        }
        self.held.push(delta);
        None
    }

    pub fn take_held(&mut self) -> Vec<Delta> {
        std::mem::take(&mut self.held)
    }

    /// The present attempt's text so far.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Gives up the present attempt. Returns the withdrawal to send, if any of its text is out.
    pub fn withdraw(&mut self) -> String {
        let out = &self.text[..self.released];
        let is_due = !out.trim().is_empty() && !self.withdrawal.is_empty();
        let withdrawal = if is_due {
            format!("\n\n{}", self.withdrawal)
        } else {
            String::new()
        };
        self.earlier.push_str(out);
        self.earlier.push_str(&withdrawal);
        self.holdback = Holdback::new();
        self.text.clear();
        self.held.clear();
        self.released = 0;
        withdrawal
    }

    /// Ends the present attempt without taking back what it let out.
    pub fn let_stand(&mut self) {
        let withdrawal = std::mem::take(&mut self.withdrawal);
        self.withdraw();
        self.withdrawal = withdrawal;
    }

    /// Takes more text, and gives what can be shown now.
    pub fn push(&mut self, more: &str) -> String {
        self.text.push_str(more);
        let end = match &self.holding {
            Holding::Nothing => self.text.len(),
            Holding::Calls(tools) => self.holdback.safe_prefix(tools, &self.text),
            Holding::Everything => 0,
        };
        self.release(end)
    }

    /// White space waits for the next word, but belongs to the block that is ending.
    pub fn end_block(&mut self) -> String {
        let is_blank = self.released > 0 && self.text[self.released..].trim().is_empty();
        self.release(if is_blank { self.text.len() } else { 0 })
    }

    fn release(&mut self, end: usize) -> String {
        let start = self.released;
        self.released = end.max(start);
        let gap = if start == 0 && end > 0 && !self.earlier.is_empty() {
            "\n\n"
        } else {
            ""
        };
        self.earlier.push_str(gap);
        format!("{gap}{}", &self.text[start..self.released])
    }

    /// Given the text of the reply that is handed on: what remains to be sent, and all that the client then has.
    pub fn complete(mut self, text: &str) -> (String, String) {
        let out = &self.text[..self.released];
        let withdrawal = if text.trim_start().starts_with(out.trim()) {
            String::new()
        } else {
            self.withdraw()
        };
        let out = &self.text[..self.released];
        let rest = text
            .strip_prefix(out)
            .or(text.trim_start().strip_prefix(out.trim()))
            .unwrap_or_default()
            .to_owned();
        self.text.truncate(self.released);
        self.text.push_str(&rest);
        let rest = self.release(self.text.len());
        (withdrawal + &rest, self.earlier + &self.text)
    }
}
