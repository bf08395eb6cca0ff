//! `snaffle handbook`: a map of a harness's code by behaviour.

mod batch;
mod build;
mod mcp;
mod meaning;
mod skill;

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::json;
use snaffle_handbook::{DiffError, Handbook, Located, Without};
use snaffle_runner::Fault;

use self::batch::Batch;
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
    /// The model for searching by meaning: a hub repository, a folder, or `none`
    #[arg(long, global = true, value_name = "MODEL", env = "SNAFFLE_EMBEDDINGS", default_value = meaning::DEFAULT_MODEL)]
    embeddings: String,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Map and embed the tree, and report the files that could not be read. The other commands do this as needed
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
        /// The change, in any words
        #[arg(required_unless_present = "batch")]
        request: Option<String>,
        /// Answer JSON lines of `id`, `request` and `root` on stdin with `id`, `files` and `symbols`
        #[arg(long, conflicts_with = "request")]
        batch: bool,
        /// The most tokens in the answer
        #[arg(long, value_name = "TOKENS", default_value_t = DEFAULT_BUDGET, value_parser = positive::<usize>())]
        budget: usize,
        /// Leave these parts of the map out, to see what they add
        #[arg(long, value_delimiter = ',', value_parser = ["stages", "registers", "calls", "vocabulary"])]
        without: Vec<String>,
        /// With --batch, add each site's signals
        #[arg(long, requires = "batch")]
        signals: bool,
        /// With --batch, rank with the weights in this file, to test a fit
        #[arg(long, requires = "batch", value_name = "FILE")]
        weights: Option<PathBuf>,
    },
    /// Open the overview, or a stage, folder, file, unit or piece of state
    Show {
        /// A stage's number, a path, `FILE:LINE`, a name, `PATH::NAME`, or `state`
        target: Option<String>,
    },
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
    let Some(target) = target.filter(|target| !target.is_empty()) else {
        return Ok(handbook.overview());
    };
    let unknown = || {
        if let Some(length) = handbook.line_out_of_range(target) {
            return Fault::new(format!(
                "there is no line `{}`: {length}",
                output::plain(target)
            ));
        }
        let near: Vec<String> = handbook
            .names_near(target)
            .iter()
            .map(|name| format!("`{name}`"))
            .collect();
        let hint = if near.is_empty() {
            "give a stage's number, a path, FILE:LINE, a unit's name or a register's; `locate` takes any words"
                .to_owned()
        } else {
            format!("did you mean {}?", near.join(" or "))
        };
        Fault::new(format!("nothing is called `{}`", output::plain(target))).with_hint(hint)
    };
    handbook.show(target).ok_or_else(unknown)
}

fn missed(handbook: &Handbook, diff: &str) -> Result<Located, Fault> {
    // `git diff --color` starts each line but those of context with a colour code.
    let is_coloured = diff.lines().any(|line| line.starts_with('\u{1b}'));
    let diff = if is_coloured {
        anstream::adapter::strip_str(diff).to_string()
    } else {
        diff.to_owned()
    };
    let unusable = |error: DiffError| {
        Fault::new(error.to_string()).with_hint("give a unified diff of this tree, already applied")
    };
    let mut located = handbook.missed_by(&diff).map_err(unusable)?;
    located.fit(DEFAULT_BUDGET);
    Ok(located)
}

/// JSON escapes most control codes itself, but not DEL and those above it.
fn without_control_codes(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for letter in json.chars() {
        match letter {
            '\u{7f}'..='\u{9f}' => escaped += &format!("\\u{:04x}", u32::from(letter)),
            _ => escaped.push(letter),
        }
    }
    escaped
}

fn read_diff(path: Option<&Path>) -> anyhow::Result<String> {
    if let Some(path) = path {
        return Ok(snaffle_runner::read_text(path, MAX_DIFF_BYTES)?);
    }
    let mut bytes = Vec::new();
    snaffle_text::decode(std::io::stdin())
        .take(MAX_DIFF_BYTES + 1)
        .read_to_end(&mut bytes)?;
    anyhow::ensure!(
        bytes.len() as u64 <= MAX_DIFF_BYTES,
        "the diff is over {MAX_DIFF_BYTES} bytes"
    );
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn open(root: &Path, global: &GlobalArgs) -> anyhow::Result<Handbook> {
    let handbook = Handbook::open(root, Some(&global.store))?;
    for problem in handbook.unmatched_pins() {
        output::warn(problem);
    }
    Ok(handbook)
}

fn print_json(document: &impl serde::Serialize) -> anyhow::Result<()> {
    output::print(without_control_codes(&serde_json::to_string_pretty(
        document,
    )?))
}

fn print(global: &GlobalArgs, document: &impl serde::Serialize, text: &str) -> anyhow::Result<()> {
    if global.json {
        print_json(document)
    } else {
        output::print(text.trim_end())
    }
}

pub async fn execute(args: HandbookArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let open = || open(&args.root, global);
    let print_sites = |located: Located| print(global, &located, &located.to_string());
    let wrote = |out: &Path| {
        print(
            global,
            &json!({"out": out}),
            &format!("wrote {}", out.display()),
        )
    };
    match args.action {
        Action::Build {
            model,
            budget,
            fresh,
        } => {
            let handbook = open()?;
            meaning::embed(&handbook, meaning::load(&args.embeddings).await?.as_ref())?;
            build::build(handbook, model.as_deref(), budget, fresh, global).await?;
        }
        Action::Locate {
            request,
            budget,
            without,
            signals,
            weights,
            ..
        } => {
            let has = |part: &str| without.iter().any(|given| given == part);
            let without = Without {
                stages: has("stages"),
                registers: has("registers"),
                calls: has("calls"),
                vocabulary: has("vocabulary"),
            };
            let Some(request) = request else {
                let model = meaning::load(&args.embeddings).await?;
                let weights = weights.as_deref();
                return Batch {
                    store: &global.store,
                    model,
                    without,
                    weights,
                    with_signals: signals,
                }
                .answer_all();
            };
            let handbook = open()?;
            let embeddings =
                meaning::embed(&handbook, meaning::load(&args.embeddings).await?.as_ref())?;
            let mut located = meaning::locate(&handbook, &request, without, embeddings.as_ref())?;
            located.fit(budget);
            print_sites(located)?;
        }
        Action::Show { target } => {
            let page = show(&open()?, target.as_deref())?;
            print(global, &json!({"markdown": page}), &page)?;
        }
        Action::Missed { diff } => {
            let diff = read_diff(diff.as_deref())?;
            print_sites(missed(&open()?, &diff)?)?;
        }
        Action::Site { out } => {
            std::fs::write(&out, open()?.site_page())
                .with_context(|| format!("cannot write {}", out.display()))?;
            wrote(&out)?;
        }
        Action::Skill { out } => {
            let name = skill::name_of(&out)?;
            skill::write(&open()?, &name, &out)?;
            wrote(&out)?;
        }
        Action::Mcp => mcp::serve(open()?, &args.embeddings).await?,
    }
    Ok(Status::Done)
}
