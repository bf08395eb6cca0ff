//! The embedding model: getting it, doing without it, and showing its progress.

use std::sync::atomic::{AtomicUsize, Ordering};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use snaffle_handbook::{Embeddings, Encoder, Handbook, Located, UnitTexts, Without};

use crate::output;

/// The ranking's weights are fitted to this one.
pub(super) const DEFAULT_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
const NO_MODEL: &str = "none";
/// Fewer units than this are embedded before anyone would wonder.
const QUIET_UNITS: usize = 100;

/// A loaded model, which the trees of a batch share.
#[derive(Clone)]
pub(super) struct Model(std::sync::Arc<dyn Encoder>);

impl Encoder for Model {
    fn identity(&self) -> &str {
        self.0.identity()
    }

    fn encode(&self, texts: &[&str], max_tokens: usize) -> Result<Vec<Vec<f32>>, String> {
        self.0.encode(texts, max_tokens)
    }
}

/// `None` if the user wants no model, or the default one cannot be had. A model that the user names must load.
pub(super) async fn load(name: &str) -> anyhow::Result<Option<Model>> {
    match name {
        NO_MODEL => Ok(None),
        DEFAULT_MODEL => Ok(embedded::load_default().await),
        _ => embedded::load(name).await.map(Some),
    }
}

#[cfg(feature = "local")]
mod embedded {
    use std::sync::Arc;
    use std::time::Duration;

    use super::{DEFAULT_MODEL, Encoder, Model, output};

    /// After a failed download, commands do without for this long, so that none waits for a network that is not there.
    const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(15 * 60);

    struct Embedded(snaffle_local::Encoder);

    impl Encoder for Embedded {
        fn identity(&self) -> &str {
            self.0.identity()
        }

        fn encode(&self, texts: &[&str], max_tokens: usize) -> Result<Vec<Vec<f32>>, String> {
            self.0
                .encode(texts, max_tokens)
                .map_err(|error| error.to_string())
        }
    }

    pub async fn load(name: &str) -> anyhow::Result<Model> {
        let encoder =
            snaffle_local::Encoder::load(name, &snaffle_local::Options::default()).await?;
        Ok(Model(Arc::new(Embedded(encoder))))
    }

    pub async fn load_default() -> Option<Model> {
        let note =
            snaffle_system::cache_folder().map(|cache| cache.join("embedding-model-failure.txt"));
        let recent_failure = note.as_ref().and_then(|note| {
            let age = note.metadata().ok()?.modified().ok()?.elapsed().ok()?;
            if age >= PAUSE_AFTER_FAILURE {
                return None;
            }
            let cause = std::fs::read_to_string(note).ok()?;
            Some(format!(
                "{cause}; to try again at once, delete {}",
                note.display()
            ))
        });
        let cause = match recent_failure {
            Some(cause) => cause,
            None => match load(DEFAULT_MODEL).await {
                Ok(model) => return Some(model),
                Err(error) => {
                    if let Some((note, cache)) = note.as_ref().zip(snaffle_system::cache_folder()) {
                        // Without the note, the next command only tries again.
                        let _ = std::fs::create_dir_all(cache)
                            .and_then(|()| std::fs::write(note, error.to_string()));
                    }
                    error.to_string()
                }
            },
        };
        output::warn(output::plain(&format!(
            "searching by words alone, with no embedding model: {cause}"
        )));
        output::note(
            "hint: `--embeddings FOLDER` takes a copy of the model, and `--embeddings none` stops this warning",
        );
        None
    }
}

#[cfg(not(feature = "local"))]
mod embedded {
    use super::Model;

    pub async fn load(_: &str) -> anyhow::Result<Model> {
        anyhow::bail!("this build has no embedded models: it lacks the feature `local`")
    }

    pub async fn load_default() -> Option<Model> {
        None
    }
}

/// Embeds what is new. A terminal gets a bar, and anything else a line for each tenth.
pub(super) fn update(embeddings: &mut Embeddings, texts: &UnitTexts) -> anyhow::Result<()> {
    let style = ProgressStyle::with_template("embedding {wide_bar} {pos}/{len} units {eta}")?;
    let bar = ProgressBar::no_length()
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    let next_tenth = AtomicUsize::new(0);
    let progress = |done: usize, all: usize| {
        if all < QUIET_UNITS {
            return;
        }
        bar.set_length(all as u64);
        bar.set_position(done as u64);
        let tenth = 10 * done / all;
        if bar.is_hidden() && next_tenth.fetch_max(tenth + 1, Ordering::Relaxed) <= tenth {
            output::note(format!("embedding: {done} of {all} units"));
        }
    };
    Ok(embeddings.update(texts, &progress)?)
}

/// The tree's embeddings, complete.
pub(super) fn embed(
    handbook: &Handbook,
    model: Option<&Model>,
) -> anyhow::Result<Option<Embeddings>> {
    let Some(model) = model else { return Ok(None) };
    let mut embeddings = handbook.embeddings(Box::new(model.clone()))?;
    update(&mut embeddings, &handbook.unit_texts())?;
    Ok(Some(embeddings))
}

pub(super) fn locate(
    handbook: &Handbook,
    request: &str,
    without: Without,
    embeddings: Option<&Embeddings>,
) -> anyhow::Result<Located> {
    Ok(match embeddings {
        Some(embeddings) => handbook.locate_by_meaning(request, without, embeddings)?,
        None => handbook.locate(request, without),
    })
}
