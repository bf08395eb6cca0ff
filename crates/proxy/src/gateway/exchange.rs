//! One request from a client, from its bytes to its response.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use snaffle_core::Message;
use snaffle_model::{Abilities, ToolSupport};
use snaffle_wire::tags::{Tags, strip_tags};
use snaffle_wire::{Delta, Protocol, Request, Stamp, parse_json};
use tokio::sync::oneshot;

use crate::failure::Failure;
use crate::gateway::outlet::Stream;
use crate::gateway::turn::Ending;
use crate::{Deployment, Shared, ToolMode, headers, random_name};

/// The most tools in a request.
pub const MAX_TOOLS: usize = 2048;

pub(crate) struct Exchange {
    pub proxy: Arc<Shared>,
    pub headers: HeaderMap,
    /// Empty, or with its `?`.
    pub query: String,
    pub bytes: Bytes,
    pub request: Request,
    /// The request in the upstream's protocol, if that is another.
    translated: Option<Request>,
    /// A setting has changed the request, so `bytes` cannot go as they are.
    pub is_adjusted: bool,
    pub abilities: Abilities,
    pub episode: OnceLock<Arc<str>>,
    /// The tags that the client had on its calls' ids.
    pub tags: Tags,
    /// The client is in this process, and echoes its calls exactly.
    pub is_in_process: bool,
    pub stamp: Stamp,
    /// The upstream gets the whole conversation, in place of the client's `previous_response_id`.
    pub is_restated: AtomicBool,
}

/// A body as the upstream is to get it, and the tags that it had.
pub(crate) fn without_tags(bytes: Bytes) -> (Bytes, Tags) {
    strip_tags(&bytes).map_or((bytes, Tags::new()), |(stripped, tags)| {
        (stripped.into(), tags)
    })
}

impl Exchange {
    pub async fn read(
        proxy: Arc<Shared>,
        protocol: Protocol,
        headers: HeaderMap,
        query: String,
        bytes: Bytes,
    ) -> Result<Self, Failure> {
        let deployment = &proxy.settings.deployment;
        let (bytes, tags) = without_tags(bytes);
        let mut body = parse_json(&bytes).map_err(Failure::bad_request)?;
        let mut is_adjusted = false;
        if let Some((name, fields)) = deployment.model_name.as_deref().zip(body.as_object_mut()) {
            is_adjusted = fields
                .insert("model".into(), name.into())
                .is_none_or(|named| named != name);
        }
        let request = Request::read(protocol, body).map_err(Failure::bad_request)?;
        if request.tools().len() > MAX_TOOLS {
            return Err(Failure::bad_request(format!(
                "a request may offer at most {MAX_TOOLS} tools"
            )));
        }
        // What a server says of itself changes only requests in Chat Completions.
        let is_worth_asking = deployment.model.info().speaks(Protocol::Chat)
            || proxy.settings.certified_model.is_some();
        let abilities = if is_worth_asking {
            deployment.model.abilities(request.model(), &headers).await
        } else {
            Abilities::default()
        };
        let stamp = Stamp {
            id: random_name(),
            created: std::time::UNIX_EPOCH
                .elapsed()
                .unwrap_or_default()
                .as_secs(),
        };
        let episode = OnceLock::new();
        let mut exchange = Self {
            proxy,
            headers,
            query,
            bytes,
            request,
            translated: None,
            is_adjusted,
            abilities,
            episode,
            tags,
            is_in_process: false,
            stamp,
            is_restated: AtomicBool::new(false),
        };
        exchange.fit_to_upstream()?;
        exchange.check_can_be_judged()?;
        if exchange.is_for_harness() {
            exchange.proxy.settings.compare_with_certified(
                exchange.request.model(),
                exchange.abilities.identity.as_ref(),
            );
        }
        Ok(exchange)
    }

    /// Translates the request if need be, and applies the overrides, which are in the upstream's terms.
    fn fit_to_upstream(&mut self) -> Result<(), Failure> {
        let deployment = &self.proxy.settings.deployment;
        let own = self.request.protocol();
        let info = deployment.model.info();
        let protocol = if self.emulates() || (!info.speaks(own) && info.speaks(Protocol::Chat)) {
            Protocol::Chat
        } else if info.speaks(own) {
            own
        } else {
            info.protocols.first().copied().unwrap_or(Protocol::Chat)
        };
        if protocol != own {
            self.translated = Some(
                self.request
                    .translate(protocol)
                    .map_err(Failure::bad_request)?,
            );
            for setting in self.request.settings_lost_in(protocol) {
                let own = own.name();
                let protocol = protocol.name();
                let line = format!(
                    "note: `{setting}` is left out when {own} is translated to {protocol}; see --field"
                );
                deployment.lessons.say_once(&line);
            }
        }
        self.translated
            .as_mut()
            .unwrap_or(&mut self.request)
            .edit_options(|fields| {
                self.is_adjusted |=
                    deployment
                        .overrides
                        .apply(protocol, self.abilities.server, fields);
            });
        Ok(())
    }

    pub fn deployment(&self) -> &Deployment {
        &self.proxy.settings.deployment
    }

    pub fn flag_failures(&mut self, call_ids: &[String]) {
        for request in [Some(&mut self.request), self.translated.as_mut()]
            .into_iter()
            .flatten()
        {
            request.flag_failures(call_ids.iter().map(String::as_str));
        }
    }

    /// What is known of the server's way with tools: from its answers, or else from what it says of itself.
    pub fn tool_support(&self) -> ToolSupport {
        match &self.deployment().lessons.of(self.request.model()).tools {
            ToolSupport::Unknown => self.abilities.tools.clone(),
            learned => learned.clone(),
        }
    }

    /// Whether tools and past calls go into the prompt, and calls are read from the reply's text.
    pub fn emulates(&self) -> bool {
        let deployment = self.deployment();
        let is_result = |message: &Message| matches!(message, Message::Tool { .. });
        if self.request.tools().is_empty() && !self.request.messages().any(is_result) {
            return false;
        }
        match deployment.tools {
            ToolMode::Emulated => true,
            ToolMode::Native => false,
            ToolMode::Automatic => {
                !deployment.observe && matches!(self.tool_support(), ToolSupport::Missing(_))
            }
        }
    }

    pub fn is_native(&self) -> bool {
        self.translated.is_none()
    }

    pub fn upstream_request(&self) -> &Request {
        self.translated.as_ref().unwrap_or(&self.request)
    }

    /// Titles and summaries are none of a harness's business. Several choices and stored conversations are only a
    /// guard's.
    pub fn is_for_harness(&self) -> bool {
        let may_act = !self.request.tools().is_empty() || self.proxy.serving.reads_text();
        may_act && (self.request.is_one_turn() || self.proxy.has_guards())
    }

    /// What to send as it is, if neither the harness nor the proxy has to read the answer.
    pub fn as_plain(&self) -> Option<Bytes> {
        let is_read = self.is_for_harness()
            || self.proxy.has_guards()
            || !self.is_native()
            || (self.request.is_one_turn()
                && (self.proxy.settings.record_plain || self.is_adjusted || self.emulates()));
        (!is_read).then(|| {
            if self.is_adjusted {
                self.request.body().to_string().into()
            } else {
                self.bytes.clone()
            }
        })
    }

    pub fn response_headers(&self, mut headers: HeaderMap) -> HeaderMap {
        if let Some(name) = self
            .episode
            .get()
            .and_then(|name| HeaderValue::from_str(name).ok())
        {
            headers.insert(headers::EPISODE, name);
        }
        headers
    }

    pub async fn respond(self) -> Response {
        let protocol = self.request.protocol();
        if !self.request.is_streamed() {
            let ending = self.take_turn(&mut None).await;
            return ending.map_or_else(
                |failure| failure.response(protocol),
                |ending| self.whole(ending),
            );
        }
        let (sender, response) = oneshot::channel();
        let mut stream = Some(Stream::new(
            self.request.emitter(&self.stamp),
            self.proxy.settings.keep_alive,
            sender,
        ));
        tokio::spawn(async move {
            let ending = self.take_turn(&mut stream).await;
            let Some(mut stream) = stream else { return };
            match ending {
                Ok(ending)
                    if ending
                        .answer
                        .as_ref()
                        .is_some_and(|answer| answer.was_relayed) => {}
                Ok(mut ending) => {
                    let mut headers = self.response_headers(HeaderMap::new());
                    headers::set_refusal(&mut headers, ending.refusal.as_deref());
                    stream.open(headers);
                    for delta in std::mem::take(&mut ending.held) {
                        stream.delta(delta);
                    }
                    let unsent = std::mem::take(&mut ending.unsent);
                    let is_only_refusal = ending.refusal.is_some() && unsent == ending.reply.text;
                    let mut response = self.response(ending);
                    let refusal = if is_only_refusal {
                        self.request.move_to_refusal_field(&mut response)
                    } else {
                        None
                    };
                    stream.delta(refusal.unwrap_or(Delta::Text(unsent)));
                    stream.finish(response).await;
                }
                Err(failure) => stream.fail(failure, protocol).await,
            }
        });
        response.await.unwrap_or_else(|_| {
            Failure::own(StatusCode::INTERNAL_SERVER_ERROR, "the turn failed").response(protocol)
        })
    }

    pub fn response(&self, ending: Ending) -> Value {
        let original = match ending.answer {
            Some(answer) if self.is_native() && !ending.hides_thoughts => Some(answer.response),
            _ => None,
        };
        self.request.respond(&ending.reply, original, &self.stamp)
    }

    fn whole(self, mut ending: Ending) -> Response {
        let answer = ending.answer.as_mut();
        let mut headers = self.response_headers(
            answer
                .map(|answer| std::mem::take(&mut answer.headers))
                .unwrap_or_default(),
        );
        for name in ending
            .episode
            .iter()
            .filter_map(|name| HeaderValue::from_str(name).ok())
        {
            headers.insert(headers::EPISODE, name);
        }
        headers::set_refusal(&mut headers, ending.refusal.as_deref());
        headers::set_type(&mut headers, "application/json");
        let untouched = ending
            .answer
            .as_ref()
            .filter(|answer| self.is_native() && answer.reply == ending.reply);
        let bytes = untouched.and_then(|answer| answer.bytes.clone());
        let gone = std::mem::take(&mut ending.gone);
        let bytes = bytes.unwrap_or_else(|| {
            let is_only_refusal = ending.refusal.is_some() && self.request.choices() <= 1;
            let mut response = self.response(ending);
            if is_only_refusal {
                self.request.move_to_refusal_field(&mut response);
            }
            response.to_string().into()
        });
        (
            headers,
            Bytes::from_owner(BodyWithRemains {
                bytes,
                _remains: (self.request, gone),
            }),
        )
            .into_response()
    }
}

/// A body that keeps what the turn has done with until it is sent, since freeing a long conversation takes time.
struct BodyWithRemains<T> {
    bytes: Bytes,
    _remains: T,
}

impl<T> AsRef<[u8]> for BodyWithRemains<T> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
