//! The Berkeley Function Calling Leaderboard, scored by its makers' checker.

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
