//! What is known of programs, as `profiles/commands.toml` gives it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::paths;
use crate::pattern::LazyPattern;

pub(crate) static COMMANDS: LazyLock<Commands> = LazyLock::new(|| {
    toml::from_str(include_str!("../../profiles/commands.toml")).expect("the shipped table loads")
});

/// The file explains each key.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Commands {
    pub shells: Vec<String>,
    pub interpreter: LazyPattern,
    pub read_only_programs: Vec<String>,
    pub read_only: LazyPattern,
    pub rewriting_option: LazyPattern,
    pub restores_files: LazyPattern,
    pub program_writes: LazyPattern,
    pub program_writes_to: LazyPattern,
    pub program_acts: LazyPattern,
    pub program_destroys: LazyPattern,
    pub disposable: LazyPattern,
    pub system_path: LazyPattern,
    pub destructive: Vec<Destructive>,
    wrappers: BTreeMap<String, Wrapper>,
    pub destination_options: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Destructive {
    pub pattern: LazyPattern,
    pub effect: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wrapper {
    #[serde(default)]
    options_with_value: Vec<String>,
    #[serde(default)]
    operands: usize,
}

impl Commands {
    /// How many of the words belong to a program that only starts the command after them.
    pub(super) fn wrapper_length(&self, words: &[String]) -> Option<usize> {
        let program = paths::file_name(words.first()?);
        let with_subcommand = words
            .get(1)
            .and_then(|next| self.wrappers.get(&format!("{program} {next}")));
        let (wrapper, mut length) = match with_subcommand {
            Some(wrapper) => (wrapper, 2),
            None => (self.wrappers.get(program)?, 1),
        };
        // `command -v NAME` only looks the name up.
        if program == "command"
            && words
                .get(1)
                .is_some_and(|option| option.eq_ignore_ascii_case("-v"))
        {
            return None;
        }
        while let Some(option) = words.get(length).filter(|word| word.starts_with('-')) {
            length += if wrapper.options_with_value.contains(option) {
                2
            } else {
                1
            };
        }
        Some(length + wrapper.operands)
    }
}
