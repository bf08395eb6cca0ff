//! Remembers the choices behind a call, so that a call to be avoided can be made differently.

use crate::request::Call;

/// Second thoughts, beyond two for each call to avoid: one call can be spelled in several ways.
const SPARE_TRIES: usize = 8;
/// How many runners-up are kept at each choice, unless there are more calls than that to avoid.
const RUNNERS_UP: usize = 4;
/// Added to the cost of a way that will probably lead to a call already made, so that it is tried last.
const LAST_RESORT: f32 = 1000.0;

pub struct Detours {
    avoid: Vec<Call>,
    /// The start of a reply that was not tried, and how much less likely it is than the first one.
    untried: Vec<(Vec<u32>, f32)>,
    /// The same measure for the reply in progress.
    cost: f32,
    tries_left: usize,
    /// The calls that the tries so far came to, and the length of the latest try's start.
    reached: Vec<Vec<Call>>,
    turned_at: usize,
}

impl Detours {
    pub fn new(avoid: Vec<Call>) -> Detours {
        let tries_left = if avoid.is_empty() {
            0
        } else {
            2 * avoid.len() + SPARE_TRIES
        };
        Detours {
            avoid,
            untried: Vec::new(),
            cost: 0.0,
            tries_left,
            reached: Vec::new(),
            turned_at: 0,
        }
    }

    pub fn are_possible(&self) -> bool {
        self.tries_left > 0
    }

    /// Notes what could have followed `reply` in place of `chosen`. Candidates come best first.
    pub fn note<'a>(
        &mut self,
        reply: &[u32],
        chosen: u32,
        logits: &[f32],
        candidates: impl Iterator<Item = u32>,
        bytes: impl Fn(u32) -> &'a [u8],
    ) {
        let mut taken = vec![bytes(chosen)];
        for token in candidates {
            // A longer piece of the same text can be reached through the shorter one, but not the other way.
            let piece = bytes(token);
            if taken.iter().any(|other| piece.starts_with(other)) {
                continue;
            }
            let penalty = if taken.iter().any(|other| other.starts_with(piece)) {
                LAST_RESORT
            } else {
                0.0
            };
            let cost = self.cost + penalty + logits[chosen as usize] - logits[token as usize];
            self.untried.push(([reply, &[token]].concat(), cost));
            taken.push(piece);
            if taken.len() > RUNNERS_UP.max(self.avoid.len()) {
                break;
            }
        }
    }

    /// If one of `calls` is to be avoided: the likeliest other way to start the reply.
    pub fn instead_of(&mut self, calls: &[Call]) -> Option<Vec<u32>> {
        if !self.are_possible() || !calls.iter().any(|call| self.avoid.contains(call)) {
            return None;
        }
        // Another spelling of a call, as in a number's last digits: later turns would change even less.
        if self.reached.iter().any(|earlier| earlier == calls) {
            let later = self
                .untried
                .iter_mut()
                .filter(|(start, _)| start.len() >= self.turned_at);
            for (_, cost) in later {
                *cost += LAST_RESORT;
            }
        }
        self.reached.push(calls.to_vec());
        let best = (0..self.untried.len())
            .min_by(|&a, &b| self.untried[a].1.total_cmp(&self.untried[b].1))?;
        let (reply, cost) = self.untried.remove(best);
        self.cost = cost % LAST_RESORT;
        self.turned_at = reply.len();
        self.tries_left -= 1;
        Some(reply)
    }
}
