//! Sessions that their client names. A name is the client's own choice, so two clients may choose the same one.

use axum::http::HeaderMap;
use serde_json::json;
use snaffle_core::{Input, Message, Tally};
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
    /// What guards have counted in this session so far. `messages` are a history that leads to no episode.
    pub async fn tally_before(
        &self,
        named: &NamedSession,
        messages: Vec<Message>,
    ) -> Option<Tally> {
        let latest = self.latest_in(named).await?;
        let inputs = latest.session.transcript().inputs();
        let mut requests = inputs
            .iter()
            .filter(|input| matches!(input, Input::Messages(_)));
        // A first request that is sent again never got its answer, so the calls in that answer have not run.
        let is_retry =
            requests.next() == Some(&Input::Messages(messages)) && requests.next().is_none();
        if is_retry {
            latest.setup.tally.clone()
        } else {
            Some(latest.session.tally())
        }
    }

    async fn latest_in(&self, named: &NamedSession) -> Option<Episode> {
        self.drop_erased().await;
        let in_memory = self
            .memory()
            .latest_in(&named.conversation)
            .map(|episode| Episode::clone(&episode));
        if in_memory.is_some() && !self.shares_store() {
            return in_memory;
        }
        let store = self
            .settings
            .store
            .clone()
            .filter(|_| self.settings.keep_content)?;
        self.flush().await;
        let (current, named) = (self.settings.clone(), named.clone());
        let reading = tokio::task::spawn_blocking(move || latest_stored(&store, &current, named));
        let stored = tokio::time::timeout(READ_PATIENCE, reading).await;
        stored.ok().and_then(Result::ok).flatten().or(in_memory)
    }
}

fn latest_stored(store: &Store, current: &Settings, named: NamedSession) -> Option<Episode> {
    let mut selection = Selection::default();
    selection.session = Some(named.name);
    let own = store
        .episodes(&selection)
        .flatten()
        .filter(|listed| listed.details["conversation"] == named.conversation);
    let latest = own.max_by_key(|listed| (listed.ended, listed.id.0))?;
    let transcript = store.episode(latest.id).ok()?.transcript;
    rebuild(
        store,
        current,
        &latest,
        transcript.events(),
        Default::default(),
    )
}
