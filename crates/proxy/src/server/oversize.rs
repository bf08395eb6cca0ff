//! Requests that are within the limit on bytes, and too finely divided to read. Each JSON value takes a hundred times
//! its two bytes by the time that an episode holds it, so 30 MB of them would take several gigabytes.

use std::collections::BTreeMap;

use axum::body::Bytes;
use axum::http::StatusCode;
use serde_json::value::{RawValue, to_raw_value};
use snaffle_wire::Protocol;

use crate::failure::Failure;
use crate::gateway::exchange::without_tags;
use crate::{Conditions, Shared};

/// More than a million tokens of any ordinary conversation have.
const MAX_VALUES: usize = 500_000;

/// Counts within strings too, since a call's arguments and its result are JSON inside JSON.
pub(super) fn has_too_many_values(body: &[u8]) -> bool {
    body.len() > MAX_VALUES
        && body
            .iter()
            .filter(|byte| matches!(byte, b',' | b'{' | b'['))
            .count()
            > MAX_VALUES
}

/// The body to pass on with no harness, unless a guard, a translation or a setting needs it read.
pub(super) fn unread_body(
    proxy: &Shared,
    protocol: Protocol,
    body: Bytes,
) -> Result<Bytes, Failure> {
    let deployment = &proxy.settings.deployment;
    let has_settings = Conditions {
        grants: Default::default(),
        ..deployment.conditions()
    } != Conditions::default();
    if proxy.has_guards()
        || has_settings
        || proxy.settings.router.is_some()
        || !deployment.model.info().speaks(protocol)
    {
        let message = format!(
            "the request has over {MAX_VALUES} commas and brackets, which is too many to read"
        );
        return Err(Failure::own(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    proxy.metrics.add("unread_requests_total", &[], 1);
    deployment.lessons.say_once(&format!(
        "warning: a request with over {MAX_VALUES} commas and brackets was passed on with no harness"
    ));
    let body = without_tags(body).0;
    let Some(name) = &deployment.model_name else {
        return Ok(body);
    };
    let name = to_raw_value(name).map_err(Failure::bad_request)?;
    let mut fields: BTreeMap<String, &RawValue> =
        serde_json::from_slice(&body).map_err(Failure::bad_request)?;
    fields.insert("model".into(), &name);
    Ok(serde_json::to_vec(&fields)
        .map_err(Failure::bad_request)?
        .into())
}
