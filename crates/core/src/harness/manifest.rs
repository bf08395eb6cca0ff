//! Reading `harness.toml`.

use schemars::JsonSchema;
use serde::Deserialize;
use toml::Spanned;

use super::Problem;
use super::drift::Fitted;
use super::rule::Rule;
use super::shipped::{self, Bases};
use super::switch::Switch;
use crate::mechanisms::hook::HookSettings;
use crate::results::ResultPatterns;
use crate::skills::Retrieval;
use crate::{Layer, TextActions};

pub(super) const FILE: &str = "harness.toml";
/// The newest format that this release reads.
const FORMAT: i64 = 1;
const MAX_RETRIES: u32 = 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    /// The version of this format: 1.
    #[expect(dead_code, reason = "checked before the rest is read")]
    format: i64,
    /// What the harness is for. Only people read it.
    #[expect(dead_code, reason = "checked on load, and written for people")]
    description: Option<String>,
    /// A shipped harness whose rules come before this file's: `general`, `lean` or `coding`, or a list of them. A rule
    /// here replaces the one of theirs that has its id.
    #[serde(default)]
    pub extends: Bases,
    /// How often a turn may be asked again after a veto.
    #[serde(default = "default_retries")]
    pub retries: u32,
    /// What the client gets when the last of them is refused too. End users may read it.
    #[serde(default = "default_refusal")]
    pub refusal: String,
    /// Give a streaming client a reply's text only once the reply has been judged. By default, true if a guard other
    /// than a runbook is on.
    pub hold_text: Option<bool>,
    /// What follows streamed text whose reply was then refused. End users may read it.
    #[serde(default = "default_withdrawal")]
    pub withdrawal: String,
    /// Layers to switch off whole.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub disable: Vec<Layer>,
    /// How skills are retrieved.
    #[serde(default)]
    #[schemars(skip)]
    pub skills: Retrieval,
    /// How results are read.
    #[serde(default)]
    #[schemars(skip)]
    pub results: ResultPatterns,
    /// How a text-only agent's actions are read.
    #[schemars(skip)]
    pub text: Option<TextActions>,
    #[serde(default)]
    #[schemars(skip)]
    pub hooks: HookSettings,
    #[serde(default)]
    #[schemars(skip)]
    pub switch: Vec<Switch>,
    #[serde(default)]
    #[schemars(skip)]
    pub fitted: Fitted,
    #[serde(default)]
    #[schemars(skip)]
    rule: Vec<Spanned<toml::Table>>,
}

fn default_retries() -> u32 {
    2
}

fn default_refusal() -> String {
    "Sorry, I could not do that.".into()
}

fn default_withdrawal() -> String {
    "(Please disregard the above.)".into()
}

/// Reads the manifest and the rules that are sound, and adds what is not to `problems`.
pub(super) fn parse(text: &str, problems: &mut Vec<Problem>) -> Option<(Manifest, Vec<Rule>)> {
    let line_at = |offset: usize| {
        text.bytes()
            .take(offset)
            .filter(|byte| *byte == b'\n')
            .count()
            + 1
    };
    let located = |error: toml::de::Error| {
        Problem::new(
            FILE,
            error.span().map(|span| line_at(span.start)),
            error.message().trim(),
        )
    };
    let read = || {
        // The format comes first: a newer file may be wrong in every other way by this release's lights.
        let whole = |cause: String| Problem::new(FILE, None, cause);
        match text
            .parse::<toml::Table>()
            .map_err(located)?
            .get("format")
            .and_then(toml::Value::as_integer)
        {
            Some(FORMAT) => toml::from_str::<Manifest>(text).map_err(located),
            Some(newer) if newer > FORMAT => Err(whole(format!(
                "format {newer} is newer than this release's {FORMAT}; upgrade Snaffle"
            ))),
            _ => Err(whole(format!(
                "the file must start with `format = {FORMAT}`"
            ))),
        }
    };
    let mut manifest = read().map_err(|problem| problems.push(problem)).ok()?;
    if manifest.retries > MAX_RETRIES {
        problems.push(Problem::new(
            FILE,
            None,
            format!("`retries` may be at most {MAX_RETRIES}"),
        ));
    }
    let mut rules: Vec<Rule> = Vec::new();
    for table in std::mem::take(&mut manifest.rule) {
        let start = table.span().start;
        let mut report =
            |cause: String| problems.push(Problem::new(FILE, Some(line_at(start)), cause));
        match Rule::parse(table.into_inner()) {
            Ok(rule) if rules.iter().any(|other| other.id == rule.id) => report(format!(
                "two rules are called `{}`; give each its own `id`",
                rule.id
            )),
            Ok(rule) => rules.push(Rule {
                line: line_at(start),
                ..rule
            }),
            Err(causes) => {
                for cause in causes {
                    report(cause);
                }
            }
        }
    }
    let mut inherited: Vec<Rule> = Vec::new();
    for name in manifest.extends.names() {
        let Some((_, base_rules)) =
            shipped::manifest_of(name).and_then(|text| parse(&text, problems))
        else {
            let cause = format!("`extends` names {name:?}; choose from general, lean and coding");
            problems.push(Problem::new(FILE, text.find("extends").map(line_at), cause));
            continue;
        };
        for rule in base_rules {
            let is_replaced = rules
                .iter()
                .chain(&inherited)
                .any(|other| other.id == rule.id);
            if !is_replaced {
                inherited.push(Rule {
                    line: 0,
                    is_inherited: true,
                    ..rule
                });
            }
        }
    }
    inherited.append(&mut rules);
    Some((manifest, inherited))
}
