//! Getting one reply from the upstream, in as many requests as its server takes.

use axum::body::Bytes;
use axum::http::{HeaderMap, Method};
use futures::future::BoxFuture;
use serde_json::Value;
use snaffle_calls::{Rescue, Toolset};
use snaffle_core::{Call, Message, Outline, Reply, Steering, View};
use snaffle_model::{Identity, ModelError, Outgoing, ToolSupport};
use snaffle_wire::adapt::plain_tool_name;
use snaffle_wire::{CycleWatch, Delta, Protocol};

use crate::failure::Failure;
use crate::gateway::exchange::Exchange;
use crate::gateway::inline_thought::InlineThought;
use crate::gateway::outlet::{Stream, wait};
use crate::gateway::prepare::Prepared;
use crate::gateway::reading::{Reading, read_body};
use crate::gateway::remedies::Trial;
use crate::gateway::shown::Shown;
use crate::headers;

const HELPER_ANSWER_TOKENS: u32 = 512;
/// A model that repeats itself on a second draw too may mean to, so it gets this many times the room.
const PATIENCE_AFTER_CYCLE: usize = 4;

/// What the model is to be asked, as changes to the client's request.
pub(crate) struct Question<'q> {
    pub outline: &'q Outline,
    pub steering: Steering,
    /// The conversation as the episode has it.
    pub view: &'q [Message],
    /// A streaming client gets the upstream's own events.
    pub relays: bool,
    pub cuts_cycles: bool,
}

impl<'q> Question<'q> {
    pub fn new(outline: &'q Outline) -> Self {
        Self {
            outline,
            steering: Steering::default(),
            view: &[],
            relays: false,
            cuts_cycles: false,
        }
    }
}

/// What an upstream answered.
#[derive(Default)]
pub(crate) struct Answer {
    pub reply: Reply,
    pub response: Value,
    /// The very bytes, if they came whole and say what `reply` does.
    pub bytes: Option<Bytes>,
    pub headers: HeaderMap,
    /// The client has had the stream as it came.
    pub was_relayed: bool,
    /// The end of such a stream, which waits until its calls have been judged.
    pub unrelayed: Vec<u8>,
    /// Some part of it is a call, even if `reply` has none.
    pub has_call: bool,
    /// It was cut off for repeating itself.
    pub has_cycled: bool,
}

impl Exchange {
    /// Asks the model, and again whenever the answer shows how this server needs to be asked.
    pub(crate) async fn attempt(
        &self,
        mut question: Question<'_>,
        stream: &mut Option<Stream>,
        shown: &mut Shown,
    ) -> Result<Answer, Failure> {
        let mut trial = Trial::new(self);
        let mut patience = 1;
        loop {
            // At once, since the attempt that follows may be slow or may fail.
            let withdrawal = shown.withdraw();
            if let Some(stream) = stream {
                stream.delta(Delta::Text(withdrawal));
                stream.flush().await;
            }
            let prepared = self.prepare(&question, trial.adaptations());
            tracing::debug!(
                protocol = self.upstream_request().protocol().name(),
                emulates_tools = prepared.is_emulated,
                retry = question.steering.retry,
                "asking the model"
            );
            if prepared.is_emulated {
                self.announce_emulation();
            }
            wait(stream, self.check_prompt_fits(&prepared.bytes)).await??;
            let relays = question.relays && !prepared.is_emulated && !prepared.renames_tools;
            let reading = Reading {
                relays,
                cycles: question.cuts_cycles.then(|| CycleWatch::new(patience)),
            };
            let answer = match self
                .send(&prepared, &question.steering, stream, shown, reading)
                .await
            {
                Ok(answer) => answer,
                Err(failure) => {
                    let has_relayed = relays && stream.as_ref().is_some_and(Stream::has_begun);
                    if !has_relayed && trial.adapt_to(&failure, &prepared, question.view) {
                        continue;
                    }
                    return Err(trial.give_up(failure));
                }
            };
            trial.remember();
            let Reply {
                calls,
                usage,
                cut_off,
                ..
            } = &answer.reply;
            tracing::debug!(
                calls = calls.len(),
                cut_off,
                ?usage,
                "the model has replied"
            );
            if answer.has_cycled {
                (self.proxy.settings.log)(
                    "warning: a reply kept repeating itself, so it was cut off",
                );
                if patience == 1 {
                    patience = PATIENCE_AFTER_CYCLE;
                    question.steering.retry += 1;
                    continue;
                }
            }
            self.check_prompt_was_read(&prepared, &answer)?;
            if !wait(stream, self.tools_were_dropped(&prepared, &answer)).await? {
                self.announce_cut_off(&answer);
                self.announce_other_model(&answer);
                return Ok(answer);
            }
        }
    }

    fn announce_emulation(&self) {
        if let ToolSupport::Missing(reason) = self.tool_support() {
            let deployment = self.deployment();
            let model = self.request.model();
            deployment.lessons.say_once(&format!(
                "note: the server at {} {reason}, so Snaffle shows {model} its tools in the prompt, and reads its calls \
                 from the text",
                deployment.model.info().location
            ));
        }
    }

    /// Most servers tell which model they have only in its replies.
    fn announce_other_model(&self, answer: &Answer) {
        let settings = &self.proxy.settings;
        if settings.certified_model.is_none()
            || self.abilities.identity.is_some()
            || !self.is_for_harness()
        {
            return;
        }
        if let Some(reported) = answer.response["model"].as_str() {
            settings.compare_with_certified(self.request.model(), Some(&Identity::named(reported)));
        }
    }

    fn announce_cut_off(&self, answer: &Answer) {
        // A request for a token or two is a client's test of the connection.
        if answer.reply.cut_off
            && !answer.has_cycled
            && self
                .upstream_request()
                .max_tokens()
                .is_none_or(|cap| cap > 16)
        {
            let model = self.request.model();
            let line = format!(
                "warning: a reply of {model} was cut off at its limit of tokens; later ones may be too"
            );
            self.deployment().lessons.say_once(&line);
        }
    }

    /// The client's headers, as the upstream is to get them.
    pub(crate) fn upstream_headers(&self) -> HeaderMap {
        let mut headers = if self.is_native() {
            headers::passed(&self.headers)
        } else {
            headers::translated(&self.headers)
        };
        if self.upstream_request().protocol() == Protocol::Messages && !self.is_native() {
            headers::bearer_as_api_key(&mut headers);
        }
        headers::set_type(&mut headers, "application/json");
        headers
    }

    async fn send(
        &self,
        prepared: &Prepared,
        steering: &Steering,
        stream: &mut Option<Stream>,
        shown: &mut Shown,
        reading: Reading,
    ) -> Result<Answer, Failure> {
        let protocol = self.upstream_request().protocol();
        let outgoing = Outgoing {
            method: Method::POST,
            path: format!(
                "{}{}",
                protocol.path(),
                if self.is_native() { &self.query } else { "" }
            ),
            headers: self.upstream_headers(),
            body: prepared.bytes.clone(),
            steering: steering.clone(),
        };
        self.proxy.metrics.add("upstream_requests_total", &[], 1);
        let (mut head, body) = wait(stream, self.deployment().model.send(outgoing))
            .await??
            .into_parts();
        let headers = headers::passed(&head.headers);
        let cause = head.extensions.remove::<ModelError>();
        if !head.status.is_success() {
            let body = wait(stream, read_body(body)).await??;
            return Err(Failure::relayed(protocol, head.status, headers, body).caused_by(cause));
        }
        let answer = self
            .read_answer(headers, body, stream, shown, reading)
            .await;
        let mut answer = answer.map_err(|failure| failure.caused_by(cause))?;
        self.proxy.metrics.add_usage(answer.reply.usage);
        if self.inline_thought().is_some() {
            InlineThought::sort_reply(&mut answer.reply);
        }
        if (prepared.is_emulated || prepared.has_call_schema) && !self.request.forbids_calls() {
            self.read_calls_from_text(&mut answer);
        }
        if prepared.renames_tools {
            self.restore_tool_names(&mut answer);
        }
        self.keep_to_what_is_judged(&mut answer)?;
        if let Some(stream) = stream {
            stream
                .send(std::mem::take(&mut answer.unrelayed).into())
                .await;
        }
        Ok(answer)
    }

    fn restore_tool_names(&self, answer: &mut Answer) {
        for call in &mut answer.reply.calls {
            let mut renamed = self
                .request
                .tools()
                .iter()
                .filter(|tool| tool.name != call.name);
            if let Some(tool) = renamed.find(|tool| plain_tool_name(&tool.name) == call.name) {
                call.name.clone_from(&tool.name);
                answer.bytes = None;
            }
        }
    }

    pub(crate) fn rescue(&self, reply: &Reply) -> Rescue {
        let tools = self
            .request
            .tools()
            .iter()
            .map(|tool| (tool.name.clone(), tool.parameters.clone()));
        Toolset::new(tools).rescue(&reply.text, reply.reasoning.as_deref(), reply.cut_off)
    }

    /// The gateway asked for calls in the text, so it reads them back whatever the harness.
    fn read_calls_from_text(&self, answer: &mut Answer) {
        if answer.reply.calls.is_empty()
            && let Rescue::Calls { calls, text, .. } = self.rescue(&answer.reply)
        {
            // The ids follow from the conversation, so the same episode always sends the same requests.
            let turn = self.request.messages().count() % 100_000;
            let with_id = |(place, call): (usize, &snaffle_calls::RawCall)| {
                Call::from_text(format!("e{turn:05}{place:03}"), &call.name, &call.arguments)
            };
            answer.reply.calls = calls.iter().enumerate().map(with_id).collect();
            answer.reply.text = text;
            answer.bytes = None;
        }
    }

    /// A helper's failure is no answer, and the rule that asked falls back.
    pub(crate) fn consult(&self, question: String) -> BoxFuture<'static, Option<Reply>> {
        let helper = self.deployment().helper.clone();
        let view = View::new("", Vec::new(), vec![Message::user(question)]);
        Box::pin(async move { helper?.ask(&view, HELPER_ANSWER_TOKENS, 0).await.ok() })
    }
}
