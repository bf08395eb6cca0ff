//! The gateway, which puts a harness between any agent and its model. Serving and evaluating both go through it.
//!
//! A request comes over HTTP (`server`) or in process, and passes through `gateway`: `exchange` reads and answers it,
//! `turn` drives the session, and `attempt` asks the model. `journal` finds its episode, and records the turn.

mod deployment;
mod failure;
mod gateway;
mod headers;
mod journal;
mod lessons;
mod metrics;
mod overrides;
mod probe;
mod release;
mod server;
mod settings;

pub use deployment::{Conditions, Deployment, ToolMode};
pub use gateway::{Conversation, Gateway, HOW_TO_RAISE, MAX_TOOLS, Turn};
pub use lessons::{Lessons, ModelLessons};
pub use overrides::Overrides;
pub use probe::{Finding, first_model, probe, probe_strictness};
pub use release::{
    ArmTally, CanaryOutcome, CanaryPlan, CanaryRules, CanaryTally, Release, ReleaseSource,
};
pub use settings::{CertifiedModel, Log, ModelRouter, Settings};
pub use snaffle_model::MAX_BODY_BYTES;

/// What the clones of a gateway share.
struct Shared {
    settings: Settings,
    serving: release::Serving,
    journal: journal::Journal,
    metrics: std::sync::Arc<metrics::Metrics>,
}

/// 24 hexadecimal digits that cannot be guessed.
fn random_name() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes[..12]).expect("the system has a source of randomness");
    format!("{:024x}", u128::from_le_bytes(bytes))
}
