//! Which harness a new episode gets: the live one, or a candidate on trial. Either may be replaced while serving.
//!
//! An episode keeps the harness that it began with. With no canary and no shadow, a request reads two flags here.

mod canary;
mod shadow;
mod tally;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Instant;

use serde_json::{Value, json};
use snaffle_core::{Event, Harness};
use snaffle_store::{Listed, Store};

pub use self::canary::CanaryPlan;
use self::canary::Trial;
use self::shadow::Shadow;
pub use self::tally::{ArmTally, CanaryOutcome, CanaryRules, CanaryTally};
use crate::journal::Episode;
use crate::journal::named::NamedSession;
use crate::{Gateway, Shared};

/// The harnesses that a proxy is to serve.
#[derive(Clone)]
pub struct Release {
    pub live: Arc<Harness>,
    pub canary: Option<CanaryPlan>,
    /// It sees every turn and changes none.
    pub shadow: Option<Arc<Harness>>,
}

/// Reads a release afresh from wherever it is kept, or says why it cannot be served.
pub type ReleaseSource = Arc<dyn Fn() -> Result<Release, String> + Send + Sync>;

/// A release, as it runs.
struct Running {
    live: Arc<Harness>,
    trial: Option<Arc<Trial>>,
    shadow: Option<Shadow>,
}

pub(crate) struct Serving {
    running: RwLock<Arc<Running>>,
    /// Whether any harness that a new episode may get has guards, or reads actions from text.
    guards_calls: AtomicBool,
    reads_text: AtomicBool,
    /// Held while a release is read and installed, so that an older one never overtakes a newer.
    reloading: Mutex<()>,
}

/// What a new episode begins with.
pub(crate) struct Chosen {
    pub harness: Arc<Harness>,
    /// The name that a canary knows it by, if it has no session.
    pub name: Option<Arc<str>>,
}

/// An episode, as it was when a turn began.
pub(crate) struct TurnStart {
    time: Instant,
    events: usize,
}

impl TurnStart {
    pub fn of(episode: &Episode) -> Self {
        Self {
            time: Instant::now(),
            events: episode.session.transcript().events().len(),
        }
    }
}

impl Serving {
    pub fn new(live: Arc<Harness>) -> Self {
        Self {
            guards_calls: live.guards_calls().into(),
            reads_text: live.text_actions().is_some().into(),
            running: RwLock::new(Arc::new(Running {
                live,
                trial: None,
                shadow: None,
            })),
            reloading: Mutex::default(),
        }
    }

    pub fn guards_calls(&self) -> bool {
        self.guards_calls.load(Relaxed)
    }

    pub fn guards_totals(&self) -> bool {
        let running = self.running();
        let candidate = running.trial.as_ref().map(|trial| trial.candidate());
        running.live.guards_totals() || candidate.is_some_and(|harness| harness.guards_totals())
    }

    pub fn reads_text(&self) -> bool {
        self.reads_text.load(Relaxed)
    }

    fn running(&self) -> Arc<Running> {
        self.running
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    /// Sets the flags by the harnesses that are in play now.
    fn refresh(&self) {
        // The write lock keeps two refreshes from setting the flags out of order.
        let running = self.running.write().unwrap_or_else(PoisonError::into_inner);
        let in_play = match &running.trial {
            Some(trial) => trial.in_play(&running.live),
            None => vec![&running.live],
        };
        self.guards_calls.store(
            in_play.iter().any(|harness| harness.guards_calls()),
            Relaxed,
        );
        self.reads_text.store(
            in_play
                .iter()
                .any(|harness| harness.text_actions().is_some()),
            Relaxed,
        );
    }
}

impl Gateway {
    /// Reads the release from [`Settings::release`](crate::Settings::release), and gives it to new episodes. If that
    /// fails, nothing changes. It blocks. Returns the versions that are served now.
    pub fn reload(&self) -> Result<Value, String> {
        self.0.reload()
    }

    /// The canary's state and counts, if there is one. It blocks.
    pub fn canary(&self) -> Result<Option<Value>, snaffle_store::Error> {
        self.0.canary_status()
    }
}

impl Shared {
    pub(crate) fn reload(&self) -> Result<Value, String> {
        let source = self
            .settings
            .release
            .as_ref()
            .ok_or("this proxy has no folder to reload its harness from")?;
        let _alone = self
            .serving
            .reloading
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let installed =
            source().and_then(|release| self.install(release).map_err(|error| error.to_string()));
        self.metrics.add(
            "harness_loads_total",
            &[(
                "result",
                if installed.is_ok() {
                    "served"
                } else {
                    "refused"
                },
            )],
            1,
        );
        installed
    }

    fn install(&self, release: Release) -> Result<Value, snaffle_store::Error> {
        let Release {
            live,
            canary,
            shadow,
        } = release;
        let mut trial = None;
        let mut watcher = None;
        if let Some(store) = &self.settings.store {
            // An episode that outlives this process is rebuilt with the harness that it began with.
            for harness in [
                Some(&live),
                canary.as_ref().map(|plan| &plan.candidate),
                shadow.as_ref(),
            ]
            .into_iter()
            .flatten()
            {
                store.save_harness(harness)?;
            }
            trial = canary
                .map(|plan| Trial::open(plan, &live, store, &self.settings).map(Arc::new))
                .transpose()?;
            watcher =
                shadow.map(|harness| Shadow::start(harness, store, &self.settings, &self.metrics));
        }
        let candidate = trial.as_ref().map(|trial| trial.candidate().version());
        let versions = json!({
            "harness_version": live.version(),
            "canary_version": candidate,
            "shadow_version": watcher.as_ref().map(Shadow::version),
        });
        self.metrics.name_arms(candidate, watcher.is_some());
        // A guard must be known of before the first episode gets it.
        self.serving.guards_calls.fetch_or(
            live.guards_calls()
                || trial
                    .as_ref()
                    .is_some_and(|trial| trial.candidate().guards_calls()),
            Relaxed,
        );
        *self
            .serving
            .running
            .write()
            .unwrap_or_else(PoisonError::into_inner) = Arc::new(Running {
            live,
            trial,
            shadow: watcher,
        });
        self.serving.refresh();
        Ok(versions)
    }

    pub(crate) async fn choose_harness(
        &self,
        session: impl FnOnce() -> Option<NamedSession>,
    ) -> Chosen {
        let running = self.serving.running();
        let Some(trial) = &running.trial else {
            return Chosen {
                harness: running.live.clone(),
                name: None,
            };
        };
        let was_running = trial.is_running();
        let (is_candidate, name) = trial.assign(session()).await;
        if was_running && !trial.is_running() {
            self.serving.refresh();
        }
        Chosen {
            harness: if is_candidate {
                trial.candidate()
            } else {
                &running.live
            }
            .clone(),
            name,
        }
    }

    /// Counts a turn that is about to be recorded, and shows it to the shadow.
    pub(crate) fn end_turn(&self, episode: &Episode, start: &TurnStart) {
        let arm = self.metrics.arm_of(episode.harness.version());
        self.metrics
            .observe("turn_seconds", &[("arm", arm)], start.time.elapsed());
        if arm.is_empty() {
            return;
        }
        for event in &episode.session.transcript().events()[start.events..] {
            if let Event::Generated { reply, .. } = event {
                self.metrics.add_arm_usage(arm, reply.usage);
            }
        }
        if let Some(shadow) = &self.serving.running().shadow {
            shadow.show(episode, start.events);
        }
    }

    /// Counts an outcome that these episodes, which are one session's, have just got. It blocks.
    pub(crate) fn count_outcome(
        &self,
        store: &Store,
        episodes: &[Listed],
        outcome: CanaryOutcome,
    ) -> Result<(), snaffle_store::Error> {
        // A request for a title is an episode with no harness.
        let untouched = Harness::none();
        let Some(main) = episodes
            .iter()
            .find(|episode| episode.harness != untouched.version())
            .or(episodes.first())
        else {
            return Ok(());
        };
        // Whichever proxy hears of it, and whether or not that one runs the canary.
        canary::count(store, main, outcome)?;
        if episodes.iter().all(|episode| episode.reward.is_none()) {
            let rules = episodes
                .iter()
                .filter_map(|episode| episode.details["rules"].as_object())
                .flat_map(|rules| rules.keys());
            self.metrics.add_outcome(
                self.metrics.arm_of(&main.harness),
                outcome,
                rules.map(String::as_str).collect(),
            );
        }
        self.canary_status().map(drop)
    }

    pub(crate) fn canary_status(&self) -> Result<Option<Value>, snaffle_store::Error> {
        let running = self.serving.running();
        let Some(trial) = &running.trial else {
            return Ok(None);
        };
        let status = trial.status()?;
        self.serving.refresh();
        Ok(Some(status))
    }

    pub(crate) fn shadow_status(&self) -> Result<Option<Value>, snaffle_store::Error> {
        self.serving
            .running()
            .shadow
            .as_ref()
            .map(Shadow::status)
            .transpose()
    }
}
