use std::collections::HashSet;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{FAILURE, list_names, result_id, unescaped};
use crate::facts::{Exchange, Facts};
use crate::mechanisms::{Behaviour, Mechanism};
use crate::{Message, Prices, View, names_in, shorten};

/// Token counts are guesses, so the window counts as full well before its end.
const FULL_SHARE: f64 = 0.75;
/// With the window full, a digest lists only this many of the latest calls.
const CALLS_WHEN_FULL: usize = 12;

/// Replaces old turns by a digest: a line for each call, with its result if that is brief or its first failure, and the
/// paths and identifiers that they held. It acts only when the saving repays the lost prefix cache soon, or the window is nearly full.
/// The task, the user's words and the latest turns stay, and the `recall` tool has all the rest.
#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Compact {
    /// How many of the model's latest turns stay, with their results.
    pub keep_turns: usize,
    /// Within how many requests the saving must repay the rewritten cache.
    payback: u32,
    /// The model's context, in tokens. At three quarters of it, the rule acts whatever the cost. By default, what the
    /// server tells.
    window: Option<u64>,
    /// Your prices for `cache_read` and `cache_write` tokens. Only their ratio matters. By default `--prices`, or the
    /// model's listed ones, or on a local server the time that they take.
    prices: Option<Prices>,
    /// The most bytes of a call that its line shows.
    call_bytes: usize,
    /// The most bytes of a result that its call's line shows.
    result_bytes: usize,
    /// The most bytes of names in one digest.
    names: usize,
    /// Have the helper model (`--helper-model`) write a summary, in place of the calls' lines.
    pub summarize: bool,
}

impl Default for Compact {
    fn default() -> Self {
        Self {
            keep_turns: 4,
            payback: 8,
            window: None,
            prices: None,
            call_bytes: 70,
            result_bytes: 100,
            names: 12_000,
            summarize: false,
        }
    }
}

impl Mechanism for Compact {
    const NAME: &str = "compact";
    const EXAMPLE: &str = "window = 32000\nprices = { cache_read = 0.3, cache_write = 3.75 }";

    fn build(self) -> Result<Behaviour, String> {
        if self.prices.is_some_and(|prices| {
            !(prices.cache_read > 0.0 && prices.cache_write >= prices.cache_read)
        }) {
            return Err("`cache_read` must be above 0, and `cache_write` at least as much".into());
        }
        Ok(Behaviour::Compaction(self))
    }
}

/// In tokens: what each later request saves, and what the cache must take in again.
#[derive(Clone, Copy)]
pub(crate) struct Sizes {
    pub saved: u64,
    pub rewritten: u64,
}

/// What is known of the model's context, and of what it costs.
#[derive(Clone, Copy)]
pub(crate) struct ContextTerms {
    pub window: Option<u64>,
    pub prices: Option<Prices>,
}

impl Compact {
    /// The rule's own settings go before what the driver has found out.
    pub fn terms(&self, found: ContextTerms) -> ContextTerms {
        ContextTerms {
            window: self.window.or(found.window),
            prices: self.prices.or(found.prices),
        }
    }

    pub fn pays(&self, sizes: Sizes, terms: ContextTerms, facts: &Facts) -> bool {
        // A run that is still short is likely to end soon.
        let horizon = self
            .payback
            .min(facts.steps / 2)
            .min(facts.steps_left().unwrap_or(u32::MAX));
        let Prices {
            cache_read,
            cache_write,
            ..
        } = terms.prices.unwrap_or_default();
        sizes.saved as f64 * cache_read * f64::from(horizon)
            >= sizes.rewritten as f64 * (cache_write - cache_read)
    }
}

impl ContextTerms {
    /// The tokens that are still free, once the window is nearly full.
    pub fn last_room(&self, view: &View) -> Option<u64> {
        let window = self.window?;
        let tokens = view.estimate_preamble_tokens()
            + view
                .messages
                .iter()
                .map(Message::estimate_tokens)
                .sum::<u64>();
        (tokens as f64 >= FULL_SHARE * window as f64).then(|| window.saturating_sub(tokens))
    }
}

/// The names that are in sight while a digest is written.
pub(crate) struct KnownNames {
    pub settled: Arc<HashSet<String>>,
    pub later: HashSet<String>,
}

impl KnownNames {
    pub fn contains(&self, name: &str) -> bool {
        self.settled.contains(name) || self.later.contains(name)
    }

    pub fn extend(&mut self, names: impl IntoIterator<Item = String>) {
        self.later.extend(names);
    }
}

/// Turns as the `recall` tool gives them.
pub(crate) fn render(messages: &[Message]) -> String {
    let role = |message: &Message| match message {
        Message::User { .. } => "user",
        Message::Assistant(_) => "assistant",
        Message::Tool { .. } => "result",
    };
    messages
        .iter()
        .map(|message| format!("{}: {}\n", role(message), message.to_text()))
        .collect()
}

/// What stands in for `old`. `known` holds the names that are in sight, and gains those that this lists.
/// `full_window` is the size of the window, if that is nearly full.
pub(crate) fn digest(
    compact: &Compact,
    id: &str,
    old: &[Message],
    facts: &Facts,
    known: &mut KnownNames,
    summarize: bool,
    full_window: Option<u64>,
) -> String {
    let is_full = full_window.is_some();
    let question = || {
        let whole = render(old);
        format!(
            "<steps>\n{whole}</steps>\n\nSummarise these steps of an agent in under 200 words: what it learned, what it changed, and what failed. Keep exact names and values."
        )
    };
    let summary = if summarize {
        facts.advice.ask(question())
    } else {
        None
    };
    let body = summary.map_or_else(
        || call_lines(compact, old, facts, is_full),
        |summary| format!("{}\n", summary.trim()),
    );
    known.extend(names_in(&body).map(str::to_owned));

    let room = full_window.map_or(compact.names, |window| {
        compact.names.min(window as usize / 4)
    });
    let texts: Vec<String> = old
        .iter()
        .map(|message| unescaped(&message.to_text()).into_owned())
        .collect();
    let names = list_names(fairly_ordered_names(&texts, known).into_iter(), room);
    known.extend(names.split(' ').map(str::to_owned));
    let names = if names.is_empty() {
        names
    } else {
        format!("Names seen:{names}")
    };
    format!(
        "Those steps are shortened here. Recall a result by its id, or all of them as {id}.\n{body}{names}"
    )
}

/// Each text's first new name, the newest text first, then each one's second, and so on. So when room is short, a
/// bulky result cannot crowd out the one name of a brief one.
fn fairly_ordered_names<'t>(texts: &'t [String], known: &KnownNames) -> Vec<&'t str> {
    let mut listed = HashSet::new();
    let mut ranked = Vec::new();
    for text in texts.iter().rev() {
        ranked.extend(
            names_in(text)
                .filter(|name| !known.contains(name) && listed.insert(*name))
                .enumerate(),
        );
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, name)| name).collect()
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A bare name does not say what it is the name of. So a brief result stays whole, and a log keeps its first failure.
fn gist(exchange: &Exchange, max_bytes: usize) -> Option<String> {
    let result = unescaped(&exchange.result);
    // Source code names errors too, so the log of a call that succeeded must say so outright.
    let tells =
        |line: &&str| (exchange.failed() || line.contains("FAIL")) && FAILURE.is_match(line);
    let kept = if result.len() <= max_bytes {
        &result
    } else {
        result.lines().find(tells)?
    };
    Some(shorten(&one_line(kept), max_bytes)).filter(|gist| !gist.is_empty() && max_bytes > 0)
}

fn is_call_line(line: &str) -> bool {
    let id = line.strip_prefix('r').and_then(|rest| rest.split_once(' '));
    line.ends_with('\n') && id.is_some_and(|(number, _)| number.parse::<usize>().is_ok())
}

fn call_lines(compact: &Compact, old: &[Message], facts: &Facts, is_full: bool) -> String {
    let line = |call: &crate::Call| {
        // From the end, where the turns that are being replaced are.
        let place = facts
            .exchanges
            .iter()
            .rposition(|exchange| exchange.call.id == call.id)?;
        let values = call.arguments.value()?.as_object()?.values();
        let values: Vec<String> = values
            .map(|value| {
                value
                    .as_str()
                    .map_or_else(|| value.to_string(), str::to_owned)
            })
            .collect();
        let arguments = shorten(&one_line(&values.join(" ")), compact.call_bytes);
        let outcome = if facts.exchanges[place].failed() {
            " (failed)"
        } else {
            ""
        };
        let gist =
            gist(&facts.exchanges[place], compact.result_bytes).map(|gist| format!(" -> {gist}"));
        Some(format!(
            "{} {} {arguments}{outcome}{}\n",
            result_id(place),
            call.name,
            gist.unwrap_or_default()
        ))
    };
    let lines_of = |message: &Message| match message {
        Message::Assistant(reply) => reply.calls.iter().filter_map(line).collect(),
        // An earlier digest, which a full window has reopened.
        Message::User { .. } => message
            .to_text()
            .split_inclusive('\n')
            .filter(|line| is_call_line(line))
            .map(str::to_owned)
            .collect(),
        Message::Tool { .. } => Vec::new(),
    };
    let lines: Vec<String> = old.iter().flat_map(lines_of).collect();
    lines[if is_full {
        lines.len().saturating_sub(CALLS_WHEN_FULL)
    } else {
        0
    }..]
        .concat()
}
