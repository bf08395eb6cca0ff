//! Counters and histograms, in Prometheus's text format.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, RwLock};
use std::time::Duration;

use snaffle_core::Usage;

use crate::CanaryOutcome;

const COUNTERS: [(&str, &str); 19] = [
    ("requests_total", "Model requests from clients"),
    (
        "upstream_requests_total",
        "Attempts sent upstream, hidden ones included",
    ),
    (
        "tokens_total",
        "Tokens of all attempts; input includes both cache classes",
    ),
    (
        "arm_tokens_total",
        "The same by arm, while a canary or a shadow is set",
    ),
    (
        "interventions_total",
        "Times that a rule stepped in, or would have",
    ),
    (
        "refusals_total",
        "Turns that ended with the harness's refusal in place of a reply",
    ),
    (
        "outcomes_total",
        "Sessions or episodes that got their first outcome",
    ),
    ("reward_total", "The sum of their rewards"),
    (
        "wrong_writes_total",
        "Those of them that made a wrong write",
    ),
    ("rule_outcomes_total", "Those of them in which a rule fired"),
    ("rule_reward_total", "The sum of the rewards of those"),
    (
        "harness_loads_total",
        "Times that the harness was read, at the start or for a reload",
    ),
    (
        "shadow_skipped_turns_total",
        "Turns that the harness in shadow did not keep up with",
    ),
    (
        "unjudged_requests_total",
        "Requests that were refused because the guards could not judge them",
    ),
    (
        "unread_requests_total",
        "Requests with too many values to read, which were passed on with no harness",
    ),
    (
        "cold_starts_total",
        "Histories that the journal did not know",
    ),
    (
        "drift_total",
        "Episodes that began while a rule no longer met what it was fitted to",
    ),
    (
        "store_failures_total",
        "Writes that the store did not take, and that are tried again",
    ),
    (
        "store_lost_turns_total",
        "Turns that were given up because the store failed for too long",
    ),
];
const HISTOGRAMS: [(&str, &str); 2] = [
    (
        "request_seconds",
        "From a model request's arrival to the start of its response",
    ),
    (
        "turn_seconds",
        "A whole turn through the harness, the model's time and hidden retries included",
    ),
];
const BUCKET_SECONDS: [f64; 13] = [
    0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 20.0, 40.0, 80.0, 300.0,
];

/// A metric's name, and its labels as they are printed.
type Series = (&'static str, String);

#[derive(Default)]
struct Histogram {
    /// How many fell into each bucket and no lower one.
    counts: [u64; BUCKET_SECONDS.len()],
    count: u64,
    seconds: f64,
}

#[derive(Default)]
struct Arms {
    /// The version of the harness on trial.
    candidate: Option<String>,
    has_shadow: bool,
}

#[derive(Default)]
pub(crate) struct Metrics {
    counts: Mutex<BTreeMap<Series, f64>>,
    histograms: Mutex<BTreeMap<Series, Histogram>>,
    arms: RwLock<Arms>,
    pub store_is_failing: AtomicBool,
}

/// To Prometheus, an empty label is none.
fn print_labels(labels: &[(&str, &str)]) -> String {
    let escape = |value: &str| {
        value
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
    };
    let given = labels.iter().filter(|(_, value)| !value.is_empty());
    given
        .map(|(label, value)| format!("{label}=\"{}\"", escape(value)))
        .collect::<Vec<_>>()
        .join(",")
}

fn sample(name: &str, labels: &str, value: impl std::fmt::Display) -> String {
    if labels.is_empty() {
        format!("snaffle_{name} {value}\n")
    } else {
        format!("snaffle_{name}{{{labels}}} {value}\n")
    }
}

impl Metrics {
    pub fn add(&self, name: &'static str, labels: &[(&str, &str)], amount: u64) {
        self.add_fraction(name, labels, amount as f64);
    }

    fn add_fraction(&self, name: &'static str, labels: &[(&str, &str)], amount: f64) {
        let series = (name, print_labels(labels));
        *self
            .counts
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(series)
            .or_default() += amount;
    }

    pub fn add_usage(&self, usage: Usage) {
        self.add_tokens("tokens_total", "", usage);
    }

    pub fn add_arm_usage(&self, arm: &str, usage: Usage) {
        self.add_tokens("arm_tokens_total", arm, usage);
    }

    fn add_tokens(&self, name: &'static str, arm: &str, usage: Usage) {
        let Usage {
            input,
            output,
            cache_read,
            cache_write,
            ..
        } = usage;
        let classes = [
            ("input", input),
            ("output", output),
            ("cache_read", cache_read),
            ("cache_write", cache_write),
        ];
        for (class, tokens) in classes.into_iter().filter(|(_, tokens)| *tokens > 0) {
            self.add(name, &[("class", class), ("arm", arm)], tokens);
        }
    }

    /// `rules` are those that fired in the session.
    pub fn add_outcome(&self, arm: &str, outcome: CanaryOutcome, rules: BTreeSet<&str>) {
        self.add("outcomes_total", &[("arm", arm)], 1);
        self.add_fraction("reward_total", &[("arm", arm)], outcome.reward);
        self.add(
            "wrong_writes_total",
            &[("arm", arm)],
            outcome.wrong_write.into(),
        );
        for rule in rules {
            self.add("rule_outcomes_total", &[("rule", rule), ("arm", arm)], 1);
            self.add_fraction(
                "rule_reward_total",
                &[("rule", rule), ("arm", arm)],
                outcome.reward,
            );
        }
    }

    pub fn observe(&self, name: &'static str, labels: &[(&str, &str)], time: Duration) {
        let series = (name, print_labels(labels));
        let seconds = time.as_secs_f64();
        let mut histograms = self
            .histograms
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let histogram = histograms.entry(series).or_default();
        histogram.count += 1;
        histogram.seconds += seconds;
        if let Some(bucket) = BUCKET_SECONDS.iter().position(|limit| seconds <= *limit) {
            histogram.counts[bucket] += 1;
        }
    }

    pub fn name_arms(&self, candidate: Option<&str>, has_shadow: bool) {
        *self.arms.write().unwrap_or_else(PoisonError::into_inner) = Arms {
            candidate: candidate.map(str::to_owned),
            has_shadow,
        };
    }

    /// The `arm` label for the harness of this version. It is empty while there is only the live one.
    pub fn arm_of(&self, version: &str) -> &'static str {
        let arms = self.arms.read().unwrap_or_else(PoisonError::into_inner);
        match &arms.candidate {
            Some(candidate) if candidate == version => "candidate",
            None if !arms.has_shadow => "",
            _ => "live",
        }
    }

    pub fn total(&self, name: &str, labels: &[(&str, &str)]) -> f64 {
        let wanted: Vec<String> = labels.iter().map(|label| print_labels(&[*label])).collect();
        let mut total = 0.0;
        for ((other, printed), count) in self
            .counts
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
        {
            if *other == name && wanted.iter().all(|label| printed.contains(label)) {
                total += count;
            }
        }
        total
    }

    pub fn store_fails(&self) -> bool {
        self.store_is_failing.load(Relaxed)
    }

    pub fn render(&self) -> String {
        let mut page = String::new();
        let counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        for (name, help) in COUNTERS {
            page += &format!("# HELP snaffle_{name} {help}.\n# TYPE snaffle_{name} counter\n");
            for ((_, labels), count) in counts.iter().filter(|((other, _), _)| *other == name) {
                page += &sample(name, labels, count);
            }
        }
        let histograms = self
            .histograms
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        for (name, help) in HISTOGRAMS {
            page += &format!("# HELP snaffle_{name} {help}.\n# TYPE snaffle_{name} histogram\n");
            for ((_, labels), histogram) in
                histograms.iter().filter(|((other, _), _)| *other == name)
            {
                page += &histogram.render(name, labels);
            }
        }
        page
    }
}

impl Histogram {
    fn render(&self, name: &str, labels: &str) -> String {
        let separator = if labels.is_empty() { "" } else { "," };
        let bucket = |limit: &str, count: u64| {
            sample(
                &format!("{name}_bucket"),
                &format!("{labels}{separator}le=\"{limit}\""),
                count,
            )
        };
        let mut lines = String::new();
        let mut up_to_here = 0;
        for (limit, count) in BUCKET_SECONDS.iter().zip(self.counts) {
            up_to_here += count;
            lines += &bucket(&limit.to_string(), up_to_here);
        }
        lines
            + &bucket("+Inf", self.count)
            + &sample(&format!("{name}_sum"), labels, self.seconds)
            + &sample(&format!("{name}_count"), labels, self.count)
    }
}
