//! Finding the one place that a change can be meant for, when its old lines are not exactly the file's.

use super::hunk::{Hunk, Line, Mark, Placed, Step, places};
use super::indent::Indentation;
use super::rewrap::place_in_true_layout;
use super::{is_blank, likeness, squeezed};
use crate::workspace::KnownFile;

/// In a file that was read in part, a shorter text could well stand somewhere else exactly.
const MIN_LETTERS_IN_PART: usize = 12;
/// How much the context must resemble what surrounds the changed lines, and by how much more than any other place.
const MIN_LIKENESS: f64 = 0.6;
const MIN_LEAD: f64 = 0.15;
const COMPARED_CONTEXT_LINES: usize = 6;
const MAX_CANDIDATES: usize = 50;
const MAX_PARTS: usize = 10;

/// A file, with its lines that are not blank in a form for comparing.
pub(super) struct Index<'f> {
    pub file: &'f KnownFile,
    pub lines: Vec<&'f str>,
    /// Each such line without its blanks, and where it is among `lines`.
    pub solid: Vec<String>,
    pub positions: Vec<usize>,
}

pub(super) enum Location {
    One(Placed),
    /// The first line of each.
    Several(Vec<usize>),
    Nowhere,
}

pub(super) fn solid_lines<'l>(lines: impl IntoIterator<Item = &'l str>) -> Vec<String> {
    lines
        .into_iter()
        .filter(|line| !is_blank(line))
        .map(squeezed)
        .collect()
}

impl<'f> Index<'f> {
    pub fn new(file: &'f KnownFile) -> Self {
        let lines = file.lines();
        let positions = (0..lines.len())
            .filter(|position| !is_blank(lines[*position]))
            .collect();
        Self {
            file,
            solid: solid_lines(lines.iter().copied()),
            positions,
            lines,
        }
    }

    /// `choose` may pick one of several first lines, by what else the edit says of its place.
    pub fn locate(
        &self,
        old: &str,
        new: &str,
        choose: impl Fn(&[usize]) -> Option<usize>,
    ) -> Location {
        let wanted = solid_lines(old.lines());
        let is_too_short = !self.file.is_whole && wanted.concat().len() < MIN_LETTERS_IN_PART;
        // If the change is one of blanks, then the old text's blanks are the very thing to be replaced.
        if is_too_short || wanted == solid_lines(new.lines()) {
            return Location::Nowhere;
        }
        let hunk = Hunk::between(old, new);
        let found = places(&self.solid, &wanted);
        let starts: Vec<usize> = found.iter().map(|place| self.positions[*place]).collect();
        let placed = match starts[..] {
            [] if squeezed(old) == squeezed(new) => None,
            [] => {
                place_in_true_layout(self, old, new).or_else(|| self.with_true_context(&hunk.lines))
            }
            [start] => self.place(&hunk.lines, start),
            _ => match choose(&starts) {
                Some(start) => self.place(&hunk.lines, start),
                None => return Location::Several(starts),
            },
        };
        placed.map_or(Location::Nowhere, Location::One)
    }

    /// Places a change whose context is misremembered: as a whole, or else part by part, if the slip lies between them.
    fn with_true_context(&self, lines: &[Line]) -> Option<Placed> {
        /// Changes with fewer lines between them may be one, such as a swap.
        const MIN_LINES_BETWEEN: usize = 3;
        if !self.file.is_whole {
            return None;
        }
        if let Some(placed) = self.by_changed_lines(lines) {
            return Some(placed);
        }
        let changed: Vec<usize> = (0..lines.len())
            .filter(|place| lines[*place].mark != Mark::Keep)
            .collect();
        let parts: Vec<&[usize]> = changed
            .chunk_by(|one, next| next - one <= MIN_LINES_BETWEEN)
            .collect();
        if !(2..=MAX_PARTS).contains(&parts.len()) {
            return None;
        }
        let mut whole: Option<Placed> = None;
        for (number, part) in parts.iter().enumerate() {
            let start = if number == 0 {
                0
            } else {
                parts[number - 1].last()? + 1
            };
            let end = parts.get(number + 1).map_or(lines.len(), |next| next[0]);
            let placed = self.by_changed_lines(&lines[start..end])?;
            let Some(whole) = &mut whole else {
                whole = Some(placed);
                continue;
            };
            // The parts must be in order, and about as far apart as the model thought.
            if placed.range.start.checked_sub(whole.range.end)?
                > 2 * (part[0] - start) + MIN_LINES_BETWEEN
            {
                return None;
            }
            whole.range.end = placed.range.end;
            whole.steps.extend(placed.steps);
        }
        whole
    }

    /// Places a change by the lines that it removes or stands between.
    fn by_changed_lines(&self, lines: &[Line]) -> Option<Placed> {
        let is_quoted = |line: &Line| line.mark != Mark::Add && !is_blank(&line.text);
        let mut first = lines.iter().position(|line| line.mark != Mark::Keep)?;
        let mut last = lines.iter().rposition(|line| line.mark != Mark::Keep)?;
        // Added lines have a place only beside a line of the file.
        if !is_quoted(&lines[first]) {
            first = lines[..first].iter().rposition(is_quoted).unwrap_or(first);
        }
        let ends_in_replacement = lines[..=last]
            .iter()
            .rfind(|line| line.mark != Mark::Add)
            .is_some_and(|line| line.mark == Mark::Remove);
        if !ends_in_replacement {
            last += lines[last..].iter().position(is_quoted).unwrap_or(0);
        }
        let quoted = |lines: &[Line]| {
            solid_lines(
                lines
                    .iter()
                    .filter(|line| is_quoted(line))
                    .map(|line| line.text.as_str()),
            )
        };
        let before = quoted(&lines[..first]);
        let wanted = quoted(&lines[first..=last]);
        let after = quoted(&lines[last + 1..]);
        let before = &before[before.len().saturating_sub(COMPARED_CONTEXT_LINES)..];
        let after = &after[..after.len().min(COMPARED_CONTEXT_LINES)];
        let candidates = places(&self.solid, &wanted);
        if candidates.len() > MAX_CANDIDATES {
            return None;
        }
        let mut scored = Vec::new();
        for place in candidates {
            let end = place + wanted.len();
            let true_before = &self.solid[place.saturating_sub(before.len())..place];
            let true_after = &self.solid[end..(end + after.len()).min(self.solid.len())];
            let score = likeness(&before.concat(), &true_before.concat()) * before.len() as f64
                + likeness(&after.concat(), &true_after.concat()) * after.len() as f64;
            scored.push((score / (before.len() + after.len()).max(1) as f64, place));
        }
        scored.sort_by(|one, other| other.0.total_cmp(&one.0));
        let (best, place) = *scored.first()?;
        let runner_up = scored.get(1).map_or(0.0, |(score, _)| *score);
        if best < MIN_LIKENESS || best - runner_up < MIN_LEAD {
            return None;
        }
        self.place(&lines[first..=last], self.positions[place])
    }

    /// Lays the lines over the file, with the first old one that is not blank at `first_solid`.
    fn place(&self, lines: &[Line], first_solid: usize) -> Option<Placed> {
        let old_side = lines.iter().filter(|line| line.mark != Mark::Add);
        let leading_blanks = old_side.take_while(|line| is_blank(&line.text)).count();
        let blanks_above = self.lines[..first_solid]
            .iter()
            .rev()
            .take_while(|line| is_blank(line))
            .count();
        let start = first_solid - leading_blanks.min(blanks_above);
        let is_blank_at = |at: usize| self.lines.get(at).is_some_and(|line| is_blank(line));

        let mut at = start;
        let mut steps = Vec::new();
        // The file's line for each of the change's old lines, and the step of each added one.
        let mut true_lines = vec![None; lines.len()];
        let mut additions = Vec::new();
        let mut is_removing = false;
        for (place, line) in lines.iter().enumerate() {
            if line.mark == Mark::Add {
                additions.push((place, steps.len()));
                steps.push(Step {
                    at,
                    added: Some(String::new()),
                });
                continue;
            }
            if is_blank(&line.text) && !is_blank_at(at) {
                continue;
            }
            // Blank lines that the model left out go only with the lines on both sides of them.
            while !is_blank(&line.text) && is_blank_at(at) {
                if is_removing && line.mark == Mark::Remove {
                    steps.push(Step { at, added: None });
                }
                at += 1;
            }
            is_removing = line.mark == Mark::Remove;
            if is_removing {
                steps.push(Step { at, added: None });
            }
            true_lines[place] = Some(*self.lines.get(at)?);
            at += 1;
        }
        let indentation = Indentation::new(&self.lines, lines, &true_lines);
        for (place, step) in additions {
            steps[step].added = Some(indentation.added_line(place)?);
        }
        let placed = Placed {
            range: start..at,
            steps,
        };
        if placed.hunk(&self.lines).changes_nothing() || self.is_done_already(lines, &placed) {
            None
        } else {
            Some(placed)
        }
    }

    /// Whether the change only adds lines that the file already has at that place, or nearly has.
    fn is_done_already(&self, lines: &[Line], placed: &Placed) -> bool {
        const MIN_LIKENESS_OF_COPY: f64 = 0.85;
        if lines
            .iter()
            .any(|line| line.mark == Mark::Remove && !is_blank(&line.text))
        {
            return false;
        }
        let added = solid_lines(
            lines
                .iter()
                .filter(|line| line.mark == Mark::Add)
                .map(|line| line.text.as_str()),
        );
        let Some(step) = placed.steps.first() else {
            return true;
        };
        let place = self
            .positions
            .partition_point(|position| *position < step.at);
        let above = &self.solid[place.saturating_sub(added.len())..place];
        let below = &self.solid[place..(place + added.len()).min(self.solid.len())];
        [above, below]
            .iter()
            .any(|side| likeness(&side.concat(), &added.concat()) >= MIN_LIKENESS_OF_COPY)
    }
}
