//! Sending traces to an OpenTelemetry collector, as the specification of OTLP over HTTP asks.

use std::time::Duration;

use anyhow::{Context, bail};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, Url};
use serde_json::Value;
use snaffle_model::{backoff, client_for, variable};

use crate::output;

const TIMEOUT: Duration = Duration::from_secs(30);
const TRACES: &str = "/v1/traces";
/// The first that is set counts.
const HEADER_VARIABLES: [&str; 2] = [
    "OTEL_EXPORTER_OTLP_TRACES_HEADERS",
    "OTEL_EXPORTER_OTLP_HEADERS",
];
const RETRIED_STATUSES: [u16; 4] = [429, 502, 503, 504];

pub struct Collector {
    client: Client,
    url: Url,
}

impl Collector {
    /// `endpoint` is a base URL, or the whole URL for traces.
    pub fn new(endpoint: &Url) -> anyhow::Result<Self> {
        let mut url = endpoint.clone();
        let base = endpoint.path().trim_end_matches('/');
        url.set_path(&format!(
            "{}{TRACES}",
            base.strip_suffix(TRACES).unwrap_or(base)
        ));
        // A redirect would carry the headers, which hold keys, to another host.
        let builder = client_for(&url).redirect(reqwest::redirect::Policy::none());
        Ok(Self {
            client: builder
                .timeout(TIMEOUT)
                .default_headers(headers()?)
                .build()?,
            url,
        })
    }

    pub async fn send(&self, trace: &str) -> anyhow::Result<()> {
        let mut retries = 0;
        loop {
            let request = self
                .client
                .post(self.url.clone())
                .header(CONTENT_TYPE, "application/json");
            let response = request
                .body(trace.to_owned())
                .send()
                .await
                .map_err(reqwest::Error::without_url)?;
            let status = response.status();
            if status.is_success() {
                warn_of_rejected_spans(response).await;
                return Ok(());
            }
            match backoff::next_wait(retries, backoff::asked_wait(response.headers())) {
                Some(wait) if RETRIED_STATUSES.contains(&status.as_u16()) => {
                    tokio::time::sleep(wait).await
                }
                _ => bail!("it answered {status}"),
            }
            retries += 1;
        }
    }
}

/// The variable holds `NAME=VALUE` pairs between commas, with percent escapes in the values.
fn headers() -> anyhow::Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    let Some((source, pairs)) = HEADER_VARIABLES
        .iter()
        .find_map(|name| Some((name, variable(name)?)))
    else {
        return Ok(headers);
    };
    for (number, pair) in (1..)
        .zip(pairs.split(','))
        .filter(|(_, pair)| !pair.trim().is_empty())
    {
        // The value may be a secret, so the message does not repeat it.
        let (name, value) = header(pair)
            .with_context(|| format!("entry {number} of {source} is no NAME=VALUE header"))?;
        headers.append(name, value);
    }
    Ok(headers)
}

fn header(pair: &str) -> Option<(HeaderName, HeaderValue)> {
    let (name, value) = pair.split_once('=')?;
    let decoded: Vec<u8> = percent_encoding::percent_decode_str(value.trim()).collect();
    let mut value = HeaderValue::from_bytes(&decoded).ok()?;
    value.set_sensitive(true);
    Some((name.trim().parse().ok()?, value))
}

/// Sending them again would not help, so the export goes on.
async fn warn_of_rejected_spans(response: Response) {
    let answer: Value = response.json().await.unwrap_or_default();
    let partial = &answer["partialSuccess"];
    // OTLP's JSON may write a 64-bit number as a string.
    let count = &partial["rejectedSpans"];
    let rejected = count
        .as_u64()
        .or_else(|| count.as_str()?.parse().ok())
        .unwrap_or(0);
    let reason = partial["errorMessage"].as_str().unwrap_or_default();
    if rejected > 0 || !reason.is_empty() {
        output::warn(format!(
            "the collector rejected {rejected} spans: {}",
            snaffle_core::shorten(reason, 300)
        ));
    }
}
