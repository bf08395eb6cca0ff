//! The map as an Agent Skill: the overview, and a file for each page that can be reached from it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::page::{Medium, Target};
use crate::Handbook;
use crate::text::clipped;
use crate::words::hash;

/// Ends every file of a skill, so that a later export can tell its own files from a user's.
pub const SKILL_MARK: &str = "\n<!-- Written by snaffle handbook skill. -->\n";
const GUIDE: &str = "Open the stages that the request concerns, then their files, and then the source. Look up the state \
    that you touch: its other sites may need the same change. Line numbers are as of this export; \
    `snaffle handbook locate REQUEST` is always current.";

/// An export inside the tree is not part of what it maps.
pub(crate) fn is_exported_skill(folder: &Path) -> bool {
    folder.join("stages").is_dir()
        && std::fs::read_to_string(folder.join("SKILL.md"))
            .is_ok_and(|text| text.ends_with(SKILL_MARK))
}

/// A file's name for a page. It stays the same while the rest of the tree changes.
fn slug(name: &str) -> String {
    let last = name
        .trim_end_matches('/')
        .rsplit(['/', ':'])
        .next()
        .unwrap_or_default();
    let plain: String = last
        .chars()
        .take(40)
        .map(|letter| {
            if letter.is_ascii_alphanumeric() {
                letter
            } else {
                '-'
            }
        })
        .collect();
    format!("{plain}-{:08x}", hash(name.as_bytes()) >> 32)
}

impl Handbook {
    pub(super) fn skill_path(&self, target: &Target, part: usize) -> String {
        let stem = match target {
            Target::Overview | Target::Search(_) => "SKILL".to_owned(),
            Target::State => "registers".to_owned(),
            Target::Stage(stage) => format!("stages/{}", stage + 1),
            Target::Folder(_) => format!("folders/{}", slug(&self.argument(target))),
            Target::File(_) | Target::Unit(_) => format!("files/{}", slug(&self.argument(target))),
            Target::Register(_) => format!("state/{}", slug(&self.argument(target))),
        };
        if part == 1 {
            format!("{stem}.md")
        } else {
            format!("{stem}-part-{part}.md")
        }
    }

    /// The files of an Agent Skill called `name`, by their paths.
    pub fn skill(&self, name: &str) -> BTreeMap<String, String> {
        let title = clipped(&self.title(), 100);
        let description = format!(
            "A map of {title} by behaviour. Use it to find every place that a change of behaviour must touch."
        );
        let front = format!(
            "---\nname: {name}\ndescription: {}\n---\n\n{GUIDE}\n\n",
            serde_json::json!(description)
        );
        let mut files = BTreeMap::new();
        let mut waiting = vec![Target::State, Target::Overview];
        let mut seen: BTreeSet<Target> = waiting.iter().cloned().collect();
        while let Some(target) = waiting.pop() {
            let page = self.page(&target, Medium::Skill);
            for (part, text) in (1..).zip(page.parts()) {
                let start = if target == Target::Overview && part == 1 {
                    &front
                } else {
                    ""
                };
                files.insert(
                    self.skill_path(&target, part),
                    format!("{start}{text}{SKILL_MARK}"),
                );
            }
            waiting.extend(
                page.links
                    .into_iter()
                    .filter(|link| seen.insert(link.clone())),
            );
        }
        files
    }
}
