//! Reading text as people really save it.

use std::io::Read;
use std::path::Path;

use crate::Fault;

/// The text of a UTF-8 or UTF-16 file of at most `max_bytes`, with `\n` line ends and no byte order mark.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String, Fault> {
    let fault = |cause: &dyn std::fmt::Display| Fault::new(format!("{}: {cause}", path.display()));
    let mut bytes = Vec::new();
    let too_large = || fault(&format!("the file is over {max_bytes} bytes"));
    if path.metadata().is_ok_and(|details| details.len() > max_bytes) {
        return Err(too_large());
    }
    // A pipe has no size until it is read.
    std::fs::File::open(path)
        .and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes))
        .map_err(|error| fault(&error))?;
    if bytes.len() as u64 > max_bytes {
        return Err(too_large());
    }
    let wide = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, ..] => wide(u16::from_le_bytes).map_err(|error| fault(&error))?,
        [0xfe, 0xff, ..] => wide(u16::from_be_bytes).map_err(|error| fault(&error))?,
        _ => String::from_utf8(bytes).map_err(|error| {
            let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|byte| *byte == b'\n').count();
            Fault::new(format!("{}:{line}: the text is not UTF-8", path.display())).with_hint("save the file as UTF-8")
        })?,
    };
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}
