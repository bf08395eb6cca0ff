//! What an idea wants to add to the harness.

use snaffle_core::Layer;
use toml::{Table, Value};

use super::examples::Examples;

pub(super) struct Change {
    pub title: String,
    pub layer: Layer,
    pub support: usize,
    pub rules: Vec<Rule>,
    /// They replace the examples mined before.
    pub examples: Option<Examples>,
}

impl Change {
    /// `None` if there is no rule. The support is the best of the rules'.
    pub fn of(title: &str, layer: Layer, rules: Vec<Rule>) -> Option<Self> {
        let support = rules.iter().map(|rule| rule.support).max()?;
        Some(Self {
            title: title.to_owned(),
            layer,
            support,
            rules,
            examples: None,
        })
    }
}

/// One `[[rule]]` table.
#[derive(Clone)]
pub(super) struct Rule {
    pub id: String,
    pub support: usize,
    /// It changes how a request or a call reads, so worked examples must be shown through it.
    pub restyles: bool,
    table: Table,
    evidence: String,
}

impl Rule {
    pub fn new(id: impl Into<String>, mechanism: &str) -> Self {
        let id = id.into().replace('_', "-");
        let table = Table::from_iter([
            ("id".into(), id.as_str().into()),
            ("use".into(), mechanism.into()),
        ]);
        Self {
            id,
            support: 0,
            restyles: false,
            table,
            evidence: String::new(),
        }
    }

    pub fn from_table(table: Table) -> Self {
        let id = table["id"].as_str().unwrap_or_default().to_owned();
        Self {
            id,
            support: 0,
            restyles: false,
            table,
            evidence: String::new(),
        }
    }

    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.table.insert(key.to_owned(), value.into());
        self
    }

    pub fn set_some(self, key: &str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.set(key, value),
            None => self,
        }
    }

    pub fn mechanism(&self) -> &str {
        self.table["use"].as_str().unwrap_or_default()
    }

    /// The same rule, but a retry is told the reason.
    pub fn explained(self) -> Self {
        match self.table.get("retry").and_then(Value::as_str) {
            Some("silent") => self.set("retry", "constrain"),
            _ => self,
        }
    }

    pub fn restyling(self) -> Self {
        Self {
            restyles: true,
            ..self
        }
    }

    /// `finding` completes the sentence "In N training tasks, ...".
    pub fn because(self, support: usize, finding: impl std::fmt::Display) -> Self {
        Self {
            support,
            evidence: format!("In {support} training tasks, {finding}."),
            ..self
        }
    }

    pub fn to_toml(&self) -> String {
        let lines = self
            .table
            .iter()
            .map(|(key, value)| format!("{key} = {value}\n"));
        format!(
            "\n[[rule]]\n{}evidence = {}\n",
            lines.collect::<String>(),
            Value::from(self.evidence.as_str())
        )
    }
}

/// Whether a rule's `evidence` is one that [`Rule::because`] writes.
pub(crate) fn is_own_evidence(evidence: &str) -> bool {
    let count = evidence
        .strip_prefix("In ")
        .and_then(|rest| rest.split_once(" training tasks, "));
    count.is_some_and(|(count, _finding)| count.parse::<usize>().is_ok())
}

/// A string in the expression language.
pub(super) fn literal(text: &str) -> String {
    format!(
        "'{}'",
        text.replace('\\', "\\\\")
            .replace('\'', "\\'")
            .replace('\n', "\\n")
    )
}

/// `object.name`, or `object['name']` if the name is no identifier.
pub(super) fn member(object: &str, name: &str) -> String {
    if name == identifier(name) {
        format!("{object}.{name}")
    } else {
        format!("{object}[{}]", literal(name))
    }
}

pub(super) fn identifier(name: &str) -> String {
    let word: String = name
        .chars()
        .map(|letter| {
            if letter.is_ascii_alphanumeric() {
                letter
            } else {
                '_'
            }
        })
        .collect();
    if word.starts_with(|letter: char| letter.is_ascii_alphabetic()) {
        word
    } else {
        format!("v{word}")
    }
}

/// Text from an environment, safe to put in a template.
pub(super) fn verbatim(text: &str) -> String {
    if text.contains('{') {
        format!("{{{{ {} }}}}", literal(text))
    } else {
        text.to_owned()
    }
}
