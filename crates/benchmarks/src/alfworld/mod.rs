//! ALFWorld: household chores in text, played by its makers' package.
//!
//! `test` is AgentBench's list of unseen games, `confirm` is `valid_seen`, and `train` the rest. As in AgentBench,
//! a command that is not admissible is replaced by the nearest one that is. The reference solution is the game's
//! own planner.

use std::path::Path;

use snaffle_runner::{Adapter, Fault};

use crate::python_adapter::PythonAdapter;

const ALFWORLD: PythonAdapter = PythonAdapter {
    name: "alfworld",
    source: include_str!("../../adapters/alfworld_adapter.py"),
    pythons: &["python3.11", "python3.12", "python3.10", "python3"],
    // TextWorld's grammars do not run on 3.13.
    minors: 10..=12,
    packages: &["alfworld==0.4.2", "nltk>=3.9,<4"],
    with_dependencies: true,
    needs: "a C++ compiler",
};

pub(crate) fn load(data: &Path) -> Result<Adapter, Fault> {
    ALFWORLD.load(&[], Some(data), false)
}
