//! Context cards: facts about a task that every solution needed.

use serde_json::Value;
use snaffle_core::{Grant, Layer};

use super::change::{Change, Rule, literal};
use super::corpus::{Corpus, ENOUGH, commonest, nearly_all};
use super::draft::Draft;
use super::template::{Blank, blanks};
use crate::provenance::{Slot, Use};

/// Single quotes are left out: they hold data.
const QUOTES: [char; 2] = ['`', '"'];
const SEPARATORS: [&str; 3] = [",", ";", "|"];

/// A blank of the requests that holds one name, or a list of them.
struct Names<'b> {
    blank: &'b Blank,
    separator: Option<&'static str>,
    support: usize,
}

/// Where requests list names that solutions put in quotes, a card shows them quoted and calls are mended to match.
pub(super) fn quoted_names(corpus: &Corpus, _: &Draft) -> Option<Change> {
    let requests: Vec<&str> = corpus
        .solutions
        .iter()
        .map(|solution| solution.request.as_str())
        .collect();
    let blanks = blanks(&requests);
    let candidates = corpus
        .slots
        .iter()
        .filter(|slot| slot.is_free_text())
        .flat_map(|slot| QUOTES.map(|quote| (slot, quote)));
    let (slot, quote, found) = candidates
        .map(|(slot, quote)| {
            (
                slot,
                quote,
                blanks
                    .iter()
                    .filter_map(|blank| names(blank, slot, quote))
                    .collect::<Vec<_>>(),
            )
        })
        .max_by_key(|(.., found)| found.iter().map(|names| names.support).sum::<usize>())?;
    let support = found.iter().map(|names| names.support).max()?;

    let mut rules = Vec::new();
    let mut variables = Vec::new();
    let mut lists = Vec::new();
    let mut lines = Vec::new();
    for Names {
        blank,
        separator,
        support,
    } in found
    {
        let variable = format!("vars.{}", blank.name);
        let list = match separator {
            Some(separator) => format!(
                "({variable} | split({}) | map('trim') | list)",
                literal(separator)
            ),
            None => format!("[{variable}]"),
        };
        let joined = format!("{list} | join({})", literal(&format!("{quote}, {quote}")));
        lines.push(format!(
            "{}: {quote}{{{{ {} }}}}{quote}",
            blank.name,
            if separator.is_some() {
                &joined
            } else {
                &variable
            }
        ));
        let capture = Rule::new(format!("read-{}", blank.name), "capture")
            .set("pattern", blank.pattern.as_str());
        rules.push(capture.restyling().because(
            support,
            "a call quoted a name from this part of the request",
        ));
        variables.push(variable);
        lists.push(list);
    }
    let finding = format!("`{}` held these names between {quote} marks", slot.argument);
    let card = Rule::new("names-card", "context_card").set("text", lines.join("; "));
    let mend = Rule::new("quote-names", "quote_names")
        .set("tools", vec![slot.tool])
        .set("argument", slot.argument)
        .set("names", lists.join(" + "))
        .set("quote", quote.to_string());
    rules.extend([card, mend].map(|rule| {
        rule.set("when", variables.join(" and "))
            .restyling()
            .because(support, &finding)
    }));
    Change::of("show and mend quoted names", Layer::Contract, rules)
}

fn names<'b>(blank: &'b Blank, slot: &Slot, quote: char) -> Option<Names<'b>> {
    let count = |separator: Option<&str>| {
        let quotes_one = |used: &&Use| {
            let Some(text) = blank.read(&used.episode.request) else {
                return false;
            };
            let items = separator.map_or_else(
                || vec![text],
                |separator| text.split(separator).map(str::trim).collect(),
            );
            used.value
                .split(quote)
                .skip(1)
                .step_by(2)
                .any(|quoted| items.contains(&quoted))
        };
        slot.uses.iter().filter(quotes_one).count()
    };
    // The last of equals wins, and a blank is one name unless splitting it explains more.
    let options = SEPARATORS.map(Some).into_iter().chain([None]);
    let best = options
        .map(|separator| Names {
            blank,
            separator,
            support: count(separator),
        })
        .max_by_key(|names| names.support);
    best.filter(|names| names.support >= ENOUGH)
}

/// If every solution opens with the very same call, the harness can make it. That takes the `probe` grant.
pub(super) fn opening_probe(corpus: &Corpus, _: &Draft) -> Option<Change> {
    let openings = || {
        corpus
            .solutions
            .iter()
            .filter_map(|solution| Some(&solution.exchanges.first()?.call))
    };
    let (text, support) = commonest(openings().map(ToString::to_string))?;
    if !corpus.evidence.grants.contains(&Grant::Probe)
        || support < ENOUGH
        || !nearly_all(support, corpus.solutions.len())
    {
        return None;
    }
    let call = openings().find(|call| call.to_string() == text)?;
    // JSON is a subset of the expression language.
    let expression =
        |(name, value): (&String, &Value)| (name.clone(), toml::Value::from(value.to_string()));
    let arguments: toml::Table = call
        .arguments
        .value()?
        .as_object()?
        .iter()
        .map(expression)
        .collect();
    let probe = toml::Table::from_iter([
        ("tool".into(), call.name.as_str().into()),
        ("arguments".into(), arguments.into()),
    ]);
    let rule = Rule::new("opening-probe", "context_card")
        .set("probe", probe)
        .set("text", "{{ result.text }}")
        .because(support, "the solution opened with this very call");
    Change::of(
        "make the opening call for the model",
        Layer::Contract,
        vec![rule],
    )
}
