//! `--verbose`: the events that Snaffle's crates trace, on stderr.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub fn start() {
    // Libraries' own events may show a header, and so a key.
    let own_events = Targets::new().with_target("snaffle", Level::DEBUG);
    let printing = tracing_subscriber::fmt::layer()
        .with_ansi(false)
        .with_writer(std::io::stderr);
    // In Python, a process may run several commands.
    let _ = tracing_subscriber::registry()
        .with(printing.with_filter(own_events))
        .try_init();
}
