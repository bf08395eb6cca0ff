//! The heart of Snaffle: a [`Harness`], and the [`Session`] that applies it to one episode.
//!
//! Nothing here does IO, reads a clock or awaits, so the runner, the proxy and a library's user all
//! get the same behaviour from the same harness.

mod facts;
mod harness;
mod intervention;
mod language;
mod mechanisms;
mod message;
mod results;
mod session;
mod skills;
mod text;
mod transcript;

pub use harness::{Harness, Problem, Problems, RuleSummary, mechanism_reference};
pub use intervention::{Effect, Grant, Intervention, Layer};
pub use message::{Arguments, Call, Message, Reply, Tool, Usage, View};
pub use results::ResultKind;
pub use session::{Input, Session, SessionError, Setup, Steering, Step};
pub use skills::write_example;
pub use text::{mentions, shorten};
pub use transcript::{Event, Fate, StopReason, Transcript};
