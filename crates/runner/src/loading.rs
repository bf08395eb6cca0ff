//! Finding the environment that a user names.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::suite::Suite;
use crate::{Adapter, Environment, Fault};

/// What an environment may need in order to load.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EnvironmentOptions {
    /// A benchmark's files, or a folder of such folders. Without it they are downloaded.
    pub data: Option<PathBuf>,
    /// The seed of a generated environment.
    pub seed: u64,
    /// `tau-telecom` gives the agent a ticket and the phone, in place of a user.
    pub solo: bool,
    /// A `mysql://` server for `dbbench`. It holds a password, so it is never written out.
    #[serde(skip)]
    pub database: Option<String>,
}

/// Loads an environment by its name. The program supplies one that also knows its built-in benchmarks.
pub type EnvironmentLoader = fn(&str, &EnvironmentOptions) -> Result<Arc<dyn Environment>, Fault>;

/// Loads an environment of the user's own: a suite file, or `adapter:COMMAND`. `None` if the name is neither.
pub fn load_own_environment(
    name: &str,
    options: &EnvironmentOptions,
) -> Result<Option<Arc<dyn Environment>>, Fault> {
    if let Some(line) = name.strip_prefix("adapter:") {
        return Ok(Some(Arc::new(Adapter::from_line(line, options)?)));
    }
    if name.ends_with(".toml") || std::path::Path::new(name).is_file() {
        return Ok(Some(Arc::new(Suite::load(name.as_ref())?)));
    }
    Ok(None)
}
