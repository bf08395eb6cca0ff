//! Counters, in Prometheus's text format.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use snaffle_core::Usage;

const COUNTERS: [(&str, &str); 6] = [
    ("requests_total", "Model requests from clients"),
    ("upstream_requests_total", "Attempts sent upstream, hidden ones included"),
    ("tokens_total", "Tokens of all attempts; input includes both cache classes"),
    ("interventions_total", "Times that a rule stepped in, or would have"),
    ("cold_starts_total", "Histories that the journal did not know"),
    ("store_failures_total", "Writes that the store did not take"),
];

#[derive(Default)]
pub(crate) struct Metrics {
    counts: Mutex<BTreeMap<(&'static str, String), u64>>,
    pub store_is_failing: AtomicBool,
}

impl Metrics {
    pub fn add(&self, name: &'static str, labels: &[(&str, &str)], amount: u64) {
        let escape = |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        let labels: Vec<String> =
            labels.iter().map(|(label, value)| format!("{label}=\"{}\"", escape(value))).collect();
        let mut counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        let count = counts.entry((name, labels.join(","))).or_default();
        *count = count.saturating_add(amount);
    }

    pub fn add_usage(&self, usage: Usage) {
        let Usage { input, output, cache_read, cache_write, .. } = usage;
        let classes = [("input", input), ("output", output), ("cache_read", cache_read), ("cache_write", cache_write)];
        classes
            .into_iter()
            .filter(|(_, tokens)| *tokens > 0)
            .for_each(|(class, tokens)| self.add("tokens_total", &[("class", class)], tokens));
    }

    pub fn store_fails(&self) -> bool {
        self.store_is_failing.load(Relaxed)
    }

    pub fn render(&self) -> String {
        let counts = self.counts.lock().unwrap_or_else(PoisonError::into_inner);
        let mut page = String::new();
        for (name, help) in COUNTERS {
            page += &format!("# HELP snaffle_{name} {help}.\n# TYPE snaffle_{name} counter\n");
            for ((_, labels), count) in counts.iter().filter(|((other, _), _)| *other == name) {
                let labels = if labels.is_empty() { String::new() } else { format!("{{{labels}}}") };
                page += &format!("snaffle_{name}{labels} {count}\n");
            }
        }
        page
    }
}
