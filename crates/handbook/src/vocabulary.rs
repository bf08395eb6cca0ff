//! What harnesses do, in their users' words and in their code's. The words themselves are in `vocabulary.toml`.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::stages::Step;
use crate::words::{Term, Terms, is_filler, joined_term, parts, term, words};

pub(crate) const VOCABULARY_TEXT: &str = include_str!("vocabulary.toml");

/// The file as it is written.
pub(crate) static VOCABULARY_FILE: LazyLock<VocabularyFile> =
    LazyLock::new(|| toml::from_str(VOCABULARY_TEXT).expect("vocabulary.toml is valid"));

/// The file as terms.
pub(crate) static VOCABULARY: LazyLock<Vocabulary> = LazyLock::new(|| Vocabulary {
    bystanders: Terms::of(&VOCABULARY_FILE.bystanders),
    side_verbs: Terms::of(&VOCABULARY_FILE.side_verbs),
    lead_ins: Terms::of(&VOCABULARY_FILE.lead_ins),
    retries: Terms::of(&VOCABULARY_FILE.retries),
    rounds: Terms::of(&VOCABULARY_FILE.rounds),
    steps: VOCABULARY_FILE.step.iter().map(StepWords::new).collect(),
    behaviours: VOCABULARY_FILE
        .behaviour
        .iter()
        .map(Behaviour::new)
        .collect(),
});

#[derive(Deserialize)]
pub(crate) struct VocabularyFile {
    pub filler: String,
    pub trials: String,
    pub spelling: Spelling,
    bystanders: String,
    side_verbs: String,
    lead_ins: String,
    retries: String,
    rounds: String,
    step: Vec<StepEntry>,
    behaviour: Vec<BehaviourEntry>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Spelling {
    pub endings: Vec<(String, String)>,
    pub words: HashMap<String, String>,
}

#[derive(Deserialize)]
struct StepEntry {
    name: String,
    names: String,
    verbs: String,
    places: String,
    signs: String,
    proofs: String,
    #[serde(default)]
    variants: String,
    #[serde(default)]
    verb_first: bool,
}

#[derive(Deserialize)]
struct BehaviourEntry {
    name: String,
    step: Option<String>,
    says: String,
    code: String,
}

pub(crate) struct Vocabulary {
    pub bystanders: Terms,
    pub side_verbs: Terms,
    pub lead_ins: Terms,
    pub retries: Terms,
    pub rounds: Terms,
    /// In the order of `Step`.
    pub steps: Vec<StepWords>,
    pub behaviours: Vec<Behaviour>,
}

/// Words that must all be in a name, each with its alternatives.
pub(crate) struct Pattern(Vec<Terms>);

impl Pattern {
    fn list(text: &str) -> Vec<Self> {
        text.split(',')
            .map(|pattern| Self(pattern.split_whitespace().map(Terms::of).collect()))
            .collect()
    }

    pub fn has(&self, word: Term) -> bool {
        self.0.iter().any(|choices| choices.has(word))
    }

    pub fn starts_with(&self, word: Term) -> bool {
        self.0.first().is_some_and(|choices| choices.has(word))
    }

    /// How many of the name's words it accounts for, if it matches.
    pub fn matched_words(&self, name: &[Term]) -> Option<usize> {
        self.0
            .iter()
            .all(|choices| name.iter().any(|word| choices.has(*word)))
            .then_some(self.0.len())
    }
}

pub(crate) struct StepWords {
    pub name: &'static str,
    pub names: Vec<Pattern>,
    pub verbs: Vec<Pattern>,
    pub places: Terms,
    pub signs: Terms,
    pub proofs: Terms,
    pub variants: Terms,
    pub verb_first: bool,
}

impl StepWords {
    fn new(entry: &'static StepEntry) -> Self {
        Self {
            name: &entry.name,
            names: Pattern::list(&entry.names),
            verbs: Pattern::list(&entry.verbs),
            places: Terms::of(&entry.places),
            signs: code_terms(&entry.signs),
            proofs: code_terms(&entry.proofs),
            variants: Terms::of(&entry.variants),
            verb_first: entry.verb_first,
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Behaviour {
    pub name: &'static str,
    pub step: Option<Step>,
    /// Each phrase's terms in order.
    says: Vec<Vec<Term>>,
    pub code: Terms,
}

impl Behaviour {
    fn new(entry: &'static BehaviourEntry) -> Self {
        let step_named = |name: &String| {
            let place = VOCABULARY_FILE
                .step
                .iter()
                .position(|step| step.name == *name);
            Step::ALL[place.expect("a behaviour names one of the steps")]
        };
        Self {
            name: &entry.name,
            step: entry.step.as_ref().map(step_named),
            says: entry
                .says
                .split(',')
                .map(|phrase| words(phrase).map(term).collect())
                .collect(),
            code: code_terms(&entry.code),
        }
    }

    /// Whether a request says one of its phrases, with or without the small words between.
    pub fn is_said_in(&self, request: &Phrasing) -> bool {
        let holds = |terms: &[Term], phrase: &[Term]| {
            terms.windows(phrase.len()).any(|window| window == phrase)
        };
        self.says
            .iter()
            .any(|phrase| holds(&request.all, phrase) || holds(&request.telling, phrase))
    }
}

/// A request's terms in order.
pub(crate) struct Phrasing {
    all: Vec<Term>,
    /// Without filler words.
    telling: Vec<Term>,
}

impl Phrasing {
    pub fn new(request: &str) -> Self {
        let parts: Vec<String> = words(request).flat_map(parts).collect();
        Self {
            all: parts.iter().map(|part| term(part)).collect(),
            telling: parts
                .iter()
                .filter(|part| !is_filler(part))
                .map(|part| term(part))
                .collect(),
        }
    }
}

/// The terms of a list such as "retry, max retries", where the second stands for `max_retries`.
fn code_terms(list: &str) -> Terms {
    list.split(',')
        .map(|name| joined_term(&words(name).flat_map(parts).collect::<Vec<_>>()))
        .collect()
}
