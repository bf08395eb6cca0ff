//! Reading a unified diff, and finding its hunks in the files as they are now.

pub(super) struct Change<'d> {
    /// Its number after the change. A removed line has that of the line which follows it.
    pub line: u32,
    pub text: &'d str,
    pub is_removal: bool,
}

pub(super) struct Hunk<'d> {
    /// As the diff names it, perhaps with `b/` in front.
    pub path: &'d str,
    /// How many lines the diff says come before it, after the change.
    pub start: usize,
    /// Each with its sign in front.
    lines: Vec<&'d str>,
}

pub(super) fn hunks(diff: &str) -> Vec<Hunk<'_>> {
    let mut hunks = Vec::new();
    let mut path = "";
    let mut lines = diff.trim_start_matches('\u{feff}').lines().peekable();
    while let Some(line) = lines.next() {
        if let Some(header) =
            lines.next_if(|next| line.starts_with("--- ") && next.starts_with("+++ "))
        {
            path = header["+++ ".len()..]
                .split('\t')
                .next()
                .unwrap_or_default()
                .trim()
                .trim_matches('"');
        } else if let Some((before, after)) = ranges(line) {
            // The counts say where the hunk ends: a mail's signature or a commit's message may follow it.
            let mut hunk = Hunk {
                path,
                start: after.start,
                lines: Vec::new(),
            };
            let mut old_left = before.count;
            let mut new_left = after.count;
            while let Some(line) = lines.next_if(|next| old_left + new_left > 0 && is_of_hunk(next))
            {
                if line.starts_with('\\') {
                    continue;
                }
                old_left = old_left.saturating_sub(usize::from(!line.starts_with('+')));
                new_left = new_left.saturating_sub(usize::from(!line.starts_with('-')));
                hunk.lines.push(line);
            }
            hunks.push(hunk);
        }
    }
    hunks
}

fn is_of_hunk(line: &str) -> bool {
    line.is_empty() || line.starts_with([' ', '+', '-', '\\'])
}

struct Range {
    /// How many lines come before it.
    start: usize,
    count: usize,
}

/// The two ranges of `@@ -3,4 +3,5 @@`.
fn ranges(line: &str) -> Option<(Range, Range)> {
    let range = |text: &str| {
        let (first, count) = text.split_once(',').unwrap_or((text, "1"));
        let first = first.parse::<u32>().ok()? as usize;
        let count = count.parse::<u32>().ok()? as usize;
        // An empty range is named by the line before it.
        Some(Range {
            start: if count == 0 {
                first
            } else {
                first.saturating_sub(1)
            },
            count,
        })
    };
    let (before, rest) = line.strip_prefix("@@ -")?.split_once(" +")?;
    Some((range(before)?, range(rest.split(' ').next()?)?))
}

fn without_sign(line: &str) -> &str {
    line.get(1..).unwrap_or_default()
}

impl<'d> Hunk<'d> {
    /// Its changes, numbered by where it is in `file`. `None` if the file does not have them.
    pub fn changes_in(&self, file: &[&str]) -> Option<Vec<Change<'d>>> {
        let mut number = self.place_in(file)? as u32 + 1;
        let mut changes = Vec::new();
        for line in &self.lines {
            let is_removal = line.starts_with('-');
            if is_removal || line.starts_with('+') {
                changes.push(Change {
                    line: number,
                    text: without_sign(line),
                    is_removal,
                });
            }
            if !is_removal {
                number += 1;
            }
        }
        Some(changes)
    }

    /// Where the diff says, or else the nearest place with its lines: later edits may have moved it.
    fn place_in(&self, file: &[&str]) -> Option<usize> {
        let before = self.lines_without('+');
        let after = self.lines_without('-');
        let is_at = |lines: &[&str], start: usize| {
            let there = file.get(start..start + lines.len());
            there.is_some_and(|there| {
                there
                    .iter()
                    .map(|line| bare(line))
                    .eq(lines.iter().copied())
            })
        };
        let start = (0..=file.len())
            .filter(|start| is_at(&after, *start))
            .min_by_key(|start| start.abs_diff(self.start))?;
        // What a removal leaves is in the file whether it was made or not.
        let is_still_there = before.len() > after.len() && is_at(&before, start);
        let is_elsewhere = start != self.start && !before.is_empty() && is_at(&before, self.start);
        (!is_still_there && !is_elsewhere).then_some(start)
    }

    fn lines_without(&self, sign: char) -> Vec<&'d str> {
        self.lines
            .iter()
            .filter(|line| !line.starts_with(sign))
            .map(|line| bare(without_sign(line)))
            .collect()
    }
}

/// `git diff -w` and editors change the white space at a line's ends.
fn bare(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim()
}
