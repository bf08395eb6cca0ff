//! An agent that asks under several model names: which of them are under test, and where the others go.

use serde::Deserialize;
use snaffle_model::Loader;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    /// To `--model`, through the harness.
    UnderTest,
    /// To the server of `--model`, under its own name and with no harness.
    SameServer,
    /// To this model, with no harness.
    Model(String),
}

/// A suite's `[models]` table. A `*` in a name stands for any text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Table")]
pub struct ModelRoutes(Vec<(String, Destination)>);

impl TryFrom<toml::Table> for ModelRoutes {
    type Error = String;

    fn try_from(table: toml::Table) -> Result<Self, String> {
        let mut routes = Vec::new();
        for (name, value) in table {
            let destination = match value.as_str() {
                Some("under-test") => Destination::UnderTest,
                Some("same-server") => Destination::SameServer,
                Some(spec) if spec.starts_with("local:") || Loader::split(spec).is_some() => {
                    Destination::Model(spec.to_owned())
                }
                _ if value.is_table() => {
                    return Err(format!(
                        "under [models], put the whole name that starts with `{name}.` in quotes"
                    ));
                }
                _ => {
                    return Err(format!(
                        r#"under [models], `{name}` must be "under-test", "same-server" or "NAME@BASE_URL""#
                    ));
                }
            };
            routes.push((name, destination));
        }
        Ok(Self(routes))
    }
}

impl ModelRoutes {
    /// The entry that spells out most of the name decides, so that `*` never takes a judge from `judge-*`.
    pub fn destination(&self, name: &str) -> Option<&Destination> {
        let fitting = self.0.iter().filter(|(pattern, _)| matches(pattern, name));
        let route =
            fitting.max_by_key(|(pattern, _)| (pattern.replace('*', "").len(), pattern == name));
        route.map(|(_, destination)| destination)
    }

    pub fn destinations(&self) -> impl Iterator<Item = &Destination> {
        self.0.iter().map(|(_, destination)| destination)
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let Some(name) = name.strip_prefix(start) else {
        return false;
    };
    (0..=name.len())
        .filter_map(|skipped| name.get(skipped..))
        .any(|tail| matches(rest, tail))
}
