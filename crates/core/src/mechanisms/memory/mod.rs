mod capture;
mod remember;

use schemars::JsonSchema;
use serde::Deserialize;

pub(super) use capture::Capture;
pub(super) use remember::Remember;

use super::Answer;
use crate::facts::Context;

/// The kind of message that has just arrived.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub(crate) enum Source {
    #[default]
    Task,
    User,
    Result,
}

pub(crate) enum Learned {
    Vars(Vec<(String, minijinja::Value)>),
    Records(Vec<(String, minijinja::Value)>),
}

pub(crate) trait Learn: Send + Sync {
    fn learn(&self, context: &Context, source: Source, text: &str) -> Answer<Learned>;
}
