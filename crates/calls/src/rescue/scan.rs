//! Walks prose, past code and quotations, to each place where a call may start.
//!
//! Whole replies and streams share this walk, and each step looks ahead a bounded distance. That is
//! why what a stream releases is always text that the finished reply keeps.

use std::cell::Cell;

use super::opening::{self, Opening};
use crate::cursor::Cursor;
use crate::tag::Tag;
use crate::toolset::Toolset;
use crate::{limits, residue, thought};

pub enum Event {
    /// The scanner stays at the opening until `resume_at` or `decline` moves it.
    Opening(Opening),
    ThoughtStart,
    ThoughtEnd {
        start: usize,
    },
    /// A token of the chat template.
    Residue,
}

#[derive(Debug, Clone, Default, PartialEq)]
enum Within {
    #[default]
    Prose,
    CodeSpan {
        ticks: usize,
    },
    Fence {
        mark: char,
        length: usize,
    },
    QuotedLine,
    Comment,
    Element {
        kind: String,
    },
}

#[derive(Debug, Clone, Default)]
pub struct Scanner {
    pub at: usize,
    within: Within,
    in_thought: bool,
    /// Whether the line has had more than white space.
    mid_line: bool,
    mid_word: bool,
    /// Where the first token of the chat template stands. If the reply holds calls, these are dropped.
    pub first_residue: Option<usize>,
}

impl Scanner {
    pub fn new(in_thought: bool) -> Scanner {
        Scanner {
            in_thought,
            ..Scanner::default()
        }
    }

    pub fn in_thought(&self) -> bool {
        self.in_thought
    }

    pub fn resume_at(&mut self, at: usize) {
        self.at = at;
        self.mid_line = false;
        self.mid_word = false;
    }

    /// Steps over an opening as if it were any other text.
    pub fn decline(&mut self, text: &str) {
        let saw_end = Cell::new(false);
        self.step(None, Cursor::new(text, self.at, &saw_end));
    }

    /// The next event. `None` at the end of the text, or where more text could change the answer.
    pub fn next(&mut self, tools: &Toolset, text: &str, is_complete: bool) -> Option<Event> {
        while self.at < text.len() {
            let horizon = self.at + limits::LOOKAHEAD;
            let saw_end = Cell::new(false);
            let cursor = Cursor::new(
                &text[..text.floor_char_boundary(horizon)],
                self.at,
                &saw_end,
            );
            let before = (!is_complete && text.len() < horizon).then(|| self.clone());
            let event = self.step(Some(tools), cursor);
            if let Some(before) = before
                && saw_end.get()
            {
                *self = before;
                return None;
            }
            if event.is_some() {
                return event;
            }
        }
        None
    }

    fn step(&mut self, tools: Option<&Toolset>, mut cursor: Cursor) -> Option<Event> {
        let first = cursor.peek()?;
        let start = cursor.at;
        let mut event = None;
        if self.within != Within::Prose {
            self.skip_quoted(&mut cursor, first);
        } else if !first.is_whitespace() {
            if (!self.mid_word || !first.is_alphanumeric())
                && let Some(tools) = tools
                && let Some(opening) = opening::probe(tools, cursor, !self.mid_line)
                && (opening.is_marked || !self.in_thought)
            {
                return Some(Event::Opening(opening));
            }
            let mut after_residue = cursor;
            let is_residue = (first == '<' || !self.mid_word) && residue::eat(&mut after_residue);
            if is_residue {
                self.first_residue.get_or_insert(start);
            }
            event = self.thought_boundary(&mut cursor, first);
            if event.is_none() && is_residue {
                cursor = after_residue;
                event = Some(Event::Residue);
            }
            if event.is_none() {
                self.enter_quoted(&mut cursor, first);
            }
        }
        if cursor.at == start {
            cursor.bump();
        }
        self.at = cursor.at;
        self.mid_word = first.is_alphanumeric() || first == '_';
        self.mid_line =
            event.is_none() && first != '\n' && (self.mid_line || !first.is_whitespace());
        event
    }

    fn thought_boundary(&mut self, cursor: &mut Cursor, first: char) -> Option<Event> {
        if !thought::may_be_mark(first) {
            return None;
        }
        let start = cursor.at;
        if thought::eat_start(cursor) {
            if self.in_thought {
                return None;
            }
            self.in_thought = true;
            return Some(Event::ThoughtStart);
        }
        let ends = thought::eat_end(cursor, self.in_thought);
        if !ends {
            return None;
        }
        self.in_thought = false;
        Some(Event::ThoughtEnd { start })
    }

    fn enter_quoted(&mut self, cursor: &mut Cursor, first: char) {
        // Markup in a thought is often unbalanced, and must not hide the thought's end.
        if self.in_thought {
            return;
        }
        match first {
            '`' | '~' => {
                let length = cursor.take_while(|c| c == first).len();
                let mut line = *cursor;
                line.word();
                line.skip_blanks();
                if length >= 3 && (!self.mid_line || line.sees("\n")) {
                    self.within = Within::Fence {
                        mark: first,
                        length,
                    };
                } else if first == '`' {
                    self.within = Within::CodeSpan { ticks: length };
                }
            }
            '>' if !self.mid_line => self.within = Within::QuotedLine,
            '<' if cursor.eat("<!--") => self.within = Within::Comment,
            '<' => {
                if let Some(tag) = Tag::eat_if(cursor, Tag::is_quotation) {
                    self.within = Within::Element { kind: tag.kind };
                }
            }
            _ => {}
        }
    }

    fn skip_quoted(&mut self, cursor: &mut Cursor, first: char) {
        let is_over = match &self.within {
            Within::Prose => true,
            Within::CodeSpan { ticks } => {
                first == '\n' || cursor.take_while(|c| c == '`').len() == *ticks
            }
            Within::Fence { mark, length } => {
                let is_long_enough = cursor.take_while(|c| c == *mark).len() >= *length;
                is_long_enough && !self.mid_line && {
                    cursor.skip_blanks();
                    cursor.peek().is_none_or(|c| c == '\n' || c == '<')
                }
            }
            Within::QuotedLine => first == '\n',
            Within::Comment => cursor.eat("-->"),
            Within::Element { kind } => {
                matches!(first, '<' | '[')
                    && Tag::eat_if(cursor, |tag| tag.closing && tag.kind == *kind).is_some()
            }
        };
        if is_over {
            self.within = Within::Prose;
        }
    }
}
