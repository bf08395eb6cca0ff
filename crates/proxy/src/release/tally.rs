//! What a canary's rewards have come to, and whether that settles it.
//!
//! If the candidate makes no difference, a session's arm is a coin toss that nothing about its outcome gives away. So
//! four gamblers, who each start with 1, see an outcome and then bet on its arm. By Ville's inequality, the chance that
//! one of them ever has `x` is at most `1 / x`, however often anyone looks, and in whatever order rewards arrive.
//!
//! A rollback takes an e-value of 10 for a lower score, 20 for more wrong writes, and 1,000 for missing rewards. If one
//! arm's rewards go missing more often, its excess stands for failures of the candidate, or successes of the live
//! harness, and the candidate must still lead by 1.64 standard errors, and by up to 2 more as the shares differ.

use serde::{Deserialize, Serialize};
use snaffle_store::{Assignment, CanaryState};

/// The chance of ever promoting a candidate that is no better, over all attempts against one live harness.
const ERROR: f64 = 0.05;
/// Rolling back a harmless candidate costs little, so it takes less evidence than promoting one.
const LOSS_WEALTH: f64 = 10.0;
const HARM_WEALTH: f64 = 20.0;
const SILENCE_WEALTH: f64 = 1000.0;
/// The best stake is about the difference over the variance. Each gambler divides the money among several.
const GAIN_STAKES: [f64; 4] = [0.08, 0.16, 0.32, 0.64];
const LOSS_STAKES: [f64; 4] = [0.15, 0.4, 0.7, 1.2];
const BOLD_STAKES: [f64; 4] = [0.2, 0.6, 1.2, 2.4];
/// The most of the money that one outcome may take.
const MAX_LOSS: f64 = 0.9;
/// With missing rewards counted against it, the candidate must still lead by this many standard errors.
const CAUTIOUS_LEAD: f64 = 1.64;
/// Where the arms' shares of rewards differ, the bets are biased, and that lead is all that stands between many looks and
/// a false promotion. So it must be larger by the standard errors of that difference, up to this many.
const MAX_EXTRA_LEAD: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CanaryOutcome {
    pub reward: f64,
    pub wrong_write: bool,
}

/// What a verdict depends on, besides the tally.
#[derive(Clone, Copy, Debug)]
pub struct CanaryRules {
    /// From 1.
    pub attempt: u32,
    /// How many sessions each arm has had, with a reward or not.
    pub live_sessions: u32,
    pub candidate_sessions: u32,
}

impl CanaryRules {
    /// The j-th attempt gets 1/(j(j+1)) of the error, as in the gate.
    pub fn wealth_to_promote(&self) -> f64 {
        let attempt = f64::from(self.attempt);
        attempt * (attempt + 1.0) / ERROR
    }
}

/// The sessions of one arm that have a reward.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ArmTally {
    pub rewarded: u32,
    pub successes: u32,
    pub wrong_writes: u32,
    /// Sums.
    pub reward: f64,
    pub score: f64,
    squared_score: f64,
}

impl ArmTally {
    pub fn mean_score(&self) -> f64 {
        self.score / f64::from(self.rewarded.max(1))
    }

    fn variance_of_mean(&self) -> f64 {
        let count = f64::from(self.rewarded.max(1));
        (self.squared_score / count - self.mean_score().powi(2)).max(0.0) / count
    }

    /// The mean score, if sessions without a reward scored `assumed` until `share` of all `sessions` had one.
    fn mean_assuming(&self, assumed: f64, sessions: u32, share: f64) -> f64 {
        let added = (share * f64::from(sessions) - f64::from(self.rewarded)).max(0.0);
        (self.score + added * assumed) / (f64::from(self.rewarded) + added).max(1.0)
    }
}

/// The logarithm of what each stake has made of 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Gambler([f64; 4]);

impl Gambler {
    /// `worst` is the lowest `payoff` that could have come, as a positive number.
    fn bet(&mut self, stakes: [f64; 4], payoff: f64, worst: f64) {
        for (wealth, stake) in self.0.iter_mut().zip(stakes) {
            *wealth += (stake.min(MAX_LOSS / worst) * payoff).ln_1p();
        }
    }

    fn wealth(&self) -> f64 {
        self.0.iter().map(|wealth| wealth.exp()).sum::<f64>() / self.0.len() as f64
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CanaryTally {
    pub live: ArmTally,
    pub candidate: ArmTally,
    /// They bet that the candidate scores higher, scores lower, makes more wrong writes, and brings fewer rewards.
    gain: Gambler,
    loss: Gambler,
    harm: Gambler,
    silence: Gambler,
    /// The models that the rewarded sessions asked for.
    pub(super) models: Vec<String>,
}

impl CanaryTally {
    /// A session's score is the gate's: its reward, less `harm_weight` for a wrong write.
    pub fn add(&mut self, assignment: Assignment, outcome: CanaryOutcome, harm_weight: f64) {
        let harm = f64::from(outcome.wrong_write);
        let score = outcome.reward - harm_weight * harm;
        let share = assignment.share;
        let surprise = f64::from(assignment.is_candidate) - share;

        // Measuring from the mean so far takes noise out of the bets, and cannot bias them.
        let seen = f64::from(self.live.rewarded + self.candidate.rewarded);
        let usual_score = (self.live.score + self.candidate.score + 0.5) / (seen + 1.0);
        let usual_harm =
            f64::from(self.live.wrong_writes + self.candidate.wrong_writes) / (seen + 1.0);
        let worst = |below: f64, above: f64| (below * (1.0 - share)).max(above * share);
        let below = usual_score + harm_weight;
        let above = 1.0 - usual_score;
        self.gain.bet(
            GAIN_STAKES,
            (score - usual_score) * surprise,
            worst(below, above),
        );
        self.loss.bet(
            LOSS_STAKES,
            (usual_score - score) * surprise,
            worst(above, below),
        );
        self.harm.bet(
            BOLD_STAKES,
            (harm - usual_harm) * surprise,
            worst(usual_harm, 1.0 - usual_harm),
        );
        self.silence.bet(BOLD_STAKES, -surprise, 1.0 - share);

        let arm = if assignment.is_candidate {
            &mut self.candidate
        } else {
            &mut self.live
        };
        arm.rewarded += 1;
        arm.successes += u32::from(outcome.reward >= 1.0);
        arm.wrong_writes += u32::from(outcome.wrong_write);
        arm.reward += outcome.reward;
        arm.score += score;
        arm.squared_score += score * score;
    }

    pub fn state(&self, rules: CanaryRules) -> CanaryState {
        if self.reason_to_roll_back().is_some() {
            CanaryState::RolledBack
        } else if self.gain.wealth() >= rules.wealth_to_promote()
            && self.leads_despite_missing_rewards(rules)
        {
            CanaryState::Promoted
        } else {
            CanaryState::Running
        }
    }

    pub fn reason_to_roll_back(&self) -> Option<&'static str> {
        if self.harm.wealth() >= HARM_WEALTH {
            Some("it makes more wrong writes")
        } else if self.loss.wealth() >= LOSS_WEALTH {
            Some("it scores lower")
        } else if self.silence.wealth() >= SILENCE_WEALTH {
            Some("far fewer of its sessions get a reward")
        } else {
            None
        }
    }

    /// The evidence that the candidate is better, as an e-value.
    pub fn evidence(&self) -> f64 {
        self.gain.wealth()
    }

    /// The candidate's lead in mean score, and its standard error.
    pub fn lead(&self) -> (f64, f64) {
        let error = (self.live.variance_of_mean() + self.candidate.variance_of_mean()).sqrt();
        (self.candidate.mean_score() - self.live.mean_score(), error)
    }

    /// A candidate whose failures go unreported looks better than it is. So, as in the gate, the rewards that one arm
    /// lacks beyond the other's share stand for failures of the candidate, or successes of the live harness.
    fn leads_despite_missing_rewards(&self, rules: CanaryRules) -> bool {
        let share_of =
            |arm: &ArmTally, sessions: u32| f64::from(arm.rewarded) / f64::from(sessions.max(1));
        let live_share = share_of(&self.live, rules.live_sessions);
        let candidate_share = share_of(&self.candidate, rules.candidate_sessions);
        let share = live_share.max(candidate_share);
        let candidate = self
            .candidate
            .mean_assuming(0.0, rules.candidate_sessions, share)
            .min(self.candidate.mean_score());
        let lead = candidate - self.live.mean_assuming(1.0, rules.live_sessions, share);

        let variance = |share: f64, sessions: u32| {
            (share * (1.0 - share)).max(0.0) / f64::from(sessions.max(1))
        };
        let error = (variance(live_share, rules.live_sessions)
            + variance(candidate_share, rules.candidate_sessions))
        .sqrt();
        let imbalance = (live_share - candidate_share).abs() / error.max(f64::EPSILON);
        lead > (CAUTIOUS_LEAD + imbalance.min(MAX_EXTRA_LEAD)) * self.lead().1
    }
}
