//! One request to the upstream, and its reply.

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method};
use futures::StreamExt;
use serde_json::Value;
use snaffle_calls::Rescue;
use snaffle_core::{Call, Message, Outline, Reply, Steering};
use snaffle_wire::{Assembler, Delta, Protocol, chat, parse_json};

use crate::backend::root_cause;
use crate::exchange::Exchange;
use crate::failure::Failure;
use crate::outlet::{Stream, wait};
use crate::shown::Shown;
use crate::{MAX_BODY_BYTES, Outgoing, headers, random_name};

/// What an upstream answered.
pub(crate) struct Answer {
    pub reply: Reply,
    pub response: Value,
    /// The very bytes, if they came whole.
    pub bytes: Option<Bytes>,
    pub headers: HeaderMap,
    /// The client has had the stream as it came.
    pub was_relayed: bool,
}

pub(crate) async fn read_body(body: Body) -> Result<Bytes, Failure> {
    let read = axum::body::to_bytes(body, MAX_BODY_BYTES).await;
    read.map_err(|error| Failure::bad_gateway(format!("the upstream's answer cannot be read: {}", root_cause(&error))))
}

impl Exchange {
    /// The upstream's body, or the client's very bytes if nothing in them changes.
    fn body(&self, outline: &Outline, steering: &Steering) -> Bytes {
        let (settings, request) = (&self.proxy.settings, self.upstream_request());
        if self.is_native() && !self.is_adjusted && outline.changes_nothing() && *steering == Steering::default() {
            return self.bytes.clone();
        }
        let mut body = if outline.pieces.is_empty() { request.body().clone() } else { request.amended(outline) };
        let mut asked = steering.clone();
        asked.retry *= u32::from(!settings.backend.steers());
        request.steer(&mut body, &asked);
        if settings.emulate_tools {
            chat::emulate_tools(&mut body);
        }
        serde_json::to_vec(&body).unwrap_or_default().into()
    }

    pub(crate) async fn attempt(
        &self,
        outline: &Outline,
        steering: &Steering,
        stream: &mut Option<Stream>,
        shown: &mut Shown,
        relays: bool,
    ) -> Result<Answer, Failure> {
        let protocol = self.upstream_request().protocol();
        let (mut headers, query) = match self.is_native() {
            true => (headers::passed(&self.headers), self.query.as_str()),
            false => (headers::translated(&self.headers), ""),
        };
        headers::set_type(&mut headers, "application/json");
        let (path, body) = (format!("{}{query}", protocol.path()), self.body(outline, steering));
        let outgoing = Outgoing { method: Method::POST, path, headers, body, steering: steering.clone() };
        self.proxy.metrics.add("upstream_requests_total", &[], 1);
        let (head, body) =
            wait(stream, self.proxy.settings.backend.send(outgoing)).await?.map_err(Failure::bad_gateway)?.into_parts();
        let headers = headers::passed(&head.headers);
        if !head.status.is_success() {
            return Err(Failure::relayed(protocol, head.status, headers, wait(stream, read_body(body)).await??));
        }

        shown.next_attempt();
        let is_stream = headers::text(&headers, "content-type").is_some_and(|kind| kind.contains("event-stream"));
        let was_relayed = relays && is_stream && stream.is_some();
        let (response, bytes) = if is_stream {
            stream.iter_mut().for_each(|stream| stream.open(self.response_headers(headers.clone())));
            (self.read_stream(protocol, body, stream, shown, was_relayed).await?, None)
        } else {
            let bytes = wait(stream, read_body(body)).await??;
            (parse_json(&bytes).unwrap_or_default(), Some(bytes))
        };
        let mut reply = match (protocol.read_response(&response, self.upstream_request().max_tokens()), &bytes) {
            (Ok(reply), _) => reply,
            // Some servers send their errors under a status of 200.
            (Err(_), Some(bytes)) if !response["error"].is_null() => {
                return Err(Failure::relayed(protocol, axum::http::StatusCode::BAD_GATEWAY, headers, bytes.clone()));
            }
            (Err(cause), _) => {
                return Err(Failure::bad_gateway(format!("the upstream does not speak {}: {cause}", protocol.name())));
            }
        };
        self.proxy.metrics.add_usage(reply.usage);
        if self.proxy.settings.emulate_tools && !self.request.forbids_calls() {
            self.read_emulated_calls(&mut reply);
        }
        Ok(Answer { reply, response, bytes, headers, was_relayed })
    }

    async fn read_stream(
        &self,
        protocol: Protocol,
        body: Body,
        stream: &mut Option<Stream>,
        shown: &mut Shown,
        relays: bool,
    ) -> Result<Value, Failure> {
        let (mut assembler, mut chunks, mut deltas) = (Assembler::new(protocol), body.into_data_stream(), Vec::new());
        loop {
            let next = match stream {
                // A sign of life could land in the middle of a relayed event.
                Some(stream) => stream.wait(chunks.next(), !relays).await?,
                None => chunks.next().await,
            };
            let Some(chunk) = next else { break };
            let chunk = chunk
                .map_err(|error| Failure::bad_gateway(format!("the upstream broke off: {}", root_cause(&error))))?;
            let pushed = assembler.push(&chunk, &mut deltas);
            match stream {
                Some(stream) if relays && pushed.is_ok() => stream.send(chunk).await,
                Some(stream) if !relays => {
                    std::mem::take(&mut deltas).into_iter().for_each(|delta| self.show(delta, stream, shown));
                    stream.flush().await;
                }
                _ => {}
            }
            deltas.clear();
            pushed.map_err(|error| Failure::in_stream(protocol, error))?;
        }
        assembler.finish().map_err(|error| Failure::in_stream(protocol, error))
    }

    fn show(&self, delta: Delta, stream: &mut Stream, shown: &mut Shown) {
        match delta {
            Delta::Text(text) => stream.delta(Delta::Text(shown.push(&text))),
            Delta::Native(event) if self.is_native() => {
                if event["type"] == "content_block_stop" || event["type"] == "response.output_item.done" {
                    stream.delta(Delta::Text(shown.end_block()));
                }
                stream.delta(Delta::Native(event));
            }
            Delta::Reasoning(_) if !self.is_native() => stream.delta(delta),
            _ => {}
        }
    }

    /// Emulation reads its own calls back, whatever the harness.
    fn read_emulated_calls(&self, reply: &mut Reply) {
        let tools = self.request.tools().iter().map(|tool| (tool.name.clone(), tool.parameters.clone()));
        if reply.calls.is_empty()
            && let Rescue::Calls { calls, text, .. } =
                snaffle_calls::Toolset::new(tools).rescue(&reply.text, reply.reasoning.as_deref(), reply.cut_off)
        {
            reply.calls =
                calls.iter().map(|call| Call::from_text(&random_name()[..9], &call.name, &call.arguments)).collect();
            reply.text = text;
        }
    }

    /// A helper's failure is no answer, and the rule that asked falls back.
    pub(crate) async fn consult(&self, question: String) -> Option<Reply> {
        let (backend, model) = self.proxy.settings.helper.as_ref()?;
        let mut body =
            Value::from(chat::encode_request(&snaffle_core::View::new("", Vec::new(), vec![Message::user(question)])));
        (body["model"], body["temperature"], body["max_tokens"]) = (model.as_str().into(), 0.into(), 512.into());
        let response = backend.send(Outgoing::chat(&body)).await.ok()?;
        chat::decode_response(&parse_json(&read_body(response.into_body()).await.ok()?).ok()?, Some(512)).ok()
    }
}
