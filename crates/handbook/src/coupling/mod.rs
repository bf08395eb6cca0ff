//! The sites that a change should perhaps have touched too.
//!
//! It names the changed functions' twins, the users of a changed signature or of a former name, and the other sites
//! of any register on a changed line. A twin implements the same interface, reads much the same (`fetch` and
//! `afetch`), or still has a line that the diff removed.

mod diff;
mod twins;

use std::collections::{BTreeMap, BTreeSet};

use self::diff::{Change, Hunk};
use crate::facts::Lines;
use crate::graph::Id;
use crate::locate::excerpt;
use crate::words::{Terms, words};
use crate::{Handbook, Located, printable};

/// A site that is tied to more units than this is tied to none in particular.
const MAX_TIES: usize = 25;
/// Looking for twins reads the whole map, so a huge diff gets it for this many units and lines only.
const MAX_TWIN_SEARCHES: usize = 200;
/// A twin is likelier to need the change than a reader of the same state.
const TWIN_STRENGTH: f32 = 2.0;

/// Why a diff cannot be followed.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DiffError {
    #[error("the diff changes no mapped file")]
    NoMappedFile,
    #[error("the diff is not applied: {path} does not have the changes of its hunk at line {line}")]
    NotApplied { path: String, line: usize },
}

/// Some units that are coupled to a change in the same way, each with the line where it is.
struct Coupling {
    sites: Vec<(Id, u32)>,
    reason: String,
    strength: f32,
}

struct Missed {
    line: u32,
    /// That of its first coupling.
    reason: String,
    strength: f32,
}

impl Handbook {
    /// The sites that are coupled to what an applied `diff` changed, and that it left alone.
    pub fn missed_by(&self, diff: &str) -> Result<Located, DiffError> {
        let changed = self.changed_units(&diff::hunks(diff))?;
        if changed.is_empty() {
            return Err(DiffError::NoMappedFile);
        }
        let mut couplings = self.twin_couplings(&changed);
        for (id, changes) in &changed {
            couplings.extend(self.use_couplings(*id, changes));
        }
        let mut missed: BTreeMap<Id, Missed> = BTreeMap::new();
        for Coupling {
            sites,
            reason,
            strength,
        } in couplings
            .into_iter()
            .filter(|coupling| coupling.sites.len() <= MAX_TIES)
        {
            for (id, line) in sites.iter().filter(|(id, _)| !changed.contains_key(id)) {
                let site = missed.entry(*id).or_insert_with(|| Missed {
                    line: *line,
                    reason: reason.clone(),
                    strength: 0.0,
                });
                site.strength += strength / sites.len() as f32;
            }
        }
        let mut missed: Vec<(Id, Missed)> = missed.into_iter().collect();
        missed.sort_by(|a, b| b.1.strength.total_cmp(&a.1.strength));
        let stage_names = self.stage_names();
        let mut located = Located::default();
        for (id, Missed { line, reason, .. }) in missed {
            let lines = excerpt::around(
                Lines {
                    first: line,
                    last: line,
                },
                self.unit(id).lines,
            );
            located
                .sites
                .push(self.site(id, lines, reason, &stage_names));
            if !located.files.contains(&self.file(id).path) {
                located.files.push(self.file(id).path.clone());
            }
        }
        Ok(located)
    }

    fn changed_units<'d>(
        &self,
        hunks: &[Hunk<'d>],
    ) -> Result<BTreeMap<Id, Vec<Change<'d>>>, DiffError> {
        let file_named = |path: &str| {
            let fits = |file: &usize| {
                let before = path.strip_suffix(&self.index.files[*file].path);
                before.is_some_and(|before| before.is_empty() || before.ends_with('/'))
            };
            (0..self.index.files.len())
                .filter(fits)
                .max_by_key(|file| self.index.files[*file].path.len())
        };
        let mut changed: BTreeMap<Id, Vec<Change>> = BTreeMap::new();
        for hunks in hunks.chunk_by(|a, b| a.path == b.path) {
            let Some(file) =
                file_named(hunks[0].path).filter(|file| !self.code().units_of(*file).is_empty())
            else {
                continue;
            };
            let source = self.file_source(file);
            let lines: Vec<&str> = source.lines().collect();
            for hunk in hunks {
                let not_applied = || DiffError::NotApplied {
                    path: printable(&self.index.files[file].path),
                    line: hunk.start + 1,
                };
                for change in hunk.changes_in(&lines).ok_or_else(not_applied)? {
                    if let Some(id) = self.unit_changed_by(file, &change) {
                        changed.entry(id).or_default().push(change);
                    }
                }
            }
        }
        Ok(changed)
    }

    fn unit_changed_by(&self, file: usize, change: &Change) -> Option<Id> {
        let holder = |line: u32| self.unit_at(file, line);
        // A line that was removed from the end of a unit has the number of the line after it.
        let outside = self.code().units_of(file).start;
        let inner = holder(change.line).filter(|id| *id != outside || !change.is_removal);
        inner
            .or_else(|| holder(change.line - 1))
            .or_else(|| holder(change.line))
    }

    fn at_heads(&self, units: Vec<Id>) -> Vec<(Id, u32)> {
        units
            .into_iter()
            .map(|id| (id, self.unit(id).head.first))
            .collect()
    }

    fn twin_couplings(&self, changed: &BTreeMap<Id, Vec<Change>>) -> Vec<Coupling> {
        let mut couplings = Vec::new();
        let mut couple = |sites, reason| {
            couplings.push(Coupling {
                sites,
                reason,
                strength: TWIN_STRENGTH,
            })
        };
        let removals = changed.iter().flat_map(|(id, changes)| {
            let is_kept = |text: &str| {
                changes
                    .iter()
                    .any(|change| !change.is_removal && change.text.trim() == text.trim())
            };
            changes
                .iter()
                .filter(move |change| change.is_removal && !is_kept(change.text))
                .map(move |change| (*id, change))
        });
        for (id, change) in removals.take(MAX_TWIN_SEARCHES) {
            couple(
                self.holders_of_line(change.text),
                format!(
                    "is a twin of {}, and still has a line that changed there",
                    self.label(id)
                ),
            );
        }
        for (id, changes) in changed.iter().take(MAX_TWIN_SEARCHES) {
            let terms = |is_removal: bool| -> Terms {
                let lines = changes
                    .iter()
                    .filter(|change| change.is_removal == is_removal);
                lines
                    .flat_map(|change| Terms::of(change.text).to_vec())
                    .collect()
            };
            let label = self.label(*id);
            couple(
                self.at_heads(self.other_implementations(*id)),
                format!("is a twin of {label}: it implements the same interface"),
            );
            couple(
                self.at_heads(self.lookalikes(*id, &terms(false), &terms(true))),
                format!("is a twin of {label}: its code is much the same"),
            );
        }
        couplings
    }

    /// Those that share the state which the changed lines touch, and the callers if the signature changed.
    fn use_couplings(&self, id: Id, changes: &[Change]) -> Vec<Coupling> {
        let label = self.label(id);
        let names: BTreeSet<&str> = changes
            .iter()
            .flat_map(|change| words(change.text))
            .collect();
        let mut couplings = Vec::new();
        for register in self.graph.state[id as usize]
            .iter()
            .map(|number| &self.graph.registers[*number])
        {
            if words(&register.word).all(|word| names.contains(word)) {
                for (touches, verb) in [(&register.writes, "writes"), (&register.reads, "reads")] {
                    let sites = touches
                        .iter()
                        .map(|touch| (touch.unit, touch.line))
                        .collect();
                    let reason = format!(
                        "{verb} {}, which the change to {label} touches",
                        register.name
                    );
                    couplings.push(Coupling {
                        sites,
                        reason,
                        strength: 1.0,
                    });
                }
            }
        }
        let head = self.unit(id).head;
        // Python's body starts on the line after its signature.
        let python_body =
            u32::from(self.file(id).language == crate::Language::Python && head.count() > 1);
        if changes.iter().any(|change| {
            Lines {
                last: head.last - python_body,
                ..head
            }
            .holds(change.line)
        }) {
            let name = self.unit(id).name.rsplit('.').next().unwrap_or_default();
            let at_use = |caller: &Id| {
                (
                    *caller,
                    self.line_with(*caller, name)
                        .unwrap_or(self.unit(*caller).head.first),
                )
            };
            let sites = self.graph.callers[id as usize].iter().map(at_use).collect();
            couplings.push(Coupling {
                sites,
                reason: format!("uses {label}, whose signature changed"),
                strength: 1.0,
            });
            if let Some(old_name) = former_name(name, changes) {
                let reason = format!("still names {old_name}, which is now {label}");
                couplings.push(Coupling {
                    sites: self.mentions_of(old_name),
                    reason,
                    strength: TWIN_STRENGTH,
                });
            }
        }
        couplings
    }

    /// The first line of a unit that has this word.
    fn line_with(&self, id: Id, word: &str) -> Option<u32> {
        let place = self
            .source_of(id)
            .lines()
            .position(|line| words(line).any(|other| other == word))?;
        Some(self.unit(id).lines.first + place as u32)
    }

    /// The call graph has no edge to a name that is gone, so its users are found by their text.
    fn mentions_of(&self, name: &str) -> Vec<(Id, u32)> {
        let terms = Terms::of(name);
        let may_mention = |id: &Id| terms.iter().all(|term| self.unit(*id).terms.has(*term));
        let candidates = self.code().linked().filter(may_mention);
        candidates
            .filter_map(|id| Some((id, self.line_with(id, name)?)))
            .take(MAX_TIES)
            .collect()
    }
}

/// If `name` is new, the word that stood in its place: after the same words, in a line that was removed.
fn former_name<'d>(name: &str, changes: &[Change<'d>]) -> Option<&'d str> {
    let has_name = |change: &&Change| words(change.text).any(|word| word == name);
    let removals = || changes.iter().filter(|change| change.is_removal);
    if removals().any(|change| has_name(&change)) {
        return None;
    }
    let definition = changes.iter().find(has_name)?;
    let opening: Vec<&str> = words(definition.text)
        .take_while(|word| *word != name)
        .collect();
    let replaced = removals().find(|change| {
        words(change.text)
            .take(opening.len())
            .eq(opening.iter().copied())
    })?;
    words(replaced.text).nth(opening.len())
}
