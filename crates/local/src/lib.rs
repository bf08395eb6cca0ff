//! Snaffle's embedded language model.
