//! Picks tokens from logits.

use super::matcher::Matcher;
use crate::model::math;
use crate::request::Request;
use crate::vocabulary::Vocabulary;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::{BuildHasher, RandomState};

/// Tokens that are less likely than the best by more than this, in nats, are never drawn.
const NEGLIGIBLE: f32 = 16.0;

/// The tokens that may come next, likeliest first. They are checked only as they are asked for.
pub fn ranked<'a>(
    logits: &[f32],
    vocabulary: &'a Vocabulary,
    matcher: Option<&'a Matcher>,
) -> impl Iterator<Item = u32> + use<'a> {
    let next_bytes = matcher.map(Matcher::next_bytes);
    let may_start = |token| {
        next_bytes.as_ref().is_none_or(|next| {
            vocabulary
                .bytes(token)
                .first()
                .is_some_and(|&byte| next[usize::from(byte)])
        })
    };
    let candidates = (0..).zip(logits).filter(|&(token, _)| may_start(token));
    let mut heap: BinaryHeap<_> = candidates
        .map(|(token, &logit)| (sort_key(logit), Reverse(token)))
        .collect();
    std::iter::from_fn(move || heap.pop())
        .map(|(_, Reverse(token))| token)
        .filter(move |&token| {
            matcher.is_none_or(|matcher| matcher.after(vocabulary.bytes(token)).is_some())
        })
}

/// An integer that sorts as the float does.
fn sort_key(number: f32) -> i32 {
    let magnitude = number.abs().to_bits() as i32;
    if number < 0.0 { -magnitude } else { magnitude }
}

pub struct Sampler {
    temperature: f32,
    top_p: f32,
    state: u64,
}

impl Sampler {
    pub fn new(request: &Request) -> Sampler {
        let state = request
            .seed
            .map_or_else(|| RandomState::new().hash_one(0), |seed| seed as u64);
        Sampler {
            temperature: request.temperature,
            top_p: request.top_p,
            state,
        }
    }

    pub fn is_greedy(&self) -> bool {
        self.temperature == 0.0
    }

    /// `None` if the vocabulary has no token that the matcher allows.
    pub fn pick(
        &mut self,
        logits: &[f32],
        vocabulary: &Vocabulary,
        matcher: Option<&Matcher>,
    ) -> Option<u32> {
        if self.is_greedy() {
            let peak = math::max(logits);
            let best = logits.iter().position(|&logit| logit == peak)? as u32;
            if matcher.is_none_or(|matcher| matcher.after(vocabulary.bytes(best)).is_some()) {
                return Some(best);
            }
            return ranked(logits, vocabulary, matcher).next();
        }
        let mut tokens = ranked(logits, vocabulary, matcher).peekable();
        let best = *tokens.peek()?;
        let gaps = tokens.map(|token| {
            (
                token,
                (logits[best as usize] - logits[token as usize]) / self.temperature,
            )
        });
        let mut total = 0.0;
        let cumulative = gaps
            .take_while(|&(_, gap)| gap < NEGLIGIBLE)
            .map(|(token, gap)| {
                total += f64::from(-gap).exp();
                (token, total)
            });
        let cumulative: Vec<_> = cumulative.collect();
        let reaching = |mass: f64| cumulative.iter().find(|&&(_, sum)| sum >= mass);
        let (_, nucleus) = reaching(total * f64::from(self.top_p))?;
        reaching(nucleus * self.uniform()).map(|&(token, _)| token)
    }

    /// SplitMix64, so that a seed gives the same reply in every version.
    fn uniform(&mut self) -> f64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut bits = self.state;
        for (shift, factor) in [
            (30, 0xbf58_476d_1ce4_e5b9),
            (27, 0x94d0_49bb_1331_11eb),
            (31, 1),
        ] {
            bits = (bits ^ (bits >> shift)).wrapping_mul(factor);
        }
        (bits >> 11) as f64 / (1u64 << 53) as f64
    }
}
