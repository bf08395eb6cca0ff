//! Snaffle's models, environments and episode runner.
