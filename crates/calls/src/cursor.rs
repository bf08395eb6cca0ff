//! A position in text that notices when an answer depended on where the text ends.

use std::cell::Cell;

use crate::limits;

/// Copy it to look ahead. All copies share `saw_end`, which is how streaming tells "no" from
/// "not yet" with the same code that reads a whole reply.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    pub at: usize,
    saw_end: &'a Cell<bool>,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, at: usize, saw_end: &'a Cell<bool>) -> Self {
        Cursor { text, at, saw_end }
    }

    /// Bypasses `saw_end`, so code that decides what to stream must not use it.
    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    pub fn peek(&self) -> Option<char> {
        let next = self.rest().chars().next();
        if next.is_none() {
            self.saw_end.set(true);
        }
        next
    }

    pub fn at_end(&self) -> bool {
        self.peek().is_none()
    }

    pub fn bump(&mut self) -> Option<char> {
        let next = self.peek()?;
        self.at += next.len_utf8();
        Some(next)
    }

    pub fn sees(&self, literal: &str) -> bool {
        let rest = self.rest();
        if rest.len() < literal.len() && literal.starts_with(rest) {
            self.saw_end.set(true);
        }
        rest.starts_with(literal)
    }

    pub fn eat(&mut self, literal: &str) -> bool {
        let found = self.sees(literal);
        if found {
            self.at += literal.len();
        }
        found
    }

    pub fn eat_any(&mut self, literals: &[&str]) -> bool {
        literals.iter().any(|literal| self.eat(literal))
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let start = self.at;
        while self.peek().is_some_and(&wanted) {
            self.bump();
        }
        self.since(start)
    }

    pub fn skip_space(&mut self) {
        self.take_while(char::is_whitespace);
    }

    /// Skips white space within the line.
    pub fn skip_blanks(&mut self) {
        self.take_while(|c| matches!(c, ' ' | '\t' | '\r'));
    }

    pub fn after_space(mut self) -> Self {
        self.skip_space();
        self
    }

    pub fn word(&mut self) -> &'a str {
        self.identifier("_-$")
    }

    /// Letters, digits and `signs`. Models that were trained on Markdown write `_` as `\_`.
    fn identifier(&mut self, signs: &str) -> &'a str {
        let start = self.at;
        loop {
            self.take_while(|c| c.is_alphanumeric() || signs.contains(c));
            if !self.eat("\\_") {
                return self.since(start);
            }
        }
    }

    /// A tool name, with any namespace and call index: `functions.get_time:0`.
    pub fn name(&mut self) -> Option<&'a str> {
        let mut ahead = *self;
        let name = ahead.identifier("_-.:/");
        let name = name.trim_end_matches(['.', ':']);
        let plausible = name.starts_with(|c: char| c.is_alphanumeric() || c == '_');
        (plausible && name.len() <= limits::NAME_BYTES).then(|| {
            self.at += name.len();
            name
        })
    }

    /// Moves past `closer` and returns the text before it.
    pub fn until(&mut self, closer: &str) -> Option<&'a str> {
        let (before, _) = self.rest().split_once(closer)?;
        self.at += before.len() + closer.len();
        Some(before)
    }
}
