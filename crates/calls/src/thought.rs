//! Thoughts that a server leaves in the text of a reply.

use std::cell::Cell;

use crate::cursor::Cursor;
use crate::rescue::eat_harmony_header;
use crate::tag::Tag;
use crate::{limits, residue};

/// Whether a mark that starts or ends a thought can begin with this character.
pub(crate) fn may_be_mark(first: char) -> bool {
    matches!(first, '<' | '[' | '◁' | 'a' | 't')
}

pub(crate) fn eat_start(cursor: &mut Cursor) -> bool {
    if cursor.eat("<|channel|>analysis") {
        cursor.eat("<|message|>");
        return true;
    }
    cursor.eat_any(&["<|channel>thought", "to=self<|message|>"])
        || Tag::eat_if(cursor, Tag::starts_thought).is_some()
}

/// A template may have opened the thought before the reply began, so some marks count even if none `is_open`.
pub(crate) fn eat_end(cursor: &mut Cursor, is_open: bool) -> bool {
    cursor.eat("assistantfinal")
        || is_open && cursor.eat_any(&["<|end|>", "<channel|>", "<|eom|>", "<|end_message|>"])
        || Tag::eat_if(cursor, Tag::ends_thought).is_some()
}

/// What a model says after its last thought, and before any that it never finishes.
pub fn without_thoughts(reply: &str) -> &str {
    let saw_end = Cell::new(false);
    let mut cursor = Cursor::new(reply, 0, &saw_end);
    let mut answer_start = 0;
    let mut open_thought = None;
    while let Some(first) = cursor.peek() {
        let place = cursor.at;
        let is_candidate = may_be_mark(first) && !cursor.since(0).ends_with('`');
        if is_candidate && eat_start(&mut cursor) {
            open_thought.get_or_insert(place);
        } else if is_candidate && eat_end(&mut cursor, open_thought.is_some()) {
            skip_header(&mut cursor);
            answer_start = cursor.at;
            open_thought = None;
        } else {
            cursor.bump();
        }
    }
    &reply[answer_start..open_thought.unwrap_or(reply.len())]
}

/// Skips space, and the tokens that open the next message, unless that is a call or a thought.
fn skip_header(cursor: &mut Cursor) {
    loop {
        cursor.skip_space();
        let opens_call = eat_harmony_header(&mut { *cursor })
            || Tag::peek(*cursor).is_some_and(|tag| tag.is_opener() || tag.is_function());
        if opens_call || eat_start(&mut { *cursor }) || !residue::eat(cursor) {
            return;
        }
    }
}

/// Some of a reply's text, sorted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Split {
    pub thought: String,
    pub answer: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Position {
    #[default]
    Opening,
    Thinking,
    AfterThought,
    Answering,
}

/// Takes the thought that a reply opens with out of its text, as the text streams. One for each reply.
#[derive(Debug, Clone, Default)]
pub struct LeadingThought {
    position: Position,
    /// Text that more text could still turn into a mark.
    held: String,
}

impl LeadingThought {
    /// Splits a whole reply.
    pub fn split(text: &str) -> Split {
        let mut splitter = Self {
            position: Position::Opening,
            held: text.to_owned(),
        };
        splitter.sort(true)
    }

    /// Takes more text, and gives what is settled now. All that it gives is a prefix of what `split` does.
    pub fn push(&mut self, more: &str) -> Split {
        self.held.push_str(more);
        self.sort(false)
    }

    fn sort(&mut self, is_complete: bool) -> Split {
        let text = std::mem::take(&mut self.held);
        let mut split = Split::default();
        let mut settled = 0;
        while self.position != Position::Answering && settled < text.len() {
            let saw_end = Cell::new(false);
            let horizon = text.floor_char_boundary(settled + limits::LOOKAHEAD);
            let mut cursor = Cursor::new(&text[..horizon], settled, &saw_end);
            let next = self.step(&mut cursor);
            if saw_end.get() && !is_complete && text.len() < settled + limits::LOOKAHEAD {
                break;
            }
            if (self.position, next) == (Position::Thinking, Position::Thinking) {
                split.thought.push_str(cursor.since(settled));
            }
            self.position = next;
            settled = cursor.at;
        }
        if self.position == Position::Answering {
            text[settled..].clone_into(&mut split.answer);
        } else {
            text[settled..].clone_into(&mut self.held);
        }
        split
    }

    /// Moves past a mark, or past one character of a thought, and gives the position that follows.
    fn step(&self, cursor: &mut Cursor) -> Position {
        match self.position {
            Position::Opening => {
                let mut ahead = *cursor;
                skip_header(&mut ahead);
                if eat_harmony_header(&mut { ahead }) || !eat_start(&mut ahead) {
                    return Position::Answering;
                }
                *cursor = ahead;
                Position::Thinking
            }
            Position::Thinking => {
                if cursor.peek().is_some_and(may_be_mark) && eat_end(cursor, true) {
                    return Position::AfterThought;
                }
                cursor.bump();
                Position::Thinking
            }
            Position::AfterThought | Position::Answering => {
                skip_header(cursor);
                Position::Answering
            }
        }
    }
}
