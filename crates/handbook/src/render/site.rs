//! The map as one HTML file.

use serde_json::{Value, json};

use crate::Handbook;
use crate::graph::Id;

const PAGE: &str = include_str!("site.html");

impl Handbook {
    pub fn site_page(&self) -> String {
        let stage = |number: usize| {
            let stage = &self.stages[number];
            let leaders: Vec<(Id, String)> =
                self.leading_units(number).into_iter().take(4).map(|id| (id, self.telling_label(id))).collect();
            json!({"name": self.stage_name(number), "summary": self.stage_summary(number), "files": stage.files, "uses": stage.uses, "aside": stage.is_aside, "leaders": leaders})
        };
        let file = |number: usize| json!({"path": self.index.files[number].path, "stage": self.homes[number], "units": self.units_of(number).collect::<Vec<_>>()});
        let unit = |id: Id| {
            let unit = self.unit(id);
            json!({"name": unit.name, "file": self.file_number(id), "lines": unit.lines, "summary": self.unit_summary(id), "paths": unit.paths.names(), "uses": self.graph.callees[id as usize]})
        };
        let registers = self
            .ranked_registers()
            .into_iter()
            .map(|register| json!({"name": register.name, "writes": register.writes, "reads": register.reads}));
        let data = json!({
            "title": self.title(),
            "summary": self.system_summary(),
            "stages": (0..self.stages.len()).map(stage).collect::<Value>(),
            "files": (0..self.index.files.len()).map(file).collect::<Value>(),
            "units": (0..self.graph.places.len() as Id).map(unit).collect::<Value>(),
            "registers": registers.collect::<Value>(),
            "problems": self.problems(),
        });
        // No text of the source can then close the element that holds it.
        PAGE.replace("\"DATA\"", &data.to_string().replace('<', "\\u003c"))
    }
}
