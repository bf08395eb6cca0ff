//! Reading an upstream's answer, whole or streamed, and showing a client what it may have at once.

use axum::body::{Body, Bytes};
use axum::http::HeaderMap;
use futures::StreamExt;
use serde_json::Value;
use snaffle_core::Reply;
use snaffle_model::{MAX_BODY_BYTES, root_cause};
use snaffle_wire::{Assembler, CycleWatch, Delta, parse_json, reported_error};

use crate::failure::Failure;
use crate::gateway::attempt::Answer;
use crate::gateway::exchange::Exchange;
use crate::gateway::outlet::{Stream, wait};
use crate::gateway::shown::Shown;
use crate::headers;

pub(crate) async fn read_body(body: Body) -> Result<Bytes, Failure> {
    let read = axum::body::to_bytes(body, MAX_BODY_BYTES).await;
    read.map_err(|error| {
        Failure::bad_gateway(format!(
            "the upstream's answer cannot be read: {}",
            root_cause(&error)
        ))
    })
}

/// How a streamed answer is to be read.
pub(crate) struct Reading {
    /// The client gets the upstream's own events.
    pub relays: bool,
    pub cycles: Option<CycleWatch>,
}

/// What a stream came to.
struct Streamed {
    /// `None` if it was cut off for repeating itself.
    response: Option<Value>,
    has_call: bool,
    unrelayed: Vec<u8>,
}

/// Where the last whole event ends. The bytes before `start` are known to end none.
fn end_of_events(bytes: &[u8], start: usize) -> usize {
    let ends_event =
        |end: &usize| bytes[..*end].ends_with(b"\n\n") || bytes[..*end].ends_with(b"\n\r\n");
    (start..=bytes.len()).rev().find(ends_event).unwrap_or(0)
}

impl Exchange {
    pub(crate) async fn read_answer(
        &self,
        headers: HeaderMap,
        body: Body,
        stream: &mut Option<Stream>,
        shown: &mut Shown,
        mut reading: Reading,
    ) -> Result<Answer, Failure> {
        if !headers::text(&headers, "content-type")
            .is_some_and(|kind| kind.contains("event-stream"))
        {
            let bytes = wait(stream, read_body(body)).await??;
            let mut answer = self.answer_from(parse_json(&bytes).unwrap_or_default(), headers)?;
            let protocol = self.upstream_request().protocol();
            let is_mislabelled =
                protocol.mislabels_ending(&answer.response) && !self.deployment().observe;
            answer.bytes = if !is_mislabelled { Some(bytes) } else { None };
            return Ok(answer);
        }
        match stream {
            Some(stream) if shown.holds_everything() => {
                stream.open_later(self.response_headers(headers.clone()))
            }
            Some(stream) => stream.open(self.response_headers(headers.clone())),
            None => reading.relays = false,
        }
        let was_relayed = reading.relays;
        let Streamed {
            response,
            has_call,
            unrelayed,
        } = self.read_stream(body, stream, shown, reading).await?;
        let Some(response) = response else {
            let mut reply = Reply::text(shown.text());
            reply.cut_off = true;
            return Ok(Answer {
                has_cycled: true,
                ..self.own_answer(reply)
            });
        };
        let answer = self.answer_from(response, headers)?;
        Ok(Answer {
            was_relayed,
            has_call: has_call || answer.has_call,
            unrelayed,
            ..answer
        })
    }

    fn answer_from(&self, response: Value, headers: HeaderMap) -> Result<Answer, Failure> {
        let request = self.upstream_request();
        let protocol = request.protocol();
        if reported_error(&response).is_some() {
            return Err(Failure::inside(protocol, headers, &response));
        }
        let reply = protocol
            .read_response(&response, request.max_tokens())
            .map_err(|cause| {
                Failure::bad_gateway(format!(
                    "the upstream does not speak {}: {cause}",
                    protocol.name()
                ))
            })?;
        Ok(Answer {
            reply,
            has_call: protocol.holds_call(&response),
            response,
            headers,
            ..Answer::default()
        })
    }

    /// The answer for a reply that came in no whole response.
    pub(crate) fn own_answer(&self, reply: Reply) -> Answer {
        Answer {
            response: self.upstream_request().respond(&reply, None, &self.stamp),
            reply,
            ..Answer::default()
        }
    }

    async fn read_stream(
        &self,
        body: Body,
        stream: &mut Option<Stream>,
        shown: &mut Shown,
        Reading { relays, cycles }: Reading,
    ) -> Result<Streamed, Failure> {
        let protocol = self.upstream_request().protocol();
        let mut assembler = Assembler::new(protocol).watching(cycles);
        let mut chunks = body.into_data_stream();
        let mut deltas = Vec::new();
        let mut unrelayed = Vec::new();
        let waits_for_guards = relays && self.proxy.has_guards();
        let mut inline_thought = self.inline_thought();
        loop {
            let next = match stream {
                // A sign of life has no place among the upstream's own events.
                Some(stream) => stream.wait(chunks.next(), !relays).await?,
                None => chunks.next().await,
            };
            let Some(chunk) = next else { break };
            let chunk = chunk.map_err(|error| {
                Failure::bad_gateway(format!("the upstream broke off: {}", root_cause(&error)))
            })?;
            let pushed = assembler.push(&chunk, &mut deltas);
            if let Some(thought) = &mut inline_thought {
                thought.sort_deltas(&mut deltas);
            }
            match stream {
                Some(stream) if relays && pushed.is_ok() => {
                    // Only whole events go, since the rest may turn out to be a call. From a call on, all of them wait.
                    let start = unrelayed.len();
                    unrelayed.extend_from_slice(&chunk);
                    if !(waits_for_guards && assembler.has_call()) {
                        stream
                            .send(
                                unrelayed
                                    .drain(..end_of_events(&unrelayed, start))
                                    .collect(),
                            )
                            .await;
                    }
                }
                Some(stream) if !relays => {
                    for delta in deltas.drain(..) {
                        self.show(delta, stream, shown);
                    }
                    stream.flush().await;
                }
                _ => {}
            }
            deltas.clear();
            pushed.map_err(|error| Failure::in_stream(protocol, error))?;
            if assembler.has_cycle() {
                // Dropping the body hangs up on the server, which stops the model.
                return Ok(Streamed {
                    response: None,
                    has_call: false,
                    unrelayed,
                });
            }
        }
        // The last event may lack its blank line.
        assembler
            .push(b"\n\n", &mut deltas)
            .map_err(|error| Failure::in_stream(protocol, error))?;
        let has_call = assembler.has_call();
        let response = assembler
            .finish()
            .map_err(|error| Failure::in_stream(protocol, error))?;
        Ok(Streamed {
            response: Some(response),
            has_call,
            unrelayed,
        })
    }

    fn show(&self, delta: Delta, stream: &mut Stream, shown: &mut Shown) {
        let other = match delta {
            Delta::Text(text) => return stream.delta(Delta::Text(shown.push(&text))),
            Delta::Native(ref event) if self.is_native() => {
                if event["type"] == "content_block_stop"
                    || event["type"] == "response.output_item.done"
                {
                    stream.delta(Delta::Text(shown.end_block()));
                }
                delta
            }
            Delta::Reasoning(_) if !self.is_native() => delta,
            _ => return,
        };
        if let Some(delta) = shown.pass(other) {
            stream.delta(delta);
        }
    }
}
