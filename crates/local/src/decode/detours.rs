//! Remembers the choices behind a call, so that a call to be avoided can be made differently.

use crate::request::Call;

/// Second thoughts, beyond two for each call to avoid: one call can be spelled in several ways.
const SPARE_TRIES: usize = 8;
/// How many runners-up are kept at each choice, unless there are more calls than that to avoid.
const RUNNERS_UP: usize = 4;

pub struct Detours {
    avoid: Vec<Call>,
    /// The start of a reply that was not tried, and how much less likely it is than the first one.
    untried: Vec<(Vec<u32>, f32)>,
    /// The same measure for the reply in progress.
    cost: f32,
    tries_left: usize,
}

impl Detours {
    pub fn new(avoid: Vec<Call>) -> Detours {
        let tries_left = if avoid.is_empty() { 0 } else { 2 * avoid.len() + SPARE_TRIES };
        Detours { avoid, untried: Vec::new(), cost: 0.0, tries_left }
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
            // A longer or shorter piece of the same text would most likely lead to the same call.
            let piece = bytes(token);
            if taken.iter().any(|other| other.starts_with(piece) || piece.starts_with(other)) {
                continue;
            }
            let cost = self.cost + logits[chosen as usize] - logits[token as usize];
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
        let best = (0..self.untried.len()).min_by(|&a, &b| self.untried[a].1.total_cmp(&self.untried[b].1))?;
        let (reply, cost) = self.untried.remove(best);
        self.cost = cost;
        self.tries_left -= 1;
        Some(reply)
    }
}
