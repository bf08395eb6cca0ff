//! Data goes to stdout and all else to stderr. Unlike `println!`, neither panics on a closed pipe.
//! Neither lets a control code through, whatever it is given.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{ErrorKind, Write};

use serde::Serialize;

/// Whoever read stdout has had enough. The process ends quietly.
#[derive(Debug)]
pub struct ClosedPipe;

impl Display for ClosedPipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("stdout is closed")
    }
}

impl std::error::Error for ClosedPipe {}

/// Prints a line on stdout.
pub fn print(text: impl Display) -> anyhow::Result<()> {
    match writeln!(std::io::stdout(), "{}", printable(&text.to_string())) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(ClosedPipe.into()),
        result => Ok(result?),
    }
}

pub fn print_json(document: &impl Serialize) -> anyhow::Result<()> {
    print(serde_json::to_string_pretty(document)?)
}

/// Prints a line on stderr.
pub fn note(text: impl Display) {
    // There is nowhere left to report this failing.
    let _ = writeln!(std::io::stderr(), "{}", printable(&text.to_string()));
}

pub fn warn(text: impl Display) {
    note(format!("warning: {text}"));
}

/// Whether a terminal would act on it, or reorder the text around it.
pub fn is_control_code(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Text with its control codes spelled out, apart from tabs and line ends. The spelling is JSON's, so a JSON document
/// keeps its meaning.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_hazard = |letter: char| is_control_code(letter) && letter != '\n' && letter != '\t';
    if !text.contains(is_hazard) {
        return text.into();
    }
    let mut spelled = String::with_capacity(text.len());
    for (place, letter) in text.char_indices() {
        if is_hazard(letter) && !text[place..].starts_with("\r\n") {
            spelled += &format!("\\u{:04x}", u32::from(letter));
        } else {
            spelled.push(letter);
        }
    }
    spelled.into()
}

/// Others' text on one line, unable to steer the terminal.
pub fn plain(text: &str) -> String {
    text.replace(is_control_code, " ")
}

/// Lines up rows in columns: the first to the left, and the others, which hold numbers, to the right.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows: Vec<_> = [header.map(str::to_owned)]
        .into_iter()
        .chain(rows)
        .collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0)
    });
    let line = |row: &[String; N]| -> String {
        let cells = row.iter().zip(widths).enumerate();
        cells
            .map(|(column, (cell, width))| {
                if column == 0 {
                    format!("{cell:width$}")
                } else {
                    format!("  {cell:>width$}")
                }
            })
            .collect()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// "1 task", "2 tasks".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
