//! The map as one HTML file, with the source and all that ranking needs.

use std::collections::BTreeMap;

use serde::Serialize;

use super::stage::RarePath;
use crate::Handbook;
use crate::facts::{Kind, Lines};
use crate::graph::{Id, Touch};
use crate::locate::{Signal, Weights};
use crate::paths::without_extension;
use crate::stages::Step;
use crate::stages::evidence::Evidence;
use crate::vocabulary::{Behaviour, Spelling, VOCABULARY, VOCABULARY_FILE};
use crate::words::{Term, Terms, exact};

const PAGE: &str = include_str!("page.html");
const SCRIPTS: [&str; 3] = [
    include_str!("words.js"),
    include_str!("rank.js"),
    include_str!("pages.js"),
];
const LISTED: usize = 8;

#[derive(Serialize)]
struct Data<'d> {
    title: String,
    summary: &'d str,
    /// How many of the stages are more than support.
    numbered: usize,
    missing_steps: Vec<&'static str>,
    way_in: &'d [Id],
    stages: Vec<StageData<'d>>,
    files: Vec<FileData<'d>>,
    units: Vec<UnitData<'d>>,
    registers: Vec<RegisterData<'d>>,
    ranked_registers: Vec<usize>,
    problems: Vec<String>,
    signals: &'static [&'static str],
    weights: &'d Weights,
    filler: &'static str,
    spelling: &'static Spelling,
    behaviours: &'static [Behaviour],
}

#[derive(Serialize)]
struct StageData<'d> {
    name: String,
    summary: &'d str,
    is_step: bool,
    /// Whether the main loop repeats it.
    is_repeated: bool,
    leaders: Vec<Id>,
    members: &'d [Id],
    files: &'d [usize],
    uses: Vec<usize>,
    rare_paths: BTreeMap<&'static str, Vec<Id>>,
}

#[derive(Serialize)]
struct FileData<'d> {
    path: &'d str,
    stage: usize,
    units: Vec<Id>,
    path_terms: Terms,
    /// Absent for tests, examples and docs.
    source: Option<String>,
}

#[derive(Serialize)]
struct UnitData<'d> {
    name: &'d str,
    kind: Kind,
    file: usize,
    stage: usize,
    lines: Lines,
    summary: &'d str,
    paths: Vec<&'static str>,
    uses: &'d [Id],
    /// Those of `uses` that only help to rank.
    guesses: &'d [Id],
    /// Absent if it is not ranked.
    search: Option<SearchData<'d>>,
}

#[derive(Serialize)]
struct SearchData<'d> {
    terms: &'d Terms,
    counts: &'d [u8],
    length: u32,
    name_terms: &'d Terms,
    head_terms: &'d Terms,
    own_name: Term,
    owner: Option<Term>,

    evidence: Evidence,
    standing: Vec<f32>,
    handicap: f32,
    /// Whether it counts as a twin of others of its name.
    has_namesakes: bool,
}

#[derive(Serialize)]
struct RegisterData<'d> {
    name: &'d str,
    writes: &'d [Touch],
    reads: &'d [Touch],
}

impl Handbook {
    fn stage_data(&self, number: usize) -> StageData<'_> {
        let stage = &self.stages.all[number];
        let first = |mut units: Vec<Id>| {
            units.truncate(LISTED);
            units
        };
        StageData {
            name: self.stage_name(number),
            summary: self.stage_summary(number),
            is_step: stage.step().is_some(),
            is_repeated: stage
                .step()
                .is_some_and(|step| !matches!(step, Step::Input | Step::Ending)),
            leaders: if stage.step().is_some() {
                stage.key_units.clone()
            } else {
                first(self.leading_units(number))
            },
            members: &stage.members,
            files: &stage.files,
            uses: self.linked_stages(number, &self.graph.callees),
            rare_paths: RarePath::ALL
                .into_iter()
                .map(|path| (path.name(), first(self.rare_units(number, path))))
                .collect(),
        }
    }

    fn unit_data(&self, id: Id, is_ranked: bool) -> UnitData<'_> {
        let unit = self.unit(id);
        let search = || SearchData {
            terms: &unit.terms,
            counts: &unit.counts,
            length: unit.length,
            name_terms: &unit.name_terms,
            head_terms: &unit.head_terms,
            own_name: exact(unit.own_name()),
            owner: unit.owner().map(exact),

            evidence: unit.evidence,
            standing: self.standing(id),
            handicap: self.handicap(id),
            has_namesakes: self
                .graph
                .by_name
                .get(&exact(unit.own_name()))
                .is_some_and(|all| all.binary_search(&id).is_ok()),
        };
        UnitData {
            name: &unit.name,
            kind: unit.kind,
            file: self.code().file_number(id),
            stage: self.stages.unit_homes[id as usize],
            lines: unit.lines,
            summary: self.unit_summary(id),
            paths: unit.paths.names(),
            uses: &self.graph.callees[id as usize],
            guesses: &self.graph.guesses[id as usize],
            search: is_ranked.then(search),
        }
    }

    pub fn site_page(&self) -> String {
        let ranked = self.ranked_units();
        let is_ranked = |id: Id| ranked.binary_search(&id).is_ok();
        let file = |number: usize| FileData {
            path: &self.index.files[number].path,
            stage: self.stages.file_homes[number],
            units: self.code().units_of(number).collect(),
            path_terms: Terms::of(without_extension(&self.index.files[number].path)),
            source: self
                .code()
                .units_of(number)
                .any(is_ranked)
                .then(|| self.file_source(number)),
        };
        let registers = self.graph.registers.iter();
        let data = Data {
            title: self.title(),
            summary: self.system_summary(),
            numbered: self.numbered_stages(),
            missing_steps: self.missing_steps(),
            way_in: &self.stages.way_in,
            stages: (0..self.stages.all.len())
                .map(|stage| self.stage_data(stage))
                .collect(),
            files: (0..self.index.files.len()).map(file).collect(),
            units: self
                .code()
                .ids()
                .map(|id| self.unit_data(id, is_ranked(id)))
                .collect(),
            registers: registers
                .map(|register| RegisterData {
                    name: &register.name,
                    writes: &register.writes,
                    reads: &register.reads,
                })
                .collect(),
            ranked_registers: self.ranked_registers(),
            problems: self.problems(),
            signals: Signal::NAMES,
            weights: &self.weights,
            filler: &VOCABULARY_FILE.filler,
            spelling: &VOCABULARY_FILE.spelling,
            behaviours: &VOCABULARY.behaviours,
        };
        // No text of the source can then close the element that holds it.
        let json = serde_json::to_string(&data)
            .expect("every key is text")
            .replace('<', "\\u003c");
        PAGE.replace("/* SCRIPTS */", &SCRIPTS.concat())
            .replacen("\"DATA\"", &json, 1)
    }
}
