//! Proposers that write their edits. A model works on one layer at a time, and a coding agent on the whole harness.

mod brief;
mod command;
mod model;
mod reach;
mod trying;

use snaffle_core::Layer;

pub use self::command::CommandProposer;
pub use self::model::ModelProposer;
pub use self::reach::Reach;

/// `None` is the round in which the layers are fitted together.
const ROUNDS: [Option<Layer>; 5] = [
    Some(Layer::Skills),
    Some(Layer::Realization),
    Some(Layer::Regulation),
    Some(Layer::Contract),
    None,
];

#[derive(Default)]
struct Schedule {
    round: usize,
    /// The round after which an edit was last kept.
    last_gain: usize,
    seen_trials: usize,
}

impl Schedule {
    /// The next round's layer. The work ends after a whole cycle in which nothing was kept.
    fn next(&mut self, trials: &[crate::Trial]) -> Option<Option<Layer>> {
        if trials[std::mem::replace(&mut self.seen_trials, trials.len())..]
            .iter()
            .any(|trial| trial.kept)
        {
            self.last_gain = self.round;
        }
        self.round += 1;
        (self.round - self.last_gain <= ROUNDS.len())
            .then(|| ROUNDS[(self.round - 1) % ROUNDS.len()])
    }
}
