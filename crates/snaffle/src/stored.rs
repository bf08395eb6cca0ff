//! Choosing stored episodes, for the commands that read them.

use clap::Args;
use snaffle_evolve::Episode;
use snaffle_rollout::{Ending, Fault};
use snaffle_store::{EpisodeId, Listed, Selection, Store};

use crate::args::GlobalArgs;

#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Which episodes")]
pub struct SelectArgs {
    /// Only those from this source
    #[arg(long, value_parser = ["runner", "proxy", "import"])]
    source: Option<String>,
    /// Only those of this model
    #[arg(long, value_name = "NAME")]
    of_model: Option<String>,
    /// Only the episode with this number
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(1..))]
    episode: Option<i64>,
}

/// Opens a store that must be there already.
pub fn open(global: &GlobalArgs) -> Result<Store, Fault> {
    if !global.store.exists() {
        return Err(Fault::new(format!("there is no store in {}", global.store.display()))
            .with_hint("run, serve or import first, or give --store"));
    }
    Ok(Store::open(&global.store)?)
}

/// Its task's id, or else its number.
pub fn task_of(listed: &Listed) -> String {
    listed.task["id"].as_str().map_or_else(|| format!("#{}", listed.id.0), str::to_owned)
}

/// One for each of its conversations.
pub fn episodes_of(store: &Store, listed: &Listed) -> Result<Vec<Episode>, Fault> {
    let episode = |transcript| {
        let mut episode = Episode::new(&task_of(listed), listed.reward, transcript);
        episode.wrong_write = listed.details["score"]["wrong_write"] == true;
        episode.ending = serde_json::from_value(listed.details["ending"].clone()).unwrap_or(Ending::Finished);
        episode
    };
    Ok(store.episode(listed.id)?.transcript.conversations().map(episode).collect())
}

impl SelectArgs {
    /// Visits the episodes that say something about the model: not those that the machinery broke off.
    pub fn visit(
        &self,
        store: &Store,
        mut visit: impl FnMut(&Listed, Vec<Episode>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut selection = Selection::default();
        (selection.source, selection.model, selection.episode) =
            (self.source.clone(), self.of_model.clone(), self.episode.map(EpisodeId));
        let mut is_empty = true;
        for listed in store.episodes(&selection) {
            let listed = listed.map_err(Fault::from)?;
            if listed.status == "finished" || listed.source == "proxy" {
                is_empty = false;
                visit(&listed, episodes_of(store, &listed)?)?;
            }
        }
        if is_empty {
            return Err(Fault::new(format!("{} holds no such episode", store.dir().display()))
                .with_hint("run, serve or import first")
                .into());
        }
        Ok(())
    }
}
