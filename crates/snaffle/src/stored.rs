//! Choosing stored episodes, for the commands that read them.

use clap::Args;
use snaffle_evolve::{Episode, ScorerNotes};
use snaffle_runner::{Ending, Fault};
use snaffle_store::{EpisodeId, Listed, Selection, Store};

use crate::args::GlobalArgs;
use crate::output;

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

/// Opens a store that must be there already, for a command that only reads.
pub fn open(global: &GlobalArgs) -> Result<Store, Fault> {
    check_exists(global)?;
    Ok(Store::open_to_read(&global.store)?)
}

/// The same, for a command that changes it.
pub fn open_to_change(global: &GlobalArgs) -> Result<Store, Fault> {
    check_exists(global)?;
    Ok(Store::open(&global.store)?)
}

fn check_exists(global: &GlobalArgs) -> Result<(), Fault> {
    if global.store.exists() {
        return Ok(());
    }
    Err(
        Fault::new(format!("there is no store in {}", global.store.display()))
            .with_hint("run, serve or import first, or give --store"),
    )
}

/// Opens or makes a proxy's store. A retention that is given stays with the store.
pub fn open_for_proxy(global: &GlobalArgs, retention_days: Option<u32>) -> Result<Store, Fault> {
    let store = Store::open(&global.store)?;
    if let Some(days) = retention_days {
        store.set_retention_days(days)?;
    }
    if let Some(days) = store.retention_days()? {
        let time = output::counted(days as usize, "day");
        output::note(format!(
            "this store erases proxied episodes after {time} of idleness; --retention 0 ends that"
        ));
    }
    Ok(store)
}

/// Its task's id, or else its number.
pub fn task_of(listed: &Listed) -> String {
    listed.task["id"]
        .as_str()
        .map_or_else(|| format!("#{}", listed.id.0), str::to_owned)
}

/// What its scorer said and expected, with secrets masked.
pub fn scorer_notes(listed: &Listed) -> ScorerNotes {
    let mut expected = listed.details["expected"].clone();
    snaffle_core::mask_json(&mut expected);
    let feedback = listed.details["score"]["feedback"]
        .as_str()
        .unwrap_or_default();
    ScorerNotes {
        expected: serde_json::from_value(expected).unwrap_or_default(),
        feedback: snaffle_core::mask_secrets(feedback).into_owned(),
    }
}

/// Whether what is read keeps its secrets.
#[derive(Clone, Copy, PartialEq)]
pub enum Secrets {
    Masked,
    Kept,
}

/// One for each of its conversations.
pub fn episodes_of(
    store: &Store,
    listed: &Listed,
    secrets: Secrets,
) -> Result<Vec<Episode>, Fault> {
    let episode = |transcript| {
        let mut episode = Episode::new(&task_of(listed), listed.reward, transcript);
        episode.wrong_write = listed.details["score"]["wrong_write"] == true;
        episode.ending =
            serde_json::from_value(listed.details["ending"].clone()).unwrap_or(Ending::Finished);
        episode
    };
    let mut transcript = store.episode(listed.id)?.transcript;
    if secrets == Secrets::Masked {
        transcript = transcript.masked();
    }
    Ok(transcript.conversations().map(episode).collect())
}

impl SelectArgs {
    /// Visits the episodes that say something about the model: not those that the machinery broke off.
    pub fn visit(
        &self,
        store: &Store,
        secrets: Secrets,
        mut visit: impl FnMut(&Listed, Vec<Episode>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut selection = Selection::default();
        selection.source = self.source.clone();
        selection.model = self.of_model.clone();
        selection.episode = self.episode.map(EpisodeId);
        let mut is_empty = true;
        for listed in store.episodes(&selection) {
            let listed = listed.map_err(Fault::from)?;
            if listed.status == "finished" || listed.source == "proxy" {
                is_empty = false;
                if listed.has_gap {
                    output::warn(format!(
                        "episode {} is damaged: some of its turns could not be stored",
                        listed.id.0
                    ));
                }
                visit(&listed, episodes_of(store, &listed, secrets)?)?;
            }
        }
        if is_empty {
            return Err(
                Fault::new(format!("{} holds no such episode", store.dir().display()))
                    .with_hint("run, serve or import first")
                    .into(),
            );
        }
        Ok(())
    }
}
