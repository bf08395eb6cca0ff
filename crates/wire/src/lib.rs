//! Snaffle's codecs for model APIs. They turn values into values, and do no IO.

pub mod chat;

/// A body that is not what its protocol promises.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(String);
