//! The map as Markdown, a page for each level.

mod site;

use std::collections::{BTreeMap, BTreeSet};

use crate::Handbook;
use crate::facts::Kind;
use crate::graph::{Id, Register};

const LISTED_REGISTERS: usize = 12;
const LISTED_LINKS: usize = 12;

impl Handbook {
    pub(crate) fn title(&self) -> String {
        self.root.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// A name that several files use comes with its file's.
    fn telling_label(&self, id: Id) -> String {
        let is_shared = self.twins(id).any(|other| self.unit(other).name == self.unit(id).name)
            || self.unit(id).kind == Kind::Setting;
        if is_shared {
            format!("{} in {}", self.label(id), self.file(id).path.rsplit('/').next().unwrap_or_default())
        } else {
            self.label(id).to_owned()
        }
    }

    fn stages_of(&self, register: &Register) -> BTreeSet<usize> {
        register.sites().map(|id| self.homes[self.file_number(id)]).collect()
    }

    /// State that is changed at run time and crosses the most stages comes first.
    pub(crate) fn ranked_registers(&self) -> Vec<&Register> {
        let mut registers: Vec<&Register> = self.graph.registers.iter().collect();
        let is_live = |register: &Register| {
            register.name.contains('.') && register.writes.iter().any(|(id, _)| self.unit(*id).kind == Kind::Function)
        };
        registers.sort_by_cached_key(|register| {
            std::cmp::Reverse((is_live(register), self.stages_of(register).len().min(3), register.sites().count()))
        });
        registers
    }

    fn register_line(&self, register: &Register) -> String {
        let names = |sites: &[(Id, u32)]| {
            sites.iter().take(3).map(|(id, _)| self.telling_label(*id)).collect::<Vec<_>>().join(", ")
                + if sites.len() > 3 { ", ..." } else { "" }
        };
        let written = if register.writes.is_empty() {
            String::new()
        } else {
            format!("written by {}; ", names(&register.writes))
        };
        format!("- `{}`: {written}read by {}\n", register.name, names(&register.reads))
    }

    /// The top level: the stages, and the state that they share.
    pub fn overview(&self) -> String {
        let [files, units, ..] = self.size();
        let mut page = format!(
            "# {}\n\n{files} files and {units} units. Callers come before the stages that they use. {}\n\n## Stages\n\n",
            self.title(),
            self.system_summary()
        );
        for stage in 0..self.stages.len() {
            let leaders: Vec<String> = self
                .leading_units(stage)
                .into_iter()
                .take(3)
                .map(|id| self.telling_label(id))
                .filter(|_| !self.stages[stage].is_aside)
                .collect();
            let leaders = if leaders.is_empty() { String::new() } else { format!(" Start at {}.", leaders.join(", ")) };
            let count = self.stages[stage].files.len();
            page += &format!(
                "{}. **{}** ({count} {}). {}{leaders}\n",
                stage + 1,
                self.stage_name(stage),
                if count == 1 { "file" } else { "files" },
                self.stage_summary(stage)
            );
        }
        page += "\n## Shared state\n\n";
        page.extend(
            self.ranked_registers().into_iter().take(LISTED_REGISTERS).map(|register| self.register_line(register)),
        );
        page
    }

    fn unit_line(&self, id: Id) -> String {
        let (unit, paths) = (self.unit(id), self.unit(id).paths.names());
        let paths = if paths.is_empty() { String::new() } else { format!(" [{}]", paths.join(", ")) };
        format!("- `{}` {}-{}{paths} {}", self.label(id), unit.lines.0, unit.lines.1, self.unit_summary(id))
            .trim_end()
            .to_owned()
            + "\n"
    }

    fn file_page(&self, file: usize) -> String {
        let mut units = self.units_of(file);
        let summary = units.next().map_or("", |module| self.unit_summary(module));
        format!(
            "## {}\n\n{summary}{}{}",
            self.index.files[file].path,
            if summary.is_empty() { "" } else { "\n\n" },
            units.map(|id| self.unit_line(id)).collect::<String>()
        )
    }

    fn stage_page(&self, stage: usize) -> String {
        let name = |other: &usize| format!("{} ({})", self.stage_name(*other), other + 1);
        let users: Vec<String> = (0..self.stages.len())
            .filter(|other| self.stages[*other].uses.contains_key(&stage))
            .map(|other| name(&other))
            .collect();
        let mut page =
            format!("# Stage {}: {}\n\n{}\n\n", stage + 1, self.stage_name(stage), self.stage_summary(stage));
        for (title, names) in [("Uses", self.stages[stage].uses.keys().map(name).collect()), ("Used by", users)] {
            page.extend((!names.is_empty()).then(|| format!("{title}: {}.\n\n", names.join("; "))));
        }
        let state = self.ranked_registers().into_iter().filter(|register| self.stages_of(register).contains(&stage));
        page.extend(state.take(LISTED_REGISTERS).map(|register| self.register_line(register)));
        page.extend(self.stages[stage].files.iter().map(|file| format!("\n{}", self.file_page(*file))));
        page
    }

    fn register_page(&self, register: &Register) -> String {
        let line = |verb: &str, (id, line): &(Id, u32)| {
            format!("- {verb} at {}:{line} {}\n", self.file(*id).path, self.unit(*id).name)
        };
        let sites = register
            .writes
            .iter()
            .map(|site| line("written", site))
            .chain(register.reads.iter().map(|site| line("read", site)));
        format!("## {}\n\n{}", register.name, sites.collect::<String>())
    }

    fn unit_page(&self, id: Id) -> String {
        let list =
            |ids: &[Id]| ids.iter().take(LISTED_LINKS).map(|id| self.locator(*id).to_string()).collect::<Vec<_>>();
        let state = self.graph.state[id as usize].iter().map(|number| &self.graph.registers[*number as usize]);
        let state = state.map(|register| {
            format!(
                "{} ({})",
                register.name,
                if register.writes.iter().any(|(site, _)| *site == id) { "writes" } else { "reads" }
            )
        });
        let facts = [
            ("Implements", self.unit(id).implements.iter().map(ToString::to_string).collect()),
            ("Paths", self.unit(id).paths.names().into_iter().map(str::to_owned).collect()),
            ("State", state.collect()),
            ("Uses", list(&self.graph.callees[id as usize])),
            ("Used by", list(&self.graph.callers[id as usize])),
        ];
        let facts: String = facts
            .iter()
            .filter(|(_, items)| !items.is_empty())
            .map(|(title, items)| format!("- {title}: {}\n", items.join("; ")))
            .collect();
        let stage = self.stage_name(self.homes[self.file_number(id)]);
        format!(
            "# {}\n\nStage: {stage}. {}\n\n{facts}\n````\n{}\n````\n",
            self.locator(id),
            self.unit_summary(id),
            self.source_of(id)
        )
    }

    /// The page of a stage (by number or name), a file, a register, or a unit (`NAME` or `PATH::NAME`).
    pub fn show(&self, target: &str) -> Option<String> {
        let is_stage = |stage: &usize| {
            target == (stage + 1).to_string() || target == self.stages[*stage].name || target == self.stage_name(*stage)
        };
        let (path, name) = target.split_once("::").unwrap_or(("", target));
        let is_unit = |id: &Id| {
            self.file(*id).path.ends_with(path) && (&*self.unit(*id).name == name || self.unit(*id).own_name() == name)
        };
        let stages = (0..self.stages.len()).filter(is_stage).map(|stage| self.stage_page(stage));
        let files = (0..self.index.files.len())
            .filter(|file| self.index.files[*file].path == target)
            .map(|file| self.file_page(file));
        let registers = self
            .graph
            .registers
            .iter()
            .filter(|register| register.name == target)
            .map(|register| self.register_page(register));
        let units = (0..self.graph.places.len() as Id).filter(is_unit).take(5).map(|id| self.unit_page(id));
        Some(stages.chain(files).chain(registers).chain(units).collect::<Vec<_>>().join("\n"))
            .filter(|page| !page.is_empty())
    }

    /// The files of an Agent Skill called `name`.
    pub fn skill(&self, name: &str) -> BTreeMap<String, String> {
        let description = serde_json::json!(format!(
            "A map of {} by behaviour. Use it to find every place that a change of behaviour must touch.",
            self.title()
        ));
        let guide = "Pick the stages that the request concerns, and open `stages/NUMBER.md` for their units. Look each piece of \
                     their state up in `registers.md`: its other sites may need the same change. Line numbers are as of this \
                     export, so check them in the source; `snaffle handbook locate REQUEST` is always current.";
        let mut files: BTreeMap<String, String> =
            (0..self.stages.len()).map(|stage| (format!("stages/{}.md", stage + 1), self.stage_page(stage))).collect();
        files.insert(
            "registers.md".into(),
            self.ranked_registers().into_iter().map(|register| self.register_page(register) + "\n").collect(),
        );
        files.insert(
            "SKILL.md".into(),
            format!("---\nname: {name}\ndescription: {description}\n---\n\n{guide}\n\n{}", self.overview()),
        );
        files
    }
}
