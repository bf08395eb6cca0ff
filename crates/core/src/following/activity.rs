//! What a call would run and change.

use super::nested;
use crate::edits::patched_files;
use crate::file_change::{ChangeKind, FileChange};
use crate::profile::{self, Meaning, Profile, ToolRole};
use crate::shell::Script;
use crate::workspace::Workspace;
use crate::{Call, paths};

#[derive(Default)]
pub(crate) struct Activity {
    pub script: Option<Script>,
    pub changes: Vec<FileChange>,
}

impl Activity {
    /// `None` if the call runs or changes something, and cannot be read. `directory` is where the shell is.
    pub fn of(profile: &Profile, call: &Call, directory: &str) -> Option<Self> {
        let change = |path: &str, kind| FileChange::new(paths::resolve("", path), kind);
        if profile.calls_other_tools(&call.name) {
            return nested::script_of(call.argument("input")?.as_str()?).map(Self::of_script);
        }
        let Some(used) = profile.use_of(call) else {
            let changes = profile::removed_by(call)
                .into_iter()
                .map(|path| change(path, ChangeKind::Remove))
                .collect();
            return Some(Self {
                script: None,
                changes,
            });
        };
        let path = used.text(Meaning::Path);
        let changes = match used.role {
            ToolRole::Read | ToolRole::Delegate => Vec::new(),
            ToolRole::Write => vec![change(path?, ChangeKind::Overwrite)],
            ToolRole::Edit => vec![change(path?, ChangeKind::Modify)],
            ToolRole::Patch => {
                let patched = patched_files(used.text(Meaning::Patch).unwrap_or_default());
                let mut changes: Vec<_> = patched
                    .iter()
                    .map(|file| change(&file.path, file.kind))
                    .collect();
                changes.extend(path.map(|path| change(path, ChangeKind::Modify)));
                if changes.is_empty() {
                    return None;
                }
                changes
            }
            // It only waits for a command that is running.
            ToolRole::Run if used.value(Meaning::Session).is_some() && used.command().is_none() => {
                Vec::new()
            }
            ToolRole::Run => {
                let start = paths::resolve(directory, used.text(Meaning::Directory).unwrap_or("."));
                return Script::read(&used.command()?, &start).map(Self::of_script);
            }
        };
        Some(Self {
            script: None,
            changes,
        })
    }

    fn of_script(script: Script) -> Self {
        let changes = script
            .commands
            .iter()
            .flat_map(|command| command.changes())
            .collect();
        Self {
            script: Some(script),
            changes,
        }
    }

    /// Takes a patch that a command reads from a file for what the conversation shows of that file.
    pub fn look_into_patch_files(&mut self, workspace: &Workspace) {
        let Some(script) = &mut self.script else {
            return;
        };
        let mut workspace = workspace.clone();
        self.changes.clear();
        for command in &mut script.commands {
            if let Some(file) = command
                .patch_file()
                .and_then(|path| workspace.current(&path))
                .filter(|file| file.is_whole)
            {
                command.input = Some(file.text.clone());
            }
            self.changes.extend(command.changes());
            workspace.anticipate(command);
        }
    }
}
