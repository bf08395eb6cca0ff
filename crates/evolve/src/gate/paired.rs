//! Two harnesses on the same tasks.

use std::collections::BTreeMap;

use serde::Serialize;
use snaffle_rollout::Outcome;

use crate::Objective;

/// The normal quantile of a 95% interval.
const Z: f64 = 1.96;
/// An edit that changes no outcome must save this share of the tokens to be worth its lines.
const WORTHWHILE_SAVING: f64 = 0.1;

/// One harness's totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Side {
    pub successes: usize,
    pub wrong_writes: usize,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Side {
    fn add(&mut self, outcome: &Outcome) {
        let mut usage = outcome.transcript.usage();
        usage += outcome.transcript.helper_usage();
        self.successes += usize::from(outcome.success());
        self.wrong_writes += usize::from(outcome.score.wrong_write);
        self.input_tokens += usage.input;
        self.output_tokens += usage.output;
    }

    pub fn tokens(&self) -> u64 {
        self.input_tokens + self.output_tokens
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Paired {
    /// The tasks that both sides played to a score.
    pub tasks: usize,
    pub before: Side,
    pub after: Side,
    /// The ids of the tasks that only `after` solved.
    pub won: Vec<String>,
    pub lost: Vec<String>,
    /// Tasks left out, because the machinery failed on one side.
    pub errors: usize,
    /// The tasks on which `after` took fewer tokens, and more.
    pub cheaper: usize,
    pub dearer: usize,
    /// The successes added in each of several combined environments.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub parts: BTreeMap<String, i64>,
}

impl Paired {
    /// Both lists are in the order of the same tasks.
    pub fn of(before: &[Outcome], after: &[Outcome]) -> Self {
        let mut paired = Self::default();
        before.iter().zip(after).for_each(|(before, after)| paired.add(before, after));
        paired
    }

    pub(crate) fn add(&mut self, before: &Outcome, after: &Outcome) {
        if before.is_error() || after.is_error() {
            self.errors += 1;
            return;
        }
        self.tasks += 1;
        let earlier = (self.before.tokens(), self.after.tokens());
        self.before.add(before);
        self.after.add(after);
        let tokens = (self.before.tokens() - earlier.0, self.after.tokens() - earlier.1);
        self.cheaper += usize::from(tokens.1 < tokens.0);
        self.dearer += usize::from(tokens.1 > tokens.0);
        if !after.task.part.is_empty() {
            *self.parts.entry(after.task.part.clone()).or_default() +=
                i64::from(after.success()) - i64::from(before.success());
        }
        match (before.success(), after.success()) {
            (false, true) => self.won.push(after.task.id.clone()),
            (true, false) => self.lost.push(after.task.id.clone()),
            _ => {}
        }
    }

    /// Successes added.
    pub fn gain(&self) -> i64 {
        self.won.len() as i64 - self.lost.len() as i64
    }

    /// Wrong writes added.
    pub fn harm(&self) -> i64 {
        self.after.wrong_writes as i64 - self.before.wrong_writes as i64
    }

    pub fn does_more_harm_than_good(&self) -> bool {
        self.harm() > self.gain().max(0)
    }

    /// The gain in absolute percentage points.
    pub fn points(&self) -> f64 {
        100.0 * self.gain() as f64 / self.tasks.max(1) as f64
    }

    /// The 95% interval of [`points`](Self::points), by Agresti and Min's method for matched pairs.
    pub fn interval(&self) -> (f64, f64) {
        let (count, gain) = (self.tasks as f64 + 2.0, self.gain() as f64);
        let discordant = (self.won.len() + self.lost.len()) as f64 + 1.0;
        let margin = Z * (discordant - gain * gain / count).sqrt();
        let points = |tasks: f64| (100.0 * tasks / count).clamp(-100.0, 100.0);
        (points(gain - margin), points(gain + margin))
    }

    /// The search's lenient test: the reason to keep the edit, or to refuse it.
    pub(crate) fn provisional(&self, objective: Objective) -> Result<&'static str, &'static str> {
        let saves = (self.after.tokens() as f64) < (1.0 - WORTHWHILE_SAVING) * self.before.tokens() as f64;
        match (self.gain(), self.harm()) {
            _ if self.does_more_harm_than_good() => Err("it adds more wrong writes than successes"),
            _ if self.parts.values().any(|gain| *gain < 0) => Err("it loses in one of the environments"),
            (0.., _) if objective == Objective::Cost && saves => Ok("it saves tokens and loses nothing"),
            (0.., _) if objective == Objective::Cost => Err("it saves under a tenth of the tokens"),
            (1.., _) if self.parts.len() > 1 && self.parts.values().filter(|gain| **gain > 0).count() < 2 => {
                Err("it wins in only one environment")
            }
            (1.., _) => Ok("it wins more tasks than it loses"),
            (gain, harm) if gain > harm => Ok("it prevents more wrong writes than it loses tasks"),
            (0, 0) if saves => Ok("it saves tokens and loses nothing"),
            (0, _) => Err("it wins no more tasks than it loses"),
            _ => Err("it loses more tasks than it wins"),
        }
    }

    /// Further tasks are unlikely to change the search's mind.
    pub(crate) fn is_clear(&self) -> bool {
        let net = self.gain() - self.harm();
        (self.gain() >= 4 && net >= 3 && self.parts.values().all(|gain| *gain > 0)) || (self.gain() <= -3 && net <= -3)
    }
}
