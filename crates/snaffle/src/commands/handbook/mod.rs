//! `snaffle handbook`: a map of a harness's code by behaviour.

mod batch;
mod build;
mod mcp;

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::json;
use snaffle_handbook::{Handbook, Located, Without};
use snaffle_rollout::Fault;

use crate::args::{GlobalArgs, positive};
use crate::exit::Status;
use crate::output;

const DEFAULT_BUDGET: usize = 2000;
const MAX_DIFF_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  snaffle handbook locate \"stop retrying after a rate limit\"\n  git diff | snaffle handbook missed\n  snaffle handbook site --out handbook.html"
)]
pub struct HandbookArgs {
    /// The source tree
    #[arg(long, global = true, value_name = "DIR", default_value = ".")]
    root: PathBuf,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Map the tree, and report the files that could not be read. The other commands do this as needed
    Build {
        /// Have this model group the files into stages, and describe what has no documentation
        #[arg(long)]
        model: Option<String>,
        /// The most tokens that the model may read and write
        #[arg(long, value_name = "TOKENS", default_value_t = 100_000)]
        budget: u64,
        /// First drop all that models have said of this tree
        #[arg(long)]
        fresh: bool,
    },
    /// Rank the sites that a change must touch
    Locate {
        #[arg(required_unless_present = "batch")]
        request: Option<String>,
        /// Answer JSON lines of `id`, `request` and `root` on stdin with `id`, `files` and `symbols`
        #[arg(long, conflicts_with = "request")]
        batch: bool,
        /// The most tokens in the answer
        #[arg(long, value_name = "TOKENS", default_value_t = DEFAULT_BUDGET, value_parser = positive::<usize>())]
        budget: usize,
        /// Leave these parts of the map out, to see what they add
        #[arg(long, value_delimiter = ',', value_parser = ["stages", "registers", "calls"])]
        without: Vec<String>,
        /// With --batch, add each site's signals
        #[arg(long, requires = "batch")]
        signals: bool,
    },
    /// Open the overview, or a stage, file, unit or piece of state
    Show { target: Option<String> },
    /// Name the coupled sites that an applied diff left alone
    Missed {
        /// A unified diff. By default, stdin
        diff: Option<PathBuf>,
    },
    /// Write the map as one HTML file
    Site {
        #[arg(long, value_name = "FILE", default_value = "handbook.html")]
        out: PathBuf,
    },
    /// Write the map as an Agent Skill
    Skill {
        /// The skill's folder, whose name is the skill's
        #[arg(long, value_name = "DIR", default_value = "handbook")]
        out: PathBuf,
    },
    /// Serve locate, show and missed over MCP, on stdin and stdout
    Mcp,
}

fn show(handbook: &Handbook, target: Option<&str>) -> Result<String, Fault> {
    let Some(target) = target.filter(|target| !target.is_empty()) else { return Ok(handbook.overview()) };
    let unknown = || {
        Fault::new(format!("nothing is called `{target}`"))
            .with_hint("give a stage's number, a path, a unit's name or a register's")
    };
    handbook.show(target).ok_or_else(unknown)
}

fn missed(handbook: &Handbook, diff: &str) -> Result<Located, Fault> {
    let unknown =
        || Fault::new("the diff changes no mapped file").with_hint("give a unified diff of this tree, already applied");
    let mut located = handbook.missed_by(diff).ok_or_else(unknown)?;
    located.fit(DEFAULT_BUDGET);
    Ok(located)
}

pub async fn execute(args: HandbookArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let open = || Handbook::open(&args.root, Some(&global.store));
    let print_sites =
        |located: Located| if global.json { output::print_json(&located) } else { output::print(located) };
    let wrote = |out: &Path| {
        if global.json {
            output::print_json(&json!({"out": out}))
        } else {
            output::print(format!("wrote {}", out.display()))
        }
    };
    match args.action {
        Action::Build { model, budget, fresh } => {
            build::build(open()?, model.as_deref(), budget, fresh, global).await?
        }
        Action::Locate { request, budget, without, signals, .. } => {
            let has = |part: &str| without.iter().any(|given| given == part);
            let without = Without { stages: has("stages"), registers: has("registers"), calls: has("calls") };
            let Some(request) = request else { return batch::answer(&global.store, without, signals) };
            let mut located = open()?.locate(&request, without);
            located.fit(budget);
            print_sites(located)?;
        }
        Action::Show { target } => {
            let page = show(&open()?, target.as_deref())?;
            if global.json { output::print_json(&json!({"markdown": page}))? } else { output::print(page.trim_end())? }
        }
        Action::Missed { diff } => {
            let mut bytes = Vec::new();
            match &diff {
                Some(path) => bytes = snaffle_rollout::read_text(path, MAX_DIFF_BYTES)?.into_bytes(),
                None => drop(std::io::stdin().take(MAX_DIFF_BYTES).read_to_end(&mut bytes)?),
            }
            print_sites(missed(&open()?, &String::from_utf8_lossy(&bytes))?)?;
        }
        Action::Site { out } => {
            std::fs::write(&out, open()?.site_page()).with_context(|| format!("cannot write {}", out.display()))?;
            wrote(&out)?;
        }
        Action::Skill { out } => {
            let name = out.file_name().unwrap_or_default().to_string_lossy();
            let is_valid = (1..=64).contains(&name.len())
                && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
            anyhow::ensure!(is_valid, "a skill's folder is named with lower-case letters, digits and hyphens");
            for (path, text) in open()?.skill(&name) {
                std::fs::create_dir_all(out.join("stages"))
                    .and_then(|()| std::fs::write(out.join(path), text))
                    .with_context(|| format!("cannot write {}", out.display()))?;
            }
            wrote(&out)?;
        }
        Action::Mcp => mcp::serve(open()?).await?,
    }
    Ok(Status::Done)
}
