//! Indenting a change's new lines as the file would have them, by how its old lines differ from the file's.

use super::hunk::{Line, Mark};
use super::{is_blank, squeezed};

/// The columns that a tab counts for. Only differences matter.
const TAB: isize = 4;

pub(super) struct Indentation<'a> {
    lines: &'a [Line],
    quotations: Vec<Quotation<'a>>,
    uses_tabs: bool,
    /// The columns of one level, in the file and in the model's text.
    true_step: isize,
    given_step: isize,
}

/// An old line of the change that is not blank.
struct Quotation<'a> {
    place: usize,
    given: &'a str,
    actual: &'a str,
}

pub(super) fn indent_of(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn width(line: &str) -> isize {
    indent_of(line)
        .bytes()
        .map(|blank| if blank == b'\t' { TAB } else { 1 })
        .sum()
}

/// The commonest of 2 and 4 by which a line is deeper than the one before it.
fn usual_step<'l>(lines: impl Iterator<Item = &'l str>) -> isize {
    let widths: Vec<isize> = lines.filter(|line| !is_blank(line)).map(width).collect();
    let count = |step: isize| {
        widths
            .windows(2)
            .filter(|pair| pair[1] - pair[0] == step)
            .count()
    };
    if count(2) > count(4) { 2 } else { 4 }
}

impl Quotation<'_> {
    fn offset(&self) -> isize {
        width(self.actual) - width(self.given)
    }
}

impl<'a> Indentation<'a> {
    /// `true_lines` has the file's line for each of `lines` that quotes one.
    pub fn new(file: &[&str], lines: &'a [Line], true_lines: &[Option<&'a str>]) -> Self {
        let mut quotations = Vec::new();
        for (place, (line, actual)) in lines.iter().zip(true_lines).enumerate() {
            if let Some(actual) = actual.filter(|actual| !is_blank(actual)) {
                quotations.push(Quotation {
                    place,
                    given: &line.text,
                    actual,
                });
            }
        }
        let starting_with =
            |blank: char| file.iter().filter(|line| line.starts_with(blank)).count();
        let uses_tabs = match quotations
            .iter()
            .find(|quotation| width(quotation.actual) > 1)
        {
            Some(indented) => indented.actual.starts_with('\t'),
            None => starting_with('\t') > starting_with(' '),
        };
        let true_step = if uses_tabs {
            TAB
        } else {
            usual_step(file.iter().copied())
        };
        let is_given_in_tabs = lines
            .iter()
            .any(|line| indent_of(&line.text).contains('\t'));
        let is_scaled = |step: isize| {
            quotations.iter().any(|quotation| quotation.offset() != 0)
                && quotations.iter().all(|quotation| {
                    width(quotation.given) * true_step == width(quotation.actual) * step
                })
        };
        let new_side = || {
            lines
                .iter()
                .filter(|line| line.mark != Mark::Remove)
                .map(|line| line.text.as_str())
        };
        let given_step = if is_given_in_tabs {
            TAB
        } else if uses_tabs {
            [4, 2]
                .into_iter()
                .find(|step| is_scaled(*step))
                .unwrap_or(usual_step(new_side()))
        } else {
            let is_shifted = quotations
                .windows(2)
                .all(|pair| pair[0].offset() == pair[1].offset());
            // One depth alone fits both a shift and another step, and then the new lines tell which.
            [2, 4]
                .into_iter()
                .find(|step| is_scaled(*step) && (!is_shifted || usual_step(new_side()) == *step))
                .unwrap_or(true_step)
        };
        Self {
            lines,
            quotations,
            uses_tabs,
            true_step,
            given_step,
        }
    }

    /// The added line at `place`, rightly indented. `None` if that has more than one reading.
    pub fn added_line(&self, place: usize) -> Option<String> {
        let mut text = self.lines[place].text.as_str();
        // Blanks that the model imagined at the end of an old line are no more meant in the new one.
        let has_end_blanks = |line: &str| line.ends_with([' ', '\t']);
        if self
            .quotations
            .iter()
            .any(|quotation| has_end_blanks(quotation.given) && !has_end_blanks(quotation.actual))
        {
            text = text.trim_end();
        }
        if is_blank(text) {
            return Some(String::new());
        }
        if self
            .quotations
            .iter()
            .all(|quotation| indent_of(quotation.given) == indent_of(quotation.actual))
        {
            return Some(text.to_owned());
        }
        let indent = match self.replaced_by(place) {
            Some(replaced) if width(replaced.given) == width(text) => {
                indent_of(replaced.actual).to_owned()
            }
            replaced => self
                .indent_like_others(text)
                .or_else(|| self.indent_by_neighbours(place, replaced))?,
        };
        Some(indent + &text[indent_of(text).len()..])
    }

    /// The removed line that an added one stands for: the same but for blanks, or else the one at the same position.
    fn replaced_by(&self, place: usize) -> Option<&Quotation<'a>> {
        let is_changed = |line: &&Line| line.mark != Mark::Keep;
        let start = place
            - self.lines[..place]
                .iter()
                .rev()
                .take_while(is_changed)
                .count();
        let end = place + self.lines[place..].iter().take_while(is_changed).count();
        let removed: Vec<&Quotation> = self
            .quotations
            .iter()
            .filter(|one| (start..end).contains(&one.place))
            .collect();
        let is_added = |line: &&Line| line.mark == Mark::Add && !is_blank(&line.text);
        let position = self.lines[start..place].iter().filter(is_added).count();
        let text = squeezed(&self.lines[place].text);
        let copies = removed
            .iter()
            .enumerate()
            .filter(|(_, one)| squeezed(one.given) == text);
        let nearest_copy = copies
            .min_by_key(|(other, _)| other.abs_diff(position))
            .map(|(_, one)| *one);
        nearest_copy.or(removed.get(position).copied())
    }

    /// The true indentation of the old lines that the model indented alike, if they agree.
    fn indent_like_others(&self, text: &str) -> Option<String> {
        let mut alike = self
            .quotations
            .iter()
            .filter(|quotation| width(quotation.given) == width(text));
        let indent = indent_of(alike.next()?.actual);
        alike
            .all(|other| indent_of(other.actual) == indent)
            .then(|| indent.to_owned())
    }

    fn indent_by_neighbours(&self, place: usize, replaced: Option<&Quotation>) -> Option<String> {
        let text = self.lines[place].text.as_str();
        let above = replaced.or(self
            .quotations
            .iter()
            .rfind(|quotation| quotation.place < place));
        let below = replaced.or(self
            .quotations
            .iter()
            .find(|quotation| quotation.place > place));
        let by_above = self.width_from(above.or(below)?, text)?;
        let by_below = self.width_from(below.or(above)?, text)?;
        if by_above != by_below {
            return None;
        }
        Some(if self.uses_tabs {
            "\t".repeat(by_above / TAB as usize) + &" ".repeat(by_above % TAB as usize)
        } else {
            " ".repeat(by_above)
        })
    }

    fn width_from(&self, anchor: &Quotation, text: &str) -> Option<usize> {
        let deeper = width(text) - width(anchor.given);
        // A patch's context often lacks the blank that marks it, while its added lines are right.
        if !self.uses_tabs && anchor.offset().abs() == 1 && deeper % 2 != 0 {
            return usize::try_from(width(text)).ok();
        }
        usize::try_from(width(anchor.actual) + deeper * self.true_step / self.given_step).ok()
    }
}
