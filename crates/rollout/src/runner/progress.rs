//! Progress on stderr: a bar on a terminal, and a line now and then in a log.

use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

use crate::{Outcome, Tally};

const LINE_INTERVAL: Duration = Duration::from_secs(30);

pub(super) struct Progress {
    output: Output,
    label: String,
    total: usize,
    reused: usize,
    tally: Tally,
    started: Instant,
}

enum Output {
    Silent,
    Bar(ProgressBar),
    Lines { last: Instant },
}

impl Progress {
    pub(super) fn new<'a>(shown: bool, label: &str, total: usize, reused: impl Iterator<Item = &'a Outcome>) -> Self {
        let mut tally = Tally::default();
        reused.for_each(|outcome| tally.add(outcome));
        let started = Instant::now();
        let output = if !shown || tally.episodes == total {
            Output::Silent
        } else if std::io::stderr().is_terminal() {
            Output::Bar(bar(label, total, tally.episodes))
        } else {
            Output::Lines { last: started }
        };
        Self { output, label: label.to_owned(), total, reused: tally.episodes, tally, started }
    }

    pub(super) fn add(&mut self, outcome: &Outcome) {
        self.tally.add(outcome);
        let status = self.status();
        match &mut self.output {
            Output::Bar(bar) => {
                bar.set_message(status);
                bar.inc(1);
            }
            Output::Lines { last } if last.elapsed() >= LINE_INTERVAL => {
                *last = Instant::now();
                // A closed log is no reason to stop a run.
                let _ = writeln!(std::io::stderr(), "{}: {}/{} {status}", self.label, self.tally.episodes, self.total);
            }
            Output::Lines { .. } | Output::Silent => {}
        }
    }

    fn status(&self) -> String {
        let Tally { episodes, successes, errors, .. } = self.tally;
        let mut status = format!("{successes} solved");
        if errors > 0 {
            status += &format!(", {errors} errors");
        }
        if episodes < self.total {
            // Reused episodes took no time, so they say nothing about the pace.
            let left = self.started.elapsed().mul_f64((self.total - episodes) as f64 / (episodes - self.reused) as f64);
            status += &format!(", about {} left", HumanDuration(left));
        }
        status
    }
}

fn bar(label: &str, total: usize, done: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} [{bar:24}] {pos}/{len} {elapsed} {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(total as u64)
        .with_style(style.progress_chars("=> "))
        .with_prefix(label.to_owned())
        .with_position(done as u64)
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(500));
    bar
}
