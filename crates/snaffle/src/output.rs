//! Data goes to stdout and all else to stderr. Unlike `println!`, neither panics on a closed pipe.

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
    match writeln!(std::io::stdout(), "{text}") {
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
    let _ = writeln!(std::io::stderr(), "{text}");
}

pub fn warn(text: impl Display) {
    note(format!("warning: {text}"));
}

/// Others' text on one line, unable to steer the terminal.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Lines up rows in columns: the first to the left, and the others, which hold numbers, to the right.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = [header.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| -> String {
        let cells = row.iter().zip(widths).enumerate();
        cells
            .map(
                |(column, (cell, width))| {
                    if column == 0 { format!("{cell:width$}") } else { format!("  {cell:>width$}") }
                },
            )
            .collect()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// "1 task", "2 tasks".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
