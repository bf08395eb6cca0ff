//! How to test a candidate, given the number of tasks and of earlier attempts on them.

use crate::statistics::{sign_flip_test, sum_of_squares};

/// The share of an attempt's chance of error that is spent on stopping early. The test at the end has the rest.
const EARLY_SHARE: f64 = 0.2;
/// Fewer tasks than this are played more than once, to average out the agent's luck.
const ENOUGH_EPISODES: usize = 80;
const MAX_TRIALS: usize = 3;
/// A candidate that is not ahead is given up after a third of the tasks, but never on fewer than these.
const FEWEST_TO_GIVE_UP: usize = 30;
const MAX_FORECAST: f64 = 100_000.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Design {
    pub tasks: usize,
    pub attempt: usize,
    /// The accepted chance of ever certifying a candidate that is no better.
    pub alpha: f64,
}

impl Design {
    /// This attempt's part of `alpha`. The shares 1/(j(j+1)) add up to 1.
    pub fn level(&self) -> f64 {
        self.alpha / (self.attempt * (self.attempt + 1)) as f64
    }

    /// The e-value that certifies before all tasks are played.
    pub fn early_threshold(&self) -> f64 {
        (1.0 / (EARLY_SHARE * self.level())).round()
    }

    /// The p-value that certifies once they are.
    pub fn p_threshold(&self) -> f64 {
        (1.0 - EARLY_SHARE) * self.level()
    }

    pub fn trials(&self) -> usize {
        ENOUGH_EPISODES.div_ceil(self.tasks.max(1)).min(MAX_TRIALS)
    }

    pub fn may_give_up_after(&self, played: usize) -> bool {
        played >= FEWEST_TO_GIVE_UP && 3 * played >= self.tasks
    }

    /// The fewest tasks that can certify: the candidate would have to win them all.
    pub fn fewest_tasks(&self) -> usize {
        (1.0 / self.p_threshold()).log2().ceil() as usize
    }

    /// About the smallest gain, in points, that the tasks are likely to prove if a fifth of them change by chance.
    pub fn provable_points(&self) -> Option<u32> {
        (1..=100).find(|points| {
            let gain = f64::from(*points) / 100.0;
            let losses = (0.1 * (1.0 - gain) * self.tasks as f64).round() as usize;
            let wins = losses + (gain * self.tasks as f64) as usize;
            sign_flip_test(&[vec![1.0; wins], vec![-1.0; losses]].concat()) <= self.p_threshold()
        })
    }

    /// How many more tasks like these would certify a candidate that is ahead. Testing on them is another attempt.
    pub fn forecast(&self, differences: &[f64]) -> Option<usize> {
        let sum: f64 = differences.iter().sum();
        if sum <= 0.0 {
            return None;
        }
        let next = Self {
            attempt: self.attempt + 1,
            ..*self
        };
        // By Hoeffding's bound, the p-value is below exp(-sum² / (2 · sum of squares)).
        let growth =
            2.0 * (1.0 / next.p_threshold()).ln() * sum_of_squares(differences) / (sum * sum);
        let more = (growth * differences.len() as f64 - self.tasks as f64)
            .ceil()
            .max(1.0);
        (more <= MAX_FORECAST).then_some(more as usize)
    }
}
