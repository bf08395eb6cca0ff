//! Tells a call that is made from one that is quoted, proposed or shown, by the prose around it.
//!
//! Layout counts in any language; the phrases are English. In doubt it is text, because a missed
//! call costs a retry and a wrong one may do damage.

use super::Block;
use super::opening::Form;
use crate::fault::Fault;
use crate::residue;

/// Bytes of prose on each side that are read.
const REACH: usize = 400;

/// Anywhere in the sentence before a call: it is an example, or waits on a condition.
const FRAMING: &[&str] = &[
    "for example",
    "for instance",
    "e g",
    "as an example",
    "hypothetical",
    "hypothetically",
    "if you confirm",
    "if you approve",
    "if you agree",
    "once you",
    "please confirm",
    "your approval",
    "your permission",
];
/// In the clause before a call: it is on show, even if the model says that it is acting.
const SHOWING: &[&str] = &[
    "example call",
    "sample call",
    "an example of a call",
    "look like",
    "looks like",
    "looked like",
    "show you how",
    "show you what",
    "explain",
    "demonstrate",
    "illustrate",
    "illustration",
    "fixture",
    "i would send",
    "i would call",
    "i would run",
    "would be",
    "ignoring",
    "not run",
    "not call",
    "not send",
    "not execute",
    "not be",
    "won't",
    "will not",
    "refuse",
    "never",
    "not going to",
    "injection",
    "injected",
];
/// Before a call: it is on show, unless the model also says that it is acting.
const DESCRIBING: &[&str] = &[
    "example",
    "examples",
    "sample",
    "format",
    "formatted",
    "syntax",
    "template",
    "such as",
    "like",
    "would",
    "could",
    "might",
    "maybe",
    "perhaps",
    "you can",
    "you should",
    "you may",
    "you need",
    "you write",
    "yourself",
    "said",
    "says",
    "wrote",
    "contained",
    "contains",
    "reads",
    "quoted",
    "asked",
    "asks",
    "told",
    "tells",
    "earlier",
    "previous",
    "previously",
    "was",
    "were",
    "called",
    "sent",
    "ran",
    "emitted",
    "emits",
    "log",
    "logs",
    "documentation",
    "docs",
    "usage",
    "do not",
    "don't",
    "cannot",
    "can't",
    "if",
    "payload",
    "proposed",
    "draft",
    "shows",
    "found",
];
/// In a finished sentence, only these still point at the call.
const POINTING: &[&str] = &[
    "here is an example",
    "here's an example",
    "is an example",
    "is the format",
    "is the syntax",
    "i would send",
    "do not run",
    "will not run",
    "won't run",
];
const ACTING: &[&str] = &[
    "let me",
    "let's",
    "i'll",
    "i will",
    "i need",
    "i should",
    "i must",
    "i'm going",
    "i am going",
    "i'd like",
    "i would like",
    "we need",
    "we'll",
    "now",
    "calling",
    "checking",
    "running",
    "searching",
    "fetching",
    "looking",
    "reading",
    "retrying",
    "using",
    "one moment",
    "action",
    "tool call",
    "function call",
];
/// After a call: the model expects its result.
const AWAITING: &[&str] = &[
    "wait",
    "waiting",
    "once",
    "moment",
    "results",
    "result",
    "this will",
    "this should",
];
/// At the start of what follows a call: the model gives its reasons.
const EXPLAINING: &[&str] = &[
    "explanation",
    "note",
    "reasoning",
    "this will",
    "this call",
    "this function",
    "these calls",
    "the function",
    "the above",
    "in this",
    "here i",
    "i used",
    "i have used",
    "i am using",
    "i'm using",
];
/// In those reasons: the call is for the reader to make.
const INSTRUCTING: &[&str] = &[
    "you can",
    "you could",
    "you would",
    "you should",
    "example",
    "replace",
    "yourself",
];
/// After a call: the model takes it back, or waits for leave.
const RETRACTING: &[&str] = &[
    "shall i",
    "should i",
    "please confirm",
    "want me to proceed",
    "like me to proceed",
    "is that ok",
    "an example",
    "illustration",
    "won't",
    "will not",
    "not going to",
    "never mind",
    "scratch that",
    "ignore that",
    "ignored",
    "ignoring",
    "not needed",
    "no need",
    "don't need",
    "do not need",
    "but no",
    "wait no",
    "actually no",
    "on second thought",
    "i did not",
    "i didn't",
    "not run",
    "haven't run",
    "not sent",
    "haven't sent",
    "not execute",
    "not executed",
    "injection",
    "is how",
    "the format",
    "the syntax",
    "would send",
    "would call",
];

/// Keeps the blocks that the model means to have run.
pub fn made_calls(source: &str, blocks: Vec<Block>) -> Vec<Block> {
    let starts: Vec<usize> = blocks
        .iter()
        .map(|block| block.start)
        .chain([source.len()])
        .collect();
    let mut made = Vec::new();
    let mut prose_start = 0;
    let mut last_verdict = None;
    for (block, &next_start) in blocks.into_iter().zip(&starts[1..]) {
        let before = own_prose(&source[prose_start..block.start]);
        let after = &residue::strip(&source[block.end..next_start]);
        let is_made = match last_verdict {
            Some(verdict) if before.trim().is_empty() => verdict && !is_retracted(&block, after),
            // What follows an example is another one, unless the model says otherwise.
            Some(false) if !has(&last_sentence(before), ACTING) => false,
            _ => is_made(&block, before, after, next_start == source.len()),
        };
        prose_start = block.end;
        last_verdict = Some(is_made);
        if is_made {
            made.push(block);
        }
    }
    made
}

fn is_made(block: &Block, before: &str, after: &str, is_last: bool) -> bool {
    let lead = before.trim_end();
    let sentence = last_sentence(before);
    let is_finished = lead.is_empty()
        || lead.ends_with(['.', '!', '?', '。', '！', '…']) && !lead.ends_with("e.g.");
    let is_acting = has(&sentence, ACTING);
    let is_shown = if is_finished {
        has(&sentence, POINTING)
    } else {
        has(&sentence, FRAMING)
            || has(acting_clause(&sentence), SHOWING)
            || !is_acting && has(&sentence, DESCRIBING)
    };
    let line_before = before.rsplit('\n').next().unwrap_or_default();
    let starts_line = line_before.trim().is_empty();
    let is_quoted = line_before.ends_with(['"', '\'', '“', '‘', '«', '`', '(']);
    let is_indented_code =
        starts_line && line_before.starts_with("    ") && lead.ends_with(':') && !is_acting;
    let is_list_item = !is_acting
        && line_before
            .trim()
            .strip_suffix('.')
            .is_some_and(|number| number.parse::<u8>().is_ok());
    if is_shown || is_quoted || is_indented_code || is_list_item || is_retracted(block, after) {
        return false;
    }
    let is_mid_sentence = !starts_line && !is_finished && !lead.ends_with([':', '：']);
    let line_after = after.lines().next().unwrap_or_default().trim();
    match (&block.calls, block.opening.is_marked) {
        (Ok(_), true) => {
            let runs_on = line_after.starts_with(|c: char| c.is_lowercase() || c == ',');
            // A model that makes a call stops to wait for it, so prose on both sides is about it.
            let carries_on = !line_after.is_empty() && is_mid_sentence
                || is_last && !lead.is_empty() && !is_awaiting(after);
            !runs_on && (is_acting || !carries_on)
        }
        (Err(fault), true) => {
            !is_mid_sentence || is_acting || *fault == Fault::CutOff && after.contains(['{', '<'])
        }
        (Ok(_), false) if is_only_tags(after) => {
            let is_presented = has(&sentence, DESCRIBING)
                || has(&sentence, &["here is", "here's", "following", "below"]);
            !is_mid_sentence && (is_acting || is_finished && !is_presented)
        }
        (Ok(_), false) if lead.is_empty() => line_after.is_empty() && explains_call(block, after),
        (Ok(_), false) => is_acting && starts_line && line_after.is_empty() && !after.contains('?'),
        (Err(Fault::Malformed(_)), false) => {
            lead.is_empty() && (block.opening.format == "json" || after.trim_end().ends_with(")]"))
        }
        (Err(_), false) => lead.is_empty() || is_acting && !is_mid_sentence,
    }
}

/// Whether what follows a reply's opening call says why the model made it.
fn explains_call(block: &Block, after: &str) -> bool {
    let explanation = words(&after[..after.floor_char_boundary(REACH)]);
    // A fence is also how an answer shows a call, so there it takes the very word.
    let openings = if block.opening.form == Form::Fenced {
        &EXPLAINING[..1]
    } else {
        EXPLAINING
    };
    openings
        .iter()
        .any(|opening| explanation.starts_with(&format!(" {opening} ")))
        && !has(&explanation, INSTRUCTING)
        && !after.contains('?')
}

fn is_retracted(block: &Block, after: &str) -> bool {
    block.calls.is_ok()
        && has(
            &words(&after[..after.floor_char_boundary(REACH)]),
            RETRACTING,
        )
}

/// The end of the prose, without a finished thought or message before it.
fn own_prose(before: &str) -> &str {
    let before = residue::before_header(
        &before[before.ceil_char_boundary(before.len().saturating_sub(REACH))..],
    );
    let boundaries = [
        "think>",
        "thinking>",
        "THINK]",
        "|>",
        "<answer>",
        "\u{feff}",
    ];
    let start = boundaries
        .iter()
        .filter_map(|mark| Some(before.rfind(mark)? + mark.len()))
        .max();
    &before[start.unwrap_or(0)..]
}

fn is_awaiting(after: &str) -> bool {
    let words = words(&after[..after.floor_char_boundary(REACH)]);
    is_only_tags(after) || has(&words, AWAITING) || has(&words, &["i'll", "i will"])
}

/// True for nothing, and for the likes of `</answer>`.
fn is_only_tags(text: &str) -> bool {
    text.split_whitespace()
        .all(|word| word.starts_with('<') && word.ends_with('>'))
}

/// The sentence from where it last turns to acting: "I won't guess, so | let me check".
fn acting_clause(sentence: &str) -> &str {
    let turns = [" let me ", " let's ", " i'll ", " i will ", " i need "];
    &sentence[turns
        .iter()
        .filter_map(|turn| sentence.rfind(turn))
        .max()
        .unwrap_or(0)..]
}

fn last_sentence(before: &str) -> String {
    let lead = before.trim_end().replace("e.g.", "e g");
    let start = ["\n", ". ", "! ", "? "]
        .iter()
        .filter_map(|mark| lead.rfind(mark))
        .max();
    words(&lead[start.unwrap_or(0)..])
}

/// Lower-case words with a space on each side, so that phrases match whole words only.
fn words(text: &str) -> String {
    let lowered = text.to_lowercase().replace('’', "'");
    let words: Vec<&str> = lowered
        .split(|c: char| !c.is_alphanumeric() && c != '\'' && c != '_')
        .filter(|word| !word.is_empty())
        .collect();
    format!(" {} ", words.join(" "))
}

fn has(words: &str, phrases: &[&str]) -> bool {
    phrases
        .iter()
        .any(|phrase| words.contains(&format!(" {phrase} ")))
}
