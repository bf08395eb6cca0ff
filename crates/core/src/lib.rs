//! The heart of Snaffle: a [`Harness`], and the [`Session`] that applies it to one episode.
//!
//! Nothing here does IO, reads a clock or awaits, so the runner, the proxy and a library's user all
//! get the same behaviour from the same harness.

mod facts;
mod harness;
mod hooks;
mod intervention;
mod language;
mod mechanisms;
mod message;
mod results;
mod runbook;
mod session;
mod skills;
mod text;
mod text_actions;
mod transcript;

pub use harness::{
    Drift, Harness, Problem, Problems, RuleSummary, manifest_schema, mechanism_examples, mechanism_reference,
};
pub use hooks::{ScriptEngine, install_script_engine};
pub use intervention::{Effect, Grant, Intervention, Layer};
pub use message::{Arguments, Call, Message, Prices, Reply, Tool, Usage, View};
pub use results::ResultKind;
pub use session::{Input, Outline, Piece, Session, SessionError, Setup, Steering, Step};
pub use skills::write_example;
pub use text::{mentions, names_in, shorten};
pub use text_actions::TextActions;
pub use transcript::{Event, Fate, StopReason, Transcript};
