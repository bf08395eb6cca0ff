//! What a verdict was about. It says nothing of another version, model or setting.

use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::HarnessError;

/// Written beside a harness's files, and no part of its version.
pub const CERTIFICATE_FILE: &str = "evolution.json";

/// The same, for the verdict of a canary.
pub const CANARY_FILE: &str = "canary.json";

/// The part of such a file which names what was judged.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Certificate {
    pub verdict: String,
    pub harness_version: String,
    pub model: String,
    /// What the model's server called it.
    pub reported_model: Option<String>,
    grants: Vec<String>,
    /// Each setting under the name of its flag. The first release recorded only the grants.
    deployment: Map<String, Value>,
}

impl Certificate {
    /// The folder's latest, or `None` if it has none.
    pub fn read(folder: &Path) -> Result<Option<Self>, HarnessError> {
        let present = [CERTIFICATE_FILE, CANARY_FILE]
            .map(|name| folder.join(name))
            .into_iter()
            .filter(|path| path.is_file());
        let Some(path) =
            present.max_by_key(|path| path.metadata().and_then(|file| file.modified()).ok())
        else {
            return Ok(None);
        };
        let read = || Ok(serde_json::from_str(&crate::folder::read_text(&path)?)?);
        let mut certificate: Self = read().map_err(|cause| HarnessError::Io {
            path: path.clone(),
            cause,
        })?;
        certificate
            .deployment
            .entry("grant")
            .or_insert(certificate.grants.clone().into());
        Ok(Some(certificate))
    }

    pub fn is_certified(&self) -> bool {
        self.verdict == "certified"
    }

    /// The flags that it was judged with, other than the defaults.
    pub fn flags(&self) -> Vec<String> {
        let given = self
            .deployment
            .iter()
            .filter(|(flag, value)| !is_unset(value) && *flag != "upstream-api");
        given.map(|(flag, value)| as_flag(flag, value)).collect()
    }

    pub fn version_difference(&self, version: &str) -> Option<String> {
        let certified = &self.harness_version;
        (certified != version).then(|| {
            format!("the harness has been edited since it was certified: it is version {version}, and was {certified}")
        })
    }

    /// A sentence for each of these settings that is not as it was.
    pub fn setting_differences(&self, settings: &Map<String, Value>) -> Vec<String> {
        let mut differences = Vec::new();
        for (flag, now) in settings {
            let Some(then) = self.deployment.get(flag).filter(|then| *then != now) else {
                continue;
            };
            let describe = |value: &Value| match is_unset(value) {
                true => format!("without --{flag}"),
                false => format!("with {}", as_flag(flag, value)),
            };
            differences.push(format!(
                "the harness was certified {}, and is used {}",
                describe(then),
                describe(now)
            ));
        }
        differences
    }
}

fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}

fn as_flag(flag: &str, value: &Value) -> String {
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    match value {
        Value::Bool(true) => format!("--{flag}"),
        Value::Array(items) => format!(
            "--{flag} {}",
            items.iter().map(text).collect::<Vec<_>>().join(",")
        ),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| format!("--{flag} {name}={value}"))
            .collect::<Vec<_>>()
            .join(" "),
        other => format!("--{flag} {}", text(other)),
    }
}
