//! The page of a stage.

use std::collections::BTreeMap;

use super::page::{Page, Target};
use crate::Handbook;
use crate::facts::{Kind, Unit};
use crate::graph::Id;
use crate::paths::folder_of;
use crate::stages::Origin;
use crate::text::counted;

const LISTED: usize = 6;
/// With more files than this, a stage lists their folders.
const MAX_LISTED_FILES: usize = 40;

#[derive(Clone, Copy)]
pub(super) enum RarePath {
    Errors,
    Retries,
    Fallbacks,
    Limits,
}

impl RarePath {
    pub const ALL: [Self; 4] = [Self::Errors, Self::Retries, Self::Fallbacks, Self::Limits];

    pub fn name(self) -> &'static str {
        match self {
            Self::Errors => "Errors",
            Self::Retries => "Retries",
            Self::Fallbacks => "Fallbacks",
            Self::Limits => "Limits",
        }
    }

    fn is_in(self, unit: &Unit) -> bool {
        match self {
            Self::Errors => unit.paths.raises || unit.paths.catches,
            Self::Retries => unit.paths.retries,
            Self::Fallbacks => unit.paths.falls_back,
            Self::Limits => unit.paths.limits,
        }
    }
}

impl Handbook {
    /// A stage's functions that have this kind of path, the most telling first.
    pub(super) fn rare_units(&self, stage: usize, path: RarePath) -> Vec<Id> {
        let mut units = self.leading_units(stage);
        units.retain(|id| {
            let unit = self.unit(*id);
            unit.kind == Kind::Function
                && self.stages.unit_homes[*id as usize] == stage
                && path.is_in(unit)
        });
        units
    }

    /// The stages that this one's units are linked to, by `links`, those with the most links first.
    pub(super) fn linked_stages(&self, stage: usize, links: &[Vec<Id>]) -> Vec<usize> {
        let homes = &self.stages.unit_homes;
        let mut counts: BTreeMap<usize, usize> = BTreeMap::new();
        for id in self.code().ids().filter(|id| homes[*id as usize] == stage) {
            for other in links[id as usize]
                .iter()
                .map(|other| homes[*other as usize])
                .filter(|other| *other != stage)
            {
                *counts.entry(other).or_default() += 1;
            }
        }
        let mut stages: Vec<usize> = counts.keys().copied().collect();
        stages.sort_by_key(|stage| std::cmp::Reverse(counts[stage]));
        stages
    }
}

impl Page<'_> {
    pub fn write_stage(&mut self, number: usize) {
        let handbook = self.handbook;
        let stage = &handbook.stages.all[number];
        self.heading(&format!(
            "Stage {}: {}",
            number + 1,
            handbook.stage_name(number)
        ));
        self.paragraph(handbook.stage_summary(number));
        for (title, links) in [
            ("Uses", &handbook.graph.callees),
            ("Used by", &handbook.graph.callers),
        ] {
            let others = handbook.linked_stages(number, links);
            let others: Vec<String> = others
                .into_iter()
                .take(LISTED)
                .map(|other| self.stage_link(other))
                .collect();
            if !others.is_empty() {
                self.paragraph(format!("{title}: {}.", others.join(", ")));
            }
        }
        if stage.origin != Origin::Aside {
            let leaders = if stage.step().is_some() {
                stage.key_units.clone()
            } else {
                handbook.leading_units(number)
            };
            let leaders = leaders
                .iter()
                .take(LISTED)
                .map(|id| format!("- {}", self.unit_entry(*id)))
                .collect();
            self.section("Start here", leaders);
            self.write_rare_paths(number);
            let state = handbook
                .registers_of_stage(number)
                .into_iter()
                .take(LISTED)
                .map(|register| self.register_entry(register))
                .collect();
            self.section("State", state);
        }
        self.write_files(&stage.files, &stage.key_units);
        let others = stage
            .members
            .iter()
            .filter(|id| !stage.key_units.contains(id));
        let others = others
            .map(|id| format!("- {}", self.unit_entry(*id)))
            .collect();
        self.section("Related functions", others);
    }

    fn write_rare_paths(&mut self, stage: usize) {
        let mut lines = Vec::new();
        for path in RarePath::ALL {
            let units = self.handbook.rare_units(stage, path);
            let mut links: Vec<String> = units
                .iter()
                .take(LISTED)
                .map(|id| self.link(Target::Unit(*id)))
                .collect();
            if units.len() > LISTED {
                links.push(format!("and {} more", units.len() - LISTED));
            }
            if !links.is_empty() {
                lines.push(format!("- {}: {}", path.name(), links.join(", ")));
            }
        }
        self.section("Rare paths", lines);
    }

    fn write_files(&mut self, own: &[usize], key_units: &[Id]) {
        let handbook = self.handbook;
        let mut files: Vec<usize> = key_units
            .iter()
            .map(|id| handbook.code().file_number(*id))
            .chain(own.iter().copied())
            .collect();
        files.sort_unstable();
        files.dedup();
        if files.len() <= MAX_LISTED_FILES {
            let entries = files
                .into_iter()
                .map(|file| self.file_entry(file))
                .collect();
            return self.section("Files", entries);
        }
        let mut folders: BTreeMap<&str, usize> = BTreeMap::new();
        for file in files {
            *folders
                .entry(folder_of(&handbook.index.files[file].path))
                .or_default() += 1;
        }
        let mut entries = Vec::new();
        for (folder, count) in folders {
            let link = self.link(Target::Folder(folder.to_owned()));
            entries.push(format!(
                "- {link} ({}) {}",
                counted(count, "file"),
                handbook.folder_summary(folder)
            ));
        }
        self.section("Folders", entries);
    }
}
