//! Tests of the public API, driven the way a caller drives it.

mod adversarial;
mod corpus;
mod formats;
mod hostile;
mod repairs;
mod streaming;
mod support;
mod thoughts;
mod traps;
