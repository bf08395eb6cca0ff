//! The search's lenient test. What it keeps must still be certified.

use super::paired::TIE;
use crate::{Objective, Paired};

/// An edit that changes no score must save this share of the tokens to be worth its lines.
const WORTHWHILE_SAVING: f64 = 0.1;
/// A lead of this many successes ends a comparison early.
const CLEAR_LEAD: f64 = 3.0;
/// Skills that multiply the tokens by more than this must lead by the second figure.
const MORE_TOKENS: f64 = 1.25;
const LEAD_FOR_MORE_TOKENS: f64 = 2.0;

/// Whether the search keeps an edit, and why.
#[derive(Clone, Debug)]
pub(crate) struct Judgement {
    pub kept: bool,
    pub reason: String,
}

impl Judgement {
    pub fn keep(reason: impl Into<String>) -> Self {
        Self {
            kept: true,
            reason: reason.into(),
        }
    }

    pub fn refuse(reason: impl Into<String>) -> Self {
        Self {
            kept: false,
            reason: reason.into(),
        }
    }
}

impl Paired {
    pub(crate) fn provisional(&self, objective: Objective) -> Judgement {
        let net = self.net();
        if net < -TIE {
            return Judgement::refuse(self.why_behind());
        }
        if self.parts.values().any(|net| *net < -TIE) {
            return Judgement::refuse("it loses in one of the environments");
        }
        if objective == Objective::Success && net > TIE {
            if self.parts.len() > 1 && self.parts.values().filter(|net| **net > TIE).count() < 2 {
                return Judgement::refuse("it wins in only one environment");
            }
            let reason = if self.points() > 0.0 {
                "it wins more than it loses"
            } else {
                "it prevents wrong writes"
            };
            return Judgement::keep(reason);
        }
        let saves =
            (self.after.tokens() as f64) < (1.0 - WORTHWHILE_SAVING) * self.before.tokens() as f64;
        if self.harm() > 0 {
            Judgement::refuse("its wrong writes outweigh its successes")
        } else if saves && self.after.crashes <= self.before.crashes {
            Judgement::keep("it saves tokens and loses nothing")
        } else if objective == Objective::Cost {
            Judgement::refuse("it saves under a tenth of the tokens")
        } else {
            Judgement::refuse("it wins no more tasks than it loses")
        }
    }

    fn why_behind(&self) -> &'static str {
        if self.score_points() >= 0.0 {
            "errors count against it"
        } else if self.harm() > 0 && self.points() >= 0.0 {
            "its wrong writes outweigh its successes"
        } else if self.after.crashes > self.before.crashes {
            "it makes the agent crash"
        } else {
            "it loses more than it wins"
        }
    }

    /// Further failures are unlikely to change the search's mind. One wrong write weighs much, so tasks are counted too.
    pub(crate) fn is_clearly_ahead(&self) -> bool {
        self.net() >= CLEAR_LEAD
            && self.better >= self.worse + 4
            && self.parts.values().all(|net| *net > TIE)
    }

    pub(crate) fn is_clearly_behind(&self) -> bool {
        self.net() <= -CLEAR_LEAD && self.worse >= self.better + 3
    }

    /// Playing successes again can only show losses and savings, so it is wasted on an edit with no other merit.
    pub(crate) fn may_be_kept(&self) -> bool {
        self.net() > TIE || (self.net() >= -TIE && self.after.tokens() <= self.before.tokens())
    }

    /// An example is paid for in every request, and a single win may be luck.
    pub(crate) fn earns_its_tokens(&self) -> bool {
        self.net() >= LEAD_FOR_MORE_TOKENS
            || self.after.tokens() as f64 <= MORE_TOKENS * self.before.tokens() as f64
    }
}
