//! Snaffle's SQLite store of runs, replies and harness versions.
