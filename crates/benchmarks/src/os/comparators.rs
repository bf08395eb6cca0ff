//! The three ways in which most tasks compare an answer with their solution's output.

use serde::Serialize;

#[derive(Clone, Copy, Serialize)]
pub(super) enum Comparator {
    Integer,
    Text,
    Size,
}

impl Comparator {
    pub(super) fn named(file: &str) -> Option<Self> {
        match file {
            "check/integer-match.py" => Some(Self::Integer),
            "check/string-match.py" => Some(Self::Text),
            "check/size-match.py" => Some(Self::Size),
            _ => None,
        }
    }

    /// What cannot be read equals nothing.
    pub(super) fn accepts(self, given: &str, expected: &str) -> bool {
        let text = |text: &str| {
            text.replace("\r\n", "\n")
                .replace('\r', "\n")
                .trim()
                .to_owned()
        };
        match self {
            Self::Integer => integer(given).is_some_and(|given| Some(given) == integer(expected)),
            Self::Text => text(given) == text(expected),
            Self::Size => bytes(given).is_some_and(|given| Some(given) == bytes(expected)),
        }
    }
}

fn integer(text: &str) -> Option<i128> {
    text.trim().parse().ok()
}

/// As in the benchmark, `KB` and the like cannot be read.
fn bytes(text: &str) -> Option<i128> {
    let units = [
        ("B", 0),
        ("Byte", 0),
        ("K", 10),
        ("M", 20),
        ("G", 30),
        ("T", 40),
        ("P", 50),
    ];
    let with_unit = units
        .into_iter()
        .find_map(|(unit, shift)| Some((text.trim().strip_suffix(unit)?, shift)));
    let (number, shift) = with_unit.unwrap_or((text, 0));
    integer(number)?.checked_mul(1 << shift)
}
