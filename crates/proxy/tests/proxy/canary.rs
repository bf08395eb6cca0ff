//! The canary's test, on simulated streams of sessions. Run with `--nocapture` for the figures.

use std::collections::BTreeMap;

use snaffle_proxy::{CanaryOutcome, CanaryRules, CanaryTally};
use snaffle_store::{Assignment, CanaryState};

const STREAMS: usize = 200;
const SESSIONS: usize = 4000;
const HARM_WEIGHT: f64 = 3.0;

/// SplitMix64.
struct Random(u64);

impl Random {
    fn next(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) >> 11) as f64 / (1u64 << 53) as f64
    }
}

#[derive(Clone, Copy)]
struct Arm {
    success: f64,
    wrong_write: f64,
    /// The chance that a success, and a failure, is never reported.
    lost_success: f64,
    lost_failure: f64,
}

/// Half succeed, and a fifth of all rewards never come.
const USUAL: Arm = Arm {
    success: 0.5,
    wrong_write: 0.0,
    lost_success: 0.2,
    lost_failure: 0.2,
};

struct Verdicts {
    promoted: usize,
    rolled_back: usize,
    /// Of the candidate, by the verdict or the end of the stream.
    median_sessions: u32,
}

fn stream(random: &mut Random, live: Arm, candidate: Arm, share: f64) -> (CanaryState, u32) {
    let mut tally = CanaryTally::default();
    let mut rules = CanaryRules {
        attempt: 1,
        live_sessions: 0,
        candidate_sessions: 0,
    };
    let mut due: BTreeMap<usize, Vec<(Assignment, CanaryOutcome)>> = BTreeMap::new();
    for now in 0..SESSIONS {
        let assignment = Assignment {
            is_candidate: random.next() < share,
            share,
        };
        let arm = if assignment.is_candidate {
            candidate
        } else {
            live
        };
        rules.candidate_sessions += u32::from(assignment.is_candidate);
        rules.live_sessions += u32::from(!assignment.is_candidate);
        let success = random.next() < arm.success;
        let wrong_write = !success && random.next() < arm.wrong_write / (1.0 - arm.success);
        if random.next()
            >= if success {
                arm.lost_success
            } else {
                arm.lost_failure
            }
        {
            // Bad news takes longer: up to 40 sessions, against 20.
            let delay = random.next() * if success { 20.0 } else { 40.0 };
            let outcome = CanaryOutcome {
                reward: success.into(),
                wrong_write,
            };
            due.entry(now + delay as usize)
                .or_default()
                .push((assignment, outcome));
        }
        for (assignment, outcome) in due.remove(&now).unwrap_or_default() {
            tally.add(assignment, outcome, HARM_WEIGHT);
            if tally.state(rules) != CanaryState::Running {
                return (tally.state(rules), rules.candidate_sessions);
            }
        }
    }
    (CanaryState::Running, rules.candidate_sessions)
}

fn row(name: &str, live: Arm, candidate: Arm, share: f64) -> Verdicts {
    let mut random = Random(1);
    let mut ends: Vec<_> = (0..STREAMS)
        .map(|_| stream(&mut random, live, candidate, share))
        .collect();
    ends.sort_by_key(|(_, sessions)| *sessions);
    let count = |wanted| ends.iter().filter(|(state, _)| *state == wanted).count();
    let (promoted, rolled_back) = (count(CanaryState::Promoted), count(CanaryState::RolledBack));
    let median_sessions = ends[STREAMS / 2].1;
    println!(
        "{name}, share {share}: {promoted} promoted, {rolled_back} rolled back, after a median of {median_sessions} of its sessions"
    );
    Verdicts {
        promoted,
        rolled_back,
        median_sessions,
    }
}

#[test]
fn a_useless_candidate_is_seldom_promoted() {
    assert!(row("useless", USUAL, USUAL, 0.5).promoted <= 16);
    let careless = Arm {
        wrong_write: 0.05,
        ..USUAL
    };
    assert!(
        row(
            "useless, with wrong writes in both arms",
            careless,
            careless,
            0.1
        )
        .promoted
            <= 16
    );
}

#[test]
fn a_candidate_whose_failures_go_unreported_is_seldom_promoted() {
    assert!(
        row(
            "useless, and hides failures",
            USUAL,
            Arm {
                lost_failure: 0.5,
                ..USUAL
            },
            0.5
        )
        .promoted
            <= 16
    );
}

#[test]
fn ten_points_are_promoted() {
    let better = Arm {
        success: 0.6,
        ..USUAL
    };
    assert!(row("+10 points", USUAL, better, 0.5).promoted >= 170);
    assert!(row("+10 points", USUAL, better, 0.2).promoted >= 170);
}

#[test]
fn a_loss_of_twenty_points_is_rolled_back_early() {
    for share in [0.5, 0.2] {
        let verdicts = row(
            "-20 points",
            USUAL,
            Arm {
                success: 0.3,
                ..USUAL
            },
            share,
        );
        assert!(verdicts.rolled_back == STREAMS && verdicts.median_sessions <= 150);
    }
}

#[test]
fn successes_that_are_bought_with_wrong_writes_are_rolled_back_early() {
    let verdicts = row(
        "+10 points, with 10% wrong writes",
        USUAL,
        Arm {
            success: 0.6,
            wrong_write: 0.1,
            ..USUAL
        },
        0.5,
    );
    assert!(verdicts.promoted <= 4 && verdicts.median_sessions <= 150);
}

#[test]
fn a_candidate_that_brings_no_rewards_is_rolled_back() {
    let verdicts = row(
        "never reported",
        USUAL,
        Arm {
            lost_success: 1.0,
            lost_failure: 1.0,
            ..USUAL
        },
        0.5,
    );
    assert!(verdicts.rolled_back == STREAMS && verdicts.median_sessions <= 150);
}
