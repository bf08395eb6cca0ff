//! The pages of a folder, a file and a unit.

use std::collections::BTreeMap;

use super::page::{Page, Target};
use crate::facts::Kind;
use crate::graph::Id;
use crate::paths::{below, folder_of};
use crate::prose::Description;
use crate::text::counted;

const LISTED_LINKS: usize = 12;

impl Page<'_> {
    pub fn file_entry(&mut self, file: usize) -> String {
        format!(
            "- {} {}",
            self.link(Target::File(file)),
            self.handbook.file_summary(file)
        )
    }

    pub fn write_folder(&mut self, folder: &str) {
        let handbook = self.handbook;
        self.heading(&handbook.argument(&Target::Folder(folder.to_owned())));
        self.paragraph(handbook.folder_summary(folder));
        let mut all = Vec::new();
        let mut subfolders: BTreeMap<&str, usize> = BTreeMap::new();
        for (number, file) in handbook.index.files.iter().enumerate() {
            let Some(rest) = below(&file.path, folder) else {
                continue;
            };
            all.push(number);
            if let Some((_, inside)) = rest.split_once('/') {
                *subfolders
                    .entry(&file.path[..file.path.len() - inside.len() - 1])
                    .or_default() += 1;
            }
        }
        let own: Vec<usize> = all
            .iter()
            .copied()
            .filter(|file| folder_of(&handbook.index.files[*file].path) == folder)
            .collect();
        self.write_descriptions(&own, &all);
        let mut entries = Vec::new();
        for (subfolder, count) in subfolders {
            let link = self.link(Target::Folder(subfolder.to_owned()));
            entries.push(format!(
                "- {link} ({}) {}",
                counted(count, "file"),
                handbook.folder_summary(subfolder)
            ));
        }
        self.section("Folders", entries);
        let entries = own.into_iter().map(|file| self.file_entry(file)).collect();
        self.section("Files", entries);
    }

    /// What a model has said of groups within a folder's own files, or within all that is under it.
    fn write_descriptions(&mut self, own: &[usize], all: &[usize]) {
        let handbook = self.handbook;
        if handbook.prose.answers.is_empty() {
            return;
        }
        let mut lines = Vec::new();
        for files in [own, all] {
            for Description {
                name,
                summary,
                units,
            } in handbook.descriptions(&handbook.prose, &handbook.leading_units_of(files))
            {
                let units: Vec<String> = units
                    .iter()
                    .map(|id| format!("`{}`", handbook.label(*id)))
                    .collect();
                let words: Vec<&str> = name.into_iter().chain(summary).collect();
                if !words.is_empty() {
                    lines.push(format!("- {} ({})", words.join(": "), units.join(", ")));
                }
            }
        }
        lines.sort();
        lines.dedup();
        self.section("As a model described it", lines);
    }

    pub fn write_file(&mut self, number: usize) {
        let handbook = self.handbook;
        let file = &handbook.index.files[number];
        let home = handbook.stages.file_homes[number];
        self.heading(&file.path);
        let stage = self.stage_link(home);
        self.paragraph(format!("Stage: {stage}. {}", handbook.file_summary(number)));
        self.paragraph(
            file.problem
                .as_ref()
                .map(|problem| format!("Note: {problem}."))
                .unwrap_or_default(),
        );
        let mut entries = Vec::new();
        for id in handbook
            .code()
            .units_of(number)
            .filter(|id| handbook.unit(*id).kind != Kind::Module)
        {
            let unit = handbook.unit(id);
            let stage = handbook.stages.unit_homes[id as usize];
            let mut tags = unit.paths.names();
            if stage != home {
                tags.insert(0, &handbook.stages.all[stage].name);
            }
            let tags = if tags.is_empty() {
                String::new()
            } else {
                format!(" [{}]", tags.join(", "))
            };
            let name = if unit.name.is_empty() {
                self.link(Target::Unit(id))
            } else {
                format!("`{}`", unit.name)
            };
            entries.push(format!(
                "- {name} {}-{}{tags} {}",
                unit.lines.first,
                unit.lines.last,
                handbook.unit_summary(id)
            ));
        }
        self.section("Units", entries);
    }

    pub fn write_unit(&mut self, first: Id) {
        let handbook = self.handbook;
        let unit = handbook.unit(first);
        self.heading(&handbook.locator(first).to_string());
        let stage = self.stage_link(handbook.stages.unit_homes[first as usize]);
        self.paragraph(format!("Stage: {stage}. {}", handbook.unit_summary(first)));
        // Overloads share a page.
        let in_file = handbook.code().units_of(handbook.code().file_number(first));
        let ids: Vec<Id> = in_file
            .filter(|id| handbook.unit(*id).name == unit.name)
            .collect();
        self.line("");
        self.write_facts(&ids);
        let own_register = handbook.graph.state[first as usize]
            .iter()
            .find(|register| *handbook.graph.registers[**register].name == *unit.name);
        if let Some(register) = own_register
            && unit.kind != Kind::Function
        {
            self.write_touches(*register);
        }
        let mut source = Vec::new();
        for id in ids {
            let numbers = handbook.unit(id).lines.first..;
            source.extend(
                numbers
                    .zip(handbook.source_of(id).lines())
                    .map(|(number, line)| format!("    {number:>4} {line}")),
            );
        }
        self.section("Source", source);
    }

    fn write_facts(&mut self, ids: &[Id]) {
        let handbook = self.handbook;
        let graph = &handbook.graph;
        let mut callees = Vec::new();
        let mut callers = Vec::new();
        let mut possible_callers = 0;
        for id in ids.iter().copied() {
            if handbook.unit(id).calls_itself() {
                callees.push("itself".to_owned());
                callers.push("itself".to_owned());
            }
            for callee in graph.callees[id as usize]
                .iter()
                .filter(|callee| !graph.is_guess(id, **callee))
            {
                callees.push(self.link(Target::Unit(*callee)));
            }
            for caller in &graph.callers[id as usize] {
                if graph.is_guess(*caller, id) {
                    possible_callers += 1;
                } else {
                    callers.push(self.link(Target::Unit(*caller)));
                }
            }
        }
        let mut state = Vec::new();
        for id in ids {
            for register in &graph.state[*id as usize] {
                let is_writer = graph.registers[*register]
                    .writes
                    .iter()
                    .any(|touch| touch.unit == *id);
                state.push(format!(
                    "{} ({})",
                    self.link(Target::Register(*register)),
                    if is_writer { "writes" } else { "reads" }
                ));
            }
        }
        let unit = handbook.unit(ids[ids.len() - 1]);
        let facts = [
            (
                "Implements",
                unit.implements.iter().map(ToString::to_string).collect(),
            ),
            (
                "Paths",
                unit.paths.names().into_iter().map(str::to_owned).collect(),
            ),
            ("State", state),
            ("Uses", callees),
            ("Used by", callers),
        ];
        for (title, items) in facts.into_iter().filter(|(_, items)| !items.is_empty()) {
            let more = items.len().saturating_sub(LISTED_LINKS);
            let more = if more > 0 {
                format!("; and {more} more")
            } else {
                String::new()
            };
            self.line(format!(
                "- {title}: {}{more}",
                items[..items.len().min(LISTED_LINKS)].join("; ")
            ));
        }
        if possible_callers > 0 {
            let callers = counted(possible_callers, "caller");
            self.line(format!(
                "- Left out: {callers} of a method of this name, on an object of unknown type"
            ));
        }
    }
}
