//! The built-in environments. Each has a folder, which also holds the harness that ships for it.

mod agentbench;
mod alfworld;
mod bfcl;
mod cache;
mod dbbench;
mod download;
mod harnesses;
#[cfg(target_os = "linux")]
mod os;
mod python_adapter;
mod shop;
mod tau;
mod webshop;

use std::path::PathBuf;
use std::sync::Arc;

use snaffle_runner::{Environment, EnvironmentOptions, Fault, load_own_environment};

pub use harnesses::{load_harness, shipped_harness, shipped_harness_names};

/// Loads a benchmark, a suite file or `adapter:COMMAND`.
pub fn load_environment(
    name: &str,
    options: &EnvironmentOptions,
) -> Result<Arc<dyn Environment>, Fault> {
    let data = |folder: &str| find_data(name, folder, options);
    Ok(match name {
        "shop" => Arc::new(shop::Shop::new(options.seed)),
        "shop-v2" => Arc::new(shop::second_version(options.seed)),
        "dbbench" => Arc::new(dbbench::DbBench::load(&data(name)?, options.database.as_deref())?),
        #[cfg(target_os = "linux")]
        "os" => Arc::new(os::Os::load(&data(name)?)?),
        #[cfg(not(target_os = "linux"))]
        "os" => return Err(Fault::new("the os benchmark runs only on Linux")),
        "webshop" => Arc::new(webshop::WebShop::load(&data(name)?, options.seed)?),
        "alfworld" => Arc::new(alfworld::load(&data(name)?)?),
        "bfcl" | "bfcl-multi-turn" => Arc::new(bfcl::load(name, options.data.as_deref())?),
        "tau-airline" | "tau-retail" | "tau-telecom" => {
            Arc::new(tau::load(name.trim_start_matches("tau-"), &data("tau")?, options.solo)?)
        }
        _ => load_own_environment(name, options)?.ok_or_else(|| {
            let hint = "choose shop, dbbench, os, alfworld, webshop, tau-airline, tau-retail, tau-telecom, bfcl or bfcl-multi-turn, \
                        or give a suite file or adapter:COMMAND";
            Fault::new(format!("`{name}` is not an environment")).with_hint(hint)
        })?,
    })
}

/// `--data` is a benchmark's own folder, or holds it as `folder`. Without it the files are downloaded.
fn find_data(
    benchmark: &str,
    folder: &str,
    options: &EnvironmentOptions,
) -> Result<PathBuf, Fault> {
    match &options.data {
        None => download::download(benchmark),
        Some(data) if data.join(folder).is_dir() => Ok(data.join(folder)),
        Some(data) if data.is_dir() => Ok(data.clone()),
        Some(data) => Err(Fault::new(format!("{} is not a folder", data.display()))
            .with_hint("leave out --data to download the files")),
    }
}
