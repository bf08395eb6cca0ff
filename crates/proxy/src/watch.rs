//! Watching what the harness does: the log, the counts, and drift.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use snaffle_core::{Event, Harness, Intervention, Setup, shorten};

use crate::Settings;
use crate::memory::Episode;
use crate::metrics::Metrics;

const QUOTED_CHARS: usize = 160;
/// Rates are judged on this many episodes at most, and then counted afresh.
const WINDOW: usize = 500;
/// Clients choose the model's name, so the number of tallies needs a bound.
const MAX_MODELS: usize = 32;

#[derive(Default)]
struct Tally {
    episodes: usize,
    fired: HashMap<String, usize>,
    benched: BTreeMap<String, String>,
}

#[derive(Default)]
struct Seen {
    by_model: HashMap<String, Tally>,
    warned: BTreeSet<String>,
}

pub(crate) struct Watch {
    settings: Settings,
    metrics: Arc<Metrics>,
    seen: Mutex<Seen>,
}

impl Watch {
    pub fn new(settings: Settings, metrics: Arc<Metrics>) -> Self {
        Self { settings, metrics, seen: Mutex::default() }
    }

    /// Counts a new episode, and gives the rules that are to observe in it because they fire too often.
    pub fn begin(&self, setup: &Setup, harness: &Harness) -> BTreeMap<String, String> {
        let Seen { by_model, warned } = &mut *self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if by_model.len() > MAX_MODELS {
            by_model.clear();
        }
        let tally = by_model.entry(setup.model.clone()).or_default();
        let mut drifts =
            harness.rate_drift(&setup.model, tally.episodes, |rule| tally.fired.get(rule).copied().unwrap_or(0));
        // Episodes in flight have had no chance to fire yet, so only a whole window shows that a rule is quieter.
        drifts.retain(|drift| !drift.is_quieter || tally.episodes == WINDOW);
        tally.benched.extend(
            drifts.iter().filter(|drift| !drift.is_quieter).map(|drift| (drift.rule.clone(), drift.reason.clone())),
        );
        for drift in
            drifts.into_iter().chain(harness.drift(&setup.tools)).filter(|drift| warned.insert(drift.rule.clone()))
        {
            let consequence = if drift.is_quieter { "may be stale" } else { "now only observes" };
            (self.settings.log)(&format!(
                "warning: rule `{}` {consequence} ({})",
                drift.rule,
                drift.reason.escape_debug()
            ));
        }
        if tally.episodes == WINDOW {
            (tally.episodes, tally.fired) = Default::default();
        }
        tally.episodes += 1;
        tally.benched.clone()
    }

    /// Reports the events from `first` on.
    pub fn turn(&self, episode: &Episode, first: usize) {
        let events = episode.session.transcript().events();
        for (position, event) in events.iter().enumerate().skip(first) {
            let Event::Intervention(done) = event else { continue };
            let (effect, applied) = (done.effect.to_string(), done.applied.to_string());
            self.metrics.add(
                "interventions_total",
                &[("rule", &done.rule), ("effect", &effect), ("applied", &applied)],
                1,
            );
            (self.settings.log)(&self.line(&episode.name, done));
            let is_first = !events[..position]
                .iter()
                .any(|earlier| matches!(earlier, Event::Intervention(other) if other.rule == done.rule));
            let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(tally) = seen.by_model.get_mut(&episode.setup.model).filter(|_| is_first) {
                *tally.fired.entry(done.rule.clone()).or_default() += 1;
            }
        }
    }

    fn line(&self, episode: &str, done: &Intervention) -> String {
        let Intervention { turn, rule, effect, before, after, withheld, .. } = done;
        let withheld = withheld.as_ref().map(|reason| format!(" (not applied: {reason})")).unwrap_or_default();
        let mut line = format!("{episode:.8} turn {turn} {rule}: {effect}{withheld}");
        if self.settings.keep_content {
            line += &format!(": {} -> {}", shorten(before, QUOTED_CHARS), shorten(after, QUOTED_CHARS));
        }
        // A model's text must not start a line of its own, or steer the terminal.
        line.replace(char::is_control, " ")
    }
}
