//! The built-in environments.

mod adapter;
mod agentbench;
mod combined;
mod dbbench;
mod os;
mod renamed;
mod shop;
mod suite;
mod webshop;

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::adapter::{Adapter, shipped};
pub use self::combined::combine;
pub use self::suite::proxy_variables;
use crate::download::download;
use crate::{Environment, Fault};

/// What an environment may need in order to load.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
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

pub fn load_environment(name: &str, options: &EnvironmentOptions) -> Result<Arc<dyn Environment>, Fault> {
    let data = |folder: &str| {
        let given = options
            .data
            .as_ref()
            .map(|data| Some(data.join(folder)).filter(|own| own.is_dir()).unwrap_or(data.clone()));
        match given {
            Some(data) if !data.is_dir() => Err(Fault::new(format!("{} is not a folder", data.display()))
                .with_hint("leave out --data to download the files")),
            Some(data) => Ok(data),
            None => download(name),
        }
    };
    Ok(match name {
        "shop" => Arc::new(shop::Shop::new(options.seed)),
        "shop-v2" => {
            let changes = &[("order_id", "order_ref"), ("Error: ", "Invalid request: ")];
            Arc::new(renamed::Renamed { name: "shop-v2", inner: shop::Shop::new(options.seed), changes })
        }
        "dbbench" => Arc::new(dbbench::DbBench::load(&data(name)?, options.database.as_deref())?),
        "os" => Arc::new(os::Os::load(&data(name)?)?),
        "webshop" => Arc::new(webshop::WebShop::load(&data(name)?, options.seed)?),
        "alfworld" => Arc::new(shipped::alfworld(&data(name)?)?),
        "tau-airline" | "tau-retail" | "tau-telecom" => {
            Arc::new(shipped::tau(&name[4..], &data("tau")?, options.solo)?)
        }
        _ if let Some(line) = name.strip_prefix("adapter:") => Arc::new(Adapter::from_line(line, options)?),
        _ if name.ends_with(".toml") || std::path::Path::new(name).is_file() => {
            Arc::new(suite::Suite::load(name.as_ref())?)
        }
        _ => {
            let hint = "choose shop, dbbench, os, alfworld, webshop, tau-airline, tau-retail or tau-telecom, \
                        or give a suite file or adapter:COMMAND";
            return Err(Fault::new(format!("`{name}` is not an environment")).with_hint(hint));
        }
    })
}
