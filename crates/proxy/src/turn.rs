//! The hidden loop: a session's steps, until it has something for the client.

use std::sync::Arc;

use snaffle_core::{Harness, Input, Message, Outline, Piece, Reply, Setup, Steering, Step, StopReason, TextActions};

use crate::attempt::Answer;
use crate::exchange::Exchange;
use crate::failure::Failure;
use crate::headers;
use crate::marks::{Chain, session_hash};
use crate::memory::Episode;
use crate::outlet::{Stream, wait};
use crate::shown::{Holding, Shown};

/// What the client gets.
pub(crate) struct Ending {
    pub reply: Reply,
    /// The last attempt, if there was one. Its usage is the one reported, since clients compact on that figure.
    pub answer: Option<Answer>,
    /// The text that a streaming client has not had yet.
    pub unsent: String,
    pub episode: Option<Arc<str>>,
    /// What is to be freed once the client has its answer.
    pub gone: Vec<Arc<Episode>>,
}

impl Exchange {
    fn text_actions(&self) -> Option<&TextActions> {
        self.proxy.settings.harness.text_actions().filter(|_| self.request.tools().is_empty())
    }

    fn setup(&self) -> Setup {
        let (settings, request) = (&self.proxy.settings, self.upstream_request());
        let mut setup = Setup::new(
            request.system(),
            self.text_actions().map_or_else(|| request.tools().to_vec(), TextActions::tools),
        );
        request.model().clone_into(&mut setup.model);
        headers::agent(&self.headers).clone_into(&mut setup.agent);
        setup.grants.clone_from(&settings.grants);
        (setup.observe, setup.max_steps, setup.has_helper) =
            (settings.observe, settings.max_steps, settings.helper.is_some());
        setup
    }

    pub(crate) async fn take_turn(&self, stream: &mut Option<Stream>) -> Result<Ending, Failure> {
        let Self { proxy, .. } = self;
        if !self.is_for_harness() && !proxy.settings.record_plain {
            return self.pass(&Outline::default(), stream).await;
        }
        let lifted = self.text_actions().map(|actions| actions.lift(self.upstream_request().messages()));
        let messages: Vec<&Message> =
            lifted.as_ref().map_or_else(|| self.upstream_request().messages().collect(), |all| all.iter().collect());
        let setup = self.setup();
        let mut chain = Chain::new(&self.headers, &setup, messages.first().copied());
        let points = (1..).zip(&messages).map(|(covered, message)| (covered, chain.push(message)));
        let (mut episode, covered) =
            match proxy.journal.resume(points.filter(|(_, marks)| !marks.is_empty()).collect()).await {
                Some(resumed) => resumed,
                None if self.is_for_harness() => (proxy.journal.begin(setup, proxy.settings.harness.clone()), 0),
                None => (proxy.journal.begin(setup, Arc::new(Harness::none())), 0),
            };
        // A reply that is to be continued is no new turn. Words that the client itself has put in the model's mouth,
        // as LangChain's SQL agent does, are part of its prompt.
        let is_prompt = covered < messages.len() && !self.request.asks_to_continue();
        let is_turn = match messages.last() {
            Some(Message::Assistant(reply)) => is_prompt && reply.calls.is_empty(),
            last => last.is_some(),
        };
        if !is_turn {
            return self.pass(&self.outline(&episode, &messages), stream).await;
        }
        self.episode.get_or_init(|| episode.name.clone());

        let news = Input::Messages(messages[covered..].iter().copied().cloned().collect());
        let (reply, answer, shown) = self.converse(&mut episode, news, &messages, stream).await?;
        let mut handed = match self.text_actions().map(|actions| actions.lower(Message::Assistant(reply.clone()))) {
            Some(Message::Assistant(lowered)) => lowered,
            _ => reply.clone(),
        };
        handed.usage = answer.as_ref().map_or(handed.usage, |answer| answer.reply.usage);
        let (unsent, text) = shown.complete(&handed.text);
        let mut echo = Reply::text(text);
        echo.calls = match self.text_actions() {
            Some(actions) => actions.read_call(&echo.text, messages.len()).into_iter().collect(),
            None => reply.calls,
        };
        let (marks, session) =
            (chain.push(&Message::Assistant(echo)), headers::session(&self.headers).map(session_hash));
        let (name, gone) = proxy.journal.commit(episode, marks, session, self.bytes.len() + unsent.len()).await;
        Ok(Ending { reply: handed, answer, unsent, episode: Some(name), gone })
    }

    /// One attempt that no rule sees.
    async fn pass(&self, outline: &Outline, stream: &mut Option<Stream>) -> Result<Ending, Failure> {
        let mut shown = Shown::new(Holding::Nothing);
        let answer = self.attempt(outline, &Steering::default(), stream, &mut shown, self.can_relay()).await?;
        let (unsent, _) = shown.complete(&answer.reply.text);
        Ok(Ending { reply: answer.reply.clone(), answer: Some(answer), unsent, episode: None, gone: Vec::new() })
    }

    fn can_relay(&self) -> bool {
        self.is_native() && !self.proxy.settings.emulate_tools
    }

    fn outline(&self, episode: &Episode, messages: &[&Message]) -> Outline {
        let mut outline = episode.session.outline(messages, !self.is_native());
        if let Some(actions) = self.text_actions() {
            outline.tools.clear();
            for piece in &mut outline.pieces {
                if let Piece::Own(message) = piece {
                    *message = actions.lower(message.clone());
                }
            }
        }
        outline
    }

    async fn converse(
        &self,
        episode: &mut Episode,
        mut input: Input,
        messages: &[&Message],
        stream: &mut Option<Stream>,
    ) -> Result<(Reply, Option<Answer>, Shown), Failure> {
        let (observes, forbids_calls) = (episode.setup.observe, self.request.forbids_calls());
        let relays = (observes || forbids_calls) && self.can_relay();
        let (mut answer, mut shown) = (None::<Answer>, None);
        loop {
            let step = advance(episode, input)?;
            // The first step settles which tools there are.
            let seen = shown.get_or_insert_with(|| {
                Shown::new(match self.text_actions() {
                    _ if forbids_calls || (observes && !self.proxy.settings.emulate_tools) => Holding::Nothing,
                    Some(actions) if !actions.tools().is_empty() => Holding::Everything,
                    _ => Holding::Calls(episode.session.toolset()),
                })
            });
            let reply = match step {
                Step::Ask(steering) => {
                    let steering = if forbids_calls { Steering::default() } else { steering };
                    let outline = self.outline(episode, messages);
                    let mut reply =
                        answer.insert(self.attempt(&outline, &steering, stream, seen, relays).await?).reply.clone();
                    if forbids_calls {
                        advance(episode, Input::Messages(vec![Message::Assistant(reply.clone())]))?;
                        reply
                    } else {
                        reply.calls.extend(
                            self.text_actions().and_then(|actions| actions.read_call(&reply.text, messages.len())),
                        );
                        if !observes && self.text_actions().is_none() {
                            reply.make_ids_unique(episode.session.view());
                        }
                        input = Input::Reply(reply);
                        continue;
                    }
                }
                Step::Consult(question) => {
                    input = Input::Advice(wait(stream, self.consult(question)).await?);
                    continue;
                }
                Step::Execute(reply) | Step::Say(reply) => reply,
                Step::Stop(StopReason::Rule { message, .. }) => Reply::text(message),
                Step::Stop(_) => Reply::text("Stopped: no steps are left."),
            };
            return Ok((reply, answer, std::mem::replace(seen, Shown::new(Holding::Nothing))));
        }
    }
}

fn advance(episode: &mut Episode, input: Input) -> Result<Step, Failure> {
    let can_yield = tokio::runtime::Handle::current().runtime_flavor() == tokio::runtime::RuntimeFlavor::MultiThread;
    // A script may run up to its deadline, and other requests must not wait for it.
    let step = if episode.harness.has_hooks() && can_yield {
        tokio::task::block_in_place(|| episode.session.advance(input))
    } else {
        episode.session.advance(input)
    };
    step.map_err(Failure::bad_request)
}
