//! Watching what the harness does: the log, the counts, and drift.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use snaffle_core::{Drift, Event, Harness, Intervention, Setup, Tool, mask_secrets, shorten};

use crate::Settings;
use crate::journal::Episode;
use crate::metrics::Metrics;

const QUOTED_CHARS: usize = 160;
/// Rates are judged on this many episodes at most, and then counted afresh.
const WINDOW: usize = 500;
/// Clients choose the model's name, so the number of tallies needs a bound.
const MAX_MODELS: usize = 32;

#[derive(Default)]
struct Firings {
    episodes: usize,
    fired: HashMap<String, usize>,
    benched: BTreeMap<String, String>,
}

#[derive(Default)]
struct Seen {
    /// By the name of the model and the version of the harness.
    by_model: HashMap<(String, String), Firings>,
    warned: BTreeSet<String>,
}

pub(crate) struct Watch {
    settings: Settings,
    metrics: Arc<Metrics>,
    seen: Mutex<Seen>,
}

impl Watch {
    pub fn new(settings: Settings, metrics: Arc<Metrics>) -> Self {
        Self {
            settings,
            metrics,
            seen: Mutex::default(),
        }
    }

    /// Counts a new episode, and gives the help that is to observe in it because it fires too often.
    pub fn begin(&self, setup: &Setup, harness: &Harness) -> BTreeMap<String, String> {
        let Seen { by_model, warned } =
            &mut *self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        if by_model.len() > MAX_MODELS {
            by_model.clear();
        }
        let firings = by_model
            .entry((setup.model.clone(), harness.version().to_owned()))
            .or_default();
        let mut drifts = harness.rate_drift(&setup.model, firings.episodes, |rule| {
            firings.fired.get(rule).copied().unwrap_or(0)
        });
        // Episodes in flight have had no chance to fire yet, so only a whole window shows that a rule is quieter.
        drifts.retain(|drift| !drift.is_quieter || firings.episodes == WINDOW);
        for drift in drifts
            .iter()
            .filter(|drift| !drift.is_quieter && !drift.is_guard)
        {
            firings
                .benched
                .insert(drift.rule.clone(), drift.reason.clone());
        }
        drifts.extend(harness.drift_to_report(&setup.tools));
        self.report(drifts, warned);
        if firings.episodes == WINDOW {
            (firings.episodes, firings.fired) = Default::default();
        }
        firings.episodes += 1;
        firings.benched.clone()
    }

    pub fn tools(&self, harness: &Harness, tools: &[Tool]) {
        let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
        self.report(harness.drift_to_report(tools), &mut seen.warned);
    }

    /// Counts each drift, and logs the first of each rule.
    fn report(&self, drifts: Vec<Drift>, warned: &mut BTreeSet<String>) {
        for drift in drifts {
            let is_guard = drift.is_guard.to_string();
            let labels = [("rule", drift.rule.as_str()), ("guard", &is_guard)];
            self.metrics.add("drift_total", &labels, 1);
            if warned.insert(drift.rule.clone()) {
                (self.settings.log)(&format!("warning: {drift}"));
            }
        }
    }

    /// Reports the events that are not on record yet.
    pub fn turn(&self, episode: &Episode) {
        let events = episode.session.transcript().events();
        for (position, event) in events.iter().enumerate().skip(episode.recorded) {
            let Event::Intervention(done) = event else {
                continue;
            };
            let arm = self.metrics.arm_of(episode.harness.version());
            let effect = done.effect.to_string();
            let applied = done.applied.to_string();
            self.metrics.add(
                "interventions_total",
                &[
                    ("rule", &done.rule),
                    ("effect", &effect),
                    ("applied", &applied),
                    ("arm", arm),
                ],
                1,
            );
            (self.settings.log)(&self.line(&episode.name, done));
            let is_first = !events[..position].iter().any(
                |earlier| matches!(earlier, Event::Intervention(other) if other.rule == done.rule),
            );
            let mut seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner);
            let key = (
                episode.setup.model.clone(),
                episode.harness.version().to_owned(),
            );
            if let Some(firings) = seen.by_model.get_mut(&key)
                && is_first
            {
                *firings.fired.entry(done.rule.clone()).or_default() += 1;
            }
        }
        if let Some(cause) = episode.session.cause_of_refusal() {
            self.metrics.add(
                "refusals_total",
                &[("arm", self.metrics.arm_of(episode.harness.version()))],
                1,
            );
            let cause = if self.settings.keep_content {
                format!(" ({})", quote(&cause))
            } else {
                String::new()
            };
            let line = format!(
                "{:.8} turn {}: the client gets the refusal{cause}",
                episode.name,
                episode.session.steps()
            );
            (self.settings.log)(&line.replace(char::is_control, " "));
        }
    }

    fn line(&self, episode: &str, done: &Intervention) -> String {
        let Intervention {
            turn,
            rule,
            effect,
            before,
            after,
            withheld,
            ..
        } = done;
        let withheld = withheld
            .as_ref()
            .map(|reason| format!(" (not applied: {reason})"))
            .unwrap_or_default();
        let mut line = format!("{episode:.8} turn {turn} {rule}: {effect}{withheld}");
        if self.settings.keep_content {
            line += &format!(": {} -> {}", quote(before), quote(after));
        }
        // A model's text must not start a line of its own, or steer the terminal.
        line.replace(char::is_control, " ")
    }
}

fn quote(text: &str) -> String {
    shorten(&mask_secrets(text), QUOTED_CHARS)
}
