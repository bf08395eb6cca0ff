//! What is said of a unit, a folder or a stage. Without a model it is the code's own words, or nothing.

use crate::Handbook;
use crate::describe::SYSTEM_KEY;
use crate::facts::Kind;
use crate::graph::Id;
use crate::paths::{folder_of, is_front};
use crate::prose::{group_key, unit_key};
use crate::stages::Origin;
use crate::words::FastMap;

/// A helper that everything calls is not what a stage is about, so only this many callers count.
const MAX_COUNTED_CALLERS: usize = 12;

impl Handbook {
    /// A stage's functions and types, the most telling first.
    pub(crate) fn leading_units(&self, stage: usize) -> Vec<Id> {
        let stage = &self.stages.all[stage];
        let mut units = stage.members.clone();
        units.extend(
            self.leading_units_of(&stage.files)
                .into_iter()
                .filter(|id| !stage.members.contains(id)),
        );
        units
    }

    /// The functions and types of some files, those with the most links first. A type has its methods' links.
    pub(crate) fn leading_units_of(&self, files: &[usize]) -> Vec<Id> {
        let links = |id: Id| {
            self.graph.callers[id as usize]
                .len()
                .min(MAX_COUNTED_CALLERS)
                + self.graph.callees[id as usize].len()
        };
        let mut weighed = Vec::new();
        for file in files {
            let mut methods_links: FastMap<&str, usize> = FastMap::default();
            for id in self.code().units_of(*file) {
                *methods_links
                    .entry(self.unit(id).owner().unwrap_or_default())
                    .or_default() += links(id);
            }
            for id in self.code().units_of(*file) {
                let unit = self.unit(id);
                match unit.kind {
                    Kind::Type => {
                        weighed.push((id, links(id) + methods_links.get(&*unit.name).unwrap_or(&0)))
                    }
                    // A constructor says less than its type.
                    _ if unit.is_constructor() => {}
                    Kind::Function => weighed.push((id, links(id))),
                    _ => {}
                }
            }
        }
        weighed.sort_by_key(|(_, weight)| std::cmp::Reverse(*weight));
        weighed.into_iter().map(|(id, _)| id).collect()
    }

    pub(crate) fn unit_summary(&self, id: Id) -> &str {
        let unit = self.unit(id);
        if !unit.summary.is_empty() || self.prose.answers.is_empty() {
            return &unit.summary;
        }
        self.prose.answer(&unit_key(unit)).unwrap_or_default()
    }

    pub(crate) fn file_summary(&self, file: usize) -> &str {
        self.index.files[file]
            .units
            .first()
            .map_or("", |module| &module.summary)
    }

    /// Only the file that speaks for a folder can say what all of it does.
    pub(crate) fn folder_summary(&self, folder: &str) -> &str {
        let speaks_for_it = |file: &usize| {
            let path = &self.index.files[*file].path;
            is_front(path)
                && (folder_of(path) == folder
                    || folder_of(path).strip_suffix("/src") == Some(folder))
        };
        let summaries = (0..self.index.files.len())
            .filter(speaks_for_it)
            .map(|file| self.file_summary(file));
        summaries
            .into_iter()
            .find(|summary| !summary.is_empty())
            .unwrap_or_default()
    }

    fn stage_answer(&self, stage: usize, part: &str) -> Option<&str> {
        self.prose.keys_after("stage ").next()?;
        self.prose.answer(&group_key(part, self.stage_hash(stage)))
    }

    pub(crate) fn stage_name(&self, number: usize) -> String {
        let stage = &self.stages.all[number];
        let written = matches!(stage.origin, Origin::Folder(_))
            .then(|| self.stage_answer(number, "name"))
            .flatten();
        match written.filter(|name| !name.eq_ignore_ascii_case(&stage.name)) {
            Some(name) => format!("{name} ({})", stage.name),
            None => stage.name.clone(),
        }
    }

    /// Empty unless a user, a model or the code itself has described the whole stage.
    pub(crate) fn stage_summary(&self, number: usize) -> &str {
        let stage = &self.stages.all[number];
        let own = || match &stage.origin {
            Origin::Aside => "Listed, but not ranked.",
            Origin::Scripts => "Ranked behind the rest.",
            Origin::Folder(folder) => self.folder_summary(folder),
            Origin::Step(_) | Origin::Given => "",
        };
        stage
            .summary
            .as_deref()
            .or_else(|| self.stage_answer(number, "summary"))
            .unwrap_or_else(own)
    }

    pub(crate) fn system_summary(&self) -> &str {
        let mut keys = self.prose.keys_after(SYSTEM_KEY);
        keys.find_map(|rest| self.prose.answer(&format!("{SYSTEM_KEY}{rest}")))
            .unwrap_or_default()
    }
}
