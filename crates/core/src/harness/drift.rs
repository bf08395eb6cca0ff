//! Noticing that a harness meets another world than the one it was fitted to.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Harness, Problems, manifest};
use crate::{Tool, mentions};

const HEADER: &str = "[fitted]";
/// With fewer episodes on either side, a rate says too little.
const MIN_EPISODES: usize = 16;
/// About one false alarm in 2,000 looks at a rule.
const MIN_Z: f64 = 3.5;
/// Smaller shifts come with any change in the mix of tasks.
const MIN_SHIFT: f64 = 0.3;

/// The `[fitted]` table, which `evolve` writes.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Fitted {
    /// The model that the rates are for.
    model: String,
    /// How many episodes the rates rest on.
    episodes: usize,
    /// For each tool, a hash of each argument's schema.
    tools: BTreeMap<String, BTreeMap<String, String>>,
    /// For each rule, the episodes in which it fired.
    fired: BTreeMap<String, usize>,
}

/// A rule that no longer meets what it was fitted to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Drift {
    pub rule: String,
    pub reason: String,
    /// It only fires less than it did, which can do no harm.
    pub is_quieter: bool,
    /// A guard goes on refusing, however it drifts.
    pub is_guard: bool,
}

impl std::fmt::Display for Drift {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let consequence = if self.is_guard {
            "is a guard, and stays on"
        } else if self.is_quieter {
            "may be stale"
        } else {
            "only observes"
        };
        write!(
            f,
            "rule `{}` {consequence} ({})",
            self.rule,
            self.reason.escape_debug()
        )
    }
}

/// A description can be reworded without breaking a rule, so it is left out.
fn argument_hashes(tool: &Tool) -> BTreeMap<String, String> {
    let required = |name: &String| {
        tool.parameters["required"]
            .as_array()
            .is_some_and(|all| all.contains(&Value::from(name.as_str())))
    };
    let hash = |(name, schema): (&String, &Value)| {
        let mut schema = schema.clone();
        schema
            .as_object_mut()
            .map(|keys| keys.shift_remove("description"));
        schema.sort_all_objects();
        (
            name.clone(),
            format!(
                "{:.8x}",
                Sha256::digest(format!("{schema} {}", required(name)))
            ),
        )
    };
    tool.parameters["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(hash)
        .collect()
}

/// Whether a rule's expressions or script read this argument of a call.
fn reads(rule: &super::Rule, argument: &str) -> bool {
    let field = format!("args.{argument}");
    let goes_on =
        |rest: &str| rest.starts_with(|letter: char| letter.is_alphanumeric() || letter == '_');
    rule.source
        .match_indices(&field)
        .any(|(start, _)| !goes_on(&rule.source[start + field.len()..]))
}

impl Harness {
    /// This harness with a record of what it was fitted to, in place of any earlier one.
    /// `fired` holds, for each episode, the rules that fired in it.
    pub fn fitted_to(
        &self,
        model: &str,
        tools: &[Tool],
        fired: &[BTreeSet<String>],
    ) -> Result<Self, Problems> {
        let count = |id: &str| fired.iter().filter(|rules| rules.contains(id)).count();
        let fitted = Fitted {
            model: model.to_owned(),
            episodes: fired.len(),
            tools: tools
                .iter()
                .map(|tool| (tool.name.clone(), argument_hashes(tool)))
                .collect(),
            fired: self
                .parts()
                .map(|(id, _)| (id.to_owned(), count(id)))
                .collect(),
        };
        let table = toml::Table::try_from(fitted).unwrap_or_default();
        let lines: String = table
            .iter()
            .map(|(key, value)| format!("{key} = {value}\n"))
            .collect();
        self.unfitted()?.extended(&format!("{HEADER}\n{lines}"))
    }

    /// This harness without that record.
    pub fn unfitted(&self) -> Result<Self, Problems> {
        let mut files = self.files.clone();
        let text = files.entry(manifest::FILE.to_owned()).or_default();
        let mut inside = false;
        let kept = text.lines().filter(|line| {
            inside = line.starts_with("[fitted") || (inside && !line.starts_with('['));
            !inside
        });
        *text = format!("{}\n", kept.collect::<Vec<_>>().join("\n").trim_end());
        Self::from_files(files)
    }

    /// An argument that a rule names, that `tool` had when the harness was fitted, and that it has no more.
    pub(crate) fn lost_argument(&self, rule: &super::Rule, tool: &Tool) -> Option<&str> {
        let mut fitted = self.manifest.fitted.tools.get(&tool.name)?.keys();
        let lost = fitted
            .find(|name| tool.parameters["properties"].get(name).is_none() && reads(rule, name))?;
        Some(lost)
    }

    /// The rules that rest on a tool whose arguments have changed, or that is gone. All but guards only observe.
    pub fn drift(&self, tools: &[Tool]) -> Vec<Drift> {
        let fitted = &self.manifest.fitted.tools;
        let change = |(name, before): (&String, &BTreeMap<String, String>)| {
            let Some(tool) = tools.iter().find(|tool| tool.name == *name) else {
                return Some((name.clone(), format!("drift: the tool {name} is gone")));
            };
            let now = argument_hashes(tool);
            let changed: BTreeSet<_> = before
                .keys()
                .chain(now.keys())
                .filter(|key| before.get(*key) != now.get(*key))
                .collect();
            let changed: Vec<_> = changed.into_iter().map(|key| format!("`{key}`")).collect();
            (!changed.is_empty()).then(|| {
                (
                    name.clone(),
                    format!(
                        "drift: the arguments of {name} changed ({})",
                        changed.join(", ")
                    ),
                )
            })
        };
        let changes: Vec<_> = fitted.iter().filter_map(change).collect();
        let is_offered = |name: &str| tools.iter().any(|tool| tool.name == name);
        let has_new_tool = tools.iter().any(|tool| !fitted.contains_key(&tool.name));
        let drift = |rule: &super::Rule| {
            // One agent among several has only some of the tools, and a rule that also covers others still serves it.
            let serves =
                !has_new_tool && tools.iter().any(|tool| mentions(&rule.source, &tool.name));
            let (_, reason) = changes
                .iter()
                .find(|(tool, _)| (is_offered(tool) || !serves) && mentions(&rule.source, tool))?;
            rule.behaviour.layer()?;
            Some(Drift {
                rule: rule.id.clone(),
                reason: reason.clone(),
                is_quieter: false,
                is_guard: rule.is_guard(),
            })
        };
        self.rules.iter().filter_map(drift).collect()
    }

    /// [`Self::drift`], and the guards that cover none of these tools, as after a tool was renamed.
    pub fn drift_to_report(&self, tools: &[Tool]) -> Vec<Drift> {
        let mut drifts = self.drift(tools);
        for rule in self.rules.iter().filter(|rule| rule.guards_calls()) {
            let Some(covered) = &rule.controls.tools else {
                continue;
            };
            let is_idle =
                !tools.is_empty() && !tools.iter().any(|tool| covered.matches(&tool.name));
            if is_idle && drifts.iter().all(|drift| drift.rule != rule.id) {
                let reason =
                    "drift: the agent offers none of its `tools`, so it guards nothing".to_owned();
                drifts.push(Drift {
                    rule: rule.id.clone(),
                    reason,
                    is_quieter: false,
                    is_guard: true,
                });
            }
        }
        drifts
    }

    /// The rules that fire far more or less often than they did, with the model that they were fitted to.
    /// `fired` counts the episodes, out of `episodes`, in which a rule fired.
    pub fn rate_drift(
        &self,
        model: &str,
        episodes: usize,
        fired: impl Fn(&str) -> usize,
    ) -> Vec<Drift> {
        let fitted = &self.manifest.fitted;
        if fitted.model != model || episodes.min(fitted.episodes) < MIN_EPISODES {
            return Vec::new();
        }
        let drift = |(rule, &before): (&String, &usize)| {
            let now = fired(rule);
            let sizes = [fitted.episodes as f64, episodes as f64];
            let shift = (now as f64 / sizes[1] - before as f64 / sizes[0]).abs();
            let pooled = (before + now) as f64 / (sizes[0] + sizes[1]);
            let error = (pooled * (1.0 - pooled) * (1.0 / sizes[0] + 1.0 / sizes[1])).sqrt();
            let reason = format!(
                "drift: it fired in {before} of {} episodes, and now in {now} of {episodes}",
                fitted.episodes
            );
            (shift >= MIN_SHIFT && shift >= MIN_Z * error).then(|| Drift {
                rule: rule.clone(),
                reason,
                is_quieter: now * fitted.episodes < before * episodes,
                is_guard: self
                    .rules
                    .iter()
                    .any(|other| other.id == *rule && other.is_guard()),
            })
        };
        fitted.fired.iter().filter_map(drift).collect()
    }
}
