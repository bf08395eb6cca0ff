//! The form of an argument's values, as a regular expression. Which forms a request holds says much about its
//! kind, whatever its wording.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::change::{Rule, identifier};
use super::corpus::ENOUGH;
use crate::Episode;
use crate::provenance::{Slot, Use};

/// A number that stands alone, not the tail of an id.
const NUMBER: &str = r"(?:^|[^\w-])(\d+(?:\.\d+)?)\b";
const MAX_TOKENS: usize = 12;

static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\d+|\p{L}+|.").expect("a valid pattern"));

/// A kind of value that some requests hold and others do not.
pub(super) struct Feature {
    pub name: String,
    pattern: Regex,
    support: usize,
}

impl Feature {
    pub fn is_in(&self, episode: &Episode) -> bool {
        self.pattern.is_match(&episode.request)
    }

    pub fn variable(&self) -> String {
        format!("vars.{}", self.name)
    }

    /// The rule that sets its variable.
    pub fn capture(&self) -> Rule {
        Rule::new(format!("spot-{}", self.name), "capture")
            .set("pattern", format!("(?<{}>{})", self.name, self.pattern))
            .because(self.support, "the request holds a value of this form")
    }
}

pub(super) fn features(slots: &[Slot], solutions: &[Episode]) -> Vec<Feature> {
    let mut features: Vec<Feature> = Vec::new();
    for slot in slots {
        let Some(pattern) =
            shape(slots, slot.argument).filter(|pattern| pattern.as_str() != NUMBER)
        else {
            continue;
        };
        let name = identifier(slot.argument);
        let support = solutions
            .iter()
            .filter(|solution| pattern.is_match(&solution.request))
            .count();
        let is_new = features
            .iter()
            .all(|known| known.name != name && known.pattern.as_str() != pattern.as_str());
        if is_new && (ENOUGH..solutions.len()).contains(&support) {
            features.push(Feature {
                name,
                pattern,
                support,
            });
        }
    }
    features
}

/// The pattern of all values that any tool's argument of this name was given, if they share a telling one.
pub(super) fn shape(slots: &[Slot], argument: &str) -> Option<Regex> {
    let uses: Vec<&Use> = slots
        .iter()
        .filter(|slot| slot.argument == argument)
        .flat_map(|slot| &slot.uses)
        .collect();
    let values: BTreeSet<&str> = uses.iter().map(|used| used.value.as_str()).collect();
    if values.len() < ENOUGH {
        return None;
    }
    if values.iter().all(|value| {
        value.starts_with(|first: char| first.is_ascii_digit()) && value.parse::<f64>().is_ok()
    }) {
        return Regex::new(NUMBER).ok();
    }
    let rows: Vec<Vec<&str>> = values
        .iter()
        .map(|value| TOKEN.find_iter(value).map(|token| token.as_str()).collect())
        .collect();
    let length = rows[0].len();
    if !(2..=MAX_TOKENS).contains(&length) || rows.iter().any(|row| row.len() != length) {
        return None;
    }
    let columns =
        (0..length).map(|place| generalise(&rows.iter().map(|row| row[place]).collect::<Vec<_>>()));
    let body: String = columns.collect::<Option<_>>()?;
    // Words and spaces alone would match any sentence.
    let is_telling = rows[0].iter().any(|token| {
        !token
            .chars()
            .all(|letter| letter.is_alphabetic() || letter == ' ')
    });
    if !is_telling {
        return None;
    }
    let edge = |token: &str| {
        if token.starts_with(char::is_alphanumeric) {
            r"\b"
        } else {
            ""
        }
    };
    Regex::new(&format!(
        "{}{body}{}",
        edge(rows[0][0]),
        edge(rows[0][length - 1])
    ))
    .ok()
}

/// The whole kind that values of this shape belong to, if people write it in many ways. A few training tasks may show only one
/// mail domain or one form of phone number, and a guard must not refuse the others.
pub(super) fn other_forms(shape: &Regex, example: &str) -> Option<&'static str> {
    if shape.as_str() == NUMBER {
        return None;
    }
    if example.contains('@') {
        Some(r"^\S+@\S+$")
    } else if !example.contains(char::is_alphabetic) {
        Some(r"^\P{L}{5,}$")
    } else if example.contains(' ') {
        Some(r"\S \S")
    } else if example.contains(['/', '\\'])
        || !example.contains(|letter: char| letter.is_ascii_digit())
    {
        // A path, or a name such as `notes.txt`.
        Some(r"^\S+$")
    } else {
        // An id, whose form the system decides.
        None
    }
}

/// The narrowest pattern for the tokens at one place.
fn generalise(tokens: &[&str]) -> Option<String> {
    static CLASSES: LazyLock<Vec<(&str, Regex)>> = LazyLock::new(|| {
        let whole = |class| {
            (
                class,
                Regex::new(&format!("^{class}$")).expect("a valid pattern"),
            )
        };
        [r"\d+", "[a-z]+", "[A-Z]+", "[A-Z][a-z]+", r"\p{L}+"]
            .map(whole)
            .into()
    });
    if tokens.iter().all(|token| *token == tokens[0]) {
        return Some(if tokens[0] == "-" {
            "-".into()
        } else {
            regex::escape(tokens[0])
        });
    }
    let fits = CLASSES
        .iter()
        .find(|(_, class)| tokens.iter().all(|token| class.is_match(token)));
    fits.map(|(class, _)| (*class).to_owned())
}
