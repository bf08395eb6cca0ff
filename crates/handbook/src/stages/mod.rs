//! The stages of a tree: the steps of one request, then what a user or a model has named, and the rest by folder.

pub(crate) mod evidence;
mod flow;
mod folders;

use self::flow::Flow;
use crate::graph::{Code, Graph, Id};
use crate::outline::Outline;
use crate::paths::Purpose;
use crate::pins::Pin;
use crate::vocabulary::VOCABULARY;

/// How many folders the rest of a tree is shown as.
const MAX_FOLDERS: usize = 12;

/// What an agent does with one request, in order. `vocabulary.toml` has the words for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(into = "usize")]
pub(crate) enum Step {
    Input,
    MainLoop,
    Prompt,
    ModelCall,
    Parsing,
    Permission,
    ToolExecution,
    ToolResults,
    Context,
    Ending,
}

impl Step {
    pub const ALL: [Self; 10] = [
        Self::Input,
        Self::MainLoop,
        Self::Prompt,
        Self::ModelCall,
        Self::Parsing,
        Self::Permission,
        Self::ToolExecution,
        Self::ToolResults,
        Self::Context,
        Self::Ending,
    ];

    /// Whether an agent may well do without a function for it.
    pub fn is_minor(self) -> bool {
        matches!(
            self,
            Self::Prompt | Self::Parsing | Self::Permission | Self::ToolResults | Self::Ending
        )
    }

    pub fn name(self) -> &'static str {
        VOCABULARY.steps[self as usize].name
    }
}

impl From<Step> for usize {
    fn from(step: Step) -> usize {
        step as usize
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Origin {
    Step(Step),
    /// From a pin, or from a model's outline.
    Given,
    Folder(String),
    Scripts,
    Aside,
}

#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub name: String,
    pub origin: Origin,
    /// From a pin, or from a model's outline.
    pub summary: Option<String>,
    /// Where a step is performed, best first.
    pub key_units: Vec<Id>,
    /// A step's functions, which may be in any file.
    pub members: Vec<Id>,
    pub files: Vec<usize>,
}

impl Stage {
    pub fn new(name: &str, origin: Origin, summary: Option<String>) -> Self {
        Self {
            name: name.to_owned(),
            origin,
            summary,
            key_units: Vec::new(),
            members: Vec::new(),
            files: Vec::new(),
        }
    }

    pub fn step(&self) -> Option<Step> {
        match self.origin {
            Origin::Step(step) => Some(step),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(crate) struct Stages {
    pub all: Vec<Stage>,
    /// Each file's stage.
    pub file_homes: Vec<usize>,
    /// Each unit's stage: its step if it has one, and else its file's stage.
    pub unit_homes: Vec<usize>,
    /// Calls from an entry point down to the main loop.
    pub way_in: Vec<Id>,
    /// What the main loop calls for each round, if that is a function of its own.
    pub round: Option<Id>,
    /// For each unit, from 1 for the main loop down to 0 for what it is not known to reach.
    pub nearness: Vec<f32>,
}

impl Stages {
    /// A file goes to the first pin that covers it, then to the outline's choice, and then to the step that most of
    /// its code performs.
    pub fn derive(code: Code, graph: &Graph, pins: &[Pin], outline: Outline) -> Self {
        let Flow {
            steps,
            way_in,
            round,
            nearness,
        } = flow::find(code, graph, pins);
        let mut all = Vec::new();
        for step in Step::ALL {
            let pin = pins.iter().find(|pin| pin.step() == Some(step));
            let found = steps.iter().find(|found| found.step == step);
            let mut stage = Stage::new(
                step.name(),
                Origin::Step(step),
                pin.and_then(|pin| pin.summary.clone()),
            );
            if let Some(found) = found {
                stage.key_units = found.key_units.clone();
                stage.members = found.members.clone();
            }
            all.push(stage);
        }
        let mut unit_steps = vec![None; code.ids().len()];
        for (number, stage) in all.iter().enumerate() {
            for id in &stage.members {
                unit_steps[*id as usize].get_or_insert(number);
            }
        }
        let mut pin_stages = Vec::new();
        for pin in pins {
            pin_stages.push(pin.step().map_or(all.len(), usize::from));
            if pin.step().is_none() {
                let functions = pin.functions(code);
                let stage = Stage::new(&pin.name, Origin::Given, pin.summary.clone());
                all.push(Stage {
                    key_units: functions.clone(),
                    members: functions,
                    ..stage
                });
            }
        }
        let first_of_outline = all.len();
        all.extend(outline.stages);

        let mut scripts = Stage::new("Scripts and demos", Origin::Scripts, None);
        let mut aside = Stage::new("Tests, examples and docs", Origin::Aside, None);
        let mut rest = Vec::new();
        for (number, file) in code.files.iter().enumerate() {
            let pinned = pins
                .iter()
                .position(|pin| pin.covers(&file.path))
                .map(|pin| pin_stages[pin]);
            let chosen = outline
                .homes
                .get(number)
                .copied()
                .flatten()
                .map(|chosen| first_of_outline + chosen);
            let home = match (pinned, file.purpose) {
                (Some(stage), _) => &mut all[stage].files,
                (None, Purpose::Aside) => &mut aside.files,
                (None, purpose) => match chosen.or_else(|| main_step(code, number, &unit_steps)) {
                    Some(stage) => &mut all[stage].files,
                    None if purpose == Purpose::Script => &mut scripts.files,
                    None => &mut rest,
                },
            };
            home.push(number);
        }
        for group in folders::group(code.files, rest, MAX_FOLDERS) {
            let name = match group.folder {
                "" if group.is_rest => "Other files".to_owned(),
                "" => "Top level".to_owned(),
                folder if group.is_rest => format!("{folder} (the rest)"),
                folder => folder.to_owned(),
            };
            all.push(Stage {
                files: group.files,
                ..Stage::new(&name, Origin::Folder(group.folder.to_owned()), None)
            });
        }
        all.extend([scripts, aside]);
        let is_users_own = |stage: &Stage| {
            stage.origin == Origin::Given && pins.iter().any(|pin| pin.name == stage.name)
        };
        all.retain(|stage| {
            !stage.files.is_empty() || !stage.members.is_empty() || is_users_own(stage)
        });

        let mut file_homes = vec![0; code.files.len()];
        for (number, stage) in all.iter().enumerate() {
            for file in &stage.files {
                file_homes[*file] = number;
            }
        }
        let mut unit_homes: Vec<usize> = code
            .ids()
            .map(|id| file_homes[code.file_number(id)])
            .collect();
        for (number, stage) in all.iter().enumerate() {
            // A loop that calls the model itself stays the loop.
            for id in &stage.members {
                if unit_steps[*id as usize].map(|step| Step::ALL[step]) == stage.step()
                    || stage.origin == Origin::Given
                {
                    unit_homes[*id as usize] = number;
                }
            }
        }
        Self {
            all,
            file_homes,
            unit_homes,
            way_in,
            round,
            nearness,
        }
    }
}

/// The step whose functions are over half of a file's code.
fn main_step(code: Code, file: usize, unit_steps: &[Option<usize>]) -> Option<usize> {
    let mut lengths = [0; Step::ALL.len()];
    let mut total = 0;
    for id in code.units_of(file) {
        total += code.unit(id).length;
        if let Some(step) = unit_steps[id as usize] {
            lengths[step] += code.unit(id).length;
        }
    }
    lengths.iter().position(|length| 2 * length > total)
}
