//! A model's answers. They cannot be derived from the code again, so each is kept under a hash of what it describes,
//! and is found again wherever that has moved.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::facts::Unit;
use crate::graph::Id;
use crate::outline::content_key;
use crate::words::{FastMap, hash};
use crate::{Error, FORMAT, Handbook, store, text};

const PROSE_FILE: &str = "prose.json";
/// A group of units is known by the names of this many that lead it.
const KEY_UNITS: usize = 4;
/// Among how many of a folder's leading units those are looked for.
const SEARCHED_UNITS: usize = 200;

#[derive(Serialize, Deserialize)]
pub(crate) struct Prose {
    format: u32,
    /// An answer that was refused is empty.
    pub answers: BTreeMap<String, String>,
}

/// What a model said of a group of units.
pub(crate) struct Description<'d> {
    pub name: Option<&'d str>,
    pub summary: Option<&'d str>,
    /// The units that led the group.
    pub units: Vec<Id>,
}

impl Prose {
    pub fn read(folder: Option<&Path>) -> Result<Self, Error> {
        let Some(path) = folder
            .map(|folder| folder.join(PROSE_FILE))
            .filter(|path| path.exists())
        else {
            return Ok(Self {
                format: FORMAT,
                answers: BTreeMap::new(),
            });
        };
        let bytes = text::read(&path).map_err(|error| Error::at(&path, error))?;
        let document: serde_json::Value =
            serde_json::from_slice(&bytes).map_err(|error| Error::at(&path, error))?;
        crate::check_format(&path, document["format"].as_i64())?;
        serde_json::from_value(document).map_err(|error| Error::at(&path, error))
    }

    pub fn save(&self, folder: Option<&Path>) -> Result<(), Error> {
        let Some(path) = folder.map(|folder| folder.join(PROSE_FILE)) else {
            return Ok(());
        };
        let bytes = serde_json::to_vec_pretty(self).map_err(|error| Error::at(&path, error))?;
        text::write_whole(&path, &bytes).map_err(|error| Error::at(&path, error))
    }

    pub fn answer(&self, key: &str) -> Option<&str> {
        self.answers
            .get(key)
            .map(String::as_str)
            .filter(|answer| !answer.is_empty())
    }

    /// The keys that start with `prefix`, without it.
    pub fn keys_after(&self, prefix: &'static str) -> impl Iterator<Item = &str> {
        self.answers
            .range(prefix.to_owned()..)
            .map_while(move |(key, _)| key.strip_prefix(prefix))
    }

    fn group_hashes(&self) -> impl Iterator<Item = u64> {
        self.keys_after("stage summary ")
            .filter_map(|digits| u64::from_str_radix(digits, 16).ok())
    }
}

pub(crate) fn unit_key(unit: &Unit) -> String {
    format!("unit {:016x}", unit.fingerprint)
}

/// `part` is "name" or "summary".
pub(crate) fn group_key(part: &str, group_hash: u64) -> String {
    format!("stage {part} {group_hash:016x}")
}

impl Handbook {
    fn name_hash(&self, id: Id) -> u64 {
        hash(self.unit(id).own_name().as_bytes())
    }

    /// A stage keeps its prose while its leading units keep their names, wherever they move.
    pub(crate) fn stage_hash(&self, stage: usize) -> u64 {
        let names = self
            .leading_units(stage)
            .into_iter()
            .take(KEY_UNITS)
            .map(|id| self.name_hash(id));
        names
            .reduce(u64::wrapping_add)
            .unwrap_or(hash(self.stages.all[stage].name.as_bytes()))
    }

    /// What `prose` says of any group that some of these units led, however the tree was grouped at the time.
    ///
    /// A group's hash is the sum of up to four names' hashes, so it is the sum of two pairs, where a name may be absent.
    pub(crate) fn descriptions<'p>(
        &self,
        prose: &'p Prose,
        leading_units: &[Id],
    ) -> Vec<Description<'p>> {
        if prose.group_hashes().next().is_none() {
            return Vec::new();
        }
        let units = &leading_units[..leading_units.len().min(SEARCHED_UNITS)];
        let mut pairs: FastMap<u64, [Option<Id>; 2]> = FastMap::default();
        pairs.insert(0, [None, None]);
        for (place, one) in units.iter().enumerate() {
            pairs.insert(self.name_hash(*one), [Some(*one), None]);
            for other in &units[..place] {
                pairs.insert(
                    self.name_hash(*one).wrapping_add(self.name_hash(*other)),
                    [Some(*one), Some(*other)],
                );
            }
        }
        let describe = |group: u64| {
            let halves = pairs
                .iter()
                .find_map(|(sum, first)| Some([*first, *pairs.get(&group.wrapping_sub(*sum))?]))?;
            let mut units: Vec<Id> = halves.into_iter().flatten().flatten().collect();
            units.sort_unstable();
            let name = prose.answer(&group_key("name", group));
            Some(Description {
                name,
                summary: prose.answer(&group_key("summary", group)),
                units,
            })
        };
        prose.group_hashes().filter_map(describe).collect()
    }

    /// Takes over what was written of this tree while it was at another path. Says whether there was any.
    pub(crate) fn inherit_prose(&mut self) -> Result<bool, Error> {
        let Some(folder) = self.folder.clone() else {
            return Ok(false);
        };
        let written = |folder: &Path| -> Option<SystemTime> {
            folder.join(PROSE_FILE).metadata().ok()?.modified().ok()
        };
        // What is older than this tree's own prose has been taken over already, or was forgotten on purpose.
        let mut orphans: Vec<_> = store::orphans(&folder)
            .into_iter()
            .filter(|other| written(other) > written(&folder))
            .collect();
        orphans.sort_by_key(|other| std::cmp::Reverse(written(other)));
        let mut has_inherited = false;
        for prose in orphans
            .iter()
            .filter_map(|other| Prose::read(Some(other)).ok())
        {
            if self.is_described_by(&prose) {
                has_inherited = true;
                for (key, answer) in prose.answers {
                    self.prose.answers.entry(key).or_insert(answer);
                }
            }
        }
        if has_inherited {
            self.prose.save(Some(&folder))?;
        }
        Ok(has_inherited)
    }

    /// Whether a fair share of the prose is about code that this tree has. Two trees may share a function by chance.
    fn is_described_by(&self, prose: &Prose) -> bool {
        let mut own: HashSet<String> = self
            .code()
            .ids()
            .map(|id| unit_key(self.unit(id)))
            .collect();
        own.extend(self.index.files.iter().map(content_key));
        let units = prose
            .keys_after("unit ")
            .map(|digits| format!("unit {digits}"));
        let files = prose
            .keys_after("choice ")
            .filter_map(|key| key.split_once(' '))
            .map(|(_, what)| what.to_owned());
        let keys: Vec<String> = units
            .chain(files.filter(|what| what.starts_with("of ")))
            .collect();
        let found = keys.iter().filter(|key| own.contains(*key)).count();
        if !keys.is_empty() {
            return 4 * found >= keys.len();
        }
        (0..self.stages.all.len()).any(|stage| {
            !self
                .descriptions(prose, &self.leading_units(stage))
                .is_empty()
        })
    }
}
