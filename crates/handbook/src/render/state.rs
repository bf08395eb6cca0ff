//! The pages of state.

use std::collections::BTreeSet;

use super::page::{Page, Target};
use crate::Handbook;
use crate::facts::Kind;
use crate::graph::{Id, Touch};

const LISTED_UNITS: usize = 2;

impl Handbook {
    /// The state that changes at run time, and the environment. What is changed within a request and crosses the
    /// most steps comes first.
    pub(super) fn ranked_registers(&self) -> Vec<usize> {
        let registers = &self.graph.registers;
        let mut numbers: Vec<usize> = (0..registers.len()).collect();
        numbers.retain(|number| {
            registers[*number].holder.is_none() || !registers[*number].changers.is_empty()
        });
        numbers.sort_by_cached_key(|number| {
            let register = &registers[*number];
            let step_of = |id: &Id| {
                self.stages.all[self.stages.unit_homes[*id as usize]]
                    .step()
                    .map(usize::from)
            };
            let is_changed_in_step = register.changers.iter().any(|id| step_of(id).is_some());
            let steps: BTreeSet<usize> = register.units().iter().filter_map(step_of).collect();
            std::cmp::Reverse((
                register.holder.is_some(),
                is_changed_in_step,
                steps.len(),
                register.units().len(),
            ))
        });
        numbers
    }

    pub(super) fn registers_of_stage(&self, stage: usize) -> Vec<usize> {
        let is_touched = |number: &usize| {
            let register = &self.graph.registers[*number];
            register
                .writes
                .iter()
                .chain(&register.reads)
                .any(|touch| self.stages.unit_homes[touch.unit as usize] == stage)
        };
        self.ranked_registers()
            .into_iter()
            .filter(is_touched)
            .collect()
    }
}

impl Page<'_> {
    pub fn register_entry(&mut self, number: usize) -> String {
        let handbook = self.handbook;
        let register = &handbook.graph.registers[number];
        let mut parts = Vec::new();
        for (verb, touches) in [("written", &register.writes), ("read", &register.reads)] {
            // A declaration says least.
            let mut units: Vec<_> = touches.iter().map(|touch| touch.unit).collect();
            units.sort_by_key(|id| {
                (
                    handbook.unit(*id).kind != Kind::Function,
                    !register.changers.contains(id),
                    handbook.stages.unit_homes[*id as usize],
                )
            });
            let names: Vec<&str> = units
                .iter()
                .take(LISTED_UNITS)
                .map(|id| handbook.label(*id))
                .collect();
            let more = if units.len() > LISTED_UNITS {
                format!(" and {} more", units.len() - LISTED_UNITS)
            } else {
                String::new()
            };
            if !names.is_empty() {
                parts.push(format!("{verb} by {}{more}", names.join(", ")));
            }
        }
        format!(
            "- {}: {}",
            self.link(Target::Register(number)),
            parts.join("; ")
        )
    }

    pub fn write_all_state(&mut self) {
        self.heading("State");
        self.paragraph(
            "What changes at run time, the most shared first, and then the environment.",
        );
        self.line("");
        for register in self.handbook.ranked_registers() {
            let entry = self.register_entry(register);
            self.line(entry);
        }
    }

    pub fn write_register(&mut self, number: usize) {
        self.heading(&self.handbook.graph.registers[number].name);
        self.write_touches(number);
    }

    pub fn write_touches(&mut self, number: usize) {
        let handbook = self.handbook;
        let register = &handbook.graph.registers[number];
        self.line("");
        for (verb, touches) in [("written", &register.writes), ("read", &register.reads)] {
            for Touch { unit, line } in touches {
                self.line(format!(
                    "- {verb} at {}:{line} {}",
                    handbook.file(*unit).path,
                    handbook.unit(*unit).name
                ));
            }
        }
    }
}
