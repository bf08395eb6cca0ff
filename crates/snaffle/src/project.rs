//! `snaffle.toml`: a project's defaults for flags.
//!
//! The file may have come with a cloned folder. So a setting that is not known to be harmless takes effect only once
//! the user has trusted it.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, bail};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use snaffle_runner::Fault;
use toml::{Table, Value};

use crate::{output, trust};

pub const FILE: &str = "snaffle.toml";
const IGNORE_FLAG: &str = "no-project-file";
/// Not even a trusted file hands out permissions, opens the proxy, or unmasks secrets.
const COMMAND_LINE_ONLY: [&str; 14] = [
    "install",
    "uninstall",
    "resident",
    "database",
    "temporal",
    "grant",
    "proposer",
    "proposer-path",
    "proposer-variable",
    "listen",
    "allow-host",
    "allow-origin",
    "endpoint",
    "unmasked",
];
/// These choose tasks, sizes and forms of output. A flag that is not listed needs trust.
const HARMLESS: [&str; 37] = [
    "ablate",
    "ablate-layers",
    "budget",
    "check",
    "concurrency",
    "controls",
    "emulate-tools",
    "episode",
    "format",
    "fresh",
    "json",
    "limit",
    "max-cost",
    "max-requests-per-minute",
    "max-size",
    "max-steps",
    "max-tokens",
    "no-cache",
    "no-references",
    "no-test",
    "objective",
    "of-model",
    "plan",
    "prices",
    "require-certified",
    "search-tasks",
    "seed",
    "show",
    "solo",
    "source",
    "split",
    "task",
    "temperature",
    "top",
    "trial",
    "trials",
    "verbose",
];
/// Harmless while they stay inside the folder.
const PATHS: [&str; 4] = ["data", "out", "root", "tools"];
/// Harmless values of flags that could also name a server or a program.
const BUILT_IN: [(&str, &[&str]); 2] = [
    ("model", &["idle", "reference"]),
    (
        "env",
        &[
            "shop",
            "dbbench",
            "os",
            "alfworld",
            "webshop",
            "tau-airline",
            "tau-retail",
            "tau-telecom",
        ],
    ),
];
/// These use no default that could need trust.
const WITHOUT_DEFAULTS: [&str; 3] = ["trust", "init", "completions"];

/// One line of the file.
struct Setting {
    /// The one command that it serves, if it is in a table.
    command: Option<String>,
    key: String,
    value: Value,
}

impl Setting {
    fn flag(&self) -> String {
        self.key.replace('_', "-")
    }

    fn values(&self) -> Vec<String> {
        let text = |value: &Value| {
            value
                .as_str()
                .map_or_else(|| value.to_string(), str::to_owned)
        };
        self.value.as_array().map_or_else(
            || vec![text(&self.value)],
            |items| items.iter().map(text).collect(),
        )
    }

    fn needs_trust(&self, folder: &Path) -> bool {
        let flag = self.flag();
        let is_harmless = |value: &String| {
            HARMLESS.contains(&flag.as_str())
                || (PATHS.contains(&flag.as_str()) && is_inside(folder, Path::new(value)))
                || (flag == "store" && is_store_inside(folder, Path::new(value)))
                || BUILT_IN
                    .iter()
                    .any(|(name, values)| *name == flag && values.contains(&value.as_str()))
        };
        // What to erase is never a harmless choice.
        self.command.as_deref() == Some("forget") || !self.values().iter().all(is_harmless)
    }

    /// What `forget` erases is not chosen by a key that was meant for `export`.
    fn serves(&self, command: &Command) -> bool {
        match &self.command {
            Some(name) => command.get_name() == name && find_flag(command, &self.flag()).is_some(),
            // Nor does a key that was meant for `run` make a replay play episodes or pay for a model.
            None if command.get_name() == "replay"
                && ["env", "model"].contains(&self.key.as_str()) =>
            {
                false
            }
            None => command.get_name() != "forget" && find_flag(command, &self.flag()).is_some(),
        }
    }
}

impl std::fmt::Display for Setting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let table = self
            .command
            .as_ref()
            .map(|name| format!("{name}."))
            .unwrap_or_default();
        write!(f, "{table}{} = {}", self.key, self.value)
    }
}

/// Whether `path` stays in `folder` once links are followed. Git runs what is in its own folder, so that is outside.
fn is_inside(folder: &Path, path: &Path) -> bool {
    let Ok(folder) = folder.canonicalize() else {
        return false;
    };
    let path = folder.join(path);
    let existing = path
        .ancestors()
        .find(|ancestor| ancestor.symlink_metadata().is_ok());
    let Some(real) = existing.and_then(|existing| existing.canonicalize().ok()) else {
        return false;
    };
    let is_plain = |part: Component| {
        part != Component::ParentDir && !part.as_os_str().eq_ignore_ascii_case(".git")
    };
    path.components().all(is_plain)
        && real
            .strip_prefix(&folder)
            .is_ok_and(|rest| rest.components().all(is_plain))
}

/// A link in place of any of the store's files leads out as well as one in place of its folder.
fn is_store_inside(folder: &Path, store: &Path) -> bool {
    is_inside(folder, store)
        && snaffle_store::FILE_NAMES
            .iter()
            .all(|name| is_inside(folder, &store.join(name)))
}

/// Refuses a store that nobody chose, if a link takes it out of the working folder. The link may have come with a clone.
fn check_default_store(matches: &ArgMatches, file: Option<&ProjectFile>) -> anyhow::Result<()> {
    let Some((name, given)) = matches.subcommand() else {
        return Ok(());
    };
    let Some(store) = given.get_one::<PathBuf>("store") else {
        return Ok(());
    };
    let names_store = |setting: &Setting| {
        setting.key == "store"
            && setting
                .values()
                .iter()
                .any(|value| Path::new(value) == store)
    };
    let is_chosen = given.value_source("store") != Some(ValueSource::DefaultValue)
        || file.is_some_and(|file| {
            file.settings
                .iter()
                .any(|setting| setting.command.is_none() && names_store(setting))
        });
    if is_chosen
        || name == "check"
        || WITHOUT_DEFAULTS.contains(&name)
        || is_store_inside(Path::new("."), store)
    {
        return Ok(());
    }
    let store = store.display();
    let hint = format!(
        "if that is what you want, give --store {store}; or set `store` in {FILE} and run `snaffle trust`"
    );
    Err(Fault::new(format!(
        "a link takes the store {store} outside this folder"
    ))
    .with_hint(hint)
    .into())
}

/// A folder's project file.
pub struct ProjectFile {
    pub path: PathBuf,
    folder: PathBuf,
    settings: Vec<Setting>,
}

impl ProjectFile {
    pub fn read(folder: &Path) -> anyhow::Result<Self> {
        let folder = folder
            .canonicalize()
            .with_context(|| format!("cannot find {}", folder.display()))?;
        let path = folder.join(FILE);
        let table: Table = snaffle_runner::read_text(&path, 1 << 20)?
            .parse()
            .context(FILE)?;
        let mut settings = Vec::new();
        for (name, entry) in table {
            match entry {
                Value::Table(keys) => {
                    settings.extend(keys.into_iter().map(|(key, value)| Setting {
                        command: Some(name.clone()),
                        key,
                        value,
                    }))
                }
                value => settings.push(Setting {
                    command: None,
                    key: name,
                    value,
                }),
            }
        }
        // A command's own come last, and so win.
        settings.sort_by_key(|setting| setting.command.is_some());
        Ok(Self {
            path,
            folder,
            settings,
        })
    }

    /// The lines that need trust. They are all that is trusted, so a harmless one can change freely.
    pub fn lines_to_trust(&self) -> Vec<String> {
        self.settings
            .iter()
            .filter(|setting| setting.needs_trust(&self.folder))
            .map(Setting::to_string)
            .collect()
    }

    fn add_defaults(&self, mut cli: Command) -> anyhow::Result<Command> {
        for setting in &self.settings {
            let key = &setting.key;
            let flag = setting.flag();
            if COMMAND_LINE_ONLY.contains(&flag.as_str()) {
                bail!("{FILE}: `{key}` can be given only on the command line");
            }
            if setting
                .values()
                .iter()
                .any(|value| value.contains(output::is_control_code))
            {
                bail!("{FILE}: the value of `{key}` holds a control code");
            }
            if !setting.serves(&cli)
                && !cli.get_subcommands().any(|command| setting.serves(command))
            {
                bail!(
                    "{FILE}: `{key}` is not a flag of {}",
                    setting.command.as_deref().unwrap_or("any command")
                );
            }
            cli = with_default(cli, setting)
                .mut_subcommands(|command| with_default(command, setting));
        }
        Ok(cli)
    }

    /// Refuses a command that would use a setting which the user has not trusted. To go on without the setting could
    /// mean to serve without the user's guards.
    fn check_trust(&self, cli: &Command, matches: &ArgMatches) -> anyhow::Result<()> {
        let Some((name, given)) = matches.subcommand() else {
            return Ok(());
        };
        let command = match cli.find_subcommand(name) {
            Some(command) if !WITHOUT_DEFAULTS.contains(&name) => command,
            _ => return Ok(()),
        };
        let is_used = |setting: &&Setting| {
            let owner = [command, cli]
                .into_iter()
                .find(|owner| setting.serves(owner));
            let flag = owner.and_then(|owner| find_flag(owner, &setting.flag()));
            flag.is_some_and(|flag| {
                given.value_source(flag.get_id().as_str()) == Some(ValueSource::DefaultValue)
            })
        };
        let risky = self
            .settings
            .iter()
            .filter(|setting| setting.needs_trust(&self.folder));
        let used: Vec<String> = risky
            .filter(is_used)
            .map(|setting| format!("\n  {setting}"))
            .collect();
        if used.is_empty() || trust::is_trusted(&self.path, &self.lines_to_trust())? {
            return Ok(());
        }
        let message = format!(
            "{} has settings that you have not trusted:{}",
            self.path.display(),
            used.concat()
        );
        let hint = format!(
            "if they are what you want, run `snaffle trust`; or leave the file out with --{IGNORE_FLAG}"
        );
        Err(Fault::new(snaffle_core::mask_secrets(&message))
            .with_hint(hint)
            .into())
    }
}

fn find_flag<'c>(command: &'c Command, name: &str) -> Option<&'c Arg> {
    command
        .get_arguments()
        .find(|flag| flag.get_long() == Some(name))
}

/// Keeps the order of the arguments, on which positional ones depend.
fn with_default(command: Command, setting: &Setting) -> Command {
    if !setting.serves(&command) {
        return command;
    }
    let name = setting.flag();
    command.mut_args(|flag| {
        if flag.get_long() == Some(&name) {
            flag.required(false).default_values(setting.values())
        } else {
            flag
        }
    })
}

/// Reads the command line, with the defaults of the working folder's project file if there is one.
pub fn parse(cli: Command, arguments: Vec<OsString>) -> anyhow::Result<ArgMatches> {
    let ignore = Arg::new(IGNORE_FLAG)
        .long(IGNORE_FLAG)
        .global(true)
        .action(ArgAction::SetTrue);
    let cli = cli.arg(
        ignore
            .help("Take no defaults from snaffle.toml")
            .help_heading("Global options"),
    );
    // The file decides how the line is parsed, so this flag must be found first.
    let mut own_arguments = arguments.iter().take_while(|argument| *argument != "--");
    if own_arguments.any(|argument| *argument == *format!("--{IGNORE_FLAG}"))
        || !Path::new(FILE).exists()
    {
        let matches = cli.get_matches_from(arguments);
        check_default_store(&matches, None)?;
        return Ok(matches);
    }
    let file = ProjectFile::read(Path::new("."))?;
    let cli = file.add_defaults(cli)?;
    let matches = cli.clone().get_matches_from(arguments);
    file.check_trust(&cli, &matches)?;
    check_default_store(&matches, Some(&file))?;
    Ok(matches)
}
