//! Turning the bytes of a user's file into text. Every reader goes through here, so that all agree.

use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

#[derive(Debug, thiserror::Error)]
pub enum TextError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("the file is over {0} bytes")]
    TooLarge(u64),
    #[error("line {line} is not UTF-8 text; save the file as UTF-8")]
    NotUtf8 { line: usize },
}

/// A stream without its byte order mark, and as UTF-8 if that mark said UTF-16. Other bytes pass as they are.
pub fn decode(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input)
}

/// The whole of a stream of at most `max_bytes`, with `\n` line ends.
pub fn read_stream(input: impl Read, max_bytes: u64) -> Result<String, TextError> {
    let mut limited = input.take(max_bytes.saturating_add(1));
    let mut bytes = Vec::new();
    decode(&mut limited).read_to_end(&mut bytes)?;
    if limited.limit() == 0 {
        return Err(TextError::TooLarge(max_bytes));
    }
    let text = String::from_utf8(bytes).map_err(|error| {
        let sound_part = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        TextError::NotUtf8 {
            line: sound_part.split(|byte| *byte == b'\n').count(),
        }
    })?;
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text
    })
}

/// The same for a file. One that is too large is refused unread.
pub fn read_file(path: &Path, max_bytes: u64) -> Result<String, TextError> {
    let file = std::fs::File::open(path)?;
    if file.metadata()?.len() > max_bytes {
        return Err(TextError::TooLarge(max_bytes));
    }
    read_stream(file, max_bytes)
}
