//! Counting what all the models of a run are paid, and holding it to a cap and a rate.

mod metered;
mod price;
mod price_list;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::Serialize;
use snaffle_core::Usage;
use tokio::sync::Notify;
use tokio::time::Instant;

pub(crate) use self::metered::Metered;
pub use self::price::Price;
pub use self::price_list::PriceList;
use crate::Fault;

/// A request in flight holds this many times its expected cost, since its reply may be the longest so far.
const HEADROOM: f64 = 2.0;

#[derive(Debug, Default)]
pub struct Meter {
    pub prices: Arc<PriceList>,
    /// In the prices' currency.
    pub max_cost: Option<f64>,
    pub max_requests_per_minute: Option<u32>,
    state: Mutex<State>,
    /// Tells the requests that wait for room under the cap that another has ended.
    ended: Notify,
}

#[derive(Debug, Default)]
struct State {
    spent: Spent,
    /// The cost of each model's dearest request so far.
    dearest: BTreeMap<String, f64>,
    in_flight: usize,
    held: f64,
    has_reached_cap: bool,
    next_turn: Option<Instant>,
}

/// What was asked of the models. Replies from the store cost nothing, and are not in it.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Spent {
    /// Of the models that have a price. `None` if none that was asked has.
    pub cost: Option<f64>,
    pub models: BTreeMap<String, ModelSpent>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ModelSpent {
    pub requests: usize,
    pub tokens: Usage,
    pub cost: Option<f64>,
    /// The requests for which the server gave no counts, so that their tokens were estimated.
    pub estimated: usize,
}

/// What a request, or several, came to.
#[derive(Clone, Copy, Debug)]
pub struct Charge {
    pub requests: usize,
    pub tokens: Usage,
    pub cost: Option<f64>,
    pub is_estimated: bool,
}

/// A request's place under the cap. Dropping it frees the place.
pub(crate) struct Admission<'m> {
    meter: &'m Meter,
    held: f64,
}

impl Meter {
    pub fn new(prices: PriceList) -> Self {
        Self {
            prices: prices.into(),
            ..Self::default()
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn spent(&self) -> Spent {
        self.state().spent.clone()
    }

    /// The fault that ends the run, once a request has been refused for the cap.
    pub fn stop(&self) -> Option<Fault> {
        if !self.state().has_reached_cap {
            return None;
        }
        let cap = self.max_cost?;
        Some(cap_reached(cap))
    }

    pub fn charge(&self, model: &str, charge: Charge) {
        let mut state = self.state();
        let spent = state.spent.models.entry(model.to_owned()).or_default();
        spent.requests += charge.requests;
        spent.tokens += charge.tokens;
        spent.estimated += usize::from(charge.is_estimated);
        let Some(cost) = charge.cost else { return };
        *spent.cost.get_or_insert_default() += cost;
        *state.spent.cost.get_or_insert_default() += cost;
        let dearest = state.dearest.entry(model.to_owned()).or_default();
        *dearest = dearest.max(cost);
    }

    /// Waits until a request that costs at least `least` fits under the cap. It is refused only when nothing is in
    /// flight, so no reply that has been paid for is cut off.
    pub(crate) async fn admit(&self, model: &str, least: f64) -> Result<Admission<'_>, Fault> {
        loop {
            let ended = self.ended.notified();
            if let Some(admission) = self.try_admit(model, least)? {
                return Ok(admission);
            }
            ended.await;
        }
    }

    fn try_admit(&self, model: &str, least: f64) -> Result<Option<Admission<'_>>, Fault> {
        let mut state = self.state();
        let mut held = 0.0;
        if let Some(cap) = self.max_cost {
            let dearest = state.dearest.get(model).copied();
            let expected = dearest.unwrap_or_default().max(least);
            let left = cap - state.spent.cost.unwrap_or_default() - state.held;
            if state.has_reached_cap || (expected > left && state.in_flight == 0) {
                state.has_reached_cap = true;
                return Err(cap_reached(cap));
            }
            if expected > left {
                return Ok(None);
            }
            // Until a reply has shown what this model's requests cost, one holds all that is left.
            held = if dearest.is_some() || least == 0.0 {
                HEADROOM * expected
            } else {
                left
            };
        }
        state.in_flight += 1;
        state.held += held;
        Ok(Some(Admission { meter: self, held }))
    }

    /// Spaces requests evenly, so that no minute holds more than the limit.
    pub(crate) async fn wait_for_turn(&self) {
        let Some(limit) = self.max_requests_per_minute else {
            return;
        };
        let turn = {
            let mut state = self.state();
            let turn = state
                .next_turn
                .map_or(Instant::now(), |next| next.max(Instant::now()));
            state.next_turn = Some(turn + Duration::from_secs(60) / limit.max(1));
            turn
        };
        tokio::time::sleep_until(turn).await;
    }
}

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        let mut state = self.meter.state();
        state.in_flight -= 1;
        state.held = if state.in_flight == 0 {
            0.0
        } else {
            state.held - self.held
        };
        self.meter.ended.notify_waiters();
    }
}

fn cap_reached(cap: f64) -> Fault {
    Fault::new(format!(
        "stopped, since the next request could take the cost past --max-cost {cap}"
    ))
    .with_hint(
        "all replies so far are stored: the same command resumes, and may spend as much again",
    )
}
