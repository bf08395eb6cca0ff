//! Asking a model for prose. It writes words, and never a locator.

use crate::facts::Kind;
use crate::graph::Id;
use crate::prose::{group_key, unit_key};
use crate::stages::Origin;
use crate::words::exact;
use crate::{Error, Handbook};

/// Format 1 has a hash after it, which is ignored.
pub(crate) const SYSTEM_KEY: &str = "system";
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
        Self {
            prompt,
            answer_tokens,
            key,
        }
    }
}

/// Models start by repeating the question: "This part of the program sends…" becomes "Sends…".
fn without_preamble(answer: &str) -> String {
    fn after<'a>(text: &'a str, openings: &[&str]) -> Option<&'a str> {
        let opens = |opening: &&&str| {
            text.get(..opening.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(opening))
        };
        openings
            .iter()
            .find(opens)
            .map(|opening| &text[opening.len()..])
    }
    let rest = answer.trim_start();
    let rest = after(rest, &["at run time, ", "at runtime, "]).unwrap_or(rest);
    let predicate = after(
        rest,
        &["this part of the program", "this part", "this function"],
    )
    .and_then(|rest| {
        // An aside may stand between the subject and its verb.
        let verb = rest
            .strip_prefix(", which ")
            .and_then(|aside| Some(aside.split_once(", is ")?.1));
        verb.or_else(|| after(rest, &[" is ", " "]).filter(|rest| !rest.starts_with("of ")))
    });
    let mut letters = predicate.unwrap_or_default().chars();
    letters.next().map_or_else(
        || answer.to_owned(),
        |first| first.to_uppercase().chain(letters).collect(),
    )
}

impl Handbook {
    fn own_stages(&self) -> impl Iterator<Item = usize> {
        (0..self.stages.all.len()).filter(|stage| {
            !matches!(
                self.stages.all[*stage].origin,
                Origin::Aside | Origin::Scripts
            )
        })
    }

    /// The stages that neither a user nor a model has named.
    pub(crate) fn derived_stages(&self) -> impl Iterator<Item = usize> {
        self.own_stages()
            .filter(|stage| self.stages.all[*stage].origin != Origin::Given)
    }

    fn stage_questions(&self, stage: usize) -> Vec<Question> {
        let leaders: Vec<Id> = self.leading_units(stage).into_iter().take(10).collect();
        let mut files: Vec<&str> = leaders
            .iter()
            .map(|id| self.file(*id).path.as_str())
            .collect();
        files.extend(
            self.stages.all[stage]
                .files
                .iter()
                .take(8)
                .map(|file| self.index.files[*file].path.as_str()),
        );
        files.sort_unstable();
        files.dedup();
        let units: String = leaders
            .iter()
            .map(|id| format!("- {} {}\n", self.label(*id), self.unit_summary(*id)))
            .collect();
        let question = |part: &str, ask: &str| {
            let prompt = format!(
                "One part of a program has the files {}.\n{units}\n{ask}",
                files.join(", ")
            );
            Question::new(
                prompt,
                group_key(part, self.stage_hash(stage)),
                SENTENCE_TOKENS,
            )
        };
        let mut questions = Vec::new();
        // A step has its name already.
        if self.stages.all[stage].step().is_none() {
            let ask = "Give a title of two to four words for what this part does at run time. Write only the title.";
            questions.push(question("name", ask));
        }
        questions.push(question(
            "summary",
            "Say in one sentence what this part does at run time.",
        ));
        questions
    }

    fn system_question(&self) -> Option<Question> {
        if self.prose.keys_after(SYSTEM_KEY).next().is_some() {
            return None;
        }
        let line = |stage: usize| {
            format!(
                "- {}: {}\n",
                self.stages.all[stage].name,
                self.stage_summary(stage)
            )
        };
        let parts: String = self.own_stages().map(line).collect();
        let prompt = format!(
            "A program has these parts:\n{parts}\nSay in one sentence what the program does."
        );
        Some(Question::new(
            prompt,
            SYSTEM_KEY.to_owned(),
            SENTENCE_TOKENS,
        ))
    }

    fn unit_question(&self, id: Id) -> Question {
        let source = self.source_of(id);
        let shown = &source[..source.floor_char_boundary(SHOWN_SOURCE_BYTES)];
        let prompt = format!("```\n{shown}\n```\nSay in one short sentence what this does.");
        Question::new(prompt, unit_key(self.unit(id)), SENTENCE_TOKENS)
    }

    /// What has no prose yet, the most useful first: the stages, the system, then undocumented functions.
    pub fn questions(&self) -> impl Iterator<Item = Question> {
        let needs_prose = |id: &Id| {
            let unit = self.unit(*id);
            let is_long = unit.lines.count() > MIN_DESCRIBED_LINES;
            unit.kind == Kind::Function
                && is_long
                && unit.summary.is_empty()
                && !self.prose.answers.contains_key(&unit_key(unit))
        };
        let mut units: Vec<Id> = self.code().linked().filter(needs_prose).collect();
        units.sort_by_key(|id| {
            let is_key = self.stages.all[self.stages.unit_homes[*id as usize]]
                .key_units
                .contains(id);
            std::cmp::Reverse((
                is_key,
                self.graph.callers[*id as usize].len() + self.graph.callees[*id as usize].len(),
            ))
        });
        self.derived_stages()
            .flat_map(|stage| self.stage_questions(stage))
            .chain(std::iter::once_with(|| self.system_question()).flatten())
            .chain(units.into_iter().map(|id| self.unit_question(id)))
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
            self.prose
                .answers
                .insert(question.key.clone(), kept.clone().unwrap_or_default());
            kept.is_some()
        });
        self.prose.save(self.folder.as_deref()).map(|()| is_kept)
    }

    /// Drops all that models have said, so that another can be asked.
    pub fn forget_answers(&mut self) -> Result<(), Error> {
        self.prose.answers.clear();
        self.group();
        self.prose.save(self.folder.as_deref())
    }

    /// An answer's first sentence, if all the code that it names exists.
    pub(crate) fn sentence(&self, question: &Question, answer: &str) -> Option<String> {
        let line = answer
            .lines()
            .map(str::trim)
            .find(|line| !line.is_empty())
            .unwrap_or_default();
        let sentence = line
            .split_inclusive(". ")
            .next()
            .unwrap_or_default()
            .trim()
            .trim_matches(['"', '*', '#'])
            .trim();
        let is_real = |word: &str| {
            let word = word.trim_matches(|letter: char| !letter.is_alphanumeric() && letter != '_');
            let is_code = word.contains(['_', '/', ':'])
                || crate::Language::of(word).is_some()
                || (word.contains('.') && word.len() > 5);
            !is_code
                || question.prompt.contains(word)
                || self.graph.by_name.contains_key(&exact(word))
        };
        let is_sound =
            (1..=300).contains(&sentence.len()) && sentence.split_whitespace().all(is_real);
        is_sound.then(|| sentence.replace(char::is_control, " "))
    }
}
