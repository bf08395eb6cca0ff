//! Tags on call ids. A client echoes a call's id unchanged, whatever it does to the rest, so a random tag at the end of
//! the id says which reply it came from.
//!
//! Only the client has the tag. It is taken off before a request is read, so the model's prompt holds nothing random.

use std::collections::HashMap;

use crate::messages::ids;

const MARKER: &str = "snfl";
const ALPHABET: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// 71 bits.
const RANDOM_LETTERS: usize = 12;
pub const TAG_LENGTH: usize = MARKER.len() + RANDOM_LETTERS;
const MAX_ID_BYTES: usize = 512;

pub fn new_tag(mut random: u128) -> String {
    let mut tag = MARKER.to_owned();
    for _ in 0..RANDOM_LETTERS {
        tag.push(ALPHABET[(random % 62) as usize].into());
        random /= 62;
    }
    tag
}

fn is_tag(bytes: &[u8]) -> bool {
    bytes.len() == TAG_LENGTH
        && bytes.starts_with(MARKER.as_bytes())
        && bytes.iter().all(u8::is_ascii_alphanumeric)
}

/// An id without its tag, and the tag, which is empty if there is none.
pub fn split_tag(id: &str) -> (&str, &str) {
    let parts = id
        .len()
        .checked_sub(TAG_LENGTH)
        .and_then(|start| id.split_at_checked(start));
    parts
        .filter(|(_, tag)| is_tag(tag.as_bytes()))
        .unwrap_or((id, ""))
}

/// For each call's id, the last tag that it had.
pub type Tags = HashMap<String, String>;

/// A JSON body without the tag of any string that is a tagged id, and those tags. `None` if it has none.
pub fn strip_tags(body: &[u8]) -> Option<(Vec<u8>, Tags)> {
    let mut stripped = Vec::new();
    let mut tags = Tags::new();
    let mut copied = 0;
    for start in memchr::memmem::find_iter(body, MARKER) {
        let end = start + TAG_LENGTH;
        if body.get(end) != Some(&b'"') || !is_tag(&body[start..end]) {
            continue;
        }
        let Some(id) = id_before(&body[..start]) else {
            continue;
        };
        tags.insert(
            ids::restore(id),
            String::from_utf8_lossy(&body[start..end]).into_owned(),
        );
        stripped.reserve(body.len() - copied);
        stripped.extend_from_slice(&body[copied..start]);
        copied = end;
    }
    if tags.is_empty() {
        return None;
    }
    stripped.extend_from_slice(&body[copied..]);
    Some((stripped, tags))
}

/// The id that `json` ends with, if that is all of a string so far. Prose that ends in an id is left alone.
fn id_before(json: &[u8]) -> Option<&str> {
    let is_in_id = |byte: &&u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
    let length = json
        .iter()
        .rev()
        .take(MAX_ID_BYTES)
        .take_while(is_in_id)
        .count();
    let (before, id) = json.split_at(json.len() - length);
    let opens_string = before.ends_with(b"\"") && !before.ends_with(b"\\\"");
    str::from_utf8(id)
        .ok()
        .filter(|id| opens_string && !id.is_empty())
}

/// Whether a tag on this id would be found again, however a client's JSON library writes it.
pub fn can_be_tagged(id: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:|#".contains(&byte);
    !id.is_empty() && 2 * id.len() + TAG_LENGTH < MAX_ID_BYTES && id.bytes().all(is_plain)
}
