//! WebShop: find and buy what an instruction asks for, by AgentBench's protocol.
//!
//! The shop reads its makers' product files, of any size, into a search index on disk. The download is their subset
//! of 1,000 products, where search is far easier: **scores on it are not comparable with published ones.** For
//! those, put `items_shuffle.json` and `items_ins_v2.json` in `--data`. Only a reward of 1 is a success; `--json`
//! also gives the mean.
//!
//! | | Full catalogue | Subset |
//! |---|---|---|
//! | goals | human-written | one generated goal for each product, since its others differ only in options |
//! | splits | the official shuffle: 200 test, 1,000 confirm, and train from 1,500 on | by product |
//!
//! Three things differ from the makers' code. Search is SQLite's BM25, not Lucene's. Product types are compared by
//! the titles' content words, not their nouns. And the very option value that was asked for always matches.

mod catalogue;
mod files;
mod goals;
mod python_random;
mod reward;
mod world;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::json;
use snaffle_runner::{Environment, Fault, Task, World, digest};

use self::catalogue::Catalogue;
use self::files::Files;
use self::goals::Goal;
use self::world::Visit;

/// Published scores are on about 1.18 million products.
const FULL_CATALOGUE: usize = 1_000_000;

pub(super) struct WebShop {
    tasks: Vec<Task>,
    goals: HashMap<String, Arc<Goal>>,
    catalogue: Arc<Catalogue>,
    fingerprint: String,
    data: PathBuf,
}

impl WebShop {
    pub(super) fn load(data: &Path, seed: u64) -> Result<Self, Fault> {
        let catalogue = Catalogue::open(&Files::locate(data)?, seed)?;
        let goals = goals::draw(&catalogue)?;
        let protocol = json!([
            world::SYSTEM,
            world::tools(),
            catalogue.digest,
            catalogue.colours,
            seed
        ]);
        Ok(Self {
            fingerprint: digest(&protocol.to_string()),
            tasks: goals.iter().map(|(task, _)| task.clone()).collect(),
            goals: goals
                .into_iter()
                .map(|(task, goal)| (task.id, Arc::new(goal)))
                .collect(),
            catalogue: Arc::new(catalogue),
            data: data.to_owned(),
        })
    }
}

#[async_trait]
impl Environment for WebShop {
    fn name(&self) -> &str {
        "webshop"
    }

    fn fingerprint(&self) -> String {
        self.fingerprint.clone()
    }

    fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    fn notes(&self) -> Vec<String> {
        let size = self.catalogue.size;
        let note =
            format!("scores on a subset of {size} products are not comparable with published ones");
        (size < FULL_CATALOGUE)
            .then_some(note)
            .into_iter()
            .collect()
    }

    fn demonstrates(&self, task: &Task) -> bool {
        self.goals.contains_key(&task.id)
    }

    fn private_paths(&self) -> Vec<PathBuf> {
        vec![self.data.clone(), self.catalogue.folder.clone()]
    }

    async fn start(&self, task: &Task) -> Result<Box<dyn World>, Fault> {
        let goal = self
            .goals
            .get(&task.id)
            .ok_or_else(|| Fault::new(format!("webshop has no task `{}`", task.id)))?;
        Ok(Box::new(Visit::new(self.catalogue.clone(), goal.clone())))
    }
}
