//! Each rule's definition, and the times that it fired.
//!
//! Definitions are read from a harness's files without compiling them, so that writing a report runs no hook.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use snaffle_core::{Effect, Event, Harness, Layer, Transcript, mask_secrets, shorten};
use snaffle_store::{EpisodeId, Store};

/// The episode's own page has the whole text.
const QUOTED_CHARS: usize = 160;

/// One text of a rule. A rule that was edited has several.
#[derive(Serialize)]
pub struct Definition {
    /// The rule's id. For a file of hooks it is `hook:FILE`, which starts the id of each.
    rule: String,
    file: String,
    /// The shipped harness whose file that is, if the rule comes by `extends`.
    inherited_from: Option<String>,
    text: String,
    /// What its mechanism does, from the reference.
    about: Option<String>,
    /// The versions of the harnesses that hold it.
    harnesses: Vec<String>,
}

#[derive(Serialize)]
pub struct Firing {
    rule: String,
    episode: EpisodeId,
    /// Its place among the events of all the episode's conversations.
    event: usize,
    layer: Layer,
    effect: Effect,
    applied: bool,
    before: String,
    after: String,
}

pub fn firings(episode: EpisodeId, conversations: &[Transcript]) -> Vec<Firing> {
    let mut firings = Vec::new();
    for (place, event) in conversations
        .iter()
        .flat_map(Transcript::events)
        .enumerate()
    {
        if let Event::Intervention(intervention) = event {
            firings.push(Firing {
                rule: intervention.rule.clone(),
                episode,
                event: place,
                layer: intervention.layer,
                effect: intervention.effect,
                applied: intervention.applied,
                before: shorten(&intervention.before, QUOTED_CHARS),
                after: shorten(&intervention.after, QUOTED_CHARS),
            });
        }
    }
    firings
}

pub fn definitions(store: &Store, versions: &BTreeSet<&str>) -> anyhow::Result<Vec<Definition>> {
    let mechanisms = mechanism_descriptions();
    let mut all: Vec<Definition> = Vec::new();
    for version in versions {
        for (file, text) in store.harness_files(version)?.unwrap_or_default() {
            for mut found in definitions_in(&file, &text, &mechanisms) {
                if let Some(known) = all
                    .iter_mut()
                    .find(|known| known.rule == found.rule && known.text == found.text)
                {
                    known.harnesses.push((*version).to_owned());
                } else {
                    found.harnesses.push((*version).to_owned());
                    all.push(found);
                }
            }
        }
    }
    Ok(all)
}

fn definitions_in(
    file: &str,
    text: &str,
    mechanisms: &BTreeMap<String, String>,
) -> Vec<Definition> {
    let definition = |rule: &str, text: &str, about: Option<&String>| Definition {
        rule: mask_secrets(rule).into_owned(),
        file: file.to_owned(),
        inherited_from: None,
        text: mask_secrets(text).into_owned(),
        about: about.cloned(),
        harnesses: Vec::new(),
    };
    if let Some(name) = file
        .strip_prefix("skills/")
        .and_then(|rest| rest.strip_suffix("/SKILL.md"))
    {
        return vec![definition(&format!("skill:{name}"), text, None)];
    }
    if let Some(name) = file
        .strip_prefix("hooks/")
        .and_then(|rest| rest.strip_suffix(".js"))
    {
        return vec![definition(&format!("hook:{name}"), text, None)];
    }
    let manifest: toml::Table = text.parse().unwrap_or_default();
    let mut found = Vec::new();
    for rule in manifest
        .get("rule")
        .and_then(toml::Value::as_array)
        .into_iter()
        .flatten()
    {
        let mechanism = rule
            .get("use")
            .and_then(toml::Value::as_str)
            .unwrap_or_default();
        let id = rule
            .get("id")
            .and_then(toml::Value::as_str)
            .unwrap_or(mechanism);
        let alone =
            toml::Table::from_iter([("rule".to_owned(), toml::Value::Array(vec![rule.clone()]))]);
        found.push(definition(
            id,
            &alone.to_string(),
            mechanisms.get(mechanism),
        ));
    }
    // A later base replaces an earlier one's rule of the same id, and the harness's own replaces both.
    for base in bases_of(&manifest).into_iter().rev() {
        let Some(shipped) = Harness::shipped(base) else {
            continue;
        };
        for mut inherited in definitions_in(
            file,
            shipped.files().get(file).map_or("", String::as_str),
            mechanisms,
        ) {
            if found.iter().all(|own| own.rule != inherited.rule) {
                inherited
                    .inherited_from
                    .get_or_insert_with(|| base.to_owned());
                found.push(inherited);
            }
        }
    }
    found
}

fn bases_of(manifest: &toml::Table) -> Vec<&str> {
    match manifest.get("extends") {
        Some(toml::Value::String(name)) => vec![name.as_str()],
        Some(toml::Value::Array(names)) => names.iter().filter_map(toml::Value::as_str).collect(),
        _ => Vec::new(),
    }
}

fn mechanism_descriptions() -> BTreeMap<String, String> {
    let schema = snaffle_core::manifest_schema();
    let mut descriptions = BTreeMap::new();
    for mechanism in schema["properties"]["rule"]["items"]["oneOf"]
        .as_array()
        .into_iter()
        .flatten()
    {
        let name = mechanism["properties"]["use"]["const"].as_str();
        if let (Some(name), Some(description)) = (name, mechanism["description"].as_str()) {
            descriptions.insert(name.to_owned(), description.to_owned());
        }
    }
    descriptions
}
