//! Sessions that their client names. A name is the client's own choice, so two clients may choose the same one.

use std::sync::Arc;

use axum::http::HeaderMap;
use serde_json::json;
use snaffle_core::{Event, Input, Message, Tally, Transcript};
use snaffle_model::digest;
use snaffle_store::{Selection, Store, session_hash};

use super::{Episode, Journal, READ_PATIENCE, rebuild};
use crate::{Settings, headers};

/// A named session, in hashes.
#[derive(Clone, PartialEq)]
pub(crate) struct NamedSession {
    pub name: String,
    /// See [`owner`].
    pub owner: String,
    /// The same for the episodes of one owner, end user and agent.
    pub conversation: String,
}

/// Tells apart the clients that use one session name, by their keys.
pub(crate) fn owner(session: &str, headers: &HeaderMap) -> String {
    let mut keys = headers::KEYS
        .iter()
        .filter_map(|name| headers::text(headers, name));
    let key = keys
        .next()
        .unwrap_or_default()
        .trim_start_matches("Bearer ");
    digest(&json!([session, key]).to_string())
}

impl NamedSession {
    pub fn of(headers: &HeaderMap, end_user: Option<&str>) -> Option<Self> {
        let session = headers::session(headers)?;
        let owner = owner(session, headers);
        let conversation = digest(&json!([owner, end_user, headers::agent(headers)]).to_string());
        Some(Self {
            name: session_hash(session),
            owner,
            conversation,
        })
    }
}

impl Journal {
    /// What guards have counted in this session, if `episode` has missed some of it. `news` gives the request's messages
    /// that the episode has not had. `may_be_retry` is false for a request that came while another was in flight.
    pub async fn missed_tally(
        &self,
        named: &NamedSession,
        episode: &Episode,
        news: impl FnOnce() -> Vec<Message>,
        may_be_retry: bool,
    ) -> Option<Tally> {
        let latest = self.latest_other(named, &episode.name).await?;
        let was_received = self.memory().was_received(&latest.name);
        let tally = match earlier_try(&latest, episode, news()) {
            // A request that is sent again never got its answer, so the calls in that answer have not run.
            Some(turn) if may_be_retry && !was_received => match turn.first()? {
                Event::Counted { tally } => tally.clone(),
                _ => return None,
            },
            _ => latest.session.tally(),
        };
        let is_new = episode.session.steps() == 0;
        (is_new || tally.is_ahead_of(&episode.session.tally())).then_some(tally)
    }

    /// The episode that has had the session's newest turn, unless it is the one called `own`.
    async fn latest_other(&self, named: &NamedSession, own: &Arc<str>) -> Option<Arc<Episode>> {
        self.drop_erased().await;
        let in_memory = self.memory().latest_in(&named.conversation);
        let is_enough = in_memory.is_some() && !self.shares_store();
        let in_memory = in_memory.filter(|episode| episode.name != *own);
        if is_enough || !self.settings.keep_content {
            return in_memory;
        }
        let store = self.settings.store.clone()?;
        self.flush().await;
        let current = self.settings.clone();
        let named = named.clone();
        let own = own.clone();
        let reading =
            tokio::task::spawn_blocking(move || latest_stored(&store, &current, named, &own));
        match tokio::time::timeout(READ_PATIENCE, reading).await {
            Ok(Ok(stored)) => stored.map(Arc::new),
            _ => in_memory,
        }
    }
}

/// The events of `latest`'s last turn, if that turn answered the very request that `episode` is about to.
fn earlier_try<'e>(
    latest: &'e Episode,
    episode: &Episode,
    news: Vec<Message>,
) -> Option<&'e [Event]> {
    // The first event has the system text, whose clock may have moved on.
    let before = &episode.session.transcript().events()[1..];
    let turn = latest.session.transcript().events()[1..].strip_prefix(before)?;
    let mut requests = Transcript::from(turn.to_vec()).inputs();
    requests.retain(|input| matches!(input, Input::Messages(_)));
    (requests == [Input::Messages(news)]).then_some(turn)
}

fn latest_stored(
    store: &Store,
    current: &Settings,
    named: NamedSession,
    own: &str,
) -> Option<Episode> {
    let mut selection = Selection::default();
    selection.session = Some(named.name);
    let latest = store
        .episodes(&selection)
        .flatten()
        .filter(|listed| listed.details["conversation"] == named.conversation)
        .max_by_key(|listed| (listed.ended, listed.id.0))?;
    if latest.name.as_deref() == Some(own) {
        return None;
    }
    let transcript = store.episode(latest.id).ok()?.transcript;
    let mut episode = rebuild(
        store,
        current,
        &latest,
        transcript.events(),
        Default::default(),
    )?;
    episode.name = latest.name?.into();
    Some(episode)
}
