//! Files that look as if they were meant to be part of a harness, and are not.

use std::path::Path;

use serde::Serialize;
use snaffle_core::Harness;

use crate::HarnessError;
use crate::folder::names_in_folder;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct IgnoredFile {
    /// Relative to the harness's folder.
    pub file: String,
    pub hint: &'static str,
}

pub fn ignored_files(dir: &Path) -> Result<Vec<IgnoredFile>, HarnessError> {
    let names = names_in_folder(dir)?;
    let mut ignored = Vec::new();
    for name in names.iter().filter(|name| !Harness::reads(name)) {
        if let Some(hint) = hint_for(name, &names) {
            ignored.push(IgnoredFile {
                file: name.clone(),
                hint,
            });
        }
    }
    Ok(ignored)
}

/// `None` for a file that nobody would expect to be read, such as a README or a skill's attachment.
fn hint_for(name: &str, all_names: &[String]) -> Option<&'static str> {
    const SKILL: &str = "a skill is read from skills/NAME/SKILL.md, in just those capitals";
    const HOOK: &str = "a hook is read from hooks/NAME.js, and must be JavaScript";
    const MANIFEST: &str = "rules are read from harness.toml alone";

    let lower = name.to_lowercase();
    let file_name = lower.rsplit('/').next().unwrap_or_default();
    if file_name.starts_with('.') || file_name.starts_with("readme") || file_name.ends_with(".d.ts")
    {
        return None;
    }
    match lower.split_once('/') {
        Some(("skills" | "skill", _)) => {
            let skill_folder = name.split('/').take(2).collect::<Vec<_>>().join("/");
            let is_attachment = all_names.contains(&format!("{skill_folder}/SKILL.md"))
                && name.starts_with("skills/");
            (!is_attachment || file_name == "skill.md").then_some(SKILL)
        }
        Some(_) => (!file_name.ends_with(".json")).then_some(HOOK),
        None if file_name.starts_with("skill.") => Some(SKILL),
        None if file_name.ends_with(".js") || file_name.ends_with(".ts") => Some(HOOK),
        None if file_name.starts_with("harness.") || file_name.starts_with("rules.") => {
            Some(MANIFEST)
        }
        None => None,
    }
}
