//! Prose. Without a model it is the code's own; with one, the model writes words and never a locator.

use crate::facts::Kind;
use crate::graph::Id;
use crate::index::{with_line_feeds, write_whole};
use crate::notes::PROSE_FILE;
use crate::words::{exact, hash};
use crate::{Error, Handbook};

const SHOWN_SOURCE_BYTES: usize = 1800;
const MIN_DESCRIBED_LINES: u32 = 5;
const SENTENCE_TOKENS: u32 = 80;
pub(crate) const MAX_NAME_WORDS: usize = 6;

/// Something for a model to describe.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Question {
    pub prompt: String,
    /// The most that an answer needs.
    pub answer_tokens: u32,
    pub(crate) key: String,
}

impl Question {
    pub(crate) fn new(prompt: String, key: String, answer_tokens: u32) -> Self {
        Self { prompt, answer_tokens, key }
    }
}

/// Models start by repeating the question: "This part of the program sends…" becomes "Sends…".
fn without_preamble(answer: &str) -> String {
    fn after<'a>(text: &'a str, openings: &[&str]) -> Option<&'a str> {
        let opens =
            |opening: &&&str| text.get(..opening.len()).is_some_and(|start| start.eq_ignore_ascii_case(opening));
        openings.iter().find(opens).map(|opening| &text[opening.len()..])
    }
    let rest = answer.trim_start();
    let rest = after(rest, &["at run time, ", "at runtime, "]).unwrap_or(rest);
    let predicate = after(rest, &["this part of the program", "this part", "this function"]).and_then(|rest| {
        // An aside may stand between the subject and its verb.
        let verb = rest.strip_prefix(", which ").and_then(|aside| Some(aside.split_once(", is ")?.1));
        verb.or_else(|| after(rest, &[" is ", " "]).filter(|rest| !rest.starts_with("of ")))
    });
    let mut letters = predicate.unwrap_or_default().chars();
    letters.next().map_or_else(|| answer.to_owned(), |first| first.to_uppercase().chain(letters).collect())
}

impl Handbook {
    fn answer(&self, key: &str) -> Option<&str> {
        self.prose.answers.get(key).map(String::as_str).filter(|answer| !answer.is_empty())
    }

    fn unit_key(&self, id: Id) -> String {
        format!("unit {:016x}", self.unit(id).fingerprint)
    }

    /// A stage keeps its prose while its leading units keep their names, wherever they move.
    fn stage_key(&self, stage: usize, part: &str) -> String {
        let names = self.leading_units(stage).into_iter().take(4).map(|id| hash(self.unit(id).own_name().as_bytes()));
        format!(
            "stage {part} {:016x}",
            names.reduce(u64::wrapping_add).unwrap_or(hash(self.stages[stage].name.as_bytes()))
        )
    }

    /// A stage's functions and types, those that the rest leans on most first.
    pub(crate) fn leading_units(&self, stage: usize) -> Vec<Id> {
        let all = self.stages[stage].files.iter().flat_map(|file| self.units_of(*file));
        let mut ids: Vec<Id> = all.filter(|id| matches!(self.unit(*id).kind, Kind::Function | Kind::Type)).collect();
        let weight = |id: &Id| {
            let members = self.units_of(self.file_number(*id)).filter(|other| {
                self.unit(*id).kind == Kind::Type && self.unit(*other).owner() == Some(&self.unit(*id).name)
            });
            members
                .chain([*id])
                .map(|id| self.graph.callers[id as usize].len().min(12) + self.graph.callees[id as usize].len())
                .sum::<usize>()
        };
        // A constructor says less than its type.
        ids.retain(|id| !["__init__", "new", "default", "constructor"].contains(&self.unit(*id).own_name()));
        ids.sort_by_cached_key(|id| std::cmp::Reverse(weight(id)));
        ids
    }

    pub(crate) fn unit_summary(&self, id: Id) -> &str {
        Some(&*self.unit(id).summary)
            .filter(|own| !own.is_empty())
            .or_else(|| self.answer(&self.unit_key(id)))
            .unwrap_or_default()
    }

    pub(crate) fn stage_name(&self, stage: usize) -> String {
        let own = &self.stages[stage];
        let written = (!own.is_given && !self.prose.answers.is_empty())
            .then(|| self.answer(&self.stage_key(stage, "name")))
            .flatten();
        match (written.filter(|name| !name.eq_ignore_ascii_case(&own.name)), &own.contents) {
            (Some(name), _) => format!("{name} ({})", own.name),
            (None, Some(contents)) => format!("{}: {contents}", own.name),
            (None, None) => own.name.clone(),
        }
    }

    pub(crate) fn stage_summary(&self, stage: usize) -> String {
        if self.stages[stage].is_aside {
            return "Listed, but never ranked.".into();
        }
        let modules = self.stages[stage]
            .files
            .iter()
            .filter_map(|file| Some((&self.index.files[*file], self.index.files[*file].units.first()?)));
        let mut documented = modules
            .filter(|(_, module)| !module.summary.is_empty() && !module.summary.to_lowercase().contains("copyright"));
        let is_front = |path: &str| {
            ["__init__.py", "mod.rs", "lib.rs", "index.ts", "doc.go"].iter().any(|name| path.ends_with(name))
        };
        let front = documented.clone().filter(|(file, _)| is_front(&file.path)).min_by_key(|(file, _)| file.path.len());
        let own = front.or(documented.next()).map(|(_, module)| &*module.summary);
        let leader = || {
            self.leading_units(stage)
                .into_iter()
                .take(3)
                .map(|id| self.unit_summary(id))
                .find(|summary| !summary.is_empty())
        };
        let given = self.stages[stage].summary.as_deref().or(self.answer(&self.stage_key(stage, "summary")));
        given.or(own).or_else(leader).unwrap_or_default().to_owned()
    }

    pub(crate) fn system_summary(&self) -> &str {
        self.answer(&self.system_key()).unwrap_or_default()
    }

    fn system_key(&self) -> String {
        format!(
            "system {:016x}",
            self.stages.iter().map(|stage| hash(stage.name.as_bytes())).fold(0, u64::wrapping_add)
        )
    }

    pub(crate) fn source_of(&self, id: Id) -> String {
        let (first, last) = self.unit(id).lines;
        let bytes = with_line_feeds(std::fs::read(self.root.join(&self.file(id).path)).unwrap_or_default());
        String::from_utf8_lossy(&bytes)
            .lines()
            .skip(first as usize - 1)
            .take((last - first + 1) as usize)
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn own_stages(&self) -> impl Iterator<Item = usize> {
        (0..self.stages.len()).filter(|stage| !self.stages[*stage].is_aside)
    }

    /// The stages that have only a folder's name.
    pub(crate) fn derived_stages(&self) -> impl Iterator<Item = usize> {
        self.own_stages().filter(|stage| !self.stages[*stage].is_given)
    }

    /// What has no prose yet, the most useful first: the stages, the system, then undocumented functions.
    pub fn questions(&self) -> impl Iterator<Item = Question> {
        let about_stage = move |stage: usize| {
            let line = |id: Id| format!("- {} {}\n", self.label(id), self.unit_summary(id));
            let files: Vec<&str> =
                self.stages[stage].files.iter().take(8).map(|file| self.index.files[*file].path.as_str()).collect();
            let facts = format!(
                "One part of a program has the files {}.\n{}\n",
                files.join(", "),
                self.leading_units(stage).into_iter().take(10).map(line).collect::<String>()
            );
            [
                (
                    "name",
                    "Give a title of two to four words for what this part does at run time. Write only the title.",
                ),
                ("summary", "Say in one sentence what this part does at run time."),
            ]
            .map(|(part, ask)| Question::new(format!("{facts}{ask}"), self.stage_key(stage, part), SENTENCE_TOKENS))
        };
        let system = std::iter::once_with(move || {
            let parts: String = self
                .own_stages()
                .map(|stage| format!("- {}: {}\n", self.stages[stage].name, self.stage_summary(stage)))
                .collect();
            let prompt = format!("A program has these parts:\n{parts}\nSay in one sentence what the program does.");
            Question::new(prompt, self.system_key(), SENTENCE_TOKENS)
        });
        let mut units: Vec<Id> = self.own_stages().flat_map(|stage| self.leading_units(stage)).collect();
        units.retain(|id| {
            self.unit(*id).kind == Kind::Function
                && self.unit_summary(*id).is_empty()
                && self.unit(*id).lines.1 - self.unit(*id).lines.0 >= MIN_DESCRIBED_LINES
        });
        units.sort_by_key(|id| {
            std::cmp::Reverse(self.graph.callers[*id as usize].len() + self.graph.callees[*id as usize].len())
        });
        let about_unit = move |id: Id| {
            let source = self.source_of(id);
            let shown = &source[..source.floor_char_boundary(SHOWN_SOURCE_BYTES)];
            let prompt = format!("```\n{shown}\n```\nSay in one short sentence what this does.");
            Question::new(prompt, self.unit_key(id), SENTENCE_TOKENS)
        };
        self.derived_stages()
            .flat_map(about_stage)
            .chain(system)
            .chain(units.into_iter().map(about_unit))
            .filter(|question| !self.prose.answers.contains_key(&question.key))
    }

    /// Keeps a model's answer, unless it names a file or a symbol that the tree does not have, and says whether it
    /// did. Either way the question is not asked again.
    pub fn take_answer(&mut self, question: &Question, answer: &str) -> Result<bool, Error> {
        let is_kept = self.take_grouping(question, answer).unwrap_or_else(|| {
            let mut kept = self.sentence(question, &without_preamble(answer));
            if question.key.starts_with("stage name") {
                kept = kept.map(|name| name.trim_end_matches('.').to_owned());
                kept = kept.filter(|name| name.split_whitespace().count() <= MAX_NAME_WORDS);
            }
            self.prose.answers.insert(question.key.clone(), kept.clone().unwrap_or_default());
            kept.is_some()
        });
        self.save_prose().map(|()| is_kept)
    }

    /// Drops all that models have said, so that another can be asked.
    pub fn forget_answers(&mut self) -> Result<(), Error> {
        self.prose.answers.clear();
        self.group();
        self.save_prose()
    }

    fn save_prose(&self) -> Result<(), Error> {
        let Some(path) = self.folder.as_ref().map(|folder| folder.join(PROSE_FILE)) else { return Ok(()) };
        write_whole(&path, &serde_json::to_vec_pretty(&self.prose).unwrap_or_default())
            .map_err(|error| Error::at(&path, error))
    }

    /// An answer's first sentence, if all the code that it names exists.
    pub(crate) fn sentence(&self, question: &Question, answer: &str) -> Option<String> {
        let line = answer.lines().map(str::trim).find(|line| !line.is_empty()).unwrap_or_default();
        let sentence =
            line.split_inclusive(". ").next().unwrap_or_default().trim().trim_matches(['"', '*', '#']).trim();
        let is_real = |word: &str| {
            let word = word.trim_matches(|letter: char| !letter.is_alphanumeric() && letter != '_');
            let is_code = word.contains(['_', '/', ':'])
                || crate::Language::of(word).is_some()
                || (word.contains('.') && word.len() > 5);
            !is_code || question.prompt.contains(word) || self.graph.by_name.contains_key(&exact(word))
        };
        let is_sound = (1..=300).contains(&sentence.len()) && sentence.split_whitespace().all(is_real);
        is_sound.then(|| sentence.replace(char::is_control, " "))
    }
}
