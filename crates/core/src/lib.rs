//! Snaffle's transcript, harness manifest, mechanisms and session.
