//! `snaffle report`: the store as one HTML file.

use std::path::PathBuf;

use crate::args::{GlobalArgs, PriceArgs};
use crate::exit::Status;
use crate::{output, report, stored};

#[derive(clap::Args)]
pub struct ReportArgs {
    /// Only you can read it. It holds every transcript, with well-known forms of secret masked
    #[arg(long, value_name = "FILE", default_value = "report.html")]
    out: PathBuf,
    #[command(flatten)]
    prices: PriceArgs,
}

pub fn execute(args: &ReportArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    report::write(&stored::open(global)?, args.prices.prices, &args.out)?;
    if global.json {
        output::print_json(&serde_json::json!({"out": args.out}))?
    } else {
        output::print(format!("wrote {}", args.out.display()))?
    }
    Ok(Status::Done)
}
