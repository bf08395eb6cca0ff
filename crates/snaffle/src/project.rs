//! `snaffle.toml`: a project's defaults for flags.

use std::path::Path;

use anyhow::{Context, bail};
use clap::Command;
use toml::{Table, Value};

pub const FILE: &str = "snaffle.toml";
/// A file in a cloned folder must not hand out permissions or open the proxy.
const COMMAND_LINE_ONLY: [&str; 8] =
    ["database", "temporal", "grant", "proposer", "listen", "allow-host", "allow-origin", "endpoint"];

fn has_flag(command: &Command, name: &str) -> bool {
    command.get_arguments().any(|flag| flag.get_long() == Some(name))
}

/// Keeps the order of the arguments, on which positional ones depend.
fn with_default(command: Command, name: &str, value: &Value) -> Command {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let values: Vec<String> =
        value.as_array().map_or_else(|| vec![text(value)], |items| items.iter().map(text).collect());
    command.mut_args(|flag| {
        if flag.get_long() == Some(name) { flag.required(false).default_values(values.clone()) } else { flag }
    })
}

/// The command line with the defaults of the working folder's project file, if there is one.
pub fn apply(mut cli: Command) -> anyhow::Result<Command> {
    if !Path::new(FILE).exists() {
        return Ok(cli);
    }
    let table: Table = snaffle_rollout::read_text(Path::new(FILE), 1 << 20)?.parse().context(FILE)?;
    let shared = table.iter().filter(|(_, value)| !value.is_table()).map(|(key, value)| (None, key, value));
    let own = table
        .iter()
        .filter_map(|(name, value)| Some((name, value.as_table()?)))
        .flat_map(|(name, keys)| keys.iter().map(move |(key, value)| (Some(name), key, value)));
    for (only, key, value) in shared.chain(own) {
        let flag = key.replace('_', "-");
        if COMMAND_LINE_ONLY.contains(&flag.as_str()) {
            bail!("{FILE}: `{key}` can be given only on the command line");
        }
        let takes_it =
            |command: &&Command| only.is_none_or(|name| command.get_name() == name) && has_flag(command, &flag);
        let names: Vec<String> =
            cli.get_subcommands().filter(takes_it).map(|command| command.get_name().to_owned()).collect();
        if names.is_empty() && !(only.is_none() && has_flag(&cli, &flag)) {
            bail!("{FILE}: `{key}` is not a flag of {}", only.map_or("any command", String::as_str));
        }
        cli = with_default(cli, &flag, value);
        cli = cli.mut_subcommands(|command| {
            if names.iter().any(|name| name == command.get_name()) {
                with_default(command, &flag, value)
            } else {
                command
            }
        });
    }
    Ok(cli)
}
