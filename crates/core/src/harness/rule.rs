//! A rule: a mechanism, and the controls that every rule has.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Grant;
use crate::language::{Expr, Template};
use crate::mechanisms::{Behaviour, CATALOGUE};
use crate::pattern::Globs;

pub(crate) struct Rule {
    pub id: String,
    pub mechanism: &'static str,
    pub controls: Controls,
    pub behaviour: Behaviour,
    /// The grants that only some of its effects need.
    pub effect_grants: Vec<Grant>,
    /// Its text, in which to look for the tools that it rests on.
    pub source: String,
    /// The line of its `[[rule]]` header, or 0 if the manifest has none for it.
    pub line: usize,
    /// It comes from a harness that this one extends.
    pub is_inherited: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Controls {
    /// The rule's name in reports; by default its mechanism's. Unique in the harness.
    pub id: Option<String>,
    /// Why the rule is there. Only people read it.
    pub evidence: Option<String>,
    /// `observe` records what the rule would have done and changes nothing.
    pub mode: Mode,
    /// The rule is consulted only while this holds.
    pub when: Option<Expr>,
    /// The tools that it concerns; `*` stands for any text, and case does not matter. By default, all.
    pub tools: Option<Globs>,
    /// The models that it is on for. By default, all.
    pub models: Option<Globs>,
    /// The models that it is off for.
    pub except_models: Option<Globs>,
    /// Grants without which the whole rule only observes.
    pub needs: Vec<Grant>,
    /// Higher goes first, and wins the one note of a turn. Equal rules keep their order.
    pub priority: i32,
    /// The steps that must pass before it fires again.
    pub cooldown: u32,
    /// How often it may fire in an episode. For a rule that vetoes, this is the cap on vetoes.
    pub max_fires: Option<u32>,
    /// It fires once for each value of this.
    pub once_per: Option<Expr>,
    /// Replaces the mechanism's reason or note.
    pub message: Option<Template>,
    /// Messages for the second, third and later firings; the last one stays.
    pub escalate: Vec<Template>,
    /// The most words of a reason or note.
    pub max_words: Option<usize>,
    /// After a veto: `explain` gives the reason; `constrain` also makes the retry a call that avoids the fault, where
    /// the back end can; `silent` constrains, and withdraws the refused reply so that the model cannot copy it.
    pub retry: Retry,
    /// When the turn's retries are spent: `refuse` ends the turn with the harness's `refusal`. `pass` hands the call on,
    /// which makes a guard into help. By default a guard refuses, as does help after a cut-off call or a loop. Other
    /// help passes.
    pub exhausted: Option<Exhausted>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub(crate) enum Mode {
    #[default]
    Apply,
    Observe,
    Off,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub(crate) enum Retry {
    #[default]
    Explain,
    Constrain,
    Silent,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
pub(crate) enum Exhausted {
    Refuse,
    Pass,
}

static CONTROL_KEYS: LazyLock<Vec<String>> =
    LazyLock::new(|| keys_of(&schemars::schema_for!(Controls)));

fn keys_of(schema: &schemars::Schema) -> Vec<String> {
    schema
        .get("properties")
        .and_then(|keys| keys.as_object())
        .into_iter()
        .flat_map(|keys| keys.keys().cloned())
        .collect()
}

fn suggestion<'n>(wrong: &str, known: impl Iterator<Item = &'n str> + Clone) -> String {
    let distance = |name: &&str| strsim::levenshtein(&crate::shorten(wrong, 40), name);
    match known
        .clone()
        .min_by_key(distance)
        .filter(|name| distance(name) <= 2)
    {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("choose from {}", known.collect::<Vec<_>>().join(", ")),
    }
}

/// A rule, with its place in the harness. A session keeps the rule's state under that place.
#[derive(Clone, Copy)]
pub(crate) struct PlacedRule<'h> {
    pub place: usize,
    pub rule: &'h Rule,
}

impl std::ops::Deref for PlacedRule<'_> {
    type Target = Rule;

    fn deref(&self) -> &Rule {
        self.rule
    }
}

impl Rule {
    /// The rule that a skill or a hook's function stands for.
    pub fn of_file(
        id: String,
        mechanism: &'static str,
        behaviour: Behaviour,
        source: &str,
    ) -> Self {
        Self {
            id,
            mechanism,
            controls: Controls::default(),
            behaviour,
            effect_grants: Vec::new(),
            source: source.to_owned(),
            line: 0,
            is_inherited: false,
        }
    }

    /// A guard refuses actions as a matter of policy. It never stands down, and it refuses what it cannot judge.
    /// Any other rule is help. An author makes a guard into help with `exhausted = "pass"`.
    pub fn is_guard(&self) -> bool {
        match &self.behaviour {
            Behaviour::Realization(mechanism) => {
                mechanism.is_policy() && self.controls.exhausted != Some(Exhausted::Pass)
            }
            Behaviour::Runbook(_) => true,
            _ => false,
        }
    }

    /// Whether it is a guard that may refuse a call, and not only a reply in words.
    pub fn guards_calls(&self) -> bool {
        self.is_guard()
            && self.controls.mode == Mode::Apply
            && !matches!(&self.behaviour, Behaviour::Runbook(runbook) if runbook.finish.is_none() || runbook.give_up.is_some())
    }

    pub fn guards_totals(&self) -> bool {
        self.guards_calls() && (self.mechanism == "hook" || self.source.contains("called"))
    }

    /// Unlike a runbook, which guards only the finish.
    pub fn guards_each_call(&self) -> bool {
        self.is_guard()
            && self.controls.mode == Mode::Apply
            && matches!(self.behaviour, Behaviour::Realization(_))
    }

    /// Reads one `[[rule]]` table, or says everything that is wrong with it.
    pub fn parse(mut table: toml::Table) -> Result<Self, Vec<String>> {
        let Some(toml::Value::String(name)) = table.remove("use") else {
            return Err(vec![
                "a rule names its mechanism with `use = \"NAME\"`".into(),
            ]);
        };
        let Some(entry) = CATALOGUE.iter().find(|entry| entry.name == name) else {
            return Err(vec![format!(
                "unknown mechanism `{name}`; {}",
                suggestion(&name, CATALOGUE.iter().map(|entry| entry.name))
            )]);
        };
        let acting = table
            .iter()
            .filter(|(key, _)| !["id", "evidence"].contains(&key.as_str()));
        let source = acting
            .map(|(key, value)| format!("{key} = {value}\n"))
            .collect();
        let parameter_keys = keys_of(&(entry.schema)());
        let mut controls = toml::Table::new();
        let mut parameters = toml::Table::new();
        let mut causes = Vec::new();
        for (key, value) in table {
            if parameter_keys.contains(&key) {
                parameters.insert(key, value);
            } else if CONTROL_KEYS.contains(&key) {
                controls.insert(key, value);
            } else {
                let known = parameter_keys
                    .iter()
                    .chain(CONTROL_KEYS.iter())
                    .map(String::as_str);
                causes.push(format!("unknown key `{key}`; {}", suggestion(&key, known)));
            }
        }
        let id = controls
            .get("id")
            .and_then(toml::Value::as_str)
            .unwrap_or(entry.name)
            .to_owned();
        let controls = controls
            .try_into::<Controls>()
            .map_err(|error| causes.push(error.to_string()))
            .ok();
        let built = (entry.build)(parameters)
            .map_err(|cause| causes.push(cause))
            .ok();
        match (controls, built) {
            (Some(controls), Some(built)) if causes.is_empty() => Ok(Self {
                id: controls.id.clone().unwrap_or(id),
                mechanism: entry.name,
                controls,
                behaviour: built.behaviour,
                effect_grants: built.grants,
                source,
                line: 0,
                is_inherited: false,
            }),
            _ => Err(causes
                .iter()
                .map(|cause| format!("rule `{id}`: {}", cause.trim().replace('\n', " ")))
                .collect()),
        }
    }
}
