//! The manual's page on the command line, made from the definitions that `--help` shows.

use clap::{Arg, Command, CommandFactory};

use crate::commands::Cli;

const HEAD: &str = "# Command reference\n\n\
    <!-- Generated from the source: UPDATE_DOCS=1 cargo test --workspace --test cli -->\n\n\
    `snaffle COMMAND --help` adds examples. Options that several commands share are listed once, [at the end](#shared-options).\n";

/// A command that can be run, with its options as the rows of a list.
struct Entry {
    name: String,
    about: String,
    rows: Vec<String>,
}

pub fn command_reference() -> String {
    let root = Cli::command();
    let mut entries = Vec::new();
    for command in root.get_subcommands() {
        add_entries(command, command.get_name(), &mut entries);
    }
    let users_of = |row: &String| -> Vec<&str> {
        let users = entries.iter().filter(|entry| entry.rows.contains(row));
        users.map(|entry| entry.name.as_str()).collect()
    };

    let mut page = HEAD.to_owned();
    // The rows that each set of commands shares.
    let mut shared = vec![("Every command".to_owned(), rows_of(&root))];
    for entry in &entries {
        let mut own = Vec::new();
        for row in &entry.rows {
            let users = users_of(row);
            if users.len() == 1 {
                own.push(row.clone());
            } else if users[0] == entry.name {
                let title = format!("`{}`", users.join("`, `"));
                match shared.iter_mut().find(|(known, _)| *known == title) {
                    Some((_, rows)) => rows.push(row.clone()),
                    None => shared.push((title, vec![row.clone()])),
                }
            }
        }
        page += &format!("\n## `{}`\n\n{}.\n{}", entry.name, entry.about, list(&own));
    }
    page += "\n## Shared options\n";
    for (title, rows) in shared {
        page += &format!("\n{title}:\n{}", list(&rows));
    }
    page
}

fn add_entries(command: &Command, name: &str, entries: &mut Vec<Entry>) {
    let about = command.get_about().unwrap_or_default().to_string();
    entries.push(Entry {
        name: name.to_owned(),
        about: about.trim_end_matches('.').to_owned(),
        rows: rows_of(command),
    });
    for inner in command.get_subcommands() {
        add_entries(inner, &format!("{name} {}", inner.get_name()), entries);
    }
}

fn rows_of(command: &Command) -> Vec<String> {
    let shown = command.get_arguments().filter(|arg| !arg.is_hide_set());
    shown
        .map(|arg| format!("- `{}`: {}", spelling(arg), meaning(arg)))
        .collect()
}

fn spelling(arg: &Arg) -> String {
    let value = match arg.get_value_names() {
        Some([name, ..]) => name.to_string(),
        _ => arg.get_id().as_str().to_uppercase(),
    };
    match arg.get_long() {
        Some(long) if arg.get_action().takes_values() => format!("--{long} {value}"),
        Some(long) => format!("--{long}"),
        None => value,
    }
}

fn meaning(arg: &Arg) -> String {
    let mut sentences: Vec<String> = arg.get_help().iter().map(ToString::to_string).collect();
    if arg.get_action().takes_values() {
        let choices = arg.get_possible_values();
        let names: Vec<&str> = choices.iter().map(|choice| choice.get_name()).collect();
        if !names.is_empty() {
            sentences.push(format!("One of `{}`", names.join("`, `")));
        }
        if let Some(default) = arg.get_default_values().first() {
            sentences.push(format!("Default: `{}`", default.display()));
        }
    }
    sentences.join(". ")
}

fn list(rows: &[String]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    format!("\n{}\n", rows.join("\n"))
}
