//! What `locate` and `missed` answer with.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::facts::Lines;
use crate::graph::Id;
use crate::{Handbook, Locator, printable};

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Site {
    /// Of a long unit, only the part that matters.
    #[serde(flatten)]
    pub locator: Locator,
    /// The first and last line of the whole unit.
    pub unit_lines: [u32; 2],
    pub stage: String,
    pub summary: String,
    pub reason: String,
    /// Its share of the whole, from 0 to 1.
    pub score: f32,
    /// What the score is made of.
    #[serde(skip)]
    pub signals: BTreeMap<&'static str, f32>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Located {
    /// Each of the three is best first.
    pub stages: Vec<String>,
    pub files: Vec<String>,
    pub sites: Vec<Site>,
    /// Constants, keys, prompts and types of options that fit too, and are not among the first sites.
    pub settings: Vec<Site>,
    /// From 0 if the request speaks the code's language, to 1 if it shares few words with it.
    #[serde(skip)]
    pub looseness: f32,
}

impl Located {
    /// Drops sites from the end until its text fits in `tokens`, at four bytes a token. The best one always stays.
    pub fn fit(&mut self, tokens: usize) {
        let mut bytes = self.to_string().len();
        while self.sites.len() > 1 && bytes > tokens.saturating_mul(4) {
            bytes -= self.entry(self.sites.len() - 1).len();
            self.sites.pop();
        }
        if bytes > tokens.saturating_mul(4) {
            self.settings.clear();
        }
        self.files
            .retain(|file| self.sites.iter().any(|site| site.locator.path == *file));
    }

    fn entry(&self, place: usize) -> String {
        let Site {
            locator,
            unit_lines: [first, last],
            summary,
            reason,
            ..
        } = &self.sites[place];
        let mut entry = format!("\n{}. {locator}", place + 1);
        if [locator.first_line, locator.last_line] != [*first, *last] {
            entry += &format!(" (part of {first}-{last})");
        }
        entry += &format!("\n   {reason}");
        if !summary.is_empty() {
            entry += &format!(". {summary}");
        }
        printable(&entry)
    }
}

impl std::fmt::Display for Located {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.sites.is_empty() {
            return f.write_str("No site was found.");
        }
        if !self.stages.is_empty() {
            writeln!(f, "Stages: {}", printable(&self.stages.join("; ")))?;
        }
        if !self.settings.is_empty() {
            let settings: Vec<String> = self
                .settings
                .iter()
                .map(|site| site.locator.to_string())
                .collect();
            writeln!(f, "Settings: {}", settings.join("; "))?;
        }
        for place in 0..self.sites.len() {
            f.write_str(&self.entry(place))?;
        }
        Ok(())
    }
}

impl Handbook {
    /// `stage_names` has every stage's name.
    pub(crate) fn site(
        &self,
        id: Id,
        lines: Lines,
        reason: String,
        stage_names: &[String],
    ) -> Site {
        let whole = self.unit(id).lines;
        Site {
            locator: Locator {
                first_line: lines.first,
                last_line: lines.last,
                ..self.locator(id)
            },
            unit_lines: [whole.first, whole.last],
            stage: stage_names[self.stages.unit_homes[id as usize]].clone(),
            summary: self.unit_summary(id).to_owned(),
            reason,
            score: 0.0,
            signals: BTreeMap::new(),
        }
    }

    pub(crate) fn stage_names(&self) -> Vec<String> {
        (0..self.stages.all.len())
            .map(|stage| self.stage_name(stage))
            .collect()
    }
}
