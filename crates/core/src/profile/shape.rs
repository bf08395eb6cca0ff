//! What one tool does, and what it calls its arguments.

use std::collections::BTreeMap;

use super::data::{Agent, FALLBACK};
use super::{Meaning, ToolRole};

#[derive(Clone)]
pub(crate) struct ToolShape {
    pub role: ToolRole,
    pub arguments: BTreeMap<Meaning, String>,
}

impl ToolShape {
    /// By the agent's profile if that lists the tool, and otherwise by its name and the names of its arguments.
    pub(super) fn of(agent: Option<&Agent>, name: &str, keys: &[&str]) -> Option<Self> {
        let mut arguments = BTreeMap::new();
        for meaning in FALLBACK.arguments.keys() {
            if let Some(key) = meaning.find_among(keys) {
                arguments.insert(*meaning, key.to_owned());
            }
        }
        let without_namespace = name.rsplit("__").next().unwrap_or(name);
        if let Some(listed) = agent.and_then(|agent| agent.tools.get(without_namespace)) {
            // An agent's versions differ, so the schema has the last word.
            for (meaning, key) in &listed.arguments {
                if keys.contains(&key.as_str()) {
                    arguments.insert(*meaning, key.clone());
                }
            }
            return Some(Self {
                role: listed.role,
                arguments,
            });
        }
        let words = words_of(without_namespace);
        let signs = FALLBACK.roles.iter().find(|signs| {
            let has_word =
                signs.words.is_empty() || signs.words.iter().any(|word| words.contains(word));
            has_word
                && !signs.unless.iter().any(|word| words.contains(word))
                && signs
                    .needs
                    .iter()
                    .all(|meaning| arguments.contains_key(meaning))
        })?;
        Some(Self {
            role: signs.role,
            arguments,
        })
    }

    pub fn argument(&self, meaning: Meaning) -> Option<&str> {
        self.arguments.get(&meaning).map(String::as_str)
    }
}

impl Meaning {
    /// The key that has the most usual of this argument's names.
    pub fn find_among<'k>(self, keys: &[&'k str]) -> Option<&'k str> {
        let usual_names = FALLBACK.arguments.get(&self)?;
        usual_names
            .iter()
            .find_map(|usual| keys.iter().copied().find(|key| is_same_name(key, usual)))
    }
}

pub(super) fn is_same_name(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes()
            .filter(|byte| !matches!(byte, b'_' | b'-'))
            .map(|byte| byte.to_ascii_lowercase())
    }
    letters(one).eq(letters(other))
}

/// `readFile` and `read_file` both have `read` and `file`.
pub fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lowercase = false;
    for letter in name.chars() {
        if follows_lowercase && letter.is_uppercase() {
            spaced.push(' ');
        }
        follows_lowercase = letter.is_lowercase();
        spaced.push(if letter.is_alphanumeric() {
            letter.to_ascii_lowercase()
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
