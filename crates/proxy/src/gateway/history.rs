//! A client's history, set against the episode that it belongs to.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use snaffle_core::{Event, Harness, Message, Outline, Piece, Prices, Reply, Setup};
use snaffle_wire::{Request, tags};

use crate::failure::Failure;
use crate::gateway::exchange::Exchange;
use crate::gateway::stored_responses::restate;
use crate::headers;
use crate::journal::Episode;
use crate::journal::marks::{Chain, is_same_apart_from_clock};
use crate::journal::named::NamedSession;
use crate::release::Chosen;

/// A conversation as its client has it, in the session's terms.
pub(crate) struct History<'r> {
    messages: Vec<Cow<'r, Message>>,
    /// How many of them the session has had already.
    covered: usize,
    /// How many of them are not in the request, because the upstream has stored them.
    stored_upstream: usize,
    /// The request's system text, if the upstream's copy of those messages is not the client's, and cannot be used.
    restated_under: Option<&'r str>,
    /// For a client that writes ids of its own: its id for each of the session's.
    client_ids: HashMap<String, String>,
}

impl<'r> History<'r> {
    fn new(messages: Vec<Cow<'r, Message>>, covered: usize) -> Self {
        Self {
            messages,
            covered,
            stored_upstream: 0,
            restated_under: None,
            client_ids: HashMap::new(),
        }
    }

    /// For a request that holds only the messages which follow `earlier`.
    pub fn after(earlier: Vec<Message>, request: &'r Request, is_restated: bool) -> Self {
        let covered = earlier.len();
        let messages = earlier
            .into_iter()
            .map(Cow::Owned)
            .chain(request.messages().map(Cow::Borrowed))
            .collect();
        let restated_under = is_restated.then(|| request.system());
        Self {
            stored_upstream: covered,
            restated_under,
            ..Self::new(messages, covered)
        }
    }

    pub fn news(&self) -> Vec<Message> {
        self.messages[self.covered..]
            .iter()
            .map(|message| Message::clone(message))
            .collect()
    }

    pub fn has_news(&self) -> bool {
        self.covered < self.messages.len()
    }

    pub fn last(&self) -> Option<&Message> {
        self.messages.last().map(AsRef::as_ref)
    }

    /// The changes that turn the request into the model's view.
    pub fn outline(&self, episode: &Episode, own_replies: bool) -> Outline {
        let messages: Vec<&Message> = self.messages.iter().map(AsRef::as_ref).collect();
        let mut outline = episode.session.outline(&messages, own_replies);
        match self.restated_under {
            Some(system) => restate(
                &mut outline,
                &messages[..self.stored_upstream],
                system,
                episode,
            ),
            None => outline.skip(self.stored_upstream),
        }
        for piece in &mut outline.pieces {
            if let Piece::Own(message) = piece {
                rename(message, &self.client_ids);
            }
        }
        outline
    }

    /// Gives calls the ids that the session knows them by, if the client has written others. Without this, no result
    /// would answer a known call.
    fn restore_ids(&mut self, episode: &Episode) {
        let has_calls = |reply: &&Reply| !reply.calls.is_empty();
        let events = episode.session.transcript().events();
        let recorded = events
            .iter()
            .rev()
            .filter_map(Event::handed_reply)
            .filter(has_calls);
        let echoed = self.messages[..self.covered]
            .iter()
            .enumerate()
            .rev()
            .filter_map(|(place, message)| {
                let Message::Assistant(reply) = message.as_ref() else {
                    return None;
                };
                has_calls(&reply).then_some((place, reply))
            });
        let mut renamed: HashMap<usize, HashMap<String, String>> = HashMap::new();
        for ((place, echo), reply) in echoed.zip(recorded) {
            if reply.calls.iter().any(|call| call.id == echo.calls[0].id) && renamed.is_empty() {
                return;
            }
            let pairs = echo.calls.iter().zip(&reply.calls);
            renamed.insert(
                place,
                pairs
                    .map(|(theirs, ours)| (theirs.id.clone(), ours.id.clone()))
                    .collect(),
            );
        }
        // A client that has left some turns out has not renamed the rest.
        let is_clients =
            |event: &&Event| event.handed_reply().is_some() || event.received_message().is_some();
        if renamed.is_empty() || events.iter().filter(is_clients).count() != self.covered {
            return;
        }
        // A client may use one id in every turn, so a name holds only until the next reply.
        let mut session_ids = HashMap::new();
        for (place, message) in self.messages.iter_mut().enumerate() {
            if matches!(message.as_ref(), Message::Assistant(_)) {
                session_ids = renamed.remove(&place).unwrap_or_default();
                self.client_ids.extend(
                    session_ids
                        .iter()
                        .map(|(theirs, ours)| (ours.clone(), theirs.clone())),
                );
            }
            if !session_ids.is_empty() {
                rename(message.to_mut(), &session_ids);
            }
        }
    }
}

fn rename(message: &mut Message, new_ids: &HashMap<String, String>) {
    let ids = match message {
        Message::Tool { call_id, .. } => vec![call_id],
        Message::Assistant(reply) => reply.calls.iter_mut().map(|call| &mut call.id).collect(),
        _ => Vec::new(),
    };
    for id in ids {
        if let Some(new_id) = new_ids.get(id) {
            id.clone_from(new_id);
        }
    }
}

/// The episode that a request belongs to.
pub(crate) struct Found<'r> {
    pub episode: Episode,
    pub history: History<'r>,
    pub chain: Chain,
}

impl Exchange {
    fn setup(&self) -> Setup {
        let deployment = self.deployment();
        let request = self.upstream_request();
        let mut setup = Setup::new(request.system(), request.tools().to_vec());
        request.model().clone_into(&mut setup.model);
        headers::agent(&self.headers).clone_into(&mut setup.agent);
        setup.grants.clone_from(&deployment.grants);
        setup.observe = deployment.observe;
        setup.max_steps = deployment.max_steps;
        setup.has_helper = deployment.helper.is_some();
        setup.enforcement = self.enforcement();
        setup.window = self.abilities.window;
        setup
    }

    async fn prices(&self) -> Option<Prices> {
        let deployment = self.deployment();
        let location = &deployment.model.info().location;
        match deployment
            .prices
            .price(self.upstream_request().model(), location, true)
            .await
        {
            Some(price) => Some(price.base),
            None => self.abilities.server.time_prices(),
        }
    }

    pub(crate) async fn find_episode(&self, may_be_retry: bool) -> Result<Found<'_>, Failure> {
        let mut found = self.find_by_history().await?;
        let Found {
            episode, history, ..
        } = &mut found;
        tracing::debug!(
            episode = &*episode.name,
            known_messages = history.covered,
            new_messages = history.messages.len() - history.covered,
            "found the request's episode"
        );
        // A client that trims its history, or goes back in it, must not lower a guard's totals.
        if episode.harness.guards_calls()
            && history.has_news()
            && let Some(named) = self.named_session()
        {
            let journal = &self.proxy.journal;
            let missed = journal.missed_tally(&named, episode, || history.news(), may_be_retry);
            if let Some(tally) = missed.await {
                episode.session.take_over(tally);
            }
        }
        Ok(found)
    }

    async fn find_by_history(&self) -> Result<Found<'_>, Failure> {
        let journal = &self.proxy.journal;
        let request = self.upstream_request();
        let (chain, points) = Chain::read(
            request,
            &self.headers,
            self.request.end_user(),
            &self.tags,
            self.is_for_harness(),
        );
        if let Some(id) = request.previous_response() {
            return self.find_by_response(id, chain).await;
        }
        let messages = request.messages().map(Cow::Borrowed).collect();
        if let Some((mut episode, covered)) = journal.resume(points).await
            && self.follow_tools(&mut episode)
        {
            let mut history = History::new(messages, covered);
            history.restore_ids(&episode);
            return Ok(Found {
                episode,
                history,
                chain,
            });
        }
        let Chosen { harness, name } = if self.is_for_harness() {
            self.proxy.choose_harness(|| self.named_session()).await
        } else {
            Chosen {
                harness: Arc::new(Harness::none()),
                name: None,
            }
        };
        let mut setup = self.setup();
        let history = History::new(messages, 0);
        if harness.compacts() {
            setup.prices = self.prices().await;
        }
        let mut episode = journal.begin(setup, harness);
        episode.name = name.unwrap_or(episode.name);
        Ok(Found {
            episode,
            history,
            chain,
        })
    }

    pub(crate) fn named_session(&self) -> Option<NamedSession> {
        NamedSession::of(&self.headers, self.request.end_user())
    }

    /// Takes the episode on to the request's tools. False if another agent has been handed the conversation, which
    /// shows in other tools together with another system text.
    fn follow_tools(&self, episode: &mut Episode) -> bool {
        let request = self.upstream_request();
        let session = &mut episode.session;
        if session.has_tools(request.tools()) {
            return true;
        }
        let is_same_agent = matches!(
            session.transcript().events().first(),
            Some(Event::Start { system, .. }) if is_same_apart_from_clock(system, request.system())
        );
        if !is_same_agent || session.is_text_only() || request.tools().is_empty() {
            return false;
        }
        session.change_tools(request.tools());
        self.proxy.journal.report_tools(episode, request.tools());
        true
    }

    /// Makes the ids of the reply's calls unique, unless the server has done so. Returns the tag that they got.
    pub(crate) fn tag_calls(&self, reply: &mut Reply, chain: &Chain) -> Option<String> {
        let can_tag =
            !reply.calls.is_empty() && reply.calls.iter().all(|call| tags::can_be_tagged(&call.id));
        let own_link = chain.marks_of_own_link(reply);
        let is_unique =
            own_link.is_some_and(|marks| !marks.iter().any(|mark| self.proxy.journal.knows(mark)));
        if !can_tag || is_unique || self.is_in_process || self.deployment().observe {
            return None;
        }
        let mut random = [0; 16];
        getrandom::fill(&mut random).expect("the system has a source of randomness");
        let tag = tags::new_tag(u128::from_le_bytes(random));
        for call in &mut reply.calls {
            call.id.push_str(&tag);
        }
        Some(tag)
    }
}
