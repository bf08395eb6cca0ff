//! Edits that give an old text and a new one.

use serde_json::{Map, Value};

use super::escapes::{Reading, in_plain_punctuation, readings};
use super::hunk::{Hunk, Placed, with_context};
use super::locate::{Index, Location, solid_lines};
use super::{Finding, is_blank, show};
use crate::Call;
use crate::profile::{Meaning, ToolUse};
use crate::workspace::KnownFile;

/// Comparing is quadratic at worst, so a longer text is left alone.
pub(super) const MAX_LINES: usize = 1000;
const MEANINGS: [Meaning; 5] = [
    Meaning::Path,
    Meaning::OldText,
    Meaning::NewText,
    Meaning::ReplaceAll,
    Meaning::Edits,
];

#[derive(Clone)]
pub(crate) struct Replacement {
    pub old: String,
    pub new: String,
    pub everywhere: bool,
}

fn key_of(fields: &Map<String, Value>, meaning: Meaning) -> Option<&str> {
    meaning.find_among(&fields.keys().map(String::as_str).collect::<Vec<_>>())
}

impl Replacement {
    /// Those of one call. `None` if it is another kind of edit, or has an argument that may change how it applies.
    pub fn all_of(used: &ToolUse) -> Option<Vec<Self>> {
        if used.has_arguments_beyond(&MEANINGS) {
            return None;
        }
        match used.value(Meaning::Edits) {
            Some(edits) => edits.as_array()?.iter().map(Self::read).collect(),
            None => Some(vec![Self::read(used.call.arguments.value()?)?]),
        }
    }

    fn read(fields: &Value) -> Option<Self> {
        let fields = fields.as_object()?;
        let value = |meaning| key_of(fields, meaning).map(|key| &fields[key]);
        let everywhere =
            value(Meaning::ReplaceAll).is_some_and(|all| *all == true || all.as_u64() > Some(1));
        Some(Self {
            old: value(Meaning::OldText)?.as_str()?.to_owned(),
            new: value(Meaning::NewText)?.as_str()?.to_owned(),
            everywhere,
        })
    }

    /// The call with these texts in place of those that [`all_of`](Self::all_of) read.
    pub fn written_into(replacements: &[Self], used: &ToolUse) -> Option<Call> {
        let mut arguments = used.call.arguments.value()?.clone();
        let holders = match used.value(Meaning::Edits) {
            Some(_) => arguments[used.shape.argument(Meaning::Edits)?]
                .as_array_mut()?
                .iter_mut()
                .collect(),
            None => vec![&mut arguments],
        };
        for (holder, replacement) in holders.into_iter().zip(replacements) {
            for (meaning, text) in [
                (Meaning::OldText, &replacement.old),
                (Meaning::NewText, &replacement.new),
            ] {
                let key = key_of(holder.as_object()?, meaning)?.to_owned();
                holder[key] = text.as_str().into();
            }
        }
        Some(Call::new(&used.call.id, &used.call.name, arguments))
    }

    /// The file afterwards, if the old text is there exactly and the outcome is certain.
    pub fn applied_to(&self, file: &KnownFile) -> Option<KnownFile> {
        let old = self.old.replace("\r\n", "\n");
        let new = self.new.replace("\r\n", "\n");
        let count = if old.is_empty() {
            0
        } else {
            file.text.matches(&old).count()
        };
        let moves_unseen_lines = self.everywhere
            && !file.is_whole
            && old.matches('\n').count() != new.matches('\n').count();
        let is_vast = count.saturating_mul(new.len()) > 1 << 22;
        if count == 0 || (count > 1 && !self.everywhere) || moves_unseen_lines || is_vast {
            return None;
        }
        Some(file.with_text(file.text.replace(&old, &new)))
    }

    /// `minds_line_ends`: the tool may take a line feed and a carriage return with a line feed as different.
    pub fn check(
        &self,
        path: &str,
        file: Option<&KnownFile>,
        minds_line_ends: bool,
    ) -> Finding<Self> {
        if self.old == self.new && !self.old.is_empty() {
            return Finding::Doomed(
                "The old and the new text are the same, so this edit changes nothing.".into(),
            );
        }
        let Some(file) = file else {
            return Finding::Leave;
        };
        let finding = self.check_against(path, file);
        if !(minds_line_ends && file.has_carriage_returns) || self.old.contains('\r') {
            return finding;
        }
        let with_returns = |one: &Self| {
            let converted = |text: &str| text.replace("\r\n", "\n").replace('\n', "\r\n");
            Finding::Mended(Self {
                old: converted(&one.old),
                new: converted(&one.new),
                everywhere: one.everywhere,
            })
        };
        match finding {
            Finding::Leave if self.old.contains('\n') && file.text.contains(&self.old) => {
                with_returns(self)
            }
            Finding::Mended(mended) => with_returns(&mended),
            other => other,
        }
    }

    fn check_against(&self, path: &str, file: &KnownFile) -> Finding<Self> {
        let old = self.old.replace("\r\n", "\n");
        let new = self.new.replace("\r\n", "\n");
        if old.is_empty() && !is_blank(&file.text) {
            return Finding::Doomed(format!(
                "The old text is empty, but {path} exists. Quote the lines to replace."
            ));
        }
        let starts: Vec<usize> = file
            .text
            .match_indices(&old)
            .map(|(start, _)| start)
            .collect();
        let is_long = old.lines().count().max(new.lines().count()) > MAX_LINES;
        if old.is_empty() || is_long || starts.len() == 1 || (starts.len() > 1 && self.everywhere) {
            return Finding::Leave;
        }
        let index = Index::new(file);
        if starts.len() > 1 {
            return Finding::Doomed(show::several(
                path,
                &index,
                &lines_of(&file.text, &starts),
                old.lines().count(),
            ));
        }
        if !(file.text.is_ascii() && old.is_ascii())
            && in_plain_punctuation(&file.text).contains(&in_plain_punctuation(&old))
        {
            return Finding::Leave;
        }
        let readings = readings(&old, &new);
        let mut several = Vec::new();
        for reading in &readings {
            match mend(&index, reading) {
                Ok(Reading { old, new }) if old != new => {
                    return Finding::Mended(Self {
                        old,
                        new,
                        everywhere: self.everywhere,
                    });
                }
                Err(places) if several.is_empty() => several = places,
                _ => {}
            }
        }
        if !file.is_whole {
            Finding::Leave
        } else if several.is_empty() {
            Finding::Doomed(show::missing(path, &index, &readings))
        } else {
            Finding::Doomed(show::several_alike(
                path,
                &index,
                &several,
                old.lines().count(),
            ))
        }
    }
}

/// The line of each of these rising offsets.
fn lines_of(text: &str, offsets: &[usize]) -> Vec<usize> {
    let mut line = 0;
    let mut from = 0;
    let mut lines = Vec::new();
    for offset in offsets {
        line += text[from..*offset].matches('\n').count();
        from = *offset;
        lines.push(line);
    }
    lines
}

/// Texts that apply exactly. Otherwise the places that could be meant, if there are any.
fn mend(index: &Index, reading: &Reading) -> Result<Reading, Vec<usize>> {
    let text = &index.file.text;
    let is_unique = |old: &str| {
        !old.is_empty()
            && text
                .find(old)
                .is_some_and(|first| text.rfind(old) == Some(first))
    };
    if is_unique(&reading.old) {
        return Ok(reading.clone());
    }
    if is_ambiguously_indented(reading) {
        return Err(Vec::new());
    }
    let whole_lines = in_whole_lines(index, reading)?;
    let placed = match index.locate(&whole_lines.old, &whole_lines.new, |_| None) {
        Location::One(placed) => placed,
        Location::Several(starts) => return Err(starts),
        Location::Nowhere => return Err(Vec::new()),
    };
    let is_enough = |hunk: &Hunk| is_unique(&texts_of(hunk).old);
    let groups: Vec<Placed> =
        with_context(&index.lines, vec![placed], is_enough).ok_or(Vec::new())?;
    let mended = texts_of(&groups[0].hunk(&index.lines));
    // An old text that began at the first word still does.
    let indent = &mended.old[..mended.old.len() - mended.old.trim_start_matches([' ', '\t']).len()];
    if let Some(new) = mended.new.strip_prefix(indent)
        && !reading.old.starts_with(char::is_whitespace)
        && is_unique(&mended.old[indent.len()..])
    {
        return Ok(Reading {
            old: mended.old[indent.len()..].to_owned(),
            new: new.to_owned(),
        });
    }
    Ok(mended)
}

fn texts_of(hunk: &Hunk) -> Reading {
    // Lines that are only removed take their break with them.
    if hunk.new_lines().is_empty() {
        return Reading {
            old: hunk.old_text(),
            new: String::new(),
        };
    }
    Reading {
        old: hunk.old_lines().join("\n"),
        new: hunk.new_lines().join("\n"),
    }
}

/// One line quoted from its first word does not show whether the further new lines count from it or from the margin.
fn is_ambiguously_indented(reading: &Reading) -> bool {
    let mut further = reading
        .new
        .lines()
        .skip(1)
        .filter(|line| !is_blank(line))
        .peekable();
    solid_lines(reading.old.lines()).len() == 1
        && !reading.old.starts_with(char::is_whitespace)
        && further.peek().is_some()
        && further.all(|line| line.starts_with([' ', '\t']))
}

/// An old text may begin and end inside a line. This adds the rest of those lines to both texts.
fn in_whole_lines(index: &Index, reading: &Reading) -> Result<Reading, Vec<usize>> {
    let wanted = solid_lines(reading.old.lines()).join("\n");
    let solid = index.solid.join("\n");
    let starts: Vec<usize> = solid
        .match_indices(&wanted)
        .map(|(start, _)| start)
        .collect();
    if wanted.is_empty() || starts.is_empty() {
        return Ok(reading.clone());
    }
    let solid_places = lines_of(&solid, &starts);
    let [start] = starts[..] else {
        return Err(solid_places
            .iter()
            .map(|place| index.positions[*place])
            .collect());
    };
    let first = index.lines[index.positions[solid_places[0]]];
    let last = index.lines[index.positions[solid_places[0] + wanted.matches('\n').count()]];
    let letters_before = solid[..start]
        .rsplit('\n')
        .next()
        .unwrap_or_default()
        .chars()
        .count();
    let letters_after = solid[start + wanted.len()..]
        .split('\n')
        .next()
        .unwrap_or_default()
        .chars()
        .count();
    let letters = |line: &str| {
        line.char_indices()
            .filter(|(_, letter)| !letter.is_whitespace())
            .collect::<Vec<_>>()
    };
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let Reading { mut old, mut new } = reading.clone();
    if letters_before > 0 {
        let head = &first[..letters(first)[letters_before].0];
        if old.starts_with('\n') || (head.ends_with(is_word) && wanted.starts_with(is_word)) {
            return Err(Vec::new());
        }
        let blanks = &reading.old[..reading.old.len() - reading.old.trim_start().len()];
        new = format!("{head}{}", new.strip_prefix(blanks).unwrap_or(&new));
        old = format!("{head}{}", old.trim_start());
    }
    if letters_after > 0 {
        let letters = letters(last);
        let (offset, letter) = letters[letters.len() - letters_after - 1];
        let tail = &last[offset + letter.len_utf8()..];
        if old.ends_with('\n') || (tail.starts_with(is_word) && wanted.ends_with(is_word)) {
            return Err(Vec::new());
        }
        let blanks = &reading.old[reading.old.trim_end().len()..];
        new = format!("{}{tail}", new.strip_suffix(blanks).unwrap_or(&new));
        old = format!("{}{tail}", old.trim_end());
    }
    Ok(Reading { old, new })
}
