//! Errors by which a server says that a request does not fit in the context, and the figures that they give.

use std::sync::LazyLock;

use regex::Regex;

use super::ApiError;

/// Phrases that say it by themselves.
const SIGNS: [&str; 22] = [
    "context_length_exceeded",
    "context_window_exceeded",
    "exceed_context_size",
    "maximum context length",
    "maximum model length",
    "maximum prompt length",
    "context length is only",
    "context length of only",
    "context overflow",
    "cannot truncate prompt",
    "tokens to keep from the initial prompt",
    "reduce the length of the messages",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input too long",
    "range of input length",
    "inputs tokens + max_new_tokens must be",
    "inputs must have less than",
    "exceeds the maximum number of tokens",
    "max_tokens must be at least 1, got -",
    "tokens_limit_reached",
];
/// Other servers name one of these, and say that it was passed.
const LIMITS: [&str; 23] = [
    "context length",
    "context_length",
    "context window",
    "context size",
    "context limit",
    "max context",
    "maximum context",
    "n_ctx",
    "max_model_len",
    "max_seq_len",
    "max_num_tokens",
    "sequence length",
    "token limit",
    "input length",
    "input token",
    "prompt length",
    "prompt token",
    "token count",
    "number of tokens",
    "total tokens",
    "many tokens",
    "tokens in request",
    "prompt exceeds",
];
const PASSED: [&str; 11] = [
    "exceed",
    "too long",
    "too large",
    "too big",
    "too many",
    "longer than",
    "larger than",
    "greater than",
    "not fit",
    "overflow",
    ">=",
];
/// Limits on a rate are counted in tokens too, and a shorter conversation is no cure for them.
const RATES: [&str; 7] = [
    "rate limit",
    "rate_limit",
    "per minute",
    "per day",
    "quota",
    "please wait",
    "throttl",
];

pub(super) fn is_reported(error: &ApiError) -> bool {
    error.says(&SIGNS) || (error.says(&LIMITS) && error.says(&PASSED) && !error.says(&RATES))
}

/// What an error tells of sizes, in tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizes {
    pub window: Option<u64>,
    pub prompt: Option<u64>,
    /// The prompt and the cap on the reply together.
    pub requested: Option<u64>,
}

/// Each pattern's `#` is the number. The first that matches counts.
fn patterns(sources: &[&str]) -> Vec<Regex> {
    let compile = |source: &&str| {
        Regex::new(&source.replace('#', "([0-9]+(?:,[0-9]{3})*)")).expect("a valid pattern")
    };
    sources.iter().map(compile).collect()
}

static WINDOW: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    patterns(&[
        r"[0-9] \+ [0-9]+ > #",
        r"# maximum",
        r"(?:context (?:length|window|size|limit)|n_ctx|max_model_len|max_seq_len|model length)[^0-9.]{0,14}#",
        r"(?:maximum prompt length is|tokens allowed|must be <=|less than|token limit:?|limit is|limit of) \(?#",
    ])
});
static PROMPT: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    patterns(&[
        r"# \+ [0-9]+ >",
        r"(?:n_prompt_tokens|n_keep:?|resulted in|contains|too long:|input|request|token count(?: of)?) \(?#",
        r"(?:has|passed|given:|and|\(|:) ?# (?:input tokens|inputs tokens|in the messages|in your prompt|tokens from the input)",
    ])
});
static REQUESTED: LazyLock<Vec<Regex>> =
    LazyLock::new(|| patterns(&["requested (?:about |a total of )?# tokens"]));

impl ApiError {
    pub fn sizes(&self) -> Sizes {
        let find = |patterns: &[Regex]| {
            patterns.iter().find_map(|pattern| {
                pattern.captures(&self.words)?[1]
                    .replace(',', "")
                    .parse()
                    .ok()
            })
        };
        Sizes {
            window: find(&WINDOW),
            prompt: find(&PROMPT),
            requested: find(&REQUESTED),
        }
    }
}
