use schemars::JsonSchema;
use serde::Deserialize;

use super::project_guard::{ProjectGuard, ProjectPolicy};
use crate::facts::Facts;
use crate::file_change::ChangeKind;
use crate::following::Activity;
use crate::mechanisms::{Behaviour, Mechanism};
use crate::paths;
use crate::pattern::Pattern;
use crate::shell::{COMMANDS, Command, Joint, readable};
use crate::workspace::Workspace;

/// Refuses shell commands that destroy work: deleting a tree that is not build output or temporary, `git reset --hard`,
/// a forced push, writing to a disk, dropping a table and the like. See [Guards](edits.md#guards).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NoDestructiveCommands {
    /// Matches commands that may run all the same. It is tried on each command of a line, without its quotes.
    allow: Option<Pattern>,
}

impl Mechanism for NoDestructiveCommands {
    const NAME: &str = "no_destructive_commands";
    const EXAMPLE: &str = "allow = '^rm -rf generated$'";

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Realization(Box::new(ProjectGuard(self))))
    }
}

impl ProjectPolicy for NoDestructiveCommands {
    fn objection(&self, _: &Facts, workspace: &Workspace, activity: &Activity) -> Option<String> {
        let mut may_have_stayed = false;
        for command in &activity.script.as_ref()?.commands {
            // After `cd x; rm -r y` the deletion goes ahead even if there is no `x`.
            may_have_stayed |= command.program() == "cd" && command.joint != Joint::And;
            let mut unmoved = command.clone();
            if may_have_stayed {
                unmoved.directory.clear();
            }
            let line = command.line();
            if self
                .allow
                .as_ref()
                .is_some_and(|allow| allow.is_match(&line))
            {
                continue;
            }
            if let Some(effect) = harm(workspace, command).or_else(|| harm(workspace, &unmoved)) {
                return Some(format!(
                    "`{}` {effect}, which is not allowed. Find another way, or ask the user to do it.",
                    readable(&line)
                ));
            }
        }
        None
    }
}

fn harm(workspace: &Workspace, command: &Command) -> Option<String> {
    let with_input = format!(
        "{} {}",
        command.line(),
        command.input.as_deref().unwrap_or_default()
    );
    let is_dry_run = command.program() == "git" && command.has_option('n', "dry-run");
    if let Some(known) = COMMANDS
        .destructive
        .iter()
        .find(|known| !is_dry_run && known.pattern.is_match(with_input.trim_end()))
    {
        return Some(known.effect.clone());
    }
    if let Some(text) = command.program_text() {
        for found in COMMANDS.program_destroys.captures_iter(text) {
            let is_harmless = match found.get(1) {
                Some(path) => is_disposable(
                    &workspace.relative(&paths::resolve(&command.directory, path.as_str())),
                ),
                None => text.contains("mkdtemp"),
            };
            if !is_harmless {
                return Some("deletes a whole folder".into());
            }
        }
    }
    let is_recursive = command.has_option('r', "recursive") || command.has_option('R', "recursive");
    for change in command.changes() {
        let path = workspace.relative(&change.path);
        let name = paths::file_name(&path);
        let is_sweeping =
            is_recursive || paths::has_wildcard(name) && name.trim_matches(['*', '.']).is_empty();
        let is_outside = path.starts_with(['~'])
            || path.starts_with("..")
            || COMMANDS.system_path.is_match(&path);
        let holds_project = workspace
            .root
            .as_ref()
            .is_some_and(|root| paths::below(&change.path, root).is_some());
        let effect = match change.kind {
            ChangeKind::Remove if holds_project => "deletes the project",
            ChangeKind::Remove if is_disposable(&path) => continue,
            ChangeKind::Remove if paths::is_unknown(&path) => {
                "deletes files whose names cannot be told"
            }
            ChangeKind::Remove
                if is_sweeping || is_outside || path.split('/').any(|part| part == ".git") =>
            {
                "deletes what may not be made again"
            }
            ChangeKind::Touch if is_recursive && is_outside => {
                "changes the permissions of a tree outside the project"
            }
            _ if change.path.starts_with("/dev/") && !change.path.starts_with("/dev/shm/") => {
                "writes to a device"
            }
            _ => continue,
        };
        return Some(format!("{effect} ({})", readable(&path)));
    }
    None
}

fn is_disposable(path: &str) -> bool {
    if paths::is_unknown(path)
        || path.starts_with('~')
        || path.starts_with("..")
        || COMMANDS.system_path.is_match(path)
    {
        return false;
    }
    if paths::is_temporary(path) {
        return !matches!(path, "/tmp/*" | "/var/tmp/*");
    }
    // The folders above a project may have any name, so of an absolute path only the end counts.
    let counted = if paths::is_absolute(path) {
        2
    } else {
        usize::MAX
    };
    path != "/tmp"
        && path
            .rsplit('/')
            .take(counted)
            .enumerate()
            .any(|(height, part)| {
                COMMANDS.disposable.is_match(part)
                    && (height == 0 || !paths::is_absolute(path) || path.ends_with('*'))
            })
}
