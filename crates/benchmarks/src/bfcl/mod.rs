//! The Berkeley Function Calling Leaderboard, scored by its makers' checker.
//!
//! The tasks and the checker are those of the `bfcl-eval` package (Apache-2.0), which the first use installs.
//! `--data` is that package's `data` folder, or a copy with only some categories' files. `bfcl` has the single-turn
//! tasks in Python, live ones and irrelevance included; only the first reply that reaches the client is scored.
//! `bfcl-multi-turn` has the base, missing-parameter and long-context sets. Java, JavaScript, missing functions,
//! memory and web search are left out.
//!
//! A fifth of the tasks are `train`, and two fifths each `confirm` and `test`. Tasks that offer the same tools, or
//! tell the same story, share a split. A task's family is its category. Descriptions go to the model as they are,
//! without the note on Python that BFCL's runner adds.

use std::path::Path;

use snaffle_runner::{Adapter, Fault};

use crate::python_adapter::PythonAdapter;

const BFCL: PythonAdapter = PythonAdapter {
    name: "bfcl",
    source: include_str!("../../adapters/bfcl_adapter.py"),
    pythons: &[
        "python3",
        "python3.13",
        "python3.12",
        "python3.11",
        "python3.10",
    ],
    minors: 10..=14,
    packages: &["bfcl-eval==2026.3.23", "mpmath"],
    // The checker needs none of the model providers' libraries, which take gigabytes.
    with_dependencies: false,
    needs: "pip",
};

/// Without `data`, the tasks are the installed package's.
pub(crate) fn load(name: &str, data: Option<&Path>) -> Result<Adapter, Fault> {
    BFCL.load(&[name], data, false)
}
