//! A harness: the files of a folder, checked and compiled. It is immutable, and sessions share it.

mod drift;
mod manifest;
mod problem;
mod reference;
pub(crate) mod rule;
mod shipped;
pub(crate) mod switch;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

pub use drift::Drift;
pub use problem::{Problem, Problems};
pub use reference::{manifest_schema, mechanism_examples, mechanism_reference};

use self::manifest::Manifest;
use self::rule::{Mode, PlacedRule, Rule};
use crate::mechanisms::{Behaviour, hook};
use crate::skills::{self, Index};
use crate::{Grant, Layer, TextActions};

/// The rules and skills of a harness folder.
pub struct Harness {
    files: BTreeMap<String, String>,
    version: String,
    pub(crate) manifest: Manifest,
    /// The rules that are on, skills included, in the order in which they are consulted.
    pub(crate) rules: Vec<Rule>,

    pub(crate) has_runbook: bool,
    guards_calls: bool,
    guards_totals: bool,
    holds_text: bool,
    /// Finds skills by their place in `rules`.
    pub(crate) index: Index,
}

/// What a listing shows of a rule.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct RuleSummary {
    pub id: String,
    pub mechanism: String,
    /// `None` for a rule that only keeps facts for others.
    pub layer: Option<Layer>,
    /// The grants without which some or all of it only observes.
    pub needs: Vec<Grant>,
    /// It refuses actions as a matter of policy, so nothing but its owner may switch it off.
    pub is_guard: bool,
}

fn skill_name(path: &str) -> Option<&str> {
    let (name, file) = path.strip_prefix("skills/")?.split_once('/')?;
    (file == "SKILL.md" && !name.is_empty() && !name.starts_with('.') && !name.contains('\\'))
        .then_some(name)
}

fn is_hook(path: &str) -> bool {
    path.strip_prefix("hooks/")
        .is_some_and(|file| file.ends_with(".js") && !file.contains(['/', '\\']))
}

impl Harness {
    /// The largest file that a harness may hold.
    pub const MAX_FILE_BYTES: usize = 1 << 20;

    /// Whether a path, relative to a harness folder and separated by `/`, is part of the harness.
    pub fn reads(path: &str) -> bool {
        path == manifest::FILE || skill_name(path).is_some() || is_hook(path)
    }

    /// Compiles a folder's files, or reports everything that is wrong with them. Other files are ignored.
    pub fn from_files(mut files: BTreeMap<String, String>) -> Result<Self, Problems> {
        files.retain(|path, _| Self::reads(path));
        let mut problems = Vec::new();
        let mut parsed = None;
        let mut skill_rules = Vec::new();
        let mut hash = Sha256::new();
        for (path, text) in &mut files {
            if text.len() > Self::MAX_FILE_BYTES {
                problems.push(Problem::new(
                    path,
                    None,
                    format!("the file is over {} bytes", Self::MAX_FILE_BYTES),
                ));
                continue;
            }
            // The same harness saved on another system keeps its version.
            *text = text
                .trim_start_matches('\u{feff}')
                .replace("\r\n", "\n")
                .replace('\r', "\n");
            hash.update(format!("{path}\0{}\0{text}", text.len()));
            if let Some(name) = skill_name(path) {
                match skills::parse(name, text) {
                    Ok((skill, when)) => {
                        let id = format!("skill:{name}");
                        let mut rule = Rule::of_file(id, "skill", Behaviour::Skill(skill), text);
                        rule.controls.when = when;
                        rule.controls.max_fires = Some(1);
                        skill_rules.push(rule);
                    }
                    Err((line, cause)) => problems.push(Problem::new(path, Some(line), cause)),
                }
            } else if is_hook(path) {
                // The manifest sorts before `hooks/`.
                let settings = parsed
                    .as_ref()
                    .map(|(manifest, _): &(Manifest, _)| manifest.hooks)
                    .unwrap_or_default();
                match hook::load(path, text, settings) {
                    Ok(functions) => {
                        for (id, behaviour) in functions {
                            skill_rules.push(Rule::of_file(id, "hook", behaviour, text));
                        }
                    }
                    Err(cause) => problems.push(Problem::new(path, None, cause)),
                }
            } else {
                parsed = manifest::parse(text, &mut problems);
            }
        }
        if !files.contains_key(manifest::FILE) {
            problems.push(Problem::new(
                manifest::FILE,
                None,
                "the file is missing; `format = 1` is all that it needs",
            ));
        }
        let (manifest, mut rules) = match parsed {
            Some(parsed) if problems.is_empty() => parsed,
            _ => return Err(problems.into()),
        };
        // A release that changes an inherited rule makes another harness of this one, so that no certificate outlives it.
        for rule in rules.iter().filter(|rule| rule.is_inherited) {
            hash.update(format!(
                "{}\0{}\0{}\0",
                rule.id, rule.mechanism, rule.source
            ));
        }
        rules.append(&mut skill_rules);
        rules.retain(|rule| {
            rule.controls.mode != Mode::Off
                && rule
                    .behaviour
                    .layer()
                    .is_none_or(|layer| !manifest.disable.contains(&layer))
        });
        rules.sort_by_key(|rule| {
            let phase = if let Behaviour::Realization(mechanism) = &rule.behaviour {
                Some(mechanism.phase())
            } else {
                None
            };
            (
                rule.behaviour.layer(),
                phase,
                Reverse(rule.controls.priority),
            )
        });
        let index =
            Index::new(rules.iter().enumerate().filter_map(
                |(place, rule)| match &rule.behaviour {
                    Behaviour::Skill(skill) if !skill.always => {
                        Some((place, skill.summary.as_str()))
                    }
                    _ => None,
                },
            ));
        let has_runbook = rules
            .iter()
            .any(|rule| matches!(rule.behaviour, Behaviour::Runbook(_)));
        Ok(Self {
            files,
            has_runbook,
            guards_calls: rules.iter().any(Rule::guards_calls),
            guards_totals: rules.iter().any(Rule::guards_totals),
            holds_text: manifest
                .hold_text
                .unwrap_or_else(|| rules.iter().any(Rule::guards_each_call)),
            version: format!("{:.16x}", hash.finalize()),
            manifest,
            rules,
            index,
        })
    }

    /// A harness that is only a `harness.toml`.
    pub fn from_manifest(text: &str) -> Result<Self, Problems> {
        Self::from_files([(manifest::FILE.to_owned(), text.to_owned())].into())
    }

    /// This harness with more tables at the end of its manifest.
    pub fn extended(&self, tables: &str) -> Result<Self, Problems> {
        let mut files = self.files.clone();
        files
            .entry(manifest::FILE.to_owned())
            .or_default()
            .push_str(&format!("\n{tables}"));
        Self::from_files(files)
    }

    /// This harness with some rules, skills or hooks deleted from its files. A hook takes its whole file with it,
    /// and an inherited rule is switched off.
    pub fn without(&self, ids: &[&str]) -> Result<Self, Problems> {
        let mut files = self.files.clone();
        for id in ids {
            match id.split_once(':') {
                Some(("skill", name)) => files.remove(&format!("skills/{name}/SKILL.md")),
                Some(("hook", name)) => files.remove(&format!(
                    "hooks/{}.js",
                    name.rsplit_once('.').map_or(name, |(file, _)| file)
                )),
                _ => None,
            };
        }
        let starts: Vec<usize> = self
            .rules
            .iter()
            .filter(|rule| ids.contains(&rule.id.as_str()))
            .map(|rule| rule.line)
            .collect();
        let is_header = |line: &str| {
            let name = line
                .trim()
                .trim_start_matches('[')
                .split(']')
                .next()
                .unwrap_or_default();
            line.trim().starts_with('[')
                && [
                    "rule", "switch", "skills", "results", "text", "hooks", "fitted",
                ]
                .contains(&name)
        };
        let text = files.entry(manifest::FILE.to_owned()).or_default();
        let mut inside = false;
        let kept = (1..)
            .zip(text.split_inclusive('\n'))
            .filter(|(number, line)| {
                inside = starts.contains(number) || (inside && !is_header(line));
                !inside
            });
        *text = kept.map(|(_, line)| line).collect();
        for rule in self
            .rules
            .iter()
            .filter(|rule| rule.is_inherited && ids.contains(&rule.id.as_str()))
        {
            text.push_str(&format!(
                "\n[[switch]]\nrules = [\"{}\"]\nmode = \"off\"\n",
                rule.id
            ));
        }
        Self::from_files(files)
    }

    /// The layers in which this harness and another differ.
    pub fn changed_layers(&self, other: &Self) -> Vec<Layer> {
        let sources = |harness: &Self, layer| -> Vec<(String, String)> {
            let rules = harness
                .rules
                .iter()
                .filter(|rule| rule.behaviour.layer() == Some(layer));
            rules
                .map(|rule| {
                    (
                        rule.id.clone(),
                        if rule.mechanism == "hook" {
                            String::new()
                        } else {
                            rule.source.clone()
                        },
                    )
                })
                .collect()
        };
        Layer::ALL
            .into_iter()
            .filter(|layer| sources(self, *layer) != sources(other, *layer))
            .collect()
    }

    /// How to read the actions of an agent that has no tools, if the harness is for one.
    pub fn text_actions(&self) -> Option<&TextActions> {
        self.manifest.text.as_ref()
    }

    pub(crate) fn placed_rule(&self, place: usize) -> PlacedRule<'_> {
        PlacedRule {
            place,
            rule: &self.rules[place],
        }
    }

    pub(crate) fn placed_rules(&self) -> impl Iterator<Item = PlacedRule<'_>> {
        (0..self.rules.len()).map(|place| self.placed_rule(place))
    }

    /// Whether a session may wait on a script.
    pub fn has_hooks(&self) -> bool {
        self.files.keys().any(|path| is_hook(path))
    }

    /// Whether a guard stands between the model's calls and the client. A runbook that knows no finishing call only
    /// guards the last word.
    pub fn guards_calls(&self) -> bool {
        self.guards_calls
    }

    /// Whether a guard may judge a call by a running total, which a hook's state or `called` keeps.
    pub fn guards_totals(&self) -> bool {
        self.guards_totals
    }

    /// Whether a streaming client gets a reply's text only once the reply has been judged.
    pub fn holds_text(&self) -> bool {
        self.holds_text
    }

    /// What the client is told when the model has found nothing that the rules allow.
    pub fn refusal(&self) -> &str {
        &self.manifest.refusal
    }

    /// What follows streamed text whose reply was then refused.
    pub fn withdrawal(&self) -> &str {
        &self.manifest.withdrawal
    }

    /// Whether a rule rewrites the prefix cache, and so needs to know what that costs.
    pub fn compacts(&self) -> bool {
        self.rules
            .iter()
            .any(|rule| matches!(rule.behaviour, Behaviour::Compaction(_)))
    }

    /// Whether a rule can use a helper model.
    pub fn consults(&self) -> bool {
        self.rules.iter().any(|rule| rule.behaviour.consults())
    }

    /// Each runbook's id, and its graph in Mermaid.
    pub fn runbook_graphs(&self) -> impl Iterator<Item = (&str, String)> {
        self.rules.iter().filter_map(|rule| match &rule.behaviour {
            Behaviour::Runbook(runbook) => Some((rule.id.as_str(), runbook.mermaid())),
            _ => None,
        })
    }

    /// The id and layer of everything that can step in: rules, skills and hooks.
    pub fn parts(&self) -> impl Iterator<Item = (&str, Layer)> {
        self.rules
            .iter()
            .filter_map(|rule| Some((rule.id.as_str(), rule.behaviour.layer()?)))
    }

    /// The hash of the files, and of the rules that it inherits.
    pub fn version(&self) -> &str {
        &self.version
    }

    pub fn files(&self) -> &BTreeMap<String, String> {
        &self.files
    }

    /// The manifest's rules that are on.
    pub fn rules(&self) -> impl Iterator<Item = RuleSummary> {
        self.rules
            .iter()
            .filter(|rule| !matches!(rule.behaviour, Behaviour::Skill(_)))
            .map(|rule| RuleSummary {
                id: rule.id.clone(),
                mechanism: rule.mechanism.to_owned(),
                layer: rule.behaviour.layer(),
                needs: rule
                    .controls
                    .needs
                    .iter()
                    .chain(&rule.effect_grants)
                    .copied()
                    .collect(),
                is_guard: rule.is_guard(),
            })
    }

    pub fn skill_names(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().filter_map(|rule| match &rule.behaviour {
            Behaviour::Skill(skill) => Some(skill.name.as_str()),
            _ => None,
        })
    }
}

impl std::fmt::Debug for Harness {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Harness")
            .field("version", &self.version)
            .finish_non_exhaustive()
    }
}
