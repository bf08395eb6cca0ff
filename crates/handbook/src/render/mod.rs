//! The map as pages: the overview, a stage, a folder, a file, a unit, and state. Each links one level down.

mod code;
mod names;
mod overview;
mod page;
mod site;
mod skill;
mod stage;
mod state;

use self::names::FIELD_MARK;
pub use self::page::MAX_PAGE_BYTES;
use self::page::{Medium, Page, Target};
pub use self::skill::SKILL_MARK;
pub(crate) use self::skill::is_exported_skill;
use crate::Handbook;

impl Handbook {
    /// The top level: one request's way through the code, the rest as support, and the state that they share.
    pub fn overview(&self) -> String {
        self.page(&Target::Overview, Medium::Command)
            .parts()
            .swap_remove(0)
    }

    /// The page of a stage (by number or name), a folder, a file, a register, a unit (`NAME`, `PATH::NAME` or
    /// `FILE:LINE`), or `state`. A long page comes in parts, of which `TARGET#2` is the second.
    pub fn show(&self, target: &str) -> Option<String> {
        let numbered = target
            .rsplit_once('#')
            .and_then(|(name, number)| Some((name, number.parse::<usize>().ok()?)));
        let (name, part) = numbered.unwrap_or((target, 1));
        let mut parts = self.page_named(name.trim())?.parts();
        (1..=parts.len())
            .contains(&part)
            .then(|| parts.swap_remove(part - 1))
    }

    fn page_named(&self, name: &str) -> Option<Page<'_>> {
        let targets = self.targets_named(name);
        if let Some(step) = self
            .missing_steps()
            .into_iter()
            .find(|step| step.eq_ignore_ascii_case(name))
        {
            let mut page = Page::new(self, Medium::Command, &Target::Search(name.to_owned()));
            page.heading(&format!("The stage {step} was not found"));
            page.paragraph(
                "`locate` may find its code, and a pin in `handbook.toml` adds the stage.",
            );
            let namesakes = targets
                .iter()
                .map(|target| format!("- `{}`", self.argument(target)))
                .collect();
            page.section("Other things of that name", namesakes);
            return Some(page);
        }
        match targets.as_slice() {
            [] => None,
            [only] => Some(self.page(only, Medium::Command)),
            several => {
                let mut page = Page::new(self, Medium::Command, &Target::Search(name.to_owned()));
                page.heading(&format!("{} things are called {name}", several.len()));
                for target in several {
                    page.line(format!("- `{}`", self.argument(target)));
                }
                Some(page)
            }
        }
    }

    /// What `show` takes to open exactly this target.
    fn argument(&self, target: &Target) -> String {
        match target {
            Target::Overview => "overview".to_owned(),
            Target::State => "state".to_owned(),
            Target::Search(name) => name.clone(),
            Target::Stage(stage) => (stage + 1).to_string(),
            Target::Folder(folder) if folder.is_empty() => ".".to_owned(),
            Target::Folder(folder) => format!("{folder}/"),
            Target::File(file) => self.index.files[*file].path.clone(),
            Target::Unit(id) if self.unit(*id).name.is_empty() => {
                format!("{}::", self.file(*id).path)
            }
            Target::Unit(id) => format!("{}::{}", self.file(*id).path, self.unit(*id).name),
            Target::Register(number) => {
                let register = &self.graph.registers[*number];
                let mark = if self.has_method_of_its_name(*number) {
                    FIELD_MARK
                } else {
                    ""
                };
                match register
                    .holder
                    .filter(|holder| self.namesakes(*holder).next().is_some())
                {
                    Some(holder) => format!("{mark}{}::{}", self.file(holder).path, register.name),
                    None => format!("{mark}{}", register.name),
                }
            }
        }
    }

    fn page(&self, target: &Target, medium: Medium) -> Page<'_> {
        let mut page = Page::new(self, medium, target);
        match target {
            Target::Overview | Target::Search(_) => page.write_overview(),
            Target::State => page.write_all_state(),
            Target::Stage(stage) => page.write_stage(*stage),
            Target::Folder(folder) => page.write_folder(folder),
            Target::File(file) => page.write_file(*file),
            Target::Unit(id) => page.write_unit(*id),
            Target::Register(register) => page.write_register(*register),
        }
        page
    }
}
