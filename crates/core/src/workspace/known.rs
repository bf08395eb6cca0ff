//! As much of one file as the conversation shows.

use super::reading::Shown;

/// Stands for a line that was not shown, so that line numbers stay right and no text is found across it.
pub(crate) const GAP: &str = "\0";
const MAX_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(crate) struct KnownFile {
    /// Its lines end in a bare line feed, whatever the file's do.
    pub text: String,
    pub is_whole: bool,
    /// Each line is at its true number.
    pub is_numbered: bool,
    pub has_carriage_returns: bool,
}

impl KnownFile {
    pub fn whole(text: &str) -> Self {
        let has_carriage_returns = text.contains("\r\n");
        Self {
            text: text.replace("\r\n", "\n"),
            is_whole: true,
            is_numbered: true,
            has_carriage_returns,
        }
    }

    /// What is known once `shown` is added to `earlier`. If the two disagree, the file has changed unseen.
    pub(crate) fn after_seeing(earlier: Option<&Self>, shown: &Shown) -> Self {
        let has_carriage_returns = shown.lines.iter().any(|line| line.ends_with('\r'));
        let seen: Vec<&str> = shown
            .lines
            .iter()
            .map(|line| line.strip_suffix('\r').unwrap_or(line))
            .collect();
        if shown.is_whole {
            return Self {
                text: seen.join("\n"),
                is_whole: true,
                is_numbered: true,
                has_carriage_returns,
            };
        }
        let Some(first) = shown.first_line else {
            let text = seen.join("\n");
            if let Some(earlier) = earlier.filter(|earlier| earlier.text.contains(&text)) {
                return earlier.clone();
            }
            return Self {
                text: format!("{GAP}\n{text}\n{GAP}"),
                is_whole: false,
                is_numbered: false,
                has_carriage_returns,
            };
        };
        let start = first.saturating_sub(1);
        let earlier =
            earlier.filter(|earlier| earlier.is_numbered && earlier.agrees_with(start, &seen));
        if let Some(earlier) = earlier.filter(|earlier| earlier.is_whole) {
            return earlier.clone();
        }
        let mut lines: Vec<&str> =
            earlier.map_or_else(Vec::new, |earlier| earlier.text.split('\n').collect());
        lines.resize(lines.len().max(start + seen.len() + 1), GAP);
        lines[start..start + seen.len()].copy_from_slice(&seen);
        Self {
            text: lines.join("\n"),
            is_whole: false,
            is_numbered: true,
            has_carriage_returns,
        }
    }

    fn agrees_with(&self, start: usize, seen: &[&str]) -> bool {
        let mut known = self.text.split('\n').skip(start);
        seen.iter().all(|line| match known.next() {
            Some(known) => known == *line || known == GAP || *line == GAP,
            None => !self.is_whole || line.is_empty(),
        })
    }

    pub fn with_text(&self, text: String) -> Self {
        Self { text, ..*self }
    }

    /// Its lines, without the empty one after a final line break.
    pub fn lines(&self) -> Vec<&str> {
        self.text.split_terminator('\n').collect()
    }

    pub(crate) fn is_too_large(&self) -> bool {
        self.text.len() > MAX_BYTES
    }
}
