//! What a name that is given to `show` stands for.

use std::path::Path;

use super::page::Target;
use crate::facts::Kind;
use crate::graph::Id;
use crate::paths::{below, folder_of, name_of};
use crate::text::{counted, near_misses};
use crate::words::exact;
use crate::{Handbook, printable};

const MAX_SUGGESTIONS: usize = 3;
/// Tells a field from a method of the same name.
pub(super) const FIELD_MARK: &str = "field:";

impl Handbook {
    /// What `show` takes, and an unknown `target` may be a slip for.
    pub fn names_near(&self, target: &str) -> Vec<String> {
        let mut names: Vec<String> = vec!["overview".to_owned(), "state".to_owned()];
        names.extend(self.stages.all.iter().map(|stage| stage.name.clone()));
        names.extend(
            self.graph
                .registers
                .iter()
                .map(|register| register.name.clone()),
        );
        for file in &self.index.files {
            names.extend(
                [&file.path, name_of(&file.path), folder_of(&file.path)].map(str::to_owned),
            );
            for unit in file.units.iter().filter(|unit| !unit.name.is_empty()) {
                names.extend([&unit.name, unit.own_name()].map(str::to_owned));
                if target.contains("::") {
                    names.push(format!("{}::{}", file.path, unit.name));
                }
            }
        }
        // A line that is not there, or a name in the wrong file, still says which file or name is meant.
        let path = target.split(':').next().unwrap_or_default();
        let name = target.rsplit("::").next().unwrap_or_default();
        let near = |typed: &str| near_misses(typed.trim(), names.iter().map(String::as_str));
        let nearest = [target, name, path]
            .into_iter()
            .map(near)
            .find(|found| !found.is_empty());
        nearest
            .into_iter()
            .flatten()
            .take(MAX_SUGGESTIONS)
            .map(printable)
            .collect()
    }

    pub(super) fn targets_named(&self, name: &str) -> Vec<Target> {
        let stages = 0..self.stages.all.len();
        if let Some(stage) = stages.clone().find(|stage| name == (stage + 1).to_string()) {
            return vec![Target::Stage(stage)];
        }
        let path = name.trim_start_matches("./");
        if let Some(file) = self.index.files.iter().position(|file| file.path == path) {
            return vec![Target::File(file)];
        }
        if let Some(units) = self.units_at_line(path) {
            return units;
        }
        let folder = if path == "." {
            ""
        } else {
            path.trim_end_matches('/')
        };
        let is_folder = self
            .index
            .files
            .iter()
            .any(|file| below(&file.path, folder).is_some());
        let is_stage = |stage: &usize| {
            self.stages.all[*stage].name.eq_ignore_ascii_case(name)
                || self.stage_name(*stage) == name
        };
        match name {
            "" | "overview" => return vec![Target::Overview],
            "state" => return vec![Target::State],
            _ if is_folder && (name.ends_with('/') || name == ".") => {
                return vec![Target::Folder(folder.to_owned())];
            }
            _ => {}
        }
        // A stage's name may be a function's too, as with `input`.
        let stage = stages.filter(is_stage).map(Target::Stage).next();
        let mut targets: Vec<Target> = stage
            .or(is_folder.then(|| Target::Folder(folder.to_owned())))
            .into_iter()
            .collect();
        targets.extend(self.definitions_named(name));
        if targets.is_empty() {
            targets.extend(self.files_named(path).into_iter().map(Target::File));
        }
        targets
    }

    /// Registers and units. A whole name wins over the last part of one.
    fn definitions_named(&self, target: &str) -> Vec<Target> {
        let field = target.strip_prefix(FIELD_MARK);
        let target = field.unwrap_or(target);
        let (path, name) = target.split_once("::").unwrap_or(("", target));
        let has_whole_path = self.index.files.iter().any(|file| file.path == path);
        let is_there = |id: Id| {
            if has_whole_path {
                self.file(id).path == path
            } else {
                self.file(id).path.ends_with(path)
            }
        };
        let units = |is_named: &dyn Fn(Id) -> bool| {
            let mut ids: Vec<Id> = self
                .code()
                .ids()
                .filter(|id| is_named(*id) && is_there(*id))
                .collect();
            ids.dedup_by_key(|id| (self.code().file_number(*id), &self.unit(*id).name));
            ids.into_iter().map(Target::Unit).collect::<Vec<_>>()
        };
        let mut registers: Vec<usize> = (0..self.graph.registers.len()).collect();
        registers.retain(|number| {
            let register = &self.graph.registers[*number];
            register.name == name && register.holder.is_none_or(is_there)
        });
        let mut found = if field.is_some() {
            Vec::new()
        } else {
            units(&|id| &*self.unit(id).name == name)
        };
        // A global's page lists its writers and readers, so it stands for its register too. A method's does not.
        if !found.is_empty() {
            registers.retain(|number| path.is_empty() && self.has_method_of_its_name(*number));
        }
        found.extend(registers.into_iter().map(Target::Register));
        if found.is_empty() && field.is_none() {
            units(&|id| self.unit(id).own_name() == name)
        } else {
            found
        }
    }

    pub(super) fn has_method_of_its_name(&self, register: usize) -> bool {
        let name = self.graph.registers[register].name.as_str();
        let Some((_, field)) = name.rsplit_once('.') else {
            return false;
        };
        let mut namesakes = self
            .graph
            .by_name
            .get(&exact(field))
            .into_iter()
            .flatten()
            .map(|id| self.unit(*id));
        namesakes.any(|unit| unit.kind == Kind::Function && &*unit.name == name)
    }

    /// If `target` is a line that its file does not have, this says how long the file is.
    pub fn line_out_of_range(&self, target: &str) -> Option<String> {
        let (path, line) = path_and_line(target.trim().trim_start_matches("./"))?;
        let [file] = self.files_named(path)[..] else {
            return None;
        };
        let length = self.file_source(file).lines().count();
        let path = printable(&self.index.files[file].path);
        (!(1..=length).contains(&(line as usize)))
            .then(|| format!("`{path}` has {}", counted(length, "line")))
    }

    /// The file with this path, which may be absolute, or else those whose paths end with it.
    fn files_named(&self, path: &str) -> Vec<usize> {
        let given = Path::new(path);
        let from_root =
            snaffle_system::with_slashes(given.strip_prefix(&self.root).unwrap_or(given));
        let from_root = from_root.as_str();
        if let Some(file) = self
            .index
            .files
            .iter()
            .position(|file| file.path == from_root)
        {
            return vec![file];
        }
        let ends_so = |file: &usize| {
            self.index.files[*file]
                .path
                .strip_suffix(path)
                .is_some_and(|start| start.ends_with('/'))
        };
        (0..self.index.files.len()).filter(ends_so).collect()
    }

    fn units_at_line(&self, target: &str) -> Option<Vec<Target>> {
        let (path, line) = path_and_line(target)?;
        let units = self
            .files_named(path)
            .into_iter()
            .filter_map(|file| self.unit_at(file, line));
        Some(units.map(Target::Unit).collect())
    }
}

/// Reads `FILE:LINE`, and what `locate` and compilers print: `FILE:LINE-LAST NAME` and `FILE:LINE:COLUMN`.
fn path_and_line(target: &str) -> Option<(&str, u32)> {
    let (path, place) = target.split_once(':')?;
    Some((path, place.split(['-', ':', ' ']).next()?.parse().ok()?))
}
