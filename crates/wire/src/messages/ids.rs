//! Messages allows only letters, digits, `_` and `-` in a call's id, while some models need theirs back exactly.

use crate::tags::split_tag;

const PREFIX: &str = "toolu_hex-";

pub(super) fn escape(id: &str) -> String {
    if id
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    {
        return id.to_owned();
    }
    let (id, tag) = split_tag(id);
    id.bytes().fold(PREFIX.to_owned(), |escaped, byte| {
        escaped + &format!("{byte:02x}")
    }) + tag
}

pub(crate) fn restore(id: &str) -> String {
    let unescape = |hex: &str| {
        let bytes = (0..hex.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok());
        String::from_utf8(bytes.collect::<Option<_>>()?).ok()
    };
    id.strip_prefix(PREFIX)
        .and_then(unescape)
        .unwrap_or_else(|| id.to_owned())
}
