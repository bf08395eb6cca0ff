//! Cutting a long unit down to the lines that matter.

use crate::facts::Lines;
use crate::words::{Term, Terms};

/// The most lines in a site.
pub(crate) const MAX_SITE_LINES: u32 = 60;

/// The run of at most `MAX_SITE_LINES` lines of `whole` with the greatest weight of the `wanted` terms.
/// `inner` are the units inside it, which are sites of their own.
pub(super) fn best_lines(
    source: &str,
    whole: Lines,
    inner: &[Lines],
    wanted: &[(Term, f32)],
) -> Lines {
    let lines = (1..)
        .zip(source.lines())
        .filter(|(number, _)| whole.holds(*number));
    let is_own = |number: u32| !inner.iter().any(|lines| lines.holds(number));
    // Each line that has a wanted term, with the places of those terms.
    let mut hits: Vec<(u32, Vec<usize>)> = Vec::new();
    for (number, line) in lines.filter(|(number, _)| is_own(*number)) {
        let terms = Terms::of(line);
        let found: Vec<usize> = (0..wanted.len())
            .filter(|place| terms.has(wanted[*place].0))
            .collect();
        if !found.is_empty() {
            hits.push((number, found));
        }
    }
    let mut best = Lines {
        first: whole.first,
        last: whole.first,
    };
    let mut best_score = 0.0;
    for (start, (first, _)) in hits.iter().enumerate() {
        let mut counts = vec![0.0_f32; wanted.len()];
        let mut last = *first;
        for (number, found) in hits[start..]
            .iter()
            .take_while(|(number, _)| number - first < MAX_SITE_LINES)
        {
            last = *number;
            for place in found {
                counts[*place] += 1.0;
            }
        }
        // Several different words say more than one word several times.
        let score: f32 = counts
            .iter()
            .zip(wanted)
            .map(|(count, (_, weight))| weight * count / (count + 1.0))
            .sum();
        if score > best_score {
            best = Lines {
                first: *first,
                last,
            };
            best_score = score;
        }
    }
    around(best, whole)
}

/// The most lines of `whole` that a site may have, with `middle` in the middle.
pub(crate) fn around(middle: Lines, whole: Lines) -> Lines {
    let first = middle
        .first
        .saturating_sub(MAX_SITE_LINES.saturating_sub(middle.count()) / 2);
    let first = first
        .min((whole.last + 1).saturating_sub(MAX_SITE_LINES))
        .max(whole.first);
    Lines {
        first,
        last: whole.last.min(first + MAX_SITE_LINES - 1),
    }
}
