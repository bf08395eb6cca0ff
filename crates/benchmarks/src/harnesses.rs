//! Every harness that ships with Snaffle: the general ones, and those for a benchmark.

use std::path::Path;

use snaffle_core::Harness;
use snaffle_harness::{HarnessError, load_folder};

use crate::tau;

const NAMES: [&str; 7] = [
    "dbbench",
    "os",
    "alfworld",
    "webshop",
    "tau-airline",
    "tau-retail",
    "tau-telecom",
];

/// The files of a benchmark's harness, which has one skill.
macro_rules! files {
    ($benchmark:literal, $skill:literal) => {
        [
            (
                "harness.toml",
                include_str!(concat!($benchmark, "/harness/harness.toml")),
            ),
            (
                concat!("skills/", $skill, "/SKILL.md"),
                include_str!(concat!($benchmark, "/harness/skills/", $skill, "/SKILL.md")),
            ),
        ]
    };
}

pub fn shipped_harness_names() -> Vec<&'static str> {
    [Harness::shipped_names(), &NAMES].concat()
}

pub fn shipped_harness(name: &str) -> Option<Harness> {
    let files = match name {
        "dbbench" => files!("dbbench", "one-statement"),
        "os" => files!("os", "count"),
        "alfworld" => files!("alfworld", "chore"),
        "webshop" => files!("webshop", "buy"),
        _ => return Harness::shipped(name).or_else(|| tau::harness(name.strip_prefix("tau-")?)),
    };
    let files = files.map(|(path, text)| (path.to_owned(), text.to_owned()));
    Some(Harness::from_files(files.into()).expect("a shipped harness loads"))
}

/// Loads a shipped harness by name, or else a folder. `./general` names a folder.
pub fn load_harness(name_or_folder: &str) -> Result<Harness, HarnessError> {
    if let Some(harness) = shipped_harness(name_or_folder) {
        return Ok(harness);
    }
    let folder = Path::new(name_or_folder);
    if !folder.is_dir() {
        let shipped = shipped_harness_names().join(", ");
        return Err(HarnessError::NotFound {
            name: name_or_folder.to_owned(),
            shipped,
        });
    }
    load_folder(folder)
}
