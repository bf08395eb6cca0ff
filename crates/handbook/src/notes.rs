//! What cannot be derived from the code again: a user's pins, and a model's prose.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Error;

/// The file, at the root of a tree, in which its users pin stages.
pub const PINS_FILE: &str = "handbook.toml";
pub(crate) const PROSE_FILE: &str = "prose.json";
const FORMAT: u32 = 1;
const MAX_PINS_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pin {
    pub name: String,
    pub summary: Option<String>,
    /// Files and folders, from the root.
    paths: Vec<String>,
}

impl Pin {
    pub fn covers(&self, path: &str) -> bool {
        let is_under = |prefix: &String| {
            path.strip_prefix(prefix.trim_start_matches("./").trim_end_matches('/'))
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.paths.iter().any(is_under)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pins {
    #[expect(dead_code, reason = "checked before the rest is read")]
    format: Option<u32>,
    #[serde(default)]
    stage: Vec<Pin>,
}

fn read(path: &Path, max_bytes: u64) -> Result<Option<String>, Error> {
    match path.metadata() {
        Err(_) => Ok(None),
        Ok(details) if details.len() > max_bytes => Err(Error::at(path, format!("the file is over {max_bytes} bytes"))),
        Ok(_) => std::fs::read_to_string(path)
            .map(|text| Some(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")))
            .map_err(|error| Error::at(path, error)),
    }
}

fn check_format(path: &Path, found: Option<i64>) -> Result<(), Error> {
    match found {
        Some(newer) if newer > i64::from(FORMAT) => {
            Err(Error::at(path, format!("format {newer} is newer than this release's {FORMAT}; upgrade Snaffle")))
        }
        _ => Ok(()),
    }
}

pub(crate) fn read_pins(root: &Path) -> Result<Vec<Pin>, Error> {
    let path = root.join(PINS_FILE);
    let Some(text) = read(&path, MAX_PINS_BYTES)? else { return Ok(Vec::new()) };
    let located = |error: toml::de::Error| {
        Error::at(
            &path,
            format!(
                "line {}: {}",
                text[..error.span().map_or(0, |span| span.start)].split('\n').count(),
                error.message()
            ),
        )
    };
    check_format(&path, text.parse::<toml::Table>().map_err(located)?.get("format").and_then(toml::Value::as_integer))?;
    Ok(toml::from_str::<Pins>(&text).map_err(located)?.stage)
}

/// A model's answers, each under a hash of the content that it describes.
#[derive(Serialize, Deserialize)]
pub(crate) struct Prose {
    format: u32,
    pub answers: BTreeMap<String, String>,
}

impl Prose {
    pub fn read(folder: Option<&Path>) -> Result<Self, Error> {
        let path = folder.map(|folder| folder.join(PROSE_FILE));
        let Some((path, Some(text))) = path.map(|path| read(&path, u64::MAX).map(|text| (path, text))).transpose()?
        else {
            return Ok(Self { format: FORMAT, answers: BTreeMap::new() });
        };
        let document: serde_json::Value = serde_json::from_str(&text).map_err(|error| Error::at(&path, error))?;
        check_format(&path, document["format"].as_i64())?;
        serde_json::from_value(document).map_err(|error| Error::at(&path, error))
    }
}
