//! The heart of Snaffle: a [`Harness`], and the [`Session`] that applies it to one episode.
//!
//! Nothing here does IO, reads a clock or awaits, so the runner, the proxy and a library's user all
//! get the same behaviour from the same harness.

mod advice;
mod announcement;
mod edits;
mod estimate;
mod facts;
mod file_change;
mod following;
mod harness;
mod hook_states;
mod intervention;
mod language;
mod launch;
mod mechanisms;
mod message;
mod paths;
mod pattern;
mod profile;
mod prose;
mod repetition;
mod replay;
mod results;
mod schema;
mod secrets;
mod session;
mod setup;
mod shell;
mod skills;
mod tally;
mod text;
mod text_actions;
mod transcript;
mod verify;
mod workspace;

pub use estimate::InputEstimate;
pub use harness::{
    Drift, Harness, Problem, Problems, RuleSummary, manifest_schema, mechanism_examples,
    mechanism_reference,
};
pub use intervention::{Effect, Grant, Intervention, Layer};
pub use launch::{
    AgentCommand, AskedModel, Launch, LaunchError, LaunchProfile, Login, Overlay, Situation,
};
pub use mechanisms::hook::{ScriptEngine, install_script_engine};
pub use message::{Arguments, Call, Message, Prices, Reply, Tool, Usage, View, has_repeated_keys};
pub use profile::words_of;
pub use replay::{ClientContext, Replay};
pub use results::ResultKind;
pub use secrets::{mask_json, mask_secrets};
pub use session::{HookAnswer, HookLimit, HookProfile, HookedSession};
pub use session::{Outline, Piece, Session, SessionError, Steering, Step};
pub use setup::{Enforcement, Setup};
pub use skills::write_example;
pub use tally::Tally;
pub use text::{mentions, names_in, shorten};
pub use text_actions::TextActions;
pub use transcript::{Event, Fate, Input, StopReason, Transcript};
