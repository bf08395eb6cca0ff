//! The body that the upstream gets: the client's own, with the harness's changes and those that the server needs.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;

use axum::body::Bytes;
use snaffle_core::{Enforcement, Message, Outline, Reply, Steering, Tool};
use snaffle_model::ServerKind;
use snaffle_wire::adapt::{Adaptation, Adaptations, Context};
use snaffle_wire::{Protocol, chat};

use crate::gateway::attempt::Question;
use crate::gateway::exchange::Exchange;

/// A body for the upstream, and what was done to it.
pub(crate) struct Prepared {
    pub bytes: Bytes,
    pub is_emulated: bool,
    /// The server is told to decode a call as JSON in the reply's text.
    pub has_call_schema: bool,
    /// The harness has demanded a call in the protocol's own way.
    pub has_forced_choice: bool,
    /// Some tools may go by other names than the client has given them.
    pub renames_tools: bool,
}

impl Exchange {
    /// How far the server holds the model to a rule's constraints.
    pub(crate) fn enforcement(&self) -> Enforcement {
        let request = self.upstream_request();
        let can_take_schema = request.protocol() == Protocol::Chat
            && request.body()["response_format"].is_null()
            && !self
                .deployment()
                .lessons
                .of(request.model())
                .refuses_constraints;
        match self.abilities.server.enforcement() {
            Enforcement::Schema if !can_take_schema => Enforcement::None,
            Enforcement::Full if self.emulates() => Enforcement::None,
            enforcement => enforcement,
        }
    }

    /// The tools of which the server must decode one call, where `tool_choice` cannot say that.
    fn call_schema(
        &self,
        outline: &Outline,
        steering: &Steering,
        is_emulated: bool,
    ) -> Option<Vec<Tool>> {
        let request = self.upstream_request();
        let demanded = request.demanded_tools();
        // llama-server honours `required` in the model's own call format, but not a narrower choice. Ollama honours none.
        let honours_choice = self.abilities.server == ServerKind::LlamaServer
            && !is_emulated
            && steering.allowed.is_none();
        let is_wanted = steering.must_call || (is_emulated && demanded.is_some());
        if !is_wanted
            || honours_choice
            || request.tools().is_empty()
            || self.enforcement() != Enforcement::Schema
        {
            return None;
        }
        let is_amended = |tool: &&Tool| {
            outline
                .tools
                .iter()
                .any(|amended| amended.name == tool.name)
        };
        let all = request
            .tools()
            .iter()
            .filter(|tool| !is_amended(tool))
            .chain(&outline.tools)
            .cloned()
            .collect();
        let named = demanded.filter(|tools| tools.len() < request.tools().len());
        Some(named.or_else(|| steering.allowed.clone()).unwrap_or(all))
    }

    /// The upstream's body, which is the client's very bytes if nothing in them changes.
    pub(crate) fn prepare(&self, question: &Question, adaptations: &Adaptations) -> Prepared {
        let Question {
            outline, steering, ..
        } = question;
        let request = self.upstream_request();
        let is_emulated = self.emulates();
        let mut body = Cow::Borrowed(request.body());
        let mut has_call_schema = false;
        if is_emulated || !outline.changes_nothing() || *steering != Steering::default() {
            let mut changed = if outline.pieces.is_empty() {
                request.body().clone()
            } else {
                request.amended(outline)
            };
            if self.is_restated.load(Relaxed)
                && let Some(fields) = changed.as_object_mut()
            {
                fields.shift_remove("previous_response_id");
            }
            let mut asked = steering.clone();
            asked.must_call &= !self
                .deployment()
                .lessons
                .of(request.model())
                .refuses_constraints;
            request.steer(&mut changed, &asked, self.enforcement());
            if is_emulated {
                chat::emulate_tools(&mut changed);
            }
            if let Some(tools) = self.call_schema(outline, steering, is_emulated) {
                chat::constrain_to_calls(&mut changed, &tools);
                has_call_schema = true;
            }
            body = Cow::Owned(changed);
        }
        let has_forced_choice =
            !body["tool_choice"].is_null() && body["tool_choice"] != request.body()["tool_choice"];

        let needs_past = adaptations.iter().any(Adaptation::needs_past_replies);
        let past_replies = if needs_past {
            self.past_replies(question.view)
        } else {
            Vec::new()
        };
        let context = Context {
            protocol: request.protocol(),
            past_replies: &past_replies,
        };
        let bytes = match (adaptations.applied_to(&body, context), body) {
            (None, Cow::Borrowed(_)) if self.is_native() && !self.is_adjusted => self.bytes.clone(),
            (adapted, body) => serde_json::to_vec(adapted.as_ref().unwrap_or(&body))
                .unwrap_or_default()
                .into(),
        };
        let renames_tools = adaptations.contains(&Adaptation::PlainToolNames);
        Prepared {
            bytes,
            is_emulated,
            has_call_schema,
            has_forced_choice,
            renames_tools,
        }
    }

    /// The replies whose reasoning is known: from the episode, or else from the client.
    pub(crate) fn past_replies(&self, view: &[Message]) -> Vec<Reply> {
        let seen = view.iter().filter_map(|message| match message {
            Message::Assistant(reply) if reply.reasoning.is_some() || reply.opaque.is_some() => {
                Some(reply.clone())
            }
            _ => None,
        });
        seen.chain(self.request.replies_with_thoughts()).collect()
    }
}
