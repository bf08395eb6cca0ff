//! The native half of the Python package. Values cross as JSON text, and `snaffle/` gives them their types.

mod proxy;
mod runs;
mod session;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::LazyLock;

use pyo3::prelude::*;
use tokio::runtime::Runtime;

/// Isolated, so that a `snaffle.py` in the working folder cannot stand in for the package.
const LAUNCH: &str =
    "import sys; sys.path.insert(0, sys.argv.pop(1)); from snaffle.__main__ import main; main()";

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Runtime::new().expect("the system can start threads"));

pyo3::create_exception!(
    snaffle,
    SnaffleError,
    pyo3::exceptions::PyException,
    "Bad input, or a fault of the machinery."
);

fn error(cause: impl std::fmt::Display) -> PyErr {
    SnaffleError::new_err(format!("{cause:#}"))
}

fn parse<T: serde::de::DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(error)
}

/// `home` is the folder that holds the package.
#[pyfunction]
fn enable_hooks(python: PathBuf, home: &str) {
    snaffle::enable_hooks(python, &["-I", "-c", LAUNCH, home]);
}

#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    // Importing the package has enabled hooks already.
    py.detach(|| snaffle::main(arguments, PathBuf::new(), &[]))
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("SnaffleError", module.py().get_type::<SnaffleError>())?;
    module.add_class::<session::Harness>()?;
    module.add_class::<session::Session>()?;
    module.add_class::<proxy::Proxy>()?;
    module.add_function(wrap_pyfunction!(enable_hooks, module)?)?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_function(wrap_pyfunction!(runs::play, module)?)
}
