//! The tasks that searches have learnt from. They cannot judge a harness that came of a search.

use std::collections::BTreeSet;

use serde_json::json;
use snaffle_core::Harness;
use snaffle_runner::{Fault, Split, Task, sample};

use crate::{Evolution, evolutions, gate};

const SEARCHED: &str = "searched";

impl Evolution {
    /// The marks of the tasks that a search may show to its proposer.
    pub fn training_marks(&self) -> BTreeSet<String> {
        gate::marks(self.env.as_ref(), &self.train_tasks())
            .into_iter()
            .collect()
    }

    pub(crate) fn note_training_tasks(&self) -> Result<(), Fault> {
        let entry = json!(self.training_marks());
        if !self.runner.store.ledger(SEARCHED)?.contains(&entry) {
            self.runner.store.append_ledger(SEARCHED, &entry)?;
        }
        Ok(())
    }

    /// The tasks of every split that `harness` was written without. `trained_on` holds the marks that its folder records.
    pub fn unseen_tasks(
        &self,
        harness: &Harness,
        trained_on: &BTreeSet<String>,
    ) -> Result<Vec<Task>, Fault> {
        let mut tasks = sample(self.env.as_ref(), None, None);
        if trained_on.is_empty() && !self.came_of_a_search(harness)? {
            return Ok(tasks);
        }
        let mut seen = trained_on.clone();
        for entry in self.runner.store.ledger(SEARCHED)? {
            seen.extend(serde_json::from_value::<Vec<String>>(entry).map_err(Fault::new)?);
        }
        if seen.is_empty() {
            // Nothing says what it was searched on, and these training tasks are the likeliest.
            tasks.retain(|task| task.split != Split::Train);
        } else {
            tasks.retain(|task| {
                !task
                    .marks_in(self.env.as_ref())
                    .iter()
                    .any(|mark| seen.contains(mark))
            });
        }
        Ok(tasks)
    }

    fn came_of_a_search(&self, harness: &Harness) -> Result<bool, Fault> {
        let manifest = harness
            .files()
            .get("harness.toml")
            .and_then(|text| text.parse::<toml::Table>().ok());
        let is_fitted = manifest.is_some_and(|manifest| manifest.contains_key("fitted"));
        let evolutions = evolutions(&self.runner.store)?;
        let mut trials = evolutions
            .iter()
            .filter_map(|evolution| evolution["trials"].as_array())
            .flatten();
        Ok(is_fitted || trials.any(|trial| trial["version"] == harness.version()))
    }
}
