//! How much a function's own words say that it performs each step of a request.

use super::Step;
use crate::facts::{Kind, Unit};
use crate::vocabulary::{Pattern, VOCABULARY};
use crate::words::{Term, Terms, is_filler, parts, term, words};

/// A function with this many terms is long enough to do real work.
const WORKING_LENGTH: f32 = 150.0;
/// A body with this many of a step's signs has all that it can gain from them.
const ENOUGH_SIGNS: f32 = 5.0;

/// How many words of its documentation say what a function does, and what they count for beside a name.
const OPENING_WORDS: usize = 4;
const DOCUMENTED: f32 = 0.6;
/// What is left of the evidence of a special case.
const VARIANT: f32 = 0.65;
/// The least that is left of the evidence of a short function which is named for the prompt.
const PROMPT_GETTER: f32 = 0.7;

/// For each step, in hundredths.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Evidence {
    whole: [u8; Step::ALL.len()],
    body: [u8; Step::ALL.len()],
    is_proven: [bool; Step::ALL.len()],
    standing: u8,
}

impl Evidence {
    /// By its name, its place and its body, from 0 to 1.
    pub fn of(self, step: Step) -> f32 {
        f32::from(self.whole[step as usize]) / 100.0
    }

    /// Whether it holds a name that little but this step's code holds.
    pub fn is_proven(self, step: Step) -> bool {
        self.is_proven[step as usize]
    }

    /// 1, or less for a function that only watches or imitates the work.
    pub fn standing(self) -> f32 {
        f32::from(self.standing) / 100.0
    }

    /// By its body alone, from 0 to 1. A function may do a step in passing, under any name.
    pub fn in_body(self, step: Step) -> f32 {
        f32::from(self.body[step as usize]) / 100.0
    }
}

pub(crate) fn weigh(unit: &Unit, path: &Terms) -> Evidence {
    if unit.kind != Kind::Function {
        return Evidence::default();
    }
    let name: Vec<Term> = parts(unit.own_name())
        .iter()
        .map(|part| term(part))
        .collect();
    let owner = Terms::of(unit.owner().unwrap_or_default());
    let telling = words(&unit.summary)
        .flat_map(parts)
        .filter(|word| !is_filler(word));
    let opening: Vec<Term> = telling
        .take(OPENING_WORDS)
        .map(|word| term(&word))
        .collect();
    // `eval_tool_calls` is no evaluation.
    let says_a_step = VOCABULARY
        .steps
        .iter()
        .any(|words| fit(&words.names, &name, true) == 1.0);
    let is_bystander = |word: &Term| owner.has(*word) || (name.contains(word) && !says_a_step);
    let standing = if unit.is_tool || VOCABULARY.bystanders.iter().any(is_bystander) {
        0.5
    } else if VOCABULARY.bystanders.iter().any(|word| path.has(*word)) {
        0.7
    } else {
        1.0
    };
    let weight = standing * (0.4 + 0.6 * (unit.length as f32 / WORKING_LENGTH).min(1.0).sqrt());
    let mut evidence = Evidence {
        standing: (100.0 * standing) as u8,
        ..Evidence::default()
    };
    for (step, words) in VOCABULARY.steps.iter().enumerate() {
        let place = if words.places.iter().any(|word| owner.has(*word)) {
            1.0
        } else if words.places.iter().any(|word| path.has(*word)) {
            0.8
        } else {
            0.0
        };
        let signs = (words
            .signs
            .iter()
            .filter(|sign| unit.terms.has(**sign))
            .count() as f32
            / ENOUGH_SIGNS)
            .min(1.0);
        let fit = |patterns: &[Pattern], name: &[Term]| fit(patterns, name, words.verb_first);
        let named = fit(&words.names, &name).max(fit(&words.verbs, &name) * (0.25 + 0.55 * place));
        // Documentation makes up for part of what a name leaves unsaid.
        let said = named + (1.0 - named) * DOCUMENTED * fit(&words.names, &opening);
        let is_variant = words
            .variants
            .iter()
            .any(|word| owner.has(*word) || name.contains(word))
            || (step == Step::ToolExecution as usize && is_one_tool(unit));
        let said = if is_variant { VARIANT * said } else { said };
        let has_proof = words.proofs.iter().any(|proof| unit.terms.has(*proof));
        let body = 0.6 * signs + 0.4 * f32::from(has_proof);
        // A prompt's text often lies elsewhere, and its function is then a line long.
        let is_prompt = step == Step::Prompt as usize && named == 1.0;
        let named_weight = if is_prompt {
            weight.max(PROMPT_GETTER * standing)
        } else {
            weight
        };
        evidence.is_proven[step] = has_proof;
        evidence.whole[step] =
            (100.0 * named_weight * said * (0.4 + 0.5 * body + 0.1 * place)) as u8;
        evidence.body[step] = (100.0 * weight * body * body) as u8;
    }
    evidence
}

/// A method of `ReadFileTool` runs one tool. Those of `Tool` and `BaseTool` run them all.
fn is_one_tool(unit: &Unit) -> bool {
    let owner = parts(unit.owner().unwrap_or_default());
    match owner.as_slice() {
        [first, .., last] => {
            last == "tool" && !["base", "abstract", "function"].contains(&first.as_str())
        }
        _ => false,
    }
}

/// 1 if a pattern is the whole name. Each other word makes it likelier that the function is about something else,
/// and another verb most of all: `format_tool_call` calls no tool.
fn fit(patterns: &[Pattern], name: &[Term], verb_first: bool) -> f32 {
    let Some(first) = name.first() else {
        return 0.0;
    };
    let verb = name
        .iter()
        .find(|word| !VOCABULARY.lead_ins.has(**word))
        .unwrap_or(first);
    let fit = |pattern: &Pattern| {
        let others = name.len().saturating_sub(pattern.matched_words(name)?);
        let has_other_verb = if verb_first {
            !pattern.starts_with(*first) && !pattern.starts_with(*verb)
        } else {
            VOCABULARY.side_verbs.has(*first) && !pattern.has(*first)
        };
        Some(0.82_f32.powi(others as i32) * if has_other_verb { 0.5 } else { 1.0 })
    };
    patterns.iter().filter_map(fit).fold(0.0, f32::max)
}
