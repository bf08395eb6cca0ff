//! A model whose requests go past a meter. It lies under retries and the reply cache, so it sees just what is sent.

use std::sync::Arc;

use async_trait::async_trait;
use axum::http::{HeaderMap, Method};
use snaffle_core::Usage;
use snaffle_wire::parse_json;

use super::{Charge, Meter, Price};
use crate::{
    Fault, Loaded, Model, ModelError, Outgoing, Response, Role, ServerKind, WholeResponse, Wrapper,
};

const BYTES_PER_TOKEN: usize = 4;

pub(crate) struct Metered {
    inner: Arc<dyn Model>,
    meter: Arc<Meter>,
    /// The name of the model under test, if this is its server.
    under_test: Option<String>,
}

/// A request that the server may bill for. Unless it is settled, its prompt is charged when it is dropped.
struct Pending<'p> {
    meter: &'p Meter,
    model: &'p str,
    charge: Option<Charge>,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if let Some(charge) = self.charge {
            self.meter.charge(self.model, charge);
        }
    }
}

impl Metered {
    /// Fails if there is a cap that this model's requests could not be held to.
    pub async fn around(
        Loaded { model, name }: Loaded,
        role: Role,
        meter: Arc<Meter>,
    ) -> Result<Loaded, Fault> {
        let metered = Self {
            inner: model,
            meter,
            under_test: (role == Role::Agent).then(|| name.clone()),
        };
        metered.price_under_cap(&name).await?;
        Ok(Loaded {
            model: Arc::new(metered),
            name,
        })
    }

    async fn price(&self, name: &str) -> Option<Price> {
        self.meter
            .prices
            .price(
                name,
                &self.info().location,
                self.under_test.as_deref() == Some(name),
            )
            .await
    }

    /// `None` where there is no cap, or the model runs on the user's own hardware.
    async fn price_under_cap(&self, name: &str) -> Result<Option<Price>, Fault> {
        if self.meter.max_cost.is_none() {
            return Ok(None);
        }
        let price = self.price(name).await;
        if price.is_none()
            && self.inner.abilities(name, &HeaderMap::new()).await.server == ServerKind::Other
        {
            return Err(Fault::new(format!(
                "--max-cost cannot hold, since {name:?} has no known price"
            ))
            .with_hint("give it with --prices IN,OUT,READ,WRITE, or in a --price-table"));
        }
        Ok(price)
    }
}

#[async_trait]
impl Wrapper for Metered {
    fn inner(&self) -> &dyn Model {
        self.inner.as_ref()
    }

    async fn handle(&self, request: Outgoing) -> Result<Response, ModelError> {
        let body = parse_json(&request.body).unwrap_or_default();
        let is_paid = request.method == Method::POST && !request.path.contains("count_tokens");
        let paid_model = if is_paid {
            body["model"].as_str()
        } else {
            None
        };
        let Some(name) = paid_model else {
            self.meter.wait_for_turn().await;
            return self.inner.send(request).await;
        };
        let prompt = Usage::new(estimate_tokens(request.body.len()), 0);
        let least = self
            .price_under_cap(name)
            .await
            .map_err(ModelError::Fatal)?
            .map(|price| price.of_request(prompt));
        let _admission = self
            .meter
            .admit(name, least.unwrap_or_default())
            .await
            .map_err(ModelError::Fatal)?;
        self.meter.wait_for_turn().await;

        let protocol = request.protocol();
        let unanswered = Charge {
            requests: 1,
            tokens: prompt,
            cost: least,
            is_estimated: true,
        };
        let mut pending = Pending {
            meter: &self.meter,
            model: name,
            charge: Some(unanswered),
        };
        let response = match self.inner.send(request).await {
            Ok(response) if response.status().is_success() => WholeResponse::read(response).await?,
            Err(ModelError::Broken(fault)) => return Err(ModelError::Broken(fault)),
            // A request that was refused, or never arrived, costs nothing.
            refused => {
                pending.charge = None;
                return refused;
            }
        };
        let (tokens, is_estimated) = match reported_usage(&response, protocol) {
            Ok(tokens) => (tokens, false),
            Err(reply_bytes) => (Usage::new(prompt.input, estimate_tokens(reply_bytes)), true),
        };
        let cost = self.price(name).await.map(|price| price.of_request(tokens));
        pending.charge = Some(Charge {
            requests: 1,
            tokens,
            cost,
            is_estimated,
        });
        Ok(response.into_response())
    }
}

fn estimate_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

/// The server's own counts. A stream has none unless its client asked for them, and then this gives the reply's length.
fn reported_usage(
    response: &WholeResponse,
    protocol: Option<snaffle_wire::Protocol>,
) -> Result<Usage, usize> {
    let Some(protocol) = protocol else {
        // Such as embeddings, which are paid by their input.
        let usage = &parse_json(&response.body).unwrap_or_default()["usage"];
        let input = ["prompt_tokens", "input_tokens", "total_tokens"]
            .iter()
            .find_map(|name| usage[name].as_u64());
        return input.map(|input| Usage::new(input, 0)).ok_or(0);
    };
    let body = response.to_json(protocol).map_err(|_| 0_usize)?;
    let usage = protocol
        .read_response(&body, None)
        .map(|reply| reply.usage)
        .unwrap_or_default();
    if usage == Usage::default() {
        Err(body.to_string().len())
    } else {
        Ok(usage)
    }
}
