//! One model's price, and how LiteLLM's table writes it.

use serde_json::Value;
use snaffle_core::{Prices, Usage};

const MILLION: f64 = 1e6;
const INPUT: &str = "input_cost_per_token";
const OUTPUT: &str = "output_cost_per_token";
const CACHE_READ: &str = "cache_read_input_token_cost";
const CACHE_WRITE: &str = "cache_creation_input_token_cost";

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price {
    /// For a million tokens.
    pub base: Prices,
    long_prompt: Option<LongPrompt>,
}

/// Some models charge more for every token of a request whose prompt is long.
#[derive(Clone, Copy, Debug, PartialEq)]
struct LongPrompt {
    above_tokens: u64,
    prices: Prices,
}

impl From<Prices> for Price {
    fn from(base: Prices) -> Self {
        Self {
            base,
            long_prompt: None,
        }
    }
}

impl Price {
    /// `None` if the entry has no price by the token.
    pub(super) fn from_entry(entry: &Value) -> Option<Self> {
        let thousands = entry.as_object()?.keys().find_map(|key| {
            key.strip_prefix(INPUT)?
                .strip_prefix("_above_")?
                .strip_suffix("k_tokens")?
                .parse::<u64>()
                .ok()
        });
        let long_prompt = thousands.and_then(|thousands| {
            let prices = prices_in(entry, &format!("_above_{thousands}k_tokens"))?;
            Some(LongPrompt {
                above_tokens: thousands.saturating_mul(1000),
                prices,
            })
        });
        Some(Self {
            base: prices_in(entry, "")?,
            long_prompt,
        })
    }

    pub fn of_request(&self, usage: Usage) -> f64 {
        let long_prompt = self
            .long_prompt
            .filter(|long| usage.input > long.above_tokens);
        long_prompt.map_or(self.base, |long| long.prices).of(usage) / MILLION
    }

    /// Of many requests together, none of whose prompts is taken to be long.
    pub fn of_total(&self, usage: Usage) -> f64 {
        self.base.of(usage) / MILLION
    }
}

/// A price that has no key with `suffix` is the usual one. Cached tokens with no price of their own cost as others do.
fn prices_in(entry: &Value, suffix: &str) -> Option<Prices> {
    let price = |key: &str| {
        let per_token = entry[format!("{key}{suffix}")]
            .as_f64()
            .or(entry[key].as_f64());
        per_token
            .filter(|price| *price >= 0.0)
            .map(|price| price * MILLION)
    };
    let input = price(INPUT)?;
    Some(Prices {
        input,
        output: price(OUTPUT).unwrap_or_default(),
        cache_read: price(CACHE_READ).unwrap_or(input),
        cache_write: price(CACHE_WRITE)
            .filter(|price| *price > 0.0)
            .unwrap_or(input),
    })
}
