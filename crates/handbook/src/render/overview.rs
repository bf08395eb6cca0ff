//! The top page.

use super::page::{Medium, Page, Target};
use super::stage::RarePath;
use crate::Handbook;
use crate::stages::{Origin, Step};
use crate::text::{clipped, counted};

const LISTED_REGISTERS: usize = 6;
const MAX_SUMMARY_BYTES: usize = 120;

impl Handbook {
    pub(crate) fn has_steps(&self) -> bool {
        self.stages
            .all
            .first()
            .is_some_and(|stage| stage.step().is_some())
    }

    /// How many of the stages, from the first, are more than support. Where there are no steps, folders count.
    pub(crate) fn numbered_stages(&self) -> usize {
        let is_numbered = |origin: &Origin| match origin {
            Origin::Step(_) | Origin::Given => true,
            Origin::Folder(_) => !self.has_steps(),
            Origin::Scripts | Origin::Aside => false,
        };
        self.stages
            .all
            .iter()
            .take_while(|stage| is_numbered(&stage.origin))
            .count()
    }

    /// The steps that were looked for and not found.
    pub(crate) fn missing_steps(&self) -> Vec<&'static str> {
        let is_missing = |step: &Step| {
            self.stages
                .all
                .iter()
                .all(|stage| stage.step() != Some(*step))
        };
        Step::ALL
            .into_iter()
            .filter(is_missing)
            .map(Step::name)
            .collect()
    }
}

impl Page<'_> {
    pub fn write_overview(&mut self) {
        let handbook = self.handbook;
        let size = handbook.size();
        self.heading(&handbook.title());
        let guide = match self.medium {
            Medium::Command => {
                "`show` opens a stage by its number, and any path or name in backticks."
            }
            Medium::Skill => "",
        };
        self.paragraph(format!(
            "{} {}, {}. {guide}",
            handbook.system_summary(),
            counted(size.files, "file"),
            counted(size.units, "unit")
        ));
        if handbook.has_steps() {
            self.write_diagram();
        } else {
            self.paragraph(
                "No agent's loop was found here, so the stages are not the steps of a request.",
            );
        }
        let mut stages = Vec::new();
        for stage in 0..size.stages {
            stages.extend(match handbook.stages.all[stage].step() {
                Some(_) => self.step_entry(stage),
                None => vec![format!("{}. {}", stage + 1, self.group_entry(stage))],
            });
        }
        self.section("Stages", stages);
        if handbook.has_steps() && !handbook.missing_steps().is_empty() {
            self.paragraph(format!(
                "Not found: {}.",
                handbook.missing_steps().join(", ").to_lowercase()
            ));
        }
        let support = (size.stages..handbook.stages.all.len())
            .map(|stage| format!("- {}", self.group_entry(stage)))
            .collect();
        self.section("Support", support);
        let registers = handbook.ranked_registers();
        let mut state: Vec<String> = registers
            .iter()
            .take(LISTED_REGISTERS)
            .map(|register| self.register_entry(*register))
            .collect();
        if registers.len() > LISTED_REGISTERS {
            state.push(format!("- All of it: {}", self.link(Target::State)));
        }
        self.section("Shared state", state);
    }

    /// The steps from top to bottom, with a line from the last that repeats back to the loop.
    fn write_diagram(&mut self) {
        let handbook = self.handbook;
        let steps: Vec<_> = handbook
            .stages
            .all
            .iter()
            .filter_map(|stage| Some((stage.step()?, stage)))
            .collect();
        let first = steps.iter().position(|(step, _)| *step == Step::MainLoop);
        let last = steps.iter().rposition(|(step, _)| *step != Step::Ending);
        self.paragraph(
            "One request runs from top to bottom. The steps are found by names and calls, so check them in the source.",
        );
        self.paragraph("```text");
        for (place, (step, stage)) in steps.iter().enumerate() {
            let margin = match first.zip(last).filter(|(first, last)| first < last) {
                Some((first, _)) if place == first => "┌─▶",
                Some((_, last)) if place == last => "└──",
                Some((first, last)) if first < place && place < last => "│  ",
                _ => "   ",
            };
            let units = match step {
                Step::Input if stage.key_units.first() == handbook.stages.way_in.first() => {
                    &handbook.stages.way_in
                }
                Step::MainLoop if handbook.stages.round.is_some() => &stage.key_units[..2],
                _ => &stage.key_units[..stage.key_units.len().min(1)],
            };
            let names: Vec<&str> = units.iter().map(|id| handbook.label(*id)).collect();
            self.line(format!("{margin} {:<20}{}", step.name(), names.join(" → ")));
        }
        self.line("```");
    }

    fn step_entry(&mut self, number: usize) -> Vec<String> {
        let handbook = self.handbook;
        let mut lines = vec![format!(
            "{}. {} {}",
            number + 1,
            self.stage_link(number),
            handbook.stage_summary(number)
        )];
        for id in &handbook.stages.all[number].key_units {
            let summary = clipped(handbook.unit_summary(*id), MAX_SUMMARY_BYTES);
            lines.push(format!("   - {} {summary}", self.link(Target::Unit(*id))));
        }
        let mut rare = Vec::new();
        for path in RarePath::ALL {
            if let Some(first) = handbook.rare_units(number, path).first() {
                rare.push(format!(
                    "{} in `{}`",
                    path.name().to_lowercase(),
                    handbook.label(*first)
                ));
            }
        }
        if !rare.is_empty() {
            lines.push(format!("   - Rare paths: {}.", rare.join("; ")));
        }
        lines
    }

    fn group_entry(&mut self, number: usize) -> String {
        let handbook = self.handbook;
        let stage = &handbook.stages.all[number];
        let mut entry = format!(
            "{} ({}).",
            self.stage_link(number),
            counted(stage.files.len(), "file")
        );
        let summary = handbook.stage_summary(number);
        if !summary.is_empty() {
            entry += &format!(" {}", clipped(summary, 2 * MAX_SUMMARY_BYTES));
        }
        let leaders: Vec<String> = handbook
            .leading_units(number)
            .iter()
            .take(2)
            .map(|id| format!("`{}`", handbook.label(*id)))
            .collect();
        if !leaders.is_empty() && !matches!(stage.origin, Origin::Aside | Origin::Scripts) {
            entry += &format!(" Has {}.", leaders.join(", "));
        }
        entry
    }
}
