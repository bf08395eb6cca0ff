//! One request from a client, from its bytes to its response.

use std::sync::{Arc, OnceLock};

use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use snaffle_wire::{Delta, Protocol, Request, Stamp, parse_json};
use tokio::sync::oneshot;

use crate::failure::Failure;
use crate::outlet::Stream;
use crate::turn::Ending;
use crate::{Shared, headers, random_name};

/// The most tools in a request.
pub const MAX_TOOLS: usize = 2048;

pub(crate) struct Exchange {
    pub proxy: Arc<Shared>,
    pub headers: HeaderMap,
    /// Empty, or with its `?`.
    pub query: String,
    pub bytes: Bytes,
    pub request: Request,
    /// The request as Chat Completions, if the upstream needs that.
    translated: Option<Request>,
    /// A setting has changed the request, so `bytes` cannot go as they are.
    pub is_adjusted: bool,
    pub episode: OnceLock<Arc<str>>,
    stamp: Stamp,
}

impl Exchange {
    pub fn read(
        proxy: Arc<Shared>,
        protocol: Protocol,
        headers: HeaderMap,
        query: String,
        bytes: Bytes,
    ) -> Result<Self, Failure> {
        let settings = &proxy.settings;
        let mut body = parse_json(&bytes).map_err(Failure::bad_request)?;
        let mut is_adjusted = settings.emulate_tools;
        if let Some((model, fields)) = settings.model.as_deref().zip(body.as_object_mut()) {
            is_adjusted |= fields.insert("model".into(), model.into()).is_none_or(|named| named != model);
        }
        for name in ["max_tokens", "max_completion_tokens", "max_output_tokens"] {
            if let Some(cap) = settings.max_tokens.filter(|cap| body[name].as_u64() > Some(u64::from(*cap))) {
                (body[name], is_adjusted) = (cap.into(), true);
            }
        }
        let request = Request::read(protocol, body).map_err(Failure::bad_request)?;
        if request.tools().len() > MAX_TOOLS {
            return Err(Failure::bad_request(format!("a request may offer at most {MAX_TOOLS} tools")));
        }
        let translated = if settings.backend.speaks(protocol) && (protocol == Protocol::Chat || !settings.emulate_tools)
        {
            None
        } else if settings.backend.speaks(Protocol::Chat) {
            Some(request.to_chat().map_err(Failure::bad_request)?)
        } else {
            let cause = format!("the upstream speaks neither {} nor chat; see --upstream-api", protocol.name());
            return Err(Failure::own(StatusCode::NOT_FOUND, cause));
        };
        let stamp = Stamp { id: random_name(), created: std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() };
        Ok(Self { proxy, headers, query, bytes, request, translated, is_adjusted, episode: OnceLock::new(), stamp })
    }

    pub fn is_native(&self) -> bool {
        self.translated.is_none()
    }

    pub fn upstream_request(&self) -> &Request {
        self.translated.as_ref().unwrap_or(&self.request)
    }

    /// Titles, summaries and requests for several choices are none of a harness's business.
    pub fn is_for_harness(&self) -> bool {
        self.request.is_one_turn()
            && (!self.request.tools().is_empty() || self.proxy.settings.harness.text_actions().is_some())
    }

    /// What to send as it is, if neither the harness nor the proxy has to read the answer.
    pub fn as_plain(&self) -> Option<Bytes> {
        let settings = &self.proxy.settings;
        let is_read = self.is_for_harness()
            || !self.is_native()
            || (self.request.is_one_turn() && (settings.record_plain || settings.emulate_tools));
        (!is_read).then(|| if self.is_adjusted { self.request.body().to_string().into() } else { self.bytes.clone() })
    }

    pub fn response_headers(&self, mut headers: HeaderMap) -> HeaderMap {
        if let Some(name) = self.episode.get().and_then(|name| HeaderValue::from_str(name).ok()) {
            headers.insert(headers::EPISODE, name);
        }
        headers
    }

    pub async fn respond(self) -> Response {
        let protocol = self.request.protocol();
        if !self.request.is_streamed() {
            let ending = self.take_turn(&mut None).await;
            return ending.map_or_else(|failure| failure.response(protocol), |ending| self.whole(ending));
        }
        let (sender, response) = oneshot::channel();
        let mut stream = Some(Stream::new(self.request.emitter(&self.stamp), self.proxy.settings.keep_alive, sender));
        tokio::spawn(async move {
            let ending = self.take_turn(&mut stream).await;
            let Some(mut stream) = stream else { return };
            match ending {
                Ok(ending) if ending.answer.as_ref().is_some_and(|answer| answer.was_relayed) => {}
                Ok(mut ending) => {
                    stream.open(self.response_headers(HeaderMap::new()));
                    stream.delta(Delta::Text(std::mem::take(&mut ending.unsent)));
                    stream.finish(self.response(ending)).await;
                }
                Err(failure) => stream.fail(failure, protocol).await,
            }
        });
        response
            .await
            .unwrap_or_else(|_| Failure::own(StatusCode::INTERNAL_SERVER_ERROR, "the turn failed").response(protocol))
    }

    fn response(&self, ending: Ending) -> Value {
        let original = ending.answer.filter(|_| self.is_native()).map(|answer| answer.response);
        self.request.respond(&ending.reply, original, &self.stamp)
    }

    fn whole(self, mut ending: Ending) -> Response {
        let answer = ending.answer.as_mut();
        let mut headers =
            self.response_headers(answer.map(|answer| std::mem::take(&mut answer.headers)).unwrap_or_default());
        ending
            .episode
            .iter()
            .filter_map(|name| HeaderValue::from_str(name).ok())
            .for_each(|name| drop(headers.insert(headers::EPISODE, name)));
        headers::set_type(&mut headers, "application/json");
        let is_untouched = self.is_native() && !self.proxy.settings.emulate_tools;
        let untouched = ending.answer.as_ref().filter(|answer| is_untouched && answer.reply == ending.reply);
        let bytes = untouched.and_then(|answer| answer.bytes.clone());
        let gone = std::mem::take(&mut ending.gone);
        let bytes = bytes.unwrap_or_else(|| self.response(ending).to_string().into());
        (headers, Bytes::from_owner(Parting { bytes, _remains: (self.request, gone) })).into_response()
    }
}

/// A body that keeps what the turn has done with until it is sent, since freeing a long conversation takes time.
struct Parting<T> {
    bytes: Bytes,
    _remains: T,
}

impl<T> AsRef<[u8]> for Parting<T> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
