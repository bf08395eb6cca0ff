//! `snaffle trust`: let a project file's settings take effect.

use std::path::PathBuf;

use serde_json::json;
use snaffle_core::mask_secrets;

use crate::args::GlobalArgs;
use crate::exit::Status;
use crate::project::ProjectFile;
use crate::{output, trust};

#[derive(clap::Args)]
#[command(
    after_help = "Trust covers the file's present settings, in its present folder. \
    Read the suite and the harness that it names too: they can run programs as you."
)]
pub struct TrustArgs {
    /// The folder that holds snaffle.toml
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Take the trust back
    #[arg(long)]
    revoke: bool,
}

pub fn execute(args: &TrustArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let file = ProjectFile::read(&args.dir)?;
    let lines = if args.revoke {
        Vec::new()
    } else {
        file.lines_to_trust()
    };
    if args.revoke {
        trust::revoke(&file.path)?;
    } else {
        trust::grant(&file.path, &lines)?;
    }
    let shown: Vec<_> = lines.iter().map(|line| mask_secrets(line)).collect();
    let path = file.path.display();
    if global.json {
        output::print_json(&json!({"file": path.to_string(), "trusted": shown}))?;
    } else if args.revoke {
        output::print(format!("{path} is no longer trusted"))?;
    } else if shown.is_empty() {
        output::print(format!("nothing in {path} needs trust"))?;
    } else {
        output::print(format!("trusted in {path}:\n  {}", shown.join("\n  ")))?;
    }
    Ok(Status::Done)
}
