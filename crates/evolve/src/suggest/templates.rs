//! The shapes of rule that may be suggested. Each is filled in with the names of tools and arguments, and never with a
//! value from a record.

use std::collections::{BTreeMap, BTreeSet};

use snaffle_core::{Harness, Message, names_in};
use toml::{Table, Value};

use crate::diagnosis::checks::{Checks, Status, Statuses};
use crate::diagnosis::tools::{ToolKind, kind_of};
use crate::episode::scalars;
use crate::{Episode, Exchange};

/// "Proceed" and "OK" are not among them: users say those while they are still giving details.
const AGREES: &str = r"user is matching('(?i)\b(yes|yeah|yep|confirm|confirmed|go ahead)\b')";

/// Rules that are kept or dropped together.
pub(super) struct Candidate {
    /// The same in every fold.
    pub name: String,
    rules: Vec<Table>,
    /// The same template for single tools.
    pub parts: Vec<Candidate>,
    /// It is a rule of the `general` harness, and nothing about it was fitted.
    pub is_general: bool,
    /// Holding back a call that its tool refused anyway disturbs nothing.
    pub may_fire_on_refused_calls: bool,
}

impl Candidate {
    fn new(name: impl Into<String>, rules: Vec<Table>) -> Self {
        Self {
            name: name.into(),
            rules,
            parts: Vec::new(),
            is_general: false,
            may_fire_on_refused_calls: true,
        }
    }

    /// A template that has one rule for each tool.
    fn of_parts(name: &str, parts: Vec<Self>) -> Option<Self> {
        let rules: Vec<Table> = parts.iter().flat_map(|part| part.rules.clone()).collect();
        (!rules.is_empty()).then(|| Self {
            parts,
            ..Self::new(name, rules)
        })
    }

    pub fn manifest(&self, is_active: bool, evidence: &str) -> String {
        let mut text = String::new();
        for mut rule in self.rules.clone() {
            // A rule that only keeps facts must run, or the others have nothing to observe.
            if rule["use"].as_str() != Some("capture") {
                if !is_active {
                    rule.insert("mode".into(), "observe".into());
                }
                rule.insert("evidence".into(), evidence.into());
            }
            text += "\n[[rule]]\n";
            for (key, value) in rule {
                text += &format!("{key} = {value}\n");
            }
        }
        text
    }
}

fn rule<const N: usize>(id: &str, mechanism: &str, fields: [(&str, Value); N]) -> Table {
    let head = [("id", id.into()), ("use", mechanism.into())];
    head.into_iter()
        .chain(fields)
        .map(|(key, value)| (key.to_owned(), value))
        .collect()
}

/// A name as part of an id or a variable.
fn plain(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_")
}

pub(super) fn candidates(episodes: &[&Episode]) -> Vec<Candidate> {
    let fitted = [
        read_before_writing(episodes),
        grounded_ids(episodes),
        confirm_before_writing(episodes),
        finish_checked(episodes),
    ];
    general_rules()
        .into_iter()
        .chain(fitted.into_iter().flatten())
        .collect()
}

fn general_rules() -> Vec<Candidate> {
    let general = Harness::shipped("general").unwrap_or_else(Harness::none);
    let manifest: Table = general
        .files()
        .get("harness.toml")
        .and_then(|text| text.parse().ok())
        .unwrap_or_default();
    let rules = manifest
        .get("rule")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(Value::as_table);
    let candidate = |rule: &Table| {
        let name = rule.get("id").or(rule.get("use"))?.as_str()?;
        Some(Candidate {
            is_general: true,
            may_fire_on_refused_calls: false,
            ..Candidate::new(name, vec![rule.clone()])
        })
    };
    rules.filter_map(candidate).collect()
}

fn exchanges_of<'e>(
    episodes: &[&'e Episode],
    kind: ToolKind,
) -> impl Iterator<Item = &'e Exchange> {
    episodes
        .iter()
        .flat_map(|episode| &episode.exchanges)
        .filter(move |exchange| kind_of(&exchange.call.name) == kind)
}

/// The tools of a kind that were declared or called.
fn tools_of<'e>(episodes: &[&'e Episode], kind: ToolKind) -> BTreeSet<&'e str> {
    let tools = episodes.iter().flat_map(|episode| &episode.tools);
    tools
        .map(|tool| tool.name.as_str())
        .filter(|name| kind_of(name) == kind)
        .collect()
}

/// For each argument that names a thing, the tools of a kind that take it.
fn id_arguments<'e>(
    episodes: &[&'e Episode],
    kind: ToolKind,
) -> BTreeMap<&'e str, BTreeSet<&'e str>> {
    let mut takers: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for exchange in exchanges_of(episodes, kind) {
        for (name, _) in exchange.arguments() {
            if name == "id"
                || ["_id", "_ids", "Id", "Ids", "path", "Path"]
                    .iter()
                    .any(|ending| name.ends_with(ending))
            {
                takers.entry(name).or_default().insert(&exchange.call.name);
            }
        }
    }
    takers
}

/// A record is looked up before it is changed.
fn read_before_writing(episodes: &[&Episode]) -> Option<Candidate> {
    let readers = id_arguments(episodes, ToolKind::Reads);
    let mut parts = Vec::new();
    for (argument, writers) in id_arguments(episodes, ToolKind::Writes) {
        let Some(readers) = readers.get(argument) else {
            continue;
        };
        for writer in writers {
            let name = format!("read-{}-before-{}", plain(argument), plain(writer));
            let prior = Vec::from_iter(readers.iter().copied());
            let fields = [
                ("tools", vec![writer].into()),
                ("prior", prior.into()),
                ("same", argument.into()),
            ];
            parts.push(Candidate::new(
                &name,
                vec![rule(&name, "requires_prior", fields)],
            ));
        }
    }
    Candidate::of_parts("read-before-writing", parts)
}

/// An id in a change is one that the user or a tool has given.
fn grounded_ids(episodes: &[&Episode]) -> Option<Candidate> {
    let mut parts = Vec::new();
    // The path of a new file is the agent's to choose.
    for (argument, writers) in id_arguments(episodes, ToolKind::Writes)
        .into_iter()
        .filter(|(name, _)| !name.ends_with("ath"))
    {
        let name = format!("grounded-{}", plain(argument));
        let fields = [
            ("tools", Vec::from_iter(writers).into()),
            ("argument", argument.into()),
        ];
        parts.push(Candidate::new(
            &name,
            vec![rule(&name, "grounded_argument", fields)],
        ));
    }
    Candidate::of_parts("grounded-ids", parts)
}

fn user_turns(episode: &Episode) -> usize {
    let messages = episode
        .transcript
        .events()
        .iter()
        .filter_map(|event| event.received_message());
    messages
        .filter(|message| matches!(message, Message::User { .. }))
        .count()
}

/// In a dialogue, a change comes right after the user has agreed to it.
fn confirm_before_writing(episodes: &[&Episode]) -> Option<Candidate> {
    let dialogues = episodes
        .iter()
        .filter(|episode| user_turns(episode) > 1)
        .count();
    let writers = tools_of(episodes, ToolKind::Writes);
    if 2 * dialogues < episodes.len() || writers.is_empty() {
        return None;
    }
    let candidate = |name: &str, tools: Vec<&str>| {
        let message =
            "Tell the user exactly what you are about to change, and ask them to confirm it first.";
        let fields = [
            ("tools", tools.into()),
            ("require", AGREES.into()),
            ("message", message.into()),
        ];
        Candidate::new(name, vec![rule(name, "guard", fields)])
    };
    let parts = writers
        .iter()
        .map(|tool| candidate(&format!("confirm-before-{}", plain(tool)), vec![tool]))
        .collect();
    Some(Candidate {
        parts,
        ..candidate("confirm-before-writing", writers.into_iter().collect())
    })
}

/// Whether a status says something of one record: it has an address or an identifier, or repeats what a call was given.
fn holds_a_value(status: &Status, episodes: &[&Episode]) -> bool {
    let is_json = status.words.starts_with(['{', '[']);
    let has_identifier =
        status.words.contains('@') || (!is_json && names_in(&status.words).next().is_some());
    let callers = episodes
        .iter()
        .filter(|episode| episode.calls(&status.tool));
    let arguments = callers
        .flat_map(|episode| &episode.exchanges)
        .flat_map(Exchange::arguments);
    let mut values = arguments
        .filter(|(name, _)| name.contains("id") || name.contains("name"))
        .flat_map(|(_, value)| scalars(value));
    // An ordinary word, such as the name of a feature, belongs to no one record.
    let is_particular =
        |value: &str| value.len() > 2 && !value.chars().all(|letter| letter.is_lowercase());
    has_identifier
        || values
            .any(|value| is_particular(&value) && snaffle_core::mentions(&status.words, &value))
}

/// The agent does not finish while the last result of a check is one that successes get past.
fn finish_checked(episodes: &[&Episode]) -> Option<Candidate> {
    let mut checks = Checks::default();
    for episode in episodes.iter().filter(|episode| episode.is_scored) {
        checks.add(&episode.task, episode.success, &Statuses::of(episode));
    }
    let mut patterns: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for status in checks
        .failing()
        .filter(|status| !holds_a_value(status, episodes))
    {
        patterns
            .entry(&status.tool)
            .or_default()
            .push(status.pattern());
    }
    let enders = Vec::from_iter(tools_of(episodes, ToolKind::Ends));
    let parts = patterns
        .into_iter()
        .map(|(tool, patterns)| finish_after_check(tool, &patterns.join("|"), &enders));
    let whole = Candidate::of_parts("no-finishing-while-a-check-fails", parts.collect())?;
    Some(Candidate {
        may_fire_on_refused_calls: false,
        ..whole
    })
}

/// The rules of that template, for the miner.
pub(crate) fn rules_for_failing_checks(episodes: &[&Episode]) -> Vec<Table> {
    finish_checked(episodes)
        .map(|candidate| candidate.rules)
        .unwrap_or_default()
}

fn finish_after_check(tool: &str, pattern: &str, enders: &[&str]) -> Candidate {
    let name = format!("finish-after-{}", plain(tool));
    let variable = format!("fails_{}", plain(tool));
    let test = format!(
        "result.text is matching({})",
        serde_json::Value::from(pattern)
    );
    let set = Table::from_iter([(variable.clone(), test.into())]);
    let message = format!(
        "The last result of {tool} shows that the problem is still there. Mend its cause, and check again."
    );
    let capture = [
        ("from", "result".into()),
        ("tools", vec![tool].into()),
        ("set", set.into()),
    ];
    // In a dialogue, a reply without a call is a word to the user and no end.
    let in_words = [
        (
            "when",
            format!("vars.{variable} and user_turns <= 1").into(),
        ),
        ("message", message.as_str().into()),
    ];
    let mut rules = vec![
        rule(&format!("watch-{}", plain(tool)), "capture", capture),
        rule(&name, "require_call", in_words),
    ];
    if !enders.is_empty() {
        // Some problems cannot be mended, so this is help: when its retries are spent, the agent may finish.
        let by_call = [
            ("tools", enders.to_vec().into()),
            ("require", format!("not vars.{variable}").into()),
            ("exhausted", "pass".into()),
            ("message", message.into()),
        ];
        rules.push(rule(&format!("{name}-by-call"), "guard", by_call));
    }
    Candidate {
        may_fire_on_refused_calls: false,
        ..Candidate::new(name, rules)
    }
}
