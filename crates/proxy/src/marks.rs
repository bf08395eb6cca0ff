//! Recognising an episode by its history. Hashes cover what a client keeps, and not how it writes it.

use axum::http::HeaderMap;
use sha2::{Digest, Sha256};
use snaffle_core::{Call, Message, Setup};
use snaffle_store::Mark;

use crate::headers;

fn add(hash: &mut Sha256, bytes: impl AsRef<[u8]>) {
    hash.update((bytes.as_ref().len() as u64).to_le_bytes());
    hash.update(bytes);
}

fn add_calls(hash: &mut Sha256, calls: &[Call]) {
    for call in calls {
        let mut arguments = call.arguments.value().cloned().unwrap_or_default();
        arguments.sort_all_objects();
        [&call.id, &call.name, &arguments.to_string()].into_iter().for_each(|part| add(hash, part));
    }
}

fn mark(hash: Sha256) -> Mark {
    std::array::from_fn({
        let digest = hash.finalize();
        move |place| digest[place]
    })
}

/// What the store keeps in place of a client's name for its session.
pub(crate) fn session_hash(session: &str) -> String {
    format!("{:.32x}", Sha256::digest(session))
}

pub(crate) struct Chain {
    /// The whole history so far.
    exact: Sha256,
    /// What stays the same when a client edits its history.
    loose: Sha256,
}

impl Chain {
    /// Clients with different keys never share an episode.
    pub fn new(headers: &HeaderMap, setup: &Setup, first: Option<&Message>) -> Self {
        let mut loose = Sha256::new();
        let session = headers::session(headers);
        let keys = headers::KEYS.map(|name| headers::text(headers, name));
        keys.into_iter().chain([session]).for_each(|part| add(&mut loose, part.unwrap_or_default()));
        [&setup.model, &setup.agent].into_iter().for_each(|part| add(&mut loose, part));
        for tool in &setup.tools {
            add(&mut loose, &tool.name);
            add(&mut loose, serde_json::to_vec(&tool.parameters).unwrap_or_default());
        }
        let mut exact = loose.clone();
        add(&mut exact, &setup.system);
        // Some servers give every first call the same id, so an id alone names no episode.
        add(&mut loose, first.filter(|_| session.is_none()).map(Message::to_text).unwrap_or_default().as_bytes());
        Self { exact, loose }
    }

    /// Takes the next message. After a reply, gives the marks that lead here, the surer one first.
    pub fn push(&mut self, message: &Message) -> Vec<Mark> {
        let hash = &mut self.exact;
        match message {
            Message::Assistant(reply) if reply.calls.is_empty() => {
                add(hash, reply.text.split_whitespace().collect::<String>());
                return vec![mark(hash.clone())];
            }
            // Some clients drop the words beside a call.
            Message::Assistant(reply) => {
                let mut loose = self.loose.clone();
                add_calls(hash, &reply.calls);
                add_calls(&mut loose, &reply.calls);
                return vec![mark(hash.clone()), mark(loose)];
            }
            Message::Tool { call_id, content } => [call_id, content].into_iter().for_each(|part| add(hash, part)),
            other => add(hash, other.to_text().as_bytes()),
        }
        Vec::new()
    }
}
