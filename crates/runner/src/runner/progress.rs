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
    pub(super) fn new<'a>(
        shown: bool,
        label: &str,
        total: usize,
        reused: impl Iterator<Item = &'a Outcome>,
    ) -> Self {
        let mut tally = Tally::default();
        for outcome in reused {
            tally.add(outcome);
        }
        let started = Instant::now();
        let output = if !shown || tally.episodes == total {
            Output::Silent
        } else if std::io::stderr().is_terminal() {
            Output::Bar(bar(label, total, tally.episodes))
        } else {
            Output::Lines { last: started }
        };
        Self {
            output,
            label: label.to_owned(),
            total,
            reused: tally.episodes,
            tally,
            started,
        }
    }

    pub(super) fn add(&mut self, outcome: &Outcome, in_flight: usize) {
        self.tally.add(outcome);
        let status = self.status(in_flight);
        match &mut self.output {
            Output::Bar(bar) => {
                bar.set_message(status);
                bar.inc(1);
            }
            Output::Lines { last } if last.elapsed() >= LINE_INTERVAL => {
                *last = Instant::now();
                // A closed log is no reason to stop a run.
                let _ = writeln!(
                    std::io::stderr(),
                    "{}: {}/{} {status}",
                    self.label,
                    self.tally.episodes,
                    self.total
                );
            }
            Output::Lines { .. } | Output::Silent => {}
        }
    }

    fn status(&self, in_flight: usize) -> String {
        let Tally {
            episodes,
            successes,
            errors,
            ..
        } = self.tally;
        let mut status = format!("{successes} solved");
        if errors > 0 {
            status += &format!(", {errors} errors");
        }
        if episodes < self.total {
            // Reused episodes took no time, so they say nothing about the pace.
            let left = time_left(
                self.started.elapsed(),
                episodes - self.reused,
                in_flight,
                self.total - episodes,
            );
            status += &format!(", about {} left", HumanDuration(left));
        }
        status
    }
}

/// Episodes in flight have had their share of the time too, so each counts as half done.
fn time_left(elapsed: Duration, played: usize, in_flight: usize, unfinished: usize) -> Duration {
    let begun = in_flight as f64 / 2.0;
    elapsed.mul_f64((unfinished as f64 - begun) / (played as f64 + begun))
}

fn bar(label: &str, total: usize, done: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{prefix} [{bar:24}] {pos}/{len} {elapsed} {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(total as u64)
        .with_style(style.progress_chars("=> "))
        .with_prefix(label.to_owned())
        .with_position(done as u64)
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(500));
    bar
}

/// The estimate shows only on a terminal or after half a minute, so it is checked here.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_of_a_batch_to_finish_does_not_set_the_pace_alone() {
        let minute = Duration::from_secs(60);
        assert_eq!(time_left(minute, 1, 0, 29), 29 * minute);
        assert!((minute / 2..2 * minute).contains(&time_left(minute, 1, 29, 29)));
    }
}
