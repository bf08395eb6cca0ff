//! Reading a user's file, with its name in any fault.

use std::path::Path;

use snaffle_text::TextError;

use crate::Fault;

/// The text of a UTF-8 or UTF-16 file of at most `max_bytes`, with `\n` line ends and no byte order mark.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String, Fault> {
    snaffle_text::read_file(path, max_bytes).map_err(|error| match error {
        TextError::NotUtf8 { line } => {
            Fault::new(format!("{}:{line}: the text is not UTF-8", path.display()))
                .with_hint("save the file as UTF-8")
        }
        other => Fault::new(format!("{}: {other}", path.display())),
    })
}
