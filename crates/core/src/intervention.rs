//! The one record of a harness stepping in, and the permissions that it needs to.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The four places where a harness can act.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub enum Layer {
    Contract,
    Skills,
    Realization,
    Regulation,
}

impl Layer {
    pub const ALL: [Self; 4] = [
        Self::Contract,
        Self::Skills,
        Self::Realization,
        Self::Regulation,
    ];
}

impl std::fmt::Display for Layer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Contract => "contract",
            Self::Skills => "skills",
            Self::Realization => "realization",
            Self::Regulation => "regulation",
        })
    }
}

/// A permission to act for the model. Only the user gives one, never a harness folder.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Grant {
    Probe,
    Force,
    Redirect,
    Plan,
    EditSource,
    Unconfined,
}

impl Grant {
    const NAMES: [(Self, &str); 6] = [
        (Self::Probe, "probe"),
        (Self::Force, "force"),
        (Self::Redirect, "redirect"),
        (Self::Plan, "plan"),
        (Self::EditSource, "edit-source"),
        (Self::Unconfined, "unconfined"),
    ];
}

impl std::fmt::Display for Grant {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(
            Self::NAMES
                .iter()
                .find(|(grant, _)| grant == self)
                .map_or("", |(_, name)| name),
        )
    }
}

impl std::str::FromStr for Grant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = Self::NAMES.iter().find(|(_, name)| *name == text);
        known.map(|(grant, _)| *grant).ok_or_else(|| {
            format!(
                "`{text}` is not a grant; choose from {}",
                Self::NAMES.map(|(_, name)| name).join(", ")
            )
        })
    }
}

/// What a rule did, or would have done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    Amend,
    Skill,
    Constrain,
    Repair,
    Veto,
    Note,
    Reshape,
    Issue,
    Stop,
    /// A command was run right after an edit, as the model asked.
    Fuse,
    /// The model fetched something that had been removed.
    Recall,
    Compact,
    /// A runbook moved to another state.
    Move,
    /// The rule's expression or script failed. Help is then left out, and a guard refuses.
    Fault,
}

impl std::fmt::Display for Effect {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A rule stepping in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Intervention {
    pub rule: String,
    pub layer: Layer,
    /// The steps spent when it happened.
    pub turn: u32,
    pub effect: Effect,
    pub before: String,
    pub after: String,
    pub applied: bool,
    /// Why it was only observed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withheld: Option<String>,
}
