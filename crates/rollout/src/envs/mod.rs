//! The built-in environments.

mod combined;
mod dbbench;
mod renamed;
mod shop;
mod suite;

use std::path::PathBuf;
use std::sync::Arc;

pub use self::combined::combine;
pub use self::suite::proxy_variables;
use crate::{Environment, Fault};

/// What an environment may need in order to load.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EnvironmentOptions {
    /// A benchmark's files.
    pub data: Option<PathBuf>,
    /// The seed of a generated environment.
    pub seed: u64,
}

pub fn load_environment(name: &str, options: &EnvironmentOptions) -> Result<Arc<dyn Environment>, Fault> {
    match name {
        "shop" => Ok(Arc::new(shop::Shop::new(options.seed))),
        "shop-v2" => {
            let changes = &[("order_id", "order_ref"), ("Error: ", "Invalid request: ")];
            Ok(Arc::new(renamed::Renamed { name: "shop-v2", inner: shop::Shop::new(options.seed), changes }))
        }
        "dbbench" => Ok(Arc::new(dbbench::DbBench::load(options.data.as_deref())?)),
        _ if name.ends_with(".toml") || std::path::Path::new(name).is_file() => {
            Ok(Arc::new(suite::Suite::load(name.as_ref())?))
        }
        _ => Err(Fault::new(format!("`{name}` is not an environment"))
            .with_hint("choose shop or dbbench, or give a suite file")),
    }
}
