//! The hidden loop: a session's steps, until it has something for the client.

use std::sync::Arc;

use snaffle_core::{Input, Layer, Message, Outline, Reply, Steering, Step, StopReason};
use snaffle_wire::{Delta, ErrorKind};

use crate::failure::Failure;
use crate::gateway::attempt::{Answer, Question};
use crate::gateway::exchange::Exchange;
use crate::gateway::history::{Found, History};
use crate::gateway::outlet::{Stream, wait};
use crate::gateway::shown::{Holding, Shown};
use crate::journal::Episode;
use crate::journal::queue::Ticket;

/// What the client gets.
pub(crate) struct Ending {
    pub reply: Reply,
    /// The last attempt, if there was one. Its usage is the one reported, since clients compact on that figure.
    pub answer: Option<Answer>,
    /// The text that a streaming client has not had yet.
    pub unsent: String,
    /// What comes before that text and has been held back with it, such as thoughts.
    pub held: Vec<Delta>,
    /// The client gets nothing of the last attempt but `reply`, since its thoughts may quote the harness.
    pub hides_thoughts: bool,
    /// Why the harness ended the episode, if it did.
    pub stop: Option<StopReason>,
    /// The cause, if the reply is the harness's refusal.
    pub refusal: Option<String>,
    pub episode: Option<Arc<str>>,
    /// What is to be freed once the client has its answer.
    pub gone: Vec<Arc<Episode>>,
}

impl Ending {
    pub fn new(reply: Reply, answer: Option<Answer>) -> Self {
        Self {
            reply,
            answer,
            unsent: String::new(),
            held: Vec::new(),
            hides_thoughts: false,
            stop: None,
            refusal: None,
            episode: None,
            gone: Vec::new(),
        }
    }
}

/// What the hidden loop came to.
struct Conclusion {
    reply: Reply,
    answer: Option<Answer>,
    shown: Shown,
    stop: Option<StopReason>,
    /// The id of each attempt's response, where the upstream stores those.
    response_ids: Vec<String>,
}

impl Exchange {
    pub(crate) async fn take_turn(&self, stream: &mut Option<Stream>) -> Result<Ending, Failure> {
        let is_recorded_plain = self.proxy.settings.record_plain && self.request.is_one_turn();
        if !self.is_for_harness() && !is_recorded_plain {
            return self.pass(&Outline::default(), stream).await;
        }
        let ticket = wait(stream, self.wait_for_session()).await?;
        let may_be_retry = !ticket.as_ref().is_some_and(|ticket| ticket.has_waited);
        let found = self.find_episode(may_be_retry).await?;
        // A reply that is to be continued is no new turn. Words that the client itself has put in the model's mouth,
        // as LangChain's SQL agent does, are part of its prompt.
        let is_prompt = found.history.has_news() && !self.request.asks_to_continue();
        let is_turn = match found.history.last() {
            Some(Message::Assistant(reply)) => is_prompt && reply.calls.is_empty(),
            last => last.is_some(),
        };
        if is_turn && self.request.choices() <= 1 {
            self.take_recorded_turn(found, stream).await
        } else if self.proxy.has_guards() && self.is_for_harness() {
            self.screen(found, stream).await
        } else {
            self.pass(
                &found.history.outline(&found.episode, !self.is_native()),
                stream,
            )
            .await
        }
    }

    /// Requests that were judged side by side could together pass a cap that each of them keeps.
    async fn wait_for_session(&self) -> Option<Ticket> {
        if !self.is_for_harness() || !self.proxy.has_guards() || !self.proxy.serving.guards_totals()
        {
            return None;
        }
        let named = self.named_session()?;
        Some(
            self.proxy
                .journal
                .queues
                .wait_for_turn(&named.conversation)
                .await,
        )
    }

    async fn take_recorded_turn(
        &self,
        found: Found<'_>,
        stream: &mut Option<Stream>,
    ) -> Result<Ending, Failure> {
        let Found {
            mut episode,
            history,
            chain,
        } = found;
        self.episode.get_or_init(|| episode.name.clone());
        let start = crate::release::TurnStart::of(&episode);
        let Conclusion {
            mut reply,
            answer,
            mut shown,
            stop,
            response_ids,
        } = self.converse(&mut episode, &history, stream).await?;
        if let Some(answer) = &answer {
            reply.usage = answer.reply.usage;
        }
        let refusal = episode.session.cause_of_refusal();
        let thoughts = reply.reasoning.as_deref().unwrap_or_default();
        let hides_thoughts = refusal.is_some() || episode.session.is_quoted_in(thoughts);
        let mut held = shown.take_held();
        if hides_thoughts {
            reply.reasoning = None;
            reply.opaque = None;
            held.clear();
        }
        let (unsent, text) = shown.complete(&reply.text);
        let mut echo = Reply::text(text);
        echo.calls.clone_from(&reply.calls);

        let stored_response = if refusal.is_none() {
            answer.as_ref()
        } else {
            None
        };
        let mut marks = self.marks_of_responses(stored_response, response_ids, &reply, &chain);
        let protocol = self.upstream_request().protocol();
        let is_understood = answer
            .as_ref()
            .is_none_or(|answer| !protocol.is_beyond_harness(&answer.response));
        let tag = if is_understood {
            self.tag_calls(&mut reply, &chain)
        } else {
            None
        };
        // A part of a conversation must not be taken for the whole of another.
        if self.request.previous_response().is_none() {
            marks.extend(chain.marks_after(&echo, tag.as_deref()));
        }
        self.proxy.end_turn(&episode, &start);
        episode.named = self.named_session();
        let (name, gone) = self
            .proxy
            .journal
            .commit(episode, marks, self.bytes.len() + unsent.len())
            .await;
        Ok(Ending {
            reply,
            answer,
            unsent,
            held,
            hides_thoughts,
            stop,
            refusal,
            episode: Some(name),
            gone,
        })
    }

    /// Gives the session the request's new messages, and asks the model nothing.
    pub(crate) async fn take_last_messages(&self) -> Result<(), Failure> {
        let Found {
            mut episode,
            history,
            ..
        } = self.find_episode(true).await?;
        if history.has_news() {
            self.advance_with_helper(&mut episode, Input::Messages(history.news()), &mut None)
                .await?;
            self.proxy
                .journal
                .commit(episode, Vec::new(), self.bytes.len())
                .await;
        }
        Ok(())
    }

    /// One attempt that no rule sees.
    pub(crate) async fn pass(
        &self,
        outline: &Outline,
        stream: &mut Option<Stream>,
    ) -> Result<Ending, Failure> {
        let mut shown = Shown::new(Holding::Nothing, "");
        let answer = self
            .attempt(
                Question {
                    relays: self.is_native(),
                    ..Question::new(outline)
                },
                stream,
                &mut shown,
            )
            .await?;
        let (unsent, _) = shown.complete(&answer.reply.text);
        Ok(Ending {
            unsent,
            ..Ending::new(answer.reply.clone(), Some(answer))
        })
    }

    /// How much of a streaming reply must wait until it has been judged.
    fn holding(&self, episode: &Episode) -> Holding {
        let session = &episode.session;
        if self.request.forbids_calls() || (episode.setup.observe && !self.emulates()) {
            Holding::Nothing
        } else if episode.harness.holds_text()
            || (session.is_text_only() && !session.toolset().is_empty())
        {
            Holding::Everything
        } else {
            Holding::Calls(session.toolset())
        }
    }

    async fn converse(
        &self,
        episode: &mut Episode,
        history: &History<'_>,
        stream: &mut Option<Stream>,
    ) -> Result<Conclusion, Failure> {
        let observes = episode.setup.observe;
        let forbids_calls = self.request.forbids_calls();
        // A model may make a call although the client has forbidden it.
        let is_guarded = !observes && episode.harness.guards_calls();
        let relays = (observes || forbids_calls) && !is_guarded && self.is_native();
        let mut step = self
            .advance_with_helper(episode, Input::Messages(history.news()), stream)
            .await?;
        // The first step settles which tools there are.
        let mut shown = Shown::new(self.holding(episode), episode.harness.withdrawal());
        let helps = !observes
            && !relays
            && episode
                .harness
                .parts()
                .any(|(_, layer)| layer == Layer::Realization);
        let mut answer = None;
        let mut response_ids = Vec::new();
        // The server's error, while the last answer is what was made of that.
        let mut unparsed = None;
        while let Step::Ask(steering) = step {
            let steering = if forbids_calls {
                Steering::default()
            } else {
                steering
            };
            let outline = history.outline(episode, !self.is_native());
            let view = &episode.session.view().messages;
            let question = Question {
                outline: &outline,
                steering,
                view,
                relays,
                cuts_cycles: helps,
            };
            unparsed = None;
            let attempt = match self.attempt(question, stream, &mut shown).await {
                Err(failure)
                    if helps && !forbids_calls && failure.error.kind == ErrorKind::Unparsed =>
                {
                    self.answer_in(unparsed.insert(failure))
                }
                attempt => attempt?,
            };
            if self.may_be_stored() {
                response_ids.extend(attempt.response["id"].as_str().map(str::to_owned));
            }
            let is_beyond_harness = self
                .upstream_request()
                .protocol()
                .is_beyond_harness(&attempt.response);
            let mut reply = answer.insert(attempt).reply.clone();
            let may_act = !reply.calls.is_empty() || episode.session.is_text_only();
            if (forbids_calls || is_beyond_harness) && !(is_guarded && may_act) {
                advance(
                    episode,
                    Input::Messages(vec![Message::Assistant(reply.clone())]),
                )?;
                return Ok(Conclusion {
                    reply,
                    answer,
                    shown,
                    stop: None,
                    response_ids,
                });
            }
            if !observes {
                reply.make_ids_unique(episode.session.view());
            }
            step = self
                .advance_with_helper(episode, Input::Reply(reply), stream)
                .await?;
            if matches!(step, Step::Ask(_)) && !episode.session.takes_back_last_try() {
                shown.let_stand();
            }
        }
        if let Some(failure) = unparsed {
            self.settle_unparsed(failure, &step, episode)?;
        }
        let (reply, stop) = match step {
            Step::Stop(reason) => match &reason {
                StopReason::Rule { message, .. } => (Reply::text(message), Some(reason)),
                _ => (Reply::text(episode.harness.refusal()), Some(reason)),
            },
            Step::Execute(reply) | Step::Say(reply) => (reply, None),
            Step::Ask(_) | Step::Consult(_) => unreachable!("both have been answered"),
        };
        Ok(Conclusion {
            reply,
            answer,
            shown,
            stop,
            response_ids,
        })
    }

    /// The session's next step that is no question for the helper model.
    pub(crate) async fn advance_with_helper(
        &self,
        episode: &mut Episode,
        mut input: Input,
        stream: &mut Option<Stream>,
    ) -> Result<Step, Failure> {
        loop {
            match advance(episode, input)? {
                Step::Consult(question) => {
                    input = Input::Advice(wait(stream, self.consult(question)).await?)
                }
                step => return Ok(step),
            }
        }
    }
}

fn advance(episode: &mut Episode, input: Input) -> Result<Step, Failure> {
    let can_yield = tokio::runtime::Handle::current().runtime_flavor()
        == tokio::runtime::RuntimeFlavor::MultiThread;
    // A script may run up to its deadline, and other requests must not wait for it.
    let step = if episode.harness.has_hooks() && can_yield {
        tokio::task::block_in_place(|| episode.session.advance(input))
    } else {
        episode.session.advance(input)
    };
    step.map_err(Failure::bad_request)
}
