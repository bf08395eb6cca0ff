//! A harness in shadow: it is shown each turn once that is over, on a thread of its own, and changes nothing.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};

use serde_json::{Value, json};
use snaffle_core::{Effect, Event, Harness, Replay, Setup, Transcript};
use snaffle_store::{Error, Store};

use crate::journal::Episode;
use crate::metrics::Metrics;
use crate::{Log, Settings};

/// A shadow that falls further behind skips turns. It catches up on an episode at that episode's next turn.
const QUEUED_TURNS: usize = 64;
/// An episode that has dropped out is replayed from its start.
const EPISODES_KEPT: usize = 64;

/// An episode after one of its turns.
struct Turn {
    episode: Arc<str>,
    setup: Arc<Setup>,
    transcript: Transcript,
    first_new_event: usize,
}

pub(super) struct Shadow {
    harness: Arc<Harness>,
    store: Store,
    turns: SyncSender<Turn>,
    metrics: Arc<Metrics>,
}

impl Shadow {
    pub fn start(
        harness: Arc<Harness>,
        store: &Store,
        settings: &Settings,
        metrics: &Arc<Metrics>,
    ) -> Self {
        let (turns, queue) = sync_channel(QUEUED_TURNS);
        let mut watcher = Watcher {
            harness: harness.clone(),
            store: store.clone(),
            metrics: metrics.clone(),
            log: settings.log.clone(),
            followed: VecDeque::new(),
        };
        // It ends when this shadow is dropped.
        std::thread::spawn(move || {
            for turn in queue {
                watcher.watch(&turn);
            }
        });
        Self {
            harness,
            store: store.clone(),
            turns,
            metrics: metrics.clone(),
        }
    }

    pub fn version(&self) -> &str {
        self.harness.version()
    }

    pub fn show(&self, episode: &Episode, first_new_event: usize) {
        let transcript = episode.session.transcript().clone();
        let turn = Turn {
            episode: episode.name.clone(),
            setup: episode.setup.clone(),
            transcript,
            first_new_event,
        };
        if self.turns.try_send(turn).is_err() {
            self.metrics.add("shadow_skipped_turns_total", &[], 1);
        }
    }

    pub fn status(&self) -> Result<Value, Error> {
        let (episodes, rules) = self.store.shadow_counts(self.version())?;
        Ok(json!({"harness_version": self.version(), "episodes": episodes, "rules": rules}))
    }
}

struct Followed {
    episode: Arc<str>,
    replay: Replay,
    /// How many of the live episode's events it has had.
    events: usize,
}

struct Watcher {
    harness: Arc<Harness>,
    store: Store,
    metrics: Arc<Metrics>,
    log: Log,
    /// The most recent last.
    followed: VecDeque<Followed>,
}

impl Watcher {
    fn watch(&mut self, turn: &Turn) {
        let known = self
            .followed
            .iter()
            .position(|followed| followed.episode == turn.episode);
        let known = known.and_then(|place| self.followed.remove(place));
        let Some(mut followed) = known
            .filter(|known| known.events <= turn.first_new_event)
            .or_else(|| self.begin(turn))
        else {
            return;
        };
        let is_first_sight = followed.events == 0;
        let events = turn.transcript.events();
        let first_caught_up = feed(
            &mut followed.replay,
            &events[followed.events..turn.first_new_event],
        );
        let first_new = feed(&mut followed.replay, &events[turn.first_new_event..]);
        followed.events = events.len();

        let mut rules = BTreeSet::new();
        for (place, event) in followed
            .replay
            .session()
            .transcript()
            .events()
            .iter()
            .enumerate()
            .skip(first_caught_up)
        {
            let Event::Intervention(done) = event else {
                continue;
            };
            if done.effect != Effect::Fault {
                rules.insert(done.rule.as_str());
            }
            if place >= first_new {
                let effect = done.effect.to_string();
                let labels = [
                    ("rule", done.rule.as_str()),
                    ("effect", &effect),
                    ("applied", "false"),
                    ("arm", "shadow"),
                ];
                self.metrics.add("interventions_total", &labels, 1);
                (self.log)(&format!(
                    "{:.8} turn {} {}: {effect} (not applied: in shadow)",
                    turn.episode, done.turn, done.rule
                ));
            }
        }
        let is_news = is_first_sight || !rules.is_empty();
        if is_news
            && self
                .store
                .note_shadow(
                    self.harness.version(),
                    &turn.episode,
                    &Vec::from_iter(rules),
                )
                .is_err()
        {
            self.metrics.add("shadow_skipped_turns_total", &[], 1);
        }
        self.followed.push_back(followed);
        if self.followed.len() > EPISODES_KEPT {
            self.followed.pop_front();
        }
    }

    fn begin(&self, turn: &Turn) -> Option<Followed> {
        let Event::Start { system, tools, .. } = turn.transcript.events().first()? else {
            return None;
        };
        let mut setup = Setup::new(system, tools.clone());
        setup.model.clone_from(&turn.setup.model);
        setup.agent.clone_from(&turn.setup.agent);
        setup.grants.clone_from(&turn.setup.grants);
        setup.max_steps = turn.setup.max_steps;
        setup.observe = true;
        Some(Followed {
            episode: turn.episode.clone(),
            replay: Replay::new(self.harness.clone(), setup),
            events: 0,
        })
    }
}

/// Gives a replay what the client said and got in these events. Returns the place of the first event that this adds.
fn feed(replay: &mut Replay, events: &[Event]) -> usize {
    let before = replay.session().transcript().events().len();
    for input in Transcript::from(events.to_vec()).client_inputs() {
        replay.feed(input);
    }
    before
}
