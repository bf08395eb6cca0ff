//! Snaffle's map of a harness's code by behaviour.
