//! What the agent's failures look like from outside. It decides which of the miner's ideas is tried first.

use snaffle_runner::Ending;

use crate::Episode;

#[derive(Clone, Copy)]
pub(super) enum Symptom {
    NoCall,
    FailedCall,
    WrongWrite,
    /// It began the work, did no harm, and stopped.
    EarlyStop,
    Loop,
}

impl Symptom {
    fn is_in(self, episode: &Episode) -> bool {
        let exchanges = &episode.exchanges;
        match self {
            Self::NoCall => exchanges.is_empty(),
            Self::FailedCall => exchanges.iter().any(|exchange| exchange.failed()),
            Self::WrongWrite => episode.wrong_write,
            Self::EarlyStop => {
                !exchanges.is_empty() && !episode.wrong_write && episode.closing.is_some()
            }
            Self::Loop => {
                let repeats = exchanges
                    .windows(2)
                    .any(|pair| pair[0].call.name == pair[1].call.name);
                repeats || episode.ending == Ending::OutOfSteps
            }
        }
    }
}

/// How many failures show one of these symptoms.
pub(super) fn count_failures(runs: &[Episode], symptoms: &[Symptom]) -> usize {
    let failures = runs.iter().filter(|run| !run.is_flawless());
    failures
        .filter(|run| symptoms.iter().any(|symptom| symptom.is_in(run)))
        .count()
}
