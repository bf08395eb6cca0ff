//! A small change to lines that the model has joined or split. It is made in the file's own layout.

use std::ops::Range;

use super::hunk::{Placed, Step};
use super::locate::Index;

/// A shorter text could match across unrelated lines.
const MIN_LETTERS: usize = 20;

/// `None` unless the old text is in the file once but for blanks and line breaks, and the change lies within one line.
pub(super) fn place_in_true_layout(index: &Index, old: &str, new: &str) -> Option<Placed> {
    let (old_words, new_words): (Vec<&str>, Vec<&str>) = (
        old.split_whitespace().collect(),
        new.split_whitespace().collect(),
    );
    let wanted = old_words.concat();
    let file = index.solid.concat();
    let start = file
        .find(&wanted)
        .filter(|start| wanted.len() >= MIN_LETTERS && file.rfind(&wanted) == Some(*start))?;

    // Each side keeps at least one word, which settles the blanks around the change.
    let most_shared = old_words.len().min(new_words.len()).checked_sub(1)?;
    let before = old_words
        .iter()
        .zip(&new_words)
        .take(most_shared)
        .take_while(|(one, other)| one == other)
        .count();
    let from_end = old_words
        .iter()
        .rev()
        .zip(new_words.iter().rev())
        .take(most_shared - before);
    let after = from_end.take_while(|(one, other)| one == other).count();
    let offset = start + old_words[..before].concat().len();
    let old_length = old_words[before..old_words.len() - after].concat().len();
    let new_length = new_words[before..new_words.len() - after].concat().len();
    let replacement = &new[span(new, offset - start, new_length)?];
    if replacement.contains('\n') {
        return None;
    }

    let mut line_start = 0;
    for (solid, at) in index.solid.iter().zip(index.positions.iter().copied()) {
        if offset < line_start + solid.len() {
            let mut line = index.lines[at].to_owned();
            line.replace_range(span(&line, offset - line_start, old_length)?, replacement);
            return Some(Placed {
                range: at..at + 1,
                steps: vec![
                    Step { at, added: None },
                    Step {
                        at: at + 1,
                        added: Some(line),
                    },
                ],
            });
        }
        line_start += solid.len();
    }
    None
}

/// Where in `text` are the `length` bytes that begin at `offset` once its blanks are gone.
fn span(text: &str, offset: usize, length: usize) -> Option<Range<usize>> {
    let letters = text
        .char_indices()
        .filter(|(_, letter)| !letter.is_whitespace());
    let bytes: Vec<usize> = letters
        .flat_map(|(start, letter)| start..start + letter.len_utf8())
        .collect();
    Some(*bytes.get(offset)?..bytes.get(offset + length - 1)? + 1)
}
