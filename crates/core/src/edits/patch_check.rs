//! Checking a patch's hunks against the files.

use snaffle_calls::only;

use super::escapes::{in_plain_punctuation, readings};
use super::hunk::{Hunk, Placed, places, with_context};
use super::locate::{Index, Location, solid_lines};
use super::patch::{Action, Form, Patch, Section};
use super::replace::MAX_LINES;
use super::{Finding, show};
use crate::paths;
use crate::workspace::{KnownFile, Workspace};

const MAX_HUNKS: usize = 100;

/// What a hunk's `@@` line says of its place.
enum Hint<'h> {
    None,
    /// Counted from 1.
    LineNumber(usize),
    /// A line above it, or a part of one.
    Anchor(&'h str),
}

impl Hunk {
    fn hint(&self) -> Hint<'_> {
        let header = self
            .header
            .as_deref()
            .unwrap_or_default()
            .trim_matches(['@', ' ', '\t']);
        let digits = header
            .trim_start_matches('-')
            .split([',', ' '])
            .next()
            .unwrap_or_default();
        match digits.parse() {
            Ok(number) => Hint::LineNumber(number),
            Err(_) if header.is_empty() => Hint::None,
            Err(_) => Hint::Anchor(header),
        }
    }

    pub(crate) fn has_line_numbers(&self) -> bool {
        matches!(self.hint(), Hint::LineNumber(_))
    }
}

impl Hint<'_> {
    /// Which of several first lines is meant.
    fn choose(&self, index: &Index, starts: &[usize], length: usize) -> Option<usize> {
        const MAX_SLIP: usize = 3;
        match self {
            Hint::None => None,
            Hint::LineNumber(number) => {
                let near = starts
                    .iter()
                    .filter(|start| (**start + 1).abs_diff(*number) <= MAX_SLIP);
                if index.file.is_numbered {
                    only(near).copied()
                } else {
                    None
                }
            }
            Hint::Anchor(anchor) => {
                let marks =
                    (0..index.lines.len()).filter(|line| index.lines[*line].contains(anchor));
                let mark = only(marks)?;
                starts.iter().find(|start| **start + length > mark).copied()
            }
        }
    }
}

/// The patch's paths start from `directory`.
pub(crate) fn check_patch(patch: &Patch, workspace: &Workspace, directory: &str) -> Finding<Patch> {
    if patch
        .sections
        .iter()
        .map(|section| section.hunks.len().max(1))
        .sum::<usize>()
        > MAX_HUNKS
    {
        return Finding::Leave;
    }
    if let Some(reason) = idleness(patch, workspace, directory) {
        return Finding::Doomed(reason.to_owned());
    }
    let mut mended = patch.clone();
    let mut is_mended = false;
    for (place, section) in patch.sections.iter().enumerate() {
        let Some(file) = workspace.current(&paths::resolve(directory, &section.path)) else {
            continue;
        };
        if section.action != Action::Update || !patch.is_alone(section) {
            continue;
        }
        match check_section(section, file, patch.form == Form::Envelope) {
            Finding::Leave => {}
            Finding::Mended(hunks) => {
                mended.sections[place].hunks = hunks;
                is_mended = true;
            }
            Finding::Doomed(reason) => return Finding::Doomed(reason),
        }
    }
    if is_mended {
        Finding::Mended(mended)
    } else {
        Finding::Leave
    }
}

/// Why the patch would change nothing, if that is so.
fn idleness(patch: &Patch, workspace: &Workspace, directory: &str) -> Option<&'static str> {
    let hunks = || patch.sections.iter().flat_map(|section| &section.hunks);
    let only_updates = patch
        .sections
        .iter()
        .all(|section| section.action == Action::Update && section.moved_to.is_none());
    if !only_updates || !hunks().all(Hunk::changes_nothing) {
        return None;
    }
    if hunks().any(|hunk| hunk.old_lines().len() < hunk.lines.len()) {
        return Some(
            "This patch changes nothing: the lines that it adds are the lines that it removes.",
        );
    }
    // A tool may take another format under the same name, so a text with no sign of a patch must at least quote the file.
    let quotes_file = || {
        let file = workspace.current(&paths::resolve(directory, &patch.sections[0].path))?;
        let known = solid_lines(file.lines());
        let lines = solid_lines(hunks().flat_map(Hunk::old_lines));
        let is_other_format = lines
            .iter()
            .any(|line| line.contains("SEARCH") || line.starts_with("<<<<"));
        Some(
            !is_other_format
                && lines.len() <= MAX_LINES
                && lines.iter().filter(|line| known.contains(line)).count() * 2 >= lines.len(),
        )
    };
    let is_patch = patch.form != Form::Bare
        || hunks().any(|hunk| hunk.header.is_some())
        || quotes_file() == Some(true);
    is_patch.then_some(
        "This patch changes nothing, since no line is marked. Begin each line to remove with `-`, each line to add with \
         `+`, and each line of context with a space.",
    )
}

fn check_section(section: &Section, file: &KnownFile, is_envelope: bool) -> Finding<Vec<Hunk>> {
    let index = Index::new(file);
    let is_unjudgeable = |hunk: &Hunk| {
        hunk.lines.len() > MAX_LINES || (hunk.old_lines().is_empty() && !hunk.lines.is_empty())
    };
    if section.hunks.iter().any(is_unjudgeable) {
        return Finding::Leave;
    }
    if !applies(section, &index, is_envelope) {
        return rewritten(section, &index, is_envelope);
    }
    // Some tools reject a hunk that removes lines and adds them again.
    let is_futile =
        |hunk: &Hunk| hunk.changes_nothing() && hunk.old_lines().len() < hunk.lines.len();
    match section
        .hunks
        .iter()
        .any(is_futile)
        .then(|| rewritten(section, &index, is_envelope))
    {
        Some(Finding::Mended(hunks)) => Finding::Mended(hunks),
        _ => Finding::Leave,
    }
}

/// The section's changes in the file's own lines, each with one place.
fn rewritten(section: &Section, index: &Index, is_envelope: bool) -> Finding<Vec<Hunk>> {
    let file = index.file;
    let mut changes = Vec::new();
    for hunk in section.hunks.iter().filter(|hunk| !hunk.lines.is_empty()) {
        // A hunk that changes nothing can go, unless it has a line of its own whose `+` was forgotten.
        if hunk.changes_nothing()
            && solid_lines(hunk.old_lines())
                .iter()
                .all(|line| index.solid.contains(line))
        {
            continue;
        }
        match place(hunk, index, &section.path) {
            Finding::Mended(_) if hunk.changes_nothing() => {}
            Finding::Mended(placed) => changes.push(placed),
            Finding::Leave => return Finding::Leave,
            Finding::Doomed(reason) => return Finding::Doomed(reason),
        }
    }
    let starts: Vec<usize> = changes.iter().map(|change| change.range.start).collect();
    let is_unique = |hunk: &Hunk| places(&index.lines, &hunk.old_lines()).len() == 1;
    let Some(groups) =
        with_context(&index.lines, changes, is_unique).filter(|groups| !groups.is_empty())
    else {
        return if file.is_whole && starts.len() > 1 {
            Finding::Doomed(show::overlapping(&section.path, index, &starts))
        } else {
            Finding::Leave
        };
    };
    let wants_numbers =
        !is_envelope && file.is_numbered && section.hunks.iter().any(Hunk::has_line_numbers);
    let mut added_above = 0;
    let mut hunks = Vec::new();
    for group in groups {
        let hunk = group.hunk(&index.lines);
        let first = group.range.start as isize + 1;
        let old_count = hunk.old_lines().len();
        let new_count = hunk.new_lines().len();
        let numbers = format!(
            " -{first},{old_count} +{},{new_count} @@",
            first + added_above
        );
        added_above += new_count as isize - old_count as isize;
        hunks.push(Hunk {
            header: Some(if wants_numbers {
                numbers
            } else {
                String::new()
            }),
            ..hunk
        });
    }
    Finding::Mended(hunks)
}

/// Whether the tool will take the hunks as they are.
fn applies(section: &Section, index: &Index, is_envelope: bool) -> bool {
    if section.has_unmarked_lines
        || section
            .hunks
            .last()
            .is_some_and(|hunk| hunk.lines.is_empty())
    {
        return false;
    }
    // An envelope's tool takes the first match after the last hunk and the anchor, and overlooks blanks at line ends.
    let lines: Vec<&str> = index
        .lines
        .iter()
        .map(|line| if is_envelope { line.trim_end() } else { line })
        .collect();
    let mut cursor = 0;
    for hunk in &section.hunks {
        let old: Vec<&str> = hunk
            .old_lines()
            .iter()
            .map(|line| if is_envelope { line.trim_end() } else { line })
            .collect();
        let mut starts = places(&lines, &old);
        // Tools take a blank line at a hunk's end for a separator.
        if starts.is_empty() && old.last() == Some(&"") && hunk.new_lines().last() == Some(&"") {
            starts = places(&lines, &old[..old.len() - 1]);
        }
        let hint = hunk.hint();
        if !is_envelope {
            let lacks_anchor = matches!(hint, Hint::Anchor(anchor) if index.file.is_whole && !index.file.text.contains(anchor));
            let has_place = starts.len() == 1 || hint.choose(index, &starts, old.len()).is_some();
            if lacks_anchor || !(has_place || old.is_empty()) {
                return false;
            }
            continue;
        }
        match hint {
            Hint::LineNumber(_) => return false,
            Hint::Anchor(anchor) => match lines[cursor..]
                .iter()
                .position(|line| line.trim() == anchor)
            {
                Some(distance) => cursor += distance + 1,
                None if index.file.is_whole => return false,
                None => {}
            },
            Hint::None => {}
        }
        match starts.iter().find(|start| **start >= cursor) {
            Some(start) => cursor = (start + old.len()).min(lines.len()),
            None if old.is_empty() || (!starts.is_empty() && !index.file.is_whole) => {}
            None => return false,
        }
    }
    true
}

/// `Mended` gives the hunk's one place.
fn place(hunk: &Hunk, index: &Index, path: &str) -> Finding<Placed> {
    let old_lines = hunk.old_lines();
    let hint = hunk.hint();
    let choose = |starts: &[usize]| hint.choose(index, starts, old_lines.len());
    let starts = places(&index.lines, &old_lines);
    match starts[..] {
        [] => {}
        [start] => return Finding::Mended(Placed::exactly(hunk, start)),
        _ => {
            return match choose(&starts) {
                Some(start) => Finding::Mended(Placed::exactly(hunk, start)),
                None => Finding::Doomed(show::several(path, index, &starts, old_lines.len())),
            };
        }
    }
    let old = hunk.old_text();
    let new = hunk.new_text();
    let readings = readings(&old, &new);
    let mut several = Vec::new();
    for reading in &readings {
        match index.locate(&reading.old, &reading.new, choose) {
            Location::One(placed) => return Finding::Mended(placed),
            Location::Several(starts) if several.is_empty() => several = starts,
            _ => {}
        }
    }
    let text = &index.file.text;
    if !index.file.is_whole
        || (!text.is_ascii() && in_plain_punctuation(text).contains(&in_plain_punctuation(&old)))
    {
        Finding::Leave
    } else if several.is_empty() {
        Finding::Doomed(show::missing(path, index, &readings))
    } else {
        Finding::Doomed(show::several_alike(path, index, &several, old_lines.len()))
    }
}
