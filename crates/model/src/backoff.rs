//! When to try a request again.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::HeaderMap;

const MAX_RETRIES: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// A server that asks for a longer wait is treated as down.
const MAX_ASKED_WAIT: Duration = Duration::from_secs(120);

pub(crate) fn is_transient(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 409 | 429 | 500..)
}

/// How long to wait after `retries` earlier retries, or `None` to give up.
pub fn next_wait(retries: u32, asked: Option<Duration>) -> Option<Duration> {
    if retries >= MAX_RETRIES {
        return None;
    }
    if let Some(asked) = asked {
        return (asked <= MAX_ASKED_WAIT).then_some(asked);
    }
    // Jitter keeps concurrent episodes from coming back together.
    let jitter = (RandomState::new().hash_one(retries) % 256) as f64 / 1024.0;
    Some((FIRST_WAIT * 2u32.pow(retries)).mul_f64(1.0 - jitter))
}

/// The wait that a server asks for, in milliseconds, in seconds or as a date.
pub fn asked_wait(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let number = |name, per_second: f64| {
        Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? / per_second).ok()
    };
    number("retry-after-ms", 1000.0)
        .or_else(|| number("retry-after", 1.0))
        .or_else(|| {
            let date = httpdate::parse_http_date(header("retry-after")?).ok()?;
            Some(date.duration_since(SystemTime::now()).unwrap_or_default())
        })
}
