//! Mechanisms that save tokens.

mod brief_tools;
mod compact;
mod delegate_reading;
mod fuse;
mod shorten_result;

use std::sync::LazyLock;

use regex::Regex;

pub(super) use brief_tools::BriefTools;
pub(crate) use compact::{Compact, ContextTerms, KnownNames, Sizes, digest, render};
pub(super) use delegate_reading::DelegateReading;
pub(crate) use fuse::{Fuse, Shell, THEN_RUN};
pub(super) use shorten_result::ShortenResult;
pub(crate) use shorten_result::is_pointer;

/// A line of a log that tells of a failure.
static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(?:FAIL(?:ED|URE)?|ERROR|FATAL|Traceback|panicked|\w*(?:Error|Exception))\b|\b(?:error|fatal)[:\[]|\b[1-9]\d* (?:failed|errors?)\b")
        .expect("a valid pattern")
});

/// The id by which the result of the exchange at `place` is recalled.
pub(crate) fn result_id(place: usize) -> String {
    format!("r{}", place + 1)
}

/// Tool output is often JSON, in which a line break is written `\n`. For reading lines and names, undo that.
fn unescaped(text: &str) -> std::borrow::Cow<'_, str> {
    if text.contains("\\n") {
        text.replace("\\n", "\n")
            .replace("\\t", "\t")
            .replace("\\\"", "\"")
            .into()
    } else {
        text.into()
    }
}

/// Joins names with spaces, up to a size.
fn list_names<'n>(names: impl Iterator<Item = &'n str>, max_bytes: usize) -> String {
    let mut list = String::new();
    for name in names {
        if list.len() + name.len() >= max_bytes {
            break;
        }
        list.extend([" ", name]);
    }
    list
}
