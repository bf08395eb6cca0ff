//! The flags that price and limit a run, and the line that says what it spent.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use snaffle_model::{Meter, ModelSpent, PriceList, Spent};
use snaffle_runner::{Estimate, Fault, read_text};

use crate::args::{PriceArgs, positive};
use crate::output::{self, counted};

const MAX_TABLE_BYTES: u64 = 32 << 20;

/// All the models of a command share it, and it is read however the command ends.
static METER: OnceLock<Arc<Meter>> = OnceLock::new();

#[derive(clap::Args, Clone, Debug)]
pub struct SpendingArgs {
    /// Stop before all models together cost more than this, in the prices' currency. The same command resumes
    #[arg(long, value_name = "AMOUNT", value_parser = amount, conflicts_with = "temporal")]
    max_cost: Option<f64>,
    /// The most requests in a minute, to all models together
    #[arg(long, value_name = "N", value_parser = positive::<u32>(), conflicts_with = "temporal")]
    max_requests_per_minute: Option<u32>,
    #[command(flatten)]
    pub prices: PriceArgs,
    /// Your own prices, in the format of LiteLLM's table. They go before the public ones
    #[arg(long, value_name = "FILE", env = "SNAFFLE_PRICE_TABLE")]
    price_table: Option<PathBuf>,
}

fn amount(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse().ok();
    amount
        .filter(|amount| (0.0..1e12).contains(amount))
        .ok_or("give an amount such as 5 or 0.25")
}

impl SpendingArgs {
    pub fn meter(&self) -> Result<Arc<Meter>, Fault> {
        let mut prices = PriceList::default();
        prices.given = self.prices.prices;
        prices.includes_loopback = self.max_cost.is_some();
        if let Some(path) = &self.price_table {
            read_price_table(&mut prices, path)?;
        }
        let mut meter = Meter::new(prices);
        meter.max_cost = self.max_cost;
        meter.max_requests_per_minute = self.max_requests_per_minute;
        Ok(METER.get_or_init(|| Arc::new(meter)).clone())
    }
}

pub fn read_price_table(prices: &mut PriceList, path: &Path) -> Result<(), Fault> {
    let hint =
        r#"it holds {"MODEL": {"input_cost_per_token": 3e-6, "output_cost_per_token": 15e-6}}"#;
    prices
        .read_own_table(&read_text(path, MAX_TABLE_BYTES)?)
        .map_err(|cause| Fault::at(path)(cause).with_hint(hint))
}

/// What the command has spent so far.
pub fn spent() -> Spent {
    METER.get().map(|meter| meter.spent()).unwrap_or_default()
}

/// Why the command ended, if it was for its cap.
pub fn stop() -> Option<Fault> {
    METER.get()?.stop()
}

/// Ends a command that could have asked a model.
pub fn note_spent() {
    if METER.get().is_some() {
        output::note(output::plain(&describe(&spent())));
    }
}

pub fn describe(spent: &Spent) -> String {
    if spent.models.is_empty() {
        return "Spent nothing: no model was asked.".to_owned();
    }
    let models: Vec<String> = spent
        .models
        .iter()
        .map(|(name, spent)| describe_model(name, spent))
        .collect();
    match spent.cost {
        Some(cost) => format!("Spent {}. {}.", money(cost), models.join("; ")),
        None => format!("Spent: {}.", models.join("; ")),
    }
}

fn describe_model(name: &str, spent: &ModelSpent) -> String {
    let tokens = spent.tokens;
    let mut text = format!(
        "{name}, {}, {} tokens in",
        counted(spent.requests, "request"),
        tokens.input
    );
    if tokens.cache_read + tokens.cache_write > 0 {
        text += &format!(
            " ({} read from a cache, {} written to one)",
            tokens.cache_read, tokens.cache_write
        );
    }
    text += &format!(" and {} out", tokens.output);
    if spent.estimated > 0 {
        text += &format!(" (estimated for {})", counted(spent.estimated, "request"));
    }
    text + &spent.cost.map_or(", no known price".to_owned(), |cost| {
        format!(", {}", money(cost))
    })
}

pub fn describe_estimate(estimate: &Estimate) -> String {
    let cost = estimate.cost.map_or("no known price".to_owned(), money);
    let time = match estimate.seconds {
        seconds @ ..120 => counted(seconds as usize, "second"),
        seconds @ ..7200 => counted(seconds.div_ceil(60) as usize, "minute"),
        seconds => counted(seconds.div_ceil(3600) as usize, "hour"),
    };
    format!(
        "Judging by {}, {} take about {} tokens in and {} out, {cost}, and {time}. A proposer, a simulated user or a \
         judge adds to that, as does a harness that lengthens the prompt; --max-cost holds for all of them.",
        counted(estimate.sampled_tasks, "played task"),
        counted(estimate.episodes, "episode"),
        estimate.input_tokens,
        estimate.output_tokens,
    )
}

/// Small amounts keep their digits, since an episode often costs less than a cent.
pub fn money(amount: f64) -> String {
    if amount >= 1.0 {
        format!("${amount:.2}")
    } else {
        format!("${amount:.4}")
    }
}
