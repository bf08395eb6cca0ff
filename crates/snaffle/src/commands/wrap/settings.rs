//! Reading an agent's own settings, which are TOML or JSON with comments. They are never written.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use serde_json::Value;

use crate::output;

const MAX_FILE_BYTES: u64 = 64 << 20;

/// Merges the files that exist. A relative path is looked for in the working folder and in those above it, up to the
/// root of the repository.
pub fn read_all(paths: &[String]) -> Value {
    let (absolute, relative): (Vec<_>, Vec<_>) = paths
        .iter()
        .map(PathBuf::from)
        .partition(|path| path.is_absolute());
    let mut files = absolute;
    for folder in project_folders() {
        files.extend(relative.iter().map(|path| folder.join(path)));
    }
    let mut merged = Value::Object(serde_json::Map::new());
    for file in files.iter().filter(|file| file.is_file()) {
        match read(file) {
            Ok(settings) => merge(&mut merged, settings),
            Err(error) => output::warn(format!("{error:#}")),
        }
    }
    merged
}

/// The outermost first.
fn project_folders() -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for folder in std::env::current_dir().unwrap_or_default().ancestors() {
        folders.insert(0, folder.to_owned());
        if folder.join(".git").exists() {
            break;
        }
    }
    folders
}

pub fn read(path: &Path) -> anyhow::Result<Value> {
    let text = snaffle_runner::read_text(path, MAX_FILE_BYTES)?;
    let parsed = if path
        .extension()
        .is_some_and(|extension| extension == "toml")
    {
        // The whole error quotes the line, which may hold a key.
        toml::from_str(&text).map_err(|error| anyhow!("{}", error.message()))
    } else {
        parse_json(&text)
    };
    parsed.with_context(|| format!("cannot read the agent's settings in {}", path.display()))
}

/// Takes comments and trailing commas too.
pub fn parse_json(text: &str) -> anyhow::Result<Value> {
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(letter) = rest.chars().next() {
        let length = if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else if let Some(comment) = rest.strip_prefix("/*") {
            comment.find("*/").map_or(rest.len(), |end| end + 4)
        } else {
            let length = if letter == '"' {
                string_length(rest)
            } else {
                letter.len_utf8()
            };
            if matches!(letter, '}' | ']') && plain.trim_end().ends_with(',') {
                plain.remove(plain.trim_end().len() - 1);
            }
            plain.push_str(&rest[..length]);
            length
        };
        rest = &rest[length..];
    }
    if plain.trim().is_empty() {
        Ok(Value::Null)
    } else {
        Ok(serde_json::from_str(&plain)?)
    }
}

/// The bytes of the JSON string that `text` begins with.
fn string_length(text: &str) -> usize {
    let mut is_escaped = true;
    for (place, letter) in text.char_indices() {
        if letter == '"' && !is_escaped {
            return place + 1;
        }
        is_escaped = letter == '\\' && !is_escaped;
    }
    text.len()
}

pub fn merge(base: &mut Value, stronger: Value) {
    match (base, stronger) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(fields)) => {
            for (name, value) in fields {
                merge(base.entry(name).or_insert(Value::Null), value);
            }
        }
        (base, stronger) => *base = stronger,
    }
}
