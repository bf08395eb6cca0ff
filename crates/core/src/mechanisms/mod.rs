//! The built-in mechanisms. Each is immutable, lives in one file, and can return only its layer's effects.

mod contract;
pub(crate) mod hook;
mod memory;
mod realization;
mod regulation;
pub(crate) mod runbook;
pub(crate) mod savers;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

pub(crate) use contract::{Amend, Amendment};
pub(crate) use memory::{Learn, Learned, Source};
pub(crate) use realization::{Narrowing, Phase, Realize, Verdict};
pub(crate) use regulation::{Guidance, Progress, Regulate};

use crate::language::EvalError;
use crate::{Grant, Layer};

/// What a rule answers: an effect, nothing, or the failure of one of its expressions.
pub(crate) type Answer<T> = Result<Option<T>, EvalError>;

/// A configured mechanism, sorted by when it runs.
pub(crate) enum Behaviour {
    /// Belongs to no layer: it changes what other rules know, and nothing that either side sees.
    Memory(Box<dyn Learn>),
    Contract(Box<dyn Amend>),
    Skill(crate::skills::Skill),
    Realization(Box<dyn Realize>),
    Regulation(Box<dyn Regulate>),
    SkillsHook(hook::Hook),
    Fusion(savers::Fuse),
    Compaction(savers::Compact),
    Runbook(Box<runbook::Runbook>),
}

impl Behaviour {
    pub fn layer(&self) -> Option<Layer> {
        match self {
            Self::Memory(_) => None,
            Self::Contract(_) => Some(Layer::Contract),
            Self::Skill(_) | Self::SkillsHook(_) => Some(Layer::Skills),
            Self::Realization(_) | Self::Fusion(_) => Some(Layer::Realization),
            Self::Regulation(_) | Self::Compaction(_) | Self::Runbook(_) => Some(Layer::Regulation),
        }
    }

    pub fn removes_text(&self) -> bool {
        match self {
            Self::Contract(mechanism) => mechanism.removes_text(),
            Self::Regulation(mechanism) => mechanism.removes_text(),
            other => matches!(other, Self::Compaction(_)),
        }
    }

    pub fn consults(&self) -> bool {
        match self {
            Self::Realization(mechanism) => mechanism.consults(),
            Self::Regulation(mechanism) => mechanism.consults(),
            Self::Compaction(compact) => compact.summarize,
            Self::Runbook(runbook) => runbook.has_review(),
            _ => false,
        }
    }
}

/// The one definition behind a mechanism's parameters, JSON Schema and reference entry.
pub(crate) trait Mechanism: DeserializeOwned + JsonSchema {
    const NAME: &str;
    /// The keys of a rule that uses it, as TOML. The reference prints it, and a test loads it.
    const EXAMPLE: &str;

    /// Checks what the parameters' types cannot.
    fn build(self) -> Result<Behaviour, String>;

    /// The grants that some of its effects need.
    fn grants(&self) -> Vec<Grant> {
        Vec::new()
    }
}

pub(crate) struct Built {
    pub behaviour: Behaviour,
    pub grants: Vec<Grant>,
}

pub(crate) struct Entry {
    pub name: &'static str,
    pub example: &'static str,
    pub schema: fn() -> schemars::Schema,
    pub build: fn(toml::Table) -> Result<Built, String>,
}

const fn entry<M: Mechanism>() -> Entry {
    Entry {
        name: M::NAME,
        example: M::EXAMPLE,
        schema: || schemars::schema_for!(M),
        build: |parameters| {
            let mechanism: M = parameters
                .try_into()
                .map_err(|error: toml::de::Error| error.to_string())?;
            let grants = mechanism.grants();
            let behaviour = mechanism.build()?;
            Ok(Built { behaviour, grants })
        },
    }
}

pub(crate) static CATALOGUE: &[Entry] = &[
    entry::<memory::Capture>(),
    entry::<memory::Remember>(),
    entry::<contract::PromptNote>(),
    entry::<contract::ToolNote>(),
    entry::<contract::ContextCard>(),
    entry::<savers::BriefTools>(),
    entry::<realization::CallRescue>(),
    entry::<realization::DropStutter>(),
    entry::<realization::SchemaCheck>(),
    entry::<realization::PatchFormat>(),
    entry::<realization::EditCheck>(),
    entry::<realization::PlaceholderCheck>(),
    entry::<realization::WholeFunctions>(),
    entry::<realization::RewriteArgument>(),
    entry::<realization::QuoteNames>(),
    entry::<realization::SnapToChoices>(),
    entry::<realization::Redirect>(),
    entry::<realization::IdleReply>(),
    entry::<realization::RequireCall>(),
    entry::<realization::GroundedArgument>(),
    entry::<realization::RequiresPrior>(),
    entry::<realization::Guard>(),
    entry::<realization::NoDestructiveCommands>(),
    entry::<realization::NoWritesOutsideProject>(),
    entry::<realization::NoTestEdits>(),
    entry::<realization::Confirm>(),
    entry::<realization::Review>(),
    entry::<realization::RepeatGuard>(),
    entry::<savers::Fuse>(),
    entry::<regulation::ResultHint>(),
    entry::<regulation::Stall>(),
    entry::<regulation::Budget>(),
    entry::<regulation::Stages>(),
    entry::<regulation::Stop>(),
    entry::<savers::ShortenResult>(),
    entry::<savers::DelegateReading>(),
    entry::<savers::Compact>(),
    entry::<runbook::Runbook>(),
    entry::<regulation::Verify>(),
];
