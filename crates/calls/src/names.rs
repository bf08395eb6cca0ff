//! Decides which offered name a misspelt one can only have meant.

use crate::limits;

const NAMESPACES: [&str; 9] = [
    "functions.",
    "functions/",
    "functions:",
    "function.",
    "tools.",
    "tool.",
    "default_api.",
    "default_api:",
    "call:",
];

/// A tool's name without the namespace, call index and tokens that templates put around it.
pub fn undecorated(name: &str) -> &str {
    let name = name.split(['<', '[']).next().unwrap_or(name);
    let mut name = name
        .trim()
        .trim_end_matches("()")
        .trim_matches(['"', '\'', '`']);
    while let Some(rest) = NAMESPACES
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))
    {
        name = rest;
    }
    match name.rsplit_once(':') {
        Some((name, index)) if index.bytes().all(|byte| byte.is_ascii_digit()) => name,
        _ => name,
    }
}

/// Drops case and word separators. Signs and separators between digits carry meaning and stay.
pub fn fold(name: &str) -> String {
    let letters: Vec<char> = name.trim().replace("\\_", "_").chars().collect();
    let joins_words = |index: usize| {
        let (Some(before), Some(after)) = (letters[..index].last(), letters.get(index + 1)) else {
            return false;
        };
        "_-. ".contains(letters[index]) && !(before.is_numeric() && after.is_numeric())
    };
    (0..letters.len())
        .filter(|&index| !joins_words(index))
        .flat_map(|index| letters[index].to_lowercase())
        .collect()
}

pub fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let first = items.next()?;
    if items.next().is_none() {
        Some(first)
    } else {
        None
    }
}

/// The one offered name that differs from `given` by style alone, or failing that by a slip.
pub fn closest<'a>(given: &str, offered: &[&'a str]) -> Option<&'a str> {
    if given.len() > limits::NAME_BYTES {
        return None;
    }
    let folded = fold(given);
    let restyled: Vec<&str> = offered
        .iter()
        .copied()
        .filter(|name| fold(name) == folded)
        .collect();
    if !restyled.is_empty() {
        return only(restyled.into_iter());
    }
    // Any second name within one edit makes the match a guess, even if that edit is no slip.
    let letters: Vec<char> = folded.chars().collect();
    let near = offered
        .iter()
        .copied()
        .filter(|name| one_edit(&letters, &fold(name).chars().collect::<Vec<_>>()).is_some());
    only(near).filter(|name| is_slip(given, name))
}

/// The offered tool that `given` means.
pub fn closest_tool<'a>(given: &str, offered: &[&'a str]) -> Option<&'a str> {
    let given = undecorated(given);
    if given.is_empty() || given.len() > limits::NAME_BYTES {
        return None;
    }
    // A stream that repeats the name in each delta doubles it.
    let is_meant = |name: &&str| given == *name || given.strip_prefix(name) == Some(name);
    if let Some(name) = only(offered.iter().copied().filter(is_meant)) {
        return Some(name);
    }
    let folded = fold(given);
    let lacks_namespace = |name: &&str| {
        ["__", ".", "/"]
            .iter()
            .flat_map(|mark| name.match_indices(mark))
            .any(|(at, mark)| fold(&name[at + mark.len()..]) == folded)
    };
    let qualified: Vec<&str> = offered.iter().copied().filter(lacks_namespace).collect();
    match closest(given, offered) {
        Some(name) => qualified.iter().all(|other| *other == name).then_some(name),
        None if offered.iter().any(|name| fold(name) == folded) => None,
        None => only(qualified.into_iter()),
    }
}

enum Edit {
    Added,
    Dropped,
    Swapped,
    Replaced,
}

/// The single edit that turns `meant` into `given`, and its place.
fn one_edit(given: &[char], meant: &[char]) -> Option<(Edit, usize)> {
    let at = given.iter().zip(meant).take_while(|(a, b)| a == b).count();
    let edit = match (&given[at..], &meant[at..]) {
        ([_, given @ ..], meant) if given == meant => Edit::Added,
        (given, [_, meant @ ..]) if given == meant => Edit::Dropped,
        ([_, given @ ..], [_, meant @ ..]) if given == meant => Edit::Replaced,
        ([a, b, given @ ..], [c, d, meant @ ..]) if (a, b, given) == (d, c, meant) => Edit::Swapped,
        _ => return None,
    };
    Some((edit, at))
}

/// Whether one word differs in a way that is unlikely to make another word. So `set` is never
/// `get`, `users` never `user`, `look` never `lock`, and `v2` never `v1`.
fn is_slip(given: &str, meant: &str) -> bool {
    let given = words(given);
    let meant = words(meant);
    if given.len() != meant.len() {
        return false;
    }
    let Some((given, meant)) = only(given.iter().zip(&meant).filter(|(a, b)| a != b)) else {
        return false;
    };
    if meant.len() < 4 || given.iter().chain(meant).any(|c| c.is_numeric()) {
        return false;
    }
    match one_edit(given, meant) {
        None | Some((_, 0)) => false,
        Some((Edit::Swapped, _)) => true,
        Some((Edit::Added, at)) => {
            given[at] == given[at - 1] || at < meant.len() && meant.len() >= 5
        }
        Some((Edit::Dropped, at)) => at < given.len() || meant.len() >= 6 && meant[at] != 's',
        Some((Edit::Replaced, _)) => meant.len() >= 7,
    }
}

fn words(name: &str) -> Vec<Vec<char>> {
    let mut words = Vec::new();
    for part in name.split(|c: char| !c.is_alphanumeric()) {
        let letters: Vec<char> = part.chars().collect();
        let humps = letters.chunk_by(|a, b| !(a.is_lowercase() && b.is_uppercase()));
        words.extend(humps.map(|hump| hump.iter().flat_map(|c| c.to_lowercase()).collect()));
    }
    words
}
