//! Snaffle's sandbox for JavaScript hooks.
//!
//! Each call gets a fresh QuickJS runtime with no files, network, clock or randomness. It runs in a worker process,
//! because native code such as a string search can outrun QuickJS's own step count and must then be killed.

mod pool;
mod script;

use std::io::{BufRead, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The TypeScript declarations of a hook's functions.
pub const DECLARATIONS: &str = include_str!("../hooks.d.ts");

#[derive(Serialize, Deserialize)]
struct Job {
    source: String,
    /// The function, its context and its state. Without them, the job lists the module's exports.
    call: Option<(String, Value, Value)>,
}

/// Lets this process run hooks. `program` with `arguments` must start a process that calls [`work`].
pub fn install(program: PathBuf, arguments: Vec<String>) {
    snaffle_core::install_script_engine(pool::Pool::new(program, arguments));
}

/// Answers jobs on stdin until it closes.
pub fn work() -> std::io::Result<()> {
    let mut out = std::io::stdout().lock();
    writeln!(out, "ready")?;
    for line in std::io::stdin().lock().lines() {
        let answer = serde_json::from_str(&line?)
            .map_err(|error| error.to_string())
            .and_then(|job| script::run(&job));
        writeln!(out, "{}", serde_json::json!(answer))?;
    }
    Ok(())
}
