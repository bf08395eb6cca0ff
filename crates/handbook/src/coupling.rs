//! The sites that a change should perhaps have touched too.

use std::collections::{BTreeMap, BTreeSet};

use crate::graph::Id;
use crate::words::words;
use crate::{Handbook, Located};

/// A site that is tied to more units than this is tied to none in particular.
const MAX_TIES: usize = 25;

/// The changed lines of a unified diff: each one's file, its number after the change, and its text.
fn changed_lines(diff: &str) -> Vec<(&str, u32, &str)> {
    let (mut changes, mut path, mut number, mut previous) = (Vec::new(), "", 0, "");
    for line in diff.trim_start_matches('\u{feff}').lines() {
        if let Some(name) = line.strip_prefix("+++ ").filter(|_| previous.starts_with("--- ")) {
            changes.pop_if(|(_, _, text): &mut (&str, u32, &str)| previous.ends_with(*text));
            (path, number) = (name.split('\t').next().unwrap_or_default().trim().trim_matches('"'), 0);
        } else if line.starts_with("@@") {
            number = line.split('+').nth(1).and_then(|range| range.split([',', ' ']).next()?.parse().ok()).unwrap_or(0);
        } else if number > 0 {
            changes.extend(line.strip_prefix(['+', '-']).map(|text| (path, number, text)));
            number = number.saturating_add(u32::from(line.starts_with(['+', ' ']) || line.is_empty()));
        }
        previous = line;
    }
    changes
}

impl Handbook {
    /// The sites that are coupled to what an applied `diff` changed, and that it left alone.
    /// `None` if it changes no mapped file.
    pub fn missed_by(&self, diff: &str) -> Option<Located> {
        let mut changed: BTreeMap<Id, (BTreeSet<u32>, BTreeSet<&str>)> = BTreeMap::new();
        let mut files = BTreeMap::new();
        for (path, line, text) in changed_lines(diff) {
            let fits = |file: &usize| {
                path.strip_suffix(&self.index.files[*file].path)
                    .is_some_and(|before| before.is_empty() || before.ends_with('/'))
            };
            let file = *files.entry(path).or_insert_with(|| {
                (0..self.index.files.len()).filter(fits).max_by_key(|file| self.index.files[*file].path.len())
            });
            let holds = |id: &Id| (self.unit(*id).lines.0..=self.unit(*id).lines.1).contains(&line);
            if let Some(id) = file.and_then(|file| self.units_of(file).rfind(holds)) {
                let (lines, names) = changed.entry(id).or_default();
                lines.insert(line);
                names.extend(words(text));
            }
        }
        let mut missed: BTreeMap<Id, (f32, String)> = BTreeMap::new();
        for (&id, (lines, names)) in &changed {
            let (unit, label) = (self.unit(id), self.label(id));
            let mut tie = |others: Vec<Id>, reason: String| {
                for other in others.iter().filter(|other| others.len() <= MAX_TIES && !changed.contains_key(other)) {
                    missed.entry(*other).or_insert((0.0, reason.clone())).0 += 1.0 / others.len() as f32;
                }
            };
            for register in &self.graph.registers {
                if register.name.rsplit(['.', ':']).next().is_some_and(|field| names.contains(field))
                    && register.sites().any(|site| site == id)
                {
                    for (sites, verb) in [(&register.writes, "writes"), (&register.reads, "reads")] {
                        tie(
                            sites.iter().map(|(site, _)| *site).collect(),
                            format!("{verb} {}, which the change to {label} touches", register.name),
                        );
                    }
                }
            }
            if lines.contains(&unit.head_line) {
                tie(self.graph.callers[id as usize].clone(), format!("uses {label}, whose signature changed"));
            }
            let shares_interface = |other: &Id| {
                let other = self.unit(*other);
                let extends = |a: &crate::facts::Unit, b: &crate::facts::Unit| {
                    a.implements.iter().any(|base| b.owner() == Some(base) || b.implements.contains(base))
                };
                extends(unit, other) || extends(other, unit)
            };
            tie(self.twins(id).filter(shares_interface).collect(), format!("implements the same interface as {label}"));
        }
        let mut missed: Vec<_> = missed.into_iter().collect();
        missed.sort_by(|a, b| b.1.0.total_cmp(&a.1.0));
        let sites: Vec<_> = missed.into_iter().map(|(id, (_, reason))| self.site(id, reason)).collect();
        let files = sites.iter().map(|site| site.locator.path.clone()).collect::<BTreeSet<_>>().into_iter().collect();
        (!changed.is_empty()).then_some(Located { stages: Vec::new(), files, sites })
    }
}
