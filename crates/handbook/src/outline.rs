//! Grouping files by behaviour, with a model. It writes the stages, and then chooses one for each file from that list,
//! so it has no way to name a file itself.
//!
//! Its stages are not used in a tree of under eight files, if it puts over 60% of the files in one, or if it finds
//! none for over 25%.

use std::collections::BTreeMap;

use crate::Handbook;
use crate::describe::{MAX_NAME_WORDS, Question};
use crate::facts::Kind;
use crate::index::File;
use crate::paths::Purpose;
use crate::prose::Prose;
use crate::stages::{Origin, Stage};
use crate::words::hash;

const OUTLINE_KEY: &str = "outline";
const STAGES: std::ops::RangeInclusive<usize> = 3..=12;
const OUTLINE_TOKENS: u32 = 400;
/// Room for a model that repeats the path before it answers.
const CHOICE_TOKENS: u32 = 48;
/// A tree with fewer files needs no grouping.
const MIN_FILES: usize = 8;
/// A model that puts more than this share of the files in one stage has not told them apart.
const MAX_PERCENT: usize = 60;
/// One that finds no stage for more than this share of them would leave a map that is half its own, and half by folder.
const MAX_UNPLACED_PERCENT: usize = 25;

/// A model's stages, and the one that it chose for each file.
#[derive(Default)]
pub(crate) struct Outline {
    pub stages: Vec<Stage>,
    pub homes: Vec<Option<usize>>,
}

/// Stands for what a file defines.
pub(crate) fn content_key(file: &File) -> String {
    format!(
        "of {:016x}",
        file.units
            .iter()
            .map(|unit| unit.fingerprint)
            .fold(0, u64::wrapping_add)
    )
}

/// A choice is kept under what the file defines, and under its path. So it outlasts a move, or an edit.
fn choice_keys(outline: &str, file: &File) -> [String; 2] {
    let outline = hash(outline.as_bytes());
    [
        format!("choice {outline:016x} at {}", file.path),
        format!("choice {outline:016x} {}", content_key(file)),
    ]
}

fn titles(outline: &str) -> impl Iterator<Item = (&str, &str)> {
    outline.lines().filter_map(|line| line.split_once(": "))
}

impl Prose {
    fn outline(&self) -> Option<&str> {
        self.answers
            .get(OUTLINE_KEY)
            .map(String::as_str)
            .filter(|outline| !outline.is_empty())
    }

    fn choice(&self, file: &File) -> Option<&String> {
        choice_keys(self.outline()?, file)
            .iter()
            .find_map(|key| self.answers.get(key))
    }

    /// The outline, unless the model has found no stage in it for too many of the files.
    fn fitting_outline(&self, files: &[File]) -> Option<&str> {
        let choices: Vec<&String> = files.iter().filter_map(|file| self.choice(file)).collect();
        let unplaced = choices.iter().filter(|choice| choice.is_empty()).count();
        if choices.len() < MIN_FILES || unplaced * 100 <= choices.len() * MAX_UNPLACED_PERCENT {
            self.outline()
        } else {
            None
        }
    }
}

impl Outline {
    /// Empty without a model's answers, or if they are lopsided or patchy.
    pub fn read(prose: &Prose, files: &[File]) -> Self {
        let Some(outline) = prose.fitting_outline(files) else {
            return Self::default();
        };
        let stage = |(name, summary): (&str, &str)| {
            Stage::new(name, Origin::Given, Some(summary.to_owned()))
        };
        let stages: Vec<Stage> = titles(outline).map(stage).collect();
        let home = |file| {
            prose
                .choice(file)
                .and_then(|name| stages.iter().position(|stage| stage.name == *name))
        };
        let homes: Vec<Option<usize>> = files.iter().map(home).collect();
        let mut sizes: BTreeMap<usize, usize> = BTreeMap::new();
        for home in homes.iter().flatten() {
            *sizes.entry(*home).or_default() += 1;
        }
        let placed: usize = sizes.values().sum();
        let is_lopsided =
            placed >= MIN_FILES && sizes.values().any(|size| size * 100 > placed * MAX_PERCENT);
        if is_lopsided {
            Self::default()
        } else {
            Self { stages, homes }
        }
    }
}

impl Handbook {
    /// The files that are neither pinned nor tests, examples and docs.
    fn free_files(&self) -> impl Iterator<Item = &File> {
        self.index.files.iter().filter(|file| {
            file.purpose != Purpose::Aside && !self.pins.iter().any(|pin| pin.covers(&file.path))
        })
    }

    /// What a model is to answer next in order to group the files by behaviour: first the stages, then each file's.
    /// Ask these before [`questions`](Self::questions), which are about the stages that result.
    pub fn grouping_question(&self) -> Option<Question> {
        self.free_files().nth(MIN_FILES - 1)?;
        if !self.prose.answers.contains_key(OUTLINE_KEY) {
            return Some(self.outline_question());
        }
        let outline = self.prose.fitting_outline(&self.index.files)?;
        let file = self
            .free_files()
            .find(|file| !file.units.is_empty() && self.prose.choice(file).is_none())?;
        let stages: String = titles(outline)
            .map(|(name, summary)| format!("- {name}: {summary}\n"))
            .collect();
        let defined = file
            .units
            .iter()
            .filter(|unit| !unit.name.is_empty() && unit.kind != Kind::Constant);
        let names: Vec<&str> = defined.take(8).map(|unit| &*unit.name).collect();
        let about = file
            .units
            .iter()
            .map(|unit| &*unit.summary)
            .find(|summary| !summary.is_empty());
        let prompt = format!(
            "A program has these stages:\n{stages}\nThe file {} defines {}. {}\nWhich stage does this file belong to? \
             Write only the stage's name.",
            file.path,
            if names.is_empty() {
                "nothing".to_owned()
            } else {
                names.join(", ")
            },
            about.unwrap_or_default()
        );
        Some(Question::new(
            prompt,
            format!("choice {}", file.path),
            CHOICE_TOKENS,
        ))
    }

    fn outline_question(&self) -> Question {
        let part = |stage: usize| {
            let leaders: Vec<&str> = self
                .leading_units(stage)
                .into_iter()
                .take(4)
                .map(|id| self.label(id))
                .collect();
            format!(
                "- {}: {}. {}\n",
                self.stages.all[stage].name,
                leaders.join(", "),
                self.stage_summary(stage)
            )
        };
        let parts: String = self.derived_stages().map(part).collect();
        let prompt = format!(
            "A program's code is in these parts:\n{parts}\nList the five to nine main things that this program does \
             when it runs. Write each on one line: a title of two or three plain words, a colon, and one short sentence. \
             For a mail program, two lines might be:\nFetching mail: Asks the server for new messages.\n\
             Filtering spam: Scores each message and sets the worst aside.\n\nNow the lines for this program:"
        );
        Question::new(prompt, OUTLINE_KEY.into(), OUTLINE_TOKENS)
    }

    /// Notes the answer and says whether it can be used, if the question is about grouping.
    pub(crate) fn take_grouping(&mut self, question: &Question, answer: &str) -> Option<bool> {
        let (keys, kept) = if question.key == OUTLINE_KEY {
            (
                vec![question.key.clone()],
                self.read_outline(question, answer),
            )
        } else {
            let path = question.key.strip_prefix("choice ")?;
            let outline = self.prose.outline().unwrap_or_default();
            let file = self.index.files.iter().find(|file| file.path == path);
            (
                file.map_or_else(Vec::new, |file| choice_keys(outline, file).into()),
                read_choice(outline, answer),
            )
        };
        self.prose.answers.extend(
            keys.into_iter()
                .map(|key| (key, kept.clone().unwrap_or_default())),
        );
        self.group();
        Some(kept.is_some())
    }

    fn read_outline(&self, question: &Question, answer: &str) -> Option<String> {
        let mut stages: Vec<(String, String)> = Vec::new();
        for (name, summary) in answer.lines().filter_map(|line| line.split_once(':')) {
            let name = name.trim_matches(|letter: char| !letter.is_alphabetic());
            let summary = summary.trim_start_matches(['*', ' ']);
            if let Some(stage) = self
                .sentence(question, name)
                .zip(self.sentence(question, summary))
                && name.split_whitespace().count() <= MAX_NAME_WORDS
                && !stages
                    .iter()
                    .any(|(other, _)| other.eq_ignore_ascii_case(&stage.0))
            {
                stages.push(stage);
            }
        }
        stages.truncate(*STAGES.end());
        STAGES.contains(&stages.len()).then(|| {
            stages
                .iter()
                .map(|(name, text)| format!("{name}: {text}\n"))
                .collect()
        })
    }

    /// How many files a model has grouped, and how many it could have.
    pub fn grouped_by_model(&self) -> [usize; 2] {
        let homes = Outline::read(&self.prose, &self.index.files).homes;
        [homes.iter().flatten().count(), self.free_files().count()]
    }
}

/// The stage that the answer names first. Of two that start at one place, the longer name is meant.
fn read_choice(outline: &str, answer: &str) -> Option<String> {
    let answer = answer.to_lowercase();
    let named =
        titles(outline).filter_map(|(name, _)| Some((answer.find(&name.to_lowercase())?, name)));
    named
        .min_by_key(|(at, name)| (*at, std::cmp::Reverse(name.len())))
        .map(|(_, name)| name.to_owned())
}
