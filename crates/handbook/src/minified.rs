//! Telling a minifier's output from code that someone wrote.

use crate::facts::Language;

/// In a file of over `SMALL_FILE_BYTES`, nobody writes lines that average more than this.
const MAX_MEAN_LINE_BYTES: usize = 400;
const SMALL_FILE_BYTES: usize = 5000;
const MIN_PACKED_LINE_BYTES: usize = 160;

pub(crate) fn is_minified(language: Language, path: &str, source: &str) -> bool {
    if !language.is_code() {
        return false;
    }
    let mean_line = source.len() / source.lines().count().max(1);
    if source.len() > SMALL_FILE_BYTES && mean_line > MAX_MEAN_LINE_BYTES {
        return true;
    }
    // A bundle keeps the line breaks of its templates and licences, so most of its lines may be short.
    let packed_bytes: usize = source
        .lines()
        .filter(|line| is_packed(line))
        .map(str::len)
        .sum();
    language == Language::JavaScript && (path.contains(".min.") || 4 * packed_bytes > source.len())
}

/// Long, and of code without spaces. A prompt has spaces, and encoded data has no brackets.
fn is_packed(line: &str) -> bool {
    let count = |wanted: &[u8]| line.bytes().filter(|byte| wanted.contains(byte)).count();
    line.len() >= MIN_PACKED_LINE_BYTES
        && 12 * count(b" ") < line.len()
        && 40 * count(b"(){};,") > line.len()
}
