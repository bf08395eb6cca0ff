//! The shipped harnesses that know no environment.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Harness, Problems};

const GENERAL: &str = include_str!("../../harnesses/general/harness.toml");
const SAVERS: &str = include_str!("../../harnesses/lean/savers.toml");
const CODING: &str = include_str!("../../harnesses/coding/rules.toml");

/// The value of `extends`.
#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "`extends` is the name of a shipped harness, or a list of names"
)]
#[schemars(inline)]
pub(crate) enum Bases {
    One(String),
    Several(Vec<String>),
}

impl Default for Bases {
    fn default() -> Self {
        Self::Several(Vec::new())
    }
}

impl Bases {
    pub fn names(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
        }
    }
}

pub(super) fn manifest_of(name: &str) -> Option<String> {
    match name {
        "none" => Some("format = 1\n".to_owned()),
        "general" => Some(GENERAL.to_owned()),
        "lean" => Some(extending_general(
            "`general`, and the savers that need no second model.",
            SAVERS,
        )),
        "coding" => Some(extending_general(
            "`general`, an easier way to edit for small models, and no finishing before the tests pass.",
            CODING,
        )),
        _ => None,
    }
}

fn extending_general(description: &str, tables: &str) -> String {
    let head = format!("format = 1\ndescription = \"{description}\"\nextends = \"general\"\n");
    if tables.is_empty() {
        head
    } else {
        format!("{head}\n{tables}")
    }
}

impl Harness {
    /// The harness that changes nothing.
    pub fn none() -> Self {
        Self::from_manifest("format = 1\n").expect("a shipped harness loads")
    }

    pub fn shipped(name: &str) -> Option<Self> {
        Some(Self::from_manifest(&manifest_of(name)?).expect("a shipped harness loads"))
    }

    pub fn shipped_names() -> &'static [&'static str] {
        &["none", "general", "lean", "coding"]
    }

    /// A harness that extends `general` by more tables.
    pub fn general_with(description: &str, tables: &str) -> Result<Self, Problems> {
        Self::from_manifest(&extending_general(description, tables))
    }
}
