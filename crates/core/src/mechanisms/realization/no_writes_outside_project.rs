use schemars::JsonSchema;
use serde::Deserialize;

use super::project_guard::{ProjectGuard, ProjectPolicy};
use crate::facts::Facts;
use crate::following::Activity;
use crate::mechanisms::{Behaviour, Mechanism};
use crate::paths;
use crate::shell::readable;
use crate::workspace::Workspace;

/// Refuses an edit, a write, a patch or a shell command that names a file to change outside the project's folder, or one
/// whose place cannot be told. See [Guards](edits.md#guards).
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NoWritesOutsideProject {
    /// The project's folder. By default, the working directory that the agent tells its model, or that `pwd` prints.
    root: Option<String>,
    /// Other folders that may be written to, by their absolute paths.
    #[serde(default = "temporary_folders")]
    allow: Vec<String>,
}

fn temporary_folders() -> Vec<String> {
    paths::TEMPORARY_FOLDERS.map(str::to_owned).into()
}

impl Mechanism for NoWritesOutsideProject {
    const NAME: &str = "no_writes_outside_project";
    const EXAMPLE: &str = r#"allow = ["/tmp", "~/.cache"]"#;

    fn build(mut self) -> Result<Behaviour, String> {
        for folder in self.root.iter_mut().chain(&mut self.allow) {
            *folder = paths::resolve("", folder);
            if !paths::is_absolute(folder) {
                return Err(format!("`{folder}` is not an absolute path"));
            }
        }
        Ok(Behaviour::Realization(Box::new(ProjectGuard(self))))
    }
}

impl ProjectPolicy for NoWritesOutsideProject {
    fn objection(&self, _: &Facts, workspace: &Workspace, activity: &Activity) -> Option<String> {
        let root = self.root.as_ref().or(workspace.root.as_ref());
        for change in &activity.changes {
            // A relative path starts from where the agent works, which a harness's `root` need not be.
            let path = paths::resolve(
                workspace.root.as_ref().or(root).map_or("", String::as_str),
                &change.path,
            );
            let shown = readable(&path);
            if paths::is_unknown(&path)
                || (path.contains('{') && change.path.contains(['/']) && change.path.contains(".."))
            {
                return Some(format!(
                    "Where `{shown}` is could not be checked. Write the path out."
                ));
            }
            let is_inside = match root {
                _ if !paths::is_absolute(&path) => path != ".." && !path.starts_with("../"),
                Some(root) => paths::below(root, &path).is_some(),
                None => false,
            };
            // A project may itself lie in a temporary folder, which does not open its neighbours to `..`.
            let is_allowed = self
                .allow
                .iter()
                .any(|folder| paths::below(folder, &change.path).is_some());
            if is_inside || is_allowed {
                continue;
            }
            return Some(match root {
                Some(root) => {
                    format!("`{shown}` is outside the project, {root}, and may not be changed.")
                }
                None => format!(
                    "`{shown}` may be outside the project, whose folder is not known yet. Run `pwd` by itself first, or \
                     give a path from the project's folder."
                ),
            });
        }
        None
    }
}
