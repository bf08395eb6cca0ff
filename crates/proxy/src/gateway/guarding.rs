//! Requests that are no ordinary turn, under a harness that has guards. No call may reach the client unjudged, so each
//! is judged where that is possible, and refused where it is not.
//!
//! | Request | What happens |
//! |---|---|
//! | no tools | it goes unchanged, and so does a reply in words. A reply with a call gets status 400, or ends its stream in an error event |
//! | one choice | any others that the server adds are dropped |
//! | several choices, or a reply to be continued | each reply is judged once, and a refused one becomes the `refusal` |
//! | `tool_choice: "none"` | a call that the model makes anyway is judged |
//! | `previous_response_id` | it is an ordinary turn, if that response came through the proxy |
//! | any other `previous_response_id`; several choices in a stream | status 400 |
//! | `conversation`, `background`, a stored `prompt`, `functions`, Chat's custom tools, Messages' toolsets, and Responses' shell, patch and computer tools | status 400 |
//! | another route | status 400, unless its answers hold no calls: models, embeddings, token counts, audio and the like |

use axum::http::Method;
use serde_json::{Value, json};
use snaffle_core::{Event, Fate, Input, Message, Reply, Step, has_repeated_keys};
use snaffle_wire::Protocol;

use crate::Shared;
use crate::failure::Failure;
use crate::gateway::attempt::{Answer, Question};
use crate::gateway::exchange::Exchange;
use crate::gateway::history::{Found, History};
use crate::gateway::outlet::Stream;
use crate::gateway::shown::{Holding, Shown};
use crate::gateway::turn::Ending;
use crate::journal::Episode;

/// The routes, by their first parts, whose answers hold no calls.
const ROUTES_WITHOUT_CALLS: [&str; 13] = [
    "audio",
    "completions",
    "detokenize",
    "embeddings",
    "images",
    "messages/count_tokens",
    "models",
    "moderations",
    "rerank",
    "responses/compact",
    "responses/input_tokens",
    "snaffle",
    "tokenize",
];

impl Shared {
    pub(crate) fn has_guards(&self) -> bool {
        !self.settings.deployment.observe && self.serving.guards_calls()
    }

    /// Under guards, refuses to forward a request to a route that may answer with calls.
    pub(crate) fn check_route(&self, method: &Method, route: &str) -> Result<(), Failure> {
        let path = route.trim_matches('/');
        let is_under = |known: &&str| {
            path.strip_prefix(known)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        // A server would resolve dots and escapes into another route. Gemini generates under `models`.
        let is_plain =
            !path.contains("..") && !path.contains('\\') && !path.to_lowercase().contains("%2e");
        let only_lists_models = !path.starts_with("models") || method == Method::GET;
        // A text-only agent's actions are in the text of a completion.
        let may_act_in_text = path.starts_with("completions") && self.serving.reads_text();
        let has_no_calls = ROUTES_WITHOUT_CALLS.iter().any(is_under)
            && is_plain
            && only_lists_models
            && !may_act_in_text;
        if !self.has_guards() || has_no_calls || method == Method::DELETE {
            return Ok(());
        }
        Err(self.cannot_judge(&format!(
            "{method} /v1/{}",
            snaffle_core::shorten(path, 80).escape_debug()
        )))
    }

    fn cannot_judge(&self, what: &str) -> Failure {
        self.metrics.add("unjudged_requests_total", &[], 1);
        (self.settings.log)(&format!(
            "warning: refused a request, since the guards cannot judge {what}"
        ));
        Failure::bad_request(format!(
            "the harness has guards, and cannot judge {what}; send the whole conversation with function tools to \
             /chat/completions, /messages or /responses"
        ))
    }
}

impl Exchange {
    pub(crate) fn cannot_judge(&self, what: &str) -> Failure {
        self.proxy.cannot_judge(what)
    }

    pub(crate) fn check_can_be_judged(&self) -> Result<(), Failure> {
        if !self.proxy.has_guards() {
            return Ok(());
        }
        let request = &self.request;
        if let Some(source) = self.upstream_request().source_of_unread_calls() {
            return Err(self.cannot_judge(&source));
        }
        if request.choices() > 1 && self.is_for_harness() {
            let is_plain_chat =
                request.protocol() == Protocol::Chat && self.is_native() && !self.emulates();
            if request.is_streamed() || !is_plain_chat {
                return Err(
                    self.cannot_judge("several choices that are streamed, translated or emulated")
                );
            }
        }
        Ok(())
    }

    /// Under guards, leaves nothing in an answer that the client could run and the rules will not see.
    pub(crate) fn keep_to_what_is_judged(&self, answer: &mut Answer) -> Result<(), Failure> {
        if !answer.has_call || !self.proxy.has_guards() {
            return Ok(());
        }
        // No rule sees the reply to a request without tools.
        if !self.is_for_harness() {
            return Err(
                self.cannot_judge("a call in the reply to a request that offers nothing to call")
            );
        }
        // Where arguments come as an object, only the bytes still have a repeated key's first value.
        answer
            .bytes
            .take_if(|bytes| has_repeated_keys(bytes, &answer.response));
        if let Some(Value::Array(choices)) = answer.response.get_mut("choices")
            && choices.len() > 1
            && self.request.choices() <= 1
        {
            choices.truncate(1);
            answer.bytes = None;
        }
        Ok(())
    }

    /// One attempt that leaves no turn on record, because it gives several choices or continues a reply. A choice that
    /// the rules refuse is not tried again.
    pub(crate) async fn screen(
        &self,
        found: Found<'_>,
        stream: &mut Option<Stream>,
    ) -> Result<Ending, Failure> {
        let Found {
            mut episode,
            history,
            ..
        } = found;
        let is_ready = self.take_in_prompt(&mut episode, &history).await?;
        let mut shown = Shown::new(Holding::Everything, "");
        let outline = history.outline(&episode, !self.is_native());
        let mut answer = self
            .attempt(
                Question {
                    view: &episode.session.view().messages,
                    ..Question::new(&outline)
                },
                stream,
                &mut shown,
            )
            .await?;

        let (reply, mut refusal) = self
            .judge_once(episode.clone(), is_ready, answer.reply.clone())
            .await?;
        if let Some(choices) = answer
            .response
            .get_mut("choices")
            .and_then(Value::as_array_mut)
        {
            for (place, choice) in choices.iter_mut().enumerate() {
                // The codec reads and writes a response's first choice.
                let alone = json!({"choices": [choice]});
                let (judged, cause) = if place == 0 {
                    (reply.clone(), refusal.clone())
                } else {
                    let other = Protocol::Chat
                        .read_response(&alone, None)
                        .map_err(Failure::bad_gateway)?;
                    self.judge_once(episode.clone(), is_ready, other).await?
                };
                let original = if cause.is_none() { Some(alone) } else { None };
                *choice = self
                    .upstream_request()
                    .respond(&judged, original, &self.stamp)["choices"][0]
                    .take();
                choice["index"] = place.into();
                refusal = refusal.or(cause);
            }
        }
        let answer = Answer {
            bytes: None,
            ..answer
        };
        let mut held = shown.take_held();
        let (unsent, _) = shown.complete(&reply.text);
        let hides_thoughts = refusal.is_some() && self.request.choices() <= 1;
        if hides_thoughts {
            held.clear();
        }
        Ok(Ending {
            unsent,
            held,
            hides_thoughts,
            refusal,
            ..Ending::new(reply, Some(answer))
        })
    }

    /// Gives the session what is new, short of a reply that is to be continued. Says whether it now asks for a reply.
    async fn take_in_prompt(
        &self,
        episode: &mut Episode,
        history: &History<'_>,
    ) -> Result<bool, Failure> {
        let mut news = history.news();
        if matches!(history.last(), Some(Message::Assistant(_))) {
            if episode.session.is_text_only() {
                return Err(self.cannot_judge("the rest of an action that the client has begun"));
            }
            news.pop();
        }
        if news.is_empty() {
            // The client is continuing a reply that the session has had, and the rest is judged as one more.
            news.push(Message::Assistant(Reply::default()));
        }
        Ok(matches!(
            self.advance_with_helper(episode, Input::Messages(news), &mut None)
                .await?,
            Step::Ask(_)
        ))
    }

    /// The reply to hand on, and the cause if that is the harness's refusal.
    async fn judge_once(
        &self,
        mut episode: Episode,
        is_ready: bool,
        reply: Reply,
    ) -> Result<(Reply, Option<String>), Failure> {
        if reply.calls.is_empty() && !episode.session.is_text_only() {
            return Ok((reply, None));
        }
        let mut refusal = Reply::text(episode.harness.refusal());
        refusal.usage = reply.usage;
        if !is_ready {
            return Ok((refusal, Some("the harness expected no reply".into())));
        }
        let step = self
            .advance_with_helper(&mut episode, Input::Reply(reply), &mut None)
            .await?;
        self.proxy.journal.report(&episode);
        let session = &episode.session;
        // Otherwise the step is a call of the harness's own, or the first half of a fused one.
        let is_the_reply = matches!(
            session.transcript().events().last(),
            Some(Event::Generated {
                fate: Fate::Passed | Fate::Repaired(_),
                ..
            })
        );
        match step {
            Step::Execute(judged) | Step::Say(judged) if is_the_reply => Ok((judged, None)),
            _ => {
                let veto = session
                    .transcript()
                    .interventions()
                    .filter(|done| done.applied)
                    .last();
                let cause = veto.map(|veto| format!("{}: {}", veto.rule, veto.after));
                Ok((
                    refusal,
                    Some(
                        cause
                            .unwrap_or_else(|| "the reply asks for the harness's own tools".into()),
                    ),
                ))
            }
        }
    }
}
