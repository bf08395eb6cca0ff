//! `snaffle hook`: a harness through an agent's own hook events, with no proxy.

mod answer;
mod codex_log;
mod episodes;
mod event;
mod handler;
mod inputs;
mod install;
mod lock;
#[cfg(unix)]
mod resident;
mod results;

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::builder::PossibleValuesParser;
use snaffle_benchmarks::shipped_harness_names;
use snaffle_core::{Grant, HookProfile};

use self::event::HookEvent;
use self::handler::Handler;
use crate::args::GlobalArgs;
use crate::exit::Status;
use crate::output;

#[derive(clap::Args)]
#[command(
    after_help = "Without --install or --uninstall, it reads one event of the agent on stdin and prints the answer.\n\n\
    Examples:\n  snaffle hook claude-code --install --harness coding\n  snaffle hook claude-code --uninstall"
)]
pub struct HookArgs {
    #[arg(value_parser = agent_names())]
    agent: String,
    /// none, a shipped name or a folder
    #[arg(long, default_value = "general")]
    harness: String,
    /// Let the harness act for the model: redirect or plan
    #[arg(long, value_delimiter = ',')]
    grant: Vec<Grant>,
    /// Change nothing, and record what would have changed
    #[arg(long)]
    observe: bool,
    /// Leave no process waiting for the next event. Each event then reads the whole session from the store
    #[arg(long)]
    no_resident: bool,
    /// Add the hooks to this project's settings for the agent
    #[arg(long, conflicts_with = "uninstall")]
    install: bool,
    /// Take them out again
    #[arg(long, alias = "remove")]
    uninstall: bool,
    /// Be the resident process, whose socket is stdin
    #[arg(long, hide = true)]
    resident: bool,
}

fn agent_names() -> PossibleValuesParser {
    HookProfile::all().iter().map(|profile| profile.name).into()
}

/// How events are to be handled. Its paths are absolute, since an agent runs its hooks wherever its shell has got to.
#[derive(Clone)]
struct Options {
    profile: &'static HookProfile,
    harness: String,
    store: PathBuf,
    grants: Vec<Grant>,
    observe: bool,
    keeps_resident: bool,
}

impl Options {
    fn new(args: &HookArgs, global: &GlobalArgs) -> anyhow::Result<Self> {
        let mut harness = args.harness.clone();
        if !shipped_harness_names().contains(&harness.as_str()) {
            harness = std::path::absolute(&harness)?
                .to_string_lossy()
                .into_owned();
        }
        Ok(Self {
            profile: HookProfile::named(&args.agent).context("there is no such agent")?,
            harness,
            store: std::path::absolute(&global.store)?,
            grants: args.grant.clone(),
            observe: args.observe,
            keeps_resident: !args.no_resident,
        })
    }

    fn harness_folder(&self) -> Option<&Path> {
        Some(Path::new(&self.harness)).filter(|path| path.is_absolute())
    }

    /// The command that handles an event in this way, wherever it is run.
    fn command_line(&self) -> Vec<String> {
        let mut words = crate::OWN_COMMAND.get().cloned().unwrap_or_default();
        let store = self.store.to_string_lossy();
        let fixed = [
            "hook",
            self.profile.name,
            "--no-project-file",
            "--harness",
            &self.harness,
            "--store",
            &store,
        ];
        words.extend(fixed.map(str::to_owned));
        for grant in &self.grants {
            words.extend(["--grant".to_owned(), grant.to_string()]);
        }
        if self.observe {
            words.push("--observe".into());
        }
        if !self.keeps_resident {
            words.push("--no-resident".into());
        }
        words
    }
}

pub async fn execute(args: HookArgs, global: &GlobalArgs) -> anyhow::Result<Status> {
    let options = Options::new(&args, global)?;
    if args.install {
        install::install(&options, global)?;
    } else if args.uninstall {
        install::uninstall(options.profile, global)?;
    } else if args.resident {
        #[cfg(unix)]
        resident::serve(Handler::new(options)).await?;
    } else {
        answer_event(options)?;
    }
    Ok(Status::Done)
}

/// An event that cannot be read ends in status 2, on which both agents block the call.
fn answer_event(options: Options) -> anyhow::Result<()> {
    let mut bytes = Vec::new();
    std::io::stdin()
        .read_to_end(&mut bytes)
        .context("cannot read stdin")?;
    let event = HookEvent::parse(&bytes)?;
    #[cfg(unix)]
    if options.keeps_resident {
        match resident::ask(&options, &bytes) {
            Ok(Some(answer)) => return output::print(answer),
            Ok(None) => {}
            Err(error) => return output::print(answer::for_failure(&event, &error, true)),
        }
    }
    let answer = Handler::new(options.clone()).answer(&event);
    #[cfg(unix)]
    if options.keeps_resident && !event.ends_session() {
        // Without it, events only take longer.
        let _ = resident::start(&options);
    }
    output::print(answer)
}
