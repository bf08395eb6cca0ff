//! Who may use the proxy. A web page can reach loopback, so being local is not enough.

use axum::http::{HeaderMap, StatusCode};
use sha2::{Digest, Sha256};
use snaffle_model::is_loopback;

use crate::Settings;
use crate::failure::Failure;
use crate::headers::{KEYS, text};

/// Admits a request, and takes the proxy's own token out of it. An open route needs no token.
pub(crate) fn admit(
    settings: &Settings,
    headers: &mut HeaderMap,
    is_open: bool,
) -> Result<(), Failure> {
    let refuse = |message: &str| Err(Failure::own(StatusCode::FORBIDDEN, message));
    let is_allowed = |origin: &str| {
        settings
            .allowed_origins
            .iter()
            .any(|allowed| allowed.trim_end_matches('/') == origin)
    };
    let is_foreign = match headers.get("origin") {
        Some(origin) => !origin.to_str().is_ok_and(is_allowed),
        None => matches!(
            text(headers, "sec-fetch-site"),
            Some("cross-site" | "same-site")
        ),
    };
    if is_foreign {
        return refuse("requests from web pages are refused; allow this one with --allow-origin");
    }
    let Some(token) = &settings.token else {
        let authority = text(headers, "host").unwrap_or("localhost");
        let host = authority
            .rsplit_once(':')
            .filter(|(_, port)| !port.contains(']'))
            .map_or(authority, |(host, _)| host);
        let is_known = is_loopback(host)
            || settings
                .allowed_hosts
                .iter()
                .any(|allowed| allowed.eq_ignore_ascii_case(host));
        return if is_known {
            Ok(())
        } else {
            refuse("the Host header does not name this machine; allow it with --allow-host")
        };
    };
    let mut has_token = is_open;
    for name in KEYS.into_iter().chain(["x-snaffle-token"]) {
        // Comparing hashes takes no longer for a guess that is nearly right.
        if text(headers, name).is_some_and(|given| {
            Sha256::digest(given.trim_start_matches("Bearer ")) == Sha256::digest(token)
        }) {
            headers.remove(name);
            has_token = true;
        }
    }
    let missing = "send the proxy's token as the API key, or in an x-snaffle-token header";
    if has_token {
        Ok(())
    } else {
        Err(Failure::own(StatusCode::UNAUTHORIZED, missing))
    }
}
