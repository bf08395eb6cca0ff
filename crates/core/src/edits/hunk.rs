//! A change as marked lines, and as steps at their places in a file.

use std::ops::Range;

use similar::{Algorithm, capture_diff_slices};

use crate::workspace::GAP;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mark {
    Keep,
    Remove,
    Add,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Line {
    pub mark: Mark,
    pub text: String,
}

impl Line {
    pub fn new(mark: Mark, text: &str) -> Self {
        Self {
            mark,
            text: text.to_owned(),
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Hunk {
    /// What follows `@@`, if the hunk has that line.
    pub header: Option<String>,
    pub lines: Vec<Line>,
    pub is_at_end: bool,
}

impl Hunk {
    /// The shortest way from `old` to `new`.
    pub fn between(old: &str, new: &str) -> Self {
        let old: Vec<&str> = old.split_terminator('\n').collect();
        let new: Vec<&str> = new.split_terminator('\n').collect();
        let mut lines = Vec::new();
        for operation in capture_diff_slices(Algorithm::Myers, &old, &new) {
            let (tag, old_range, new_range) = operation.as_tag_tuple();
            if tag == similar::DiffTag::Equal {
                lines.extend(
                    old[old_range]
                        .iter()
                        .map(|text| Line::new(Mark::Keep, text)),
                );
            } else {
                lines.extend(
                    old[old_range]
                        .iter()
                        .map(|text| Line::new(Mark::Remove, text)),
                );
                lines.extend(new[new_range].iter().map(|text| Line::new(Mark::Add, text)));
            }
        }
        Self {
            lines,
            ..Self::default()
        }
    }

    pub fn old_lines(&self) -> Vec<&str> {
        self.lines_without(Mark::Add)
    }

    pub fn new_lines(&self) -> Vec<&str> {
        self.lines_without(Mark::Remove)
    }

    /// Each line with its line break.
    pub fn old_text(&self) -> String {
        self.old_lines()
            .iter()
            .flat_map(|line| [*line, "\n"])
            .collect()
    }

    pub fn new_text(&self) -> String {
        self.new_lines()
            .iter()
            .flat_map(|line| [*line, "\n"])
            .collect()
    }

    pub fn changes_nothing(&self) -> bool {
        self.old_lines() == self.new_lines()
    }

    fn lines_without(&self, mark: Mark) -> Vec<&str> {
        self.lines
            .iter()
            .filter(|line| line.mark != mark)
            .map(|line| line.text.as_str())
            .collect()
    }
}

/// Removes the file's line `at`, or adds a line before it.
#[derive(Clone)]
pub(super) struct Step {
    pub at: usize,
    pub added: Option<String>,
}

/// A change whose place is known.
#[derive(Clone)]
pub(super) struct Placed {
    /// The lines that it quotes, counted from 0.
    pub range: Range<usize>,
    pub steps: Vec<Step>,
}

impl Placed {
    /// A hunk whose old lines are exactly those from `start` on.
    pub fn exactly(hunk: &Hunk, start: usize) -> Self {
        let mut at = start;
        let mut steps = Vec::new();
        for line in &hunk.lines {
            match line.mark {
                Mark::Add => steps.push(Step {
                    at,
                    added: Some(line.text.clone()),
                }),
                Mark::Remove => steps.push(Step { at, added: None }),
                Mark::Keep => {}
            }
            at += usize::from(line.mark != Mark::Add);
        }
        Self {
            range: start..at,
            steps,
        }
    }

    /// The change in the file's own lines.
    pub fn hunk(&self, file: &[&str]) -> Hunk {
        let mut steps = self.steps.clone();
        steps.sort_by_key(|step| (step.at, step.added.is_none()));
        let mut steps = steps.into_iter().peekable();
        let mut lines = Vec::new();
        for at in self.range.start..=self.range.end {
            let mut mark = Mark::Keep;
            while let Some(step) = steps.next_if(|step| step.at == at) {
                match step.added {
                    Some(text) => lines.push(Line {
                        mark: Mark::Add,
                        text,
                    }),
                    None => mark = Mark::Remove,
                }
            }
            if let Some(text) = file.get(at)
                && at < self.range.end
            {
                lines.push(Line::new(mark, text));
            }
        }
        Hunk {
            lines,
            ..Hunk::default()
        }
    }

    /// The same change, quoting up to `context` more known lines on each side.
    fn widened(&self, file: &[&str], context: usize) -> Self {
        let before = file[..self.range.start]
            .iter()
            .rev()
            .take(context)
            .take_while(|line| **line != GAP)
            .count();
        let after = file[self.range.end..]
            .iter()
            .take(context)
            .take_while(|line| **line != GAP)
            .count();
        Self {
            range: self.range.start - before..self.range.end + after,
            steps: self.steps.clone(),
        }
    }
}

/// The changes in the file's order, with enough context for `is_unique` to hold of each. `None` if two of them
/// change the same line, or if no context is enough.
pub(super) fn with_context(
    file: &[&str],
    mut changes: Vec<Placed>,
    is_unique: impl Fn(&Hunk) -> bool,
) -> Option<Vec<Placed>> {
    changes.sort_by_key(|change| change.range.start);
    for pair in changes.windows(2) {
        if pair[0].steps.last()?.at >= pair[1].steps.first()?.at {
            return None;
        }
    }
    for context in [0, 1, 2, 4, 8, 16, 32] {
        let mut groups: Vec<Placed> = Vec::new();
        for change in &changes {
            let change = change.widened(file, context);
            match groups.last_mut() {
                Some(last) if last.range.end >= change.range.start => {
                    last.range.end = last.range.end.max(change.range.end);
                    last.steps.extend(change.steps);
                }
                _ => groups.push(change),
            }
        }
        if groups.iter().all(|group| is_unique(&group.hunk(file))) {
            return Some(groups);
        }
    }
    None
}

/// Where `wanted` stands in `lines`.
pub(super) fn places<T: PartialEq>(lines: &[T], wanted: &[T]) -> Vec<usize> {
    if wanted.is_empty() {
        return Vec::new();
    }
    lines
        .windows(wanted.len())
        .enumerate()
        .filter(|(_, window)| *window == wanted)
        .map(|(place, _)| place)
        .collect()
}
