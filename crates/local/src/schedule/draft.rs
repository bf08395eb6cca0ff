//! Guesses how a reply goes on by looking for its last tokens earlier in the conversation.
//!
//! On a CPU a wrong guess can cost nearly as much as a real row, so each guess carries a chance of being
//! right. The chances are learned from all guesses, including those that were never computed.

use crate::model::Kernels;

const MAX_DRAFT: usize = 8;
const MAX_MATCH: usize = 16;

#[derive(Default)]
pub struct Draft {
    pub tokens: Vec<u32>,
    /// How many tokens matched before the first guessed one.
    matched: usize,
}

impl Draft {
    /// Takes what followed the longest earlier match, and of equal matches the latest.
    pub fn lookup(tokens: &[u32]) -> Draft {
        let matched = |end: usize| {
            tokens[..end]
                .iter()
                .rev()
                .zip(tokens.iter().rev())
                .take(MAX_MATCH)
                .take_while(|(a, b)| a == b)
                .count()
        };
        match (1..tokens.len()).map(|end| (matched(end), end)).max() {
            Some((matched @ 1.., end)) => Draft {
                tokens: tokens[end..].iter().copied().take(MAX_DRAFT).collect(),
                matched,
            },
            _ => Draft::default(),
        }
    }
}

/// For each length of match, the recent share of guesses that were right.
pub struct Odds([f32; MAX_MATCH + 1]);

impl Odds {
    pub fn new() -> Odds {
        Odds(std::array::from_fn(|matched| {
            matched as f32 / (matched as f32 + 2.0)
        }))
    }

    /// Compares a draft with the tokens that really came.
    pub fn learn(&mut self, draft: &Draft, actual: &[u32]) {
        for (index, (guess, token)) in draft.tokens.iter().zip(actual).enumerate() {
            let share = &mut self.0[(draft.matched + index).min(MAX_MATCH)];
            *share += (f32::from(guess == token) - *share) / 48.0;
            if guess != token {
                break;
            }
        }
    }

    /// How many tokens of each draft are worth adding to a step that has `rows` rows.
    pub fn worthwhile(
        &self,
        kernels: &dyn Kernels,
        drafts: &[&Draft],
        mut rows: usize,
    ) -> Vec<usize> {
        let mut guesses = Vec::new();
        for (owner, draft) in drafts.iter().enumerate() {
            let mut chance = 1.0;
            for index in 0..draft.tokens.len() {
                chance *= self.0[(draft.matched + index).min(MAX_MATCH)];
                guesses.push((chance, owner));
            }
        }
        guesses.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut lengths = vec![0; drafts.len()];
        for (chance, owner) in guesses {
            // A row must save what it costs.
            if chance < kernels.row_cost(rows) {
                break;
            }
            lengths[owner] += 1;
            rows += 1;
        }
        lengths
    }
}
