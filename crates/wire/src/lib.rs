//! Snaffle's codecs for model APIs.
