//! Recognising an episode from a client's history. A mark is a hash that leads to the end of one turn.
//!
//! Clients edit what they echo, and strangers open with the same words. So a reply is known by its link: the tag on its
//! calls' ids, or an id that the server has made unique. A reply in words counts on from the last link. Where there is
//! no link, everything that the model saw counts.

use std::sync::LazyLock;

use axum::http::HeaderMap;
use regex::Regex;
use serde_json::Value;
use sha2::{Digest, Sha256};
use snaffle_core::{Call, Message, Reply};
use snaffle_store::Mark;
use snaffle_wire::Request;
use snaffle_wire::tags::{TAG_LENGTH, Tags};

use crate::headers;

/// OpenAI refuses a longer id, should a client take its history there without the proxy.
const MAX_ID_LENGTH: usize = 40;
const MIN_DISTINCT_LETTERS: usize = 12;
/// How many of a history's latest replies are looked for.
const SEARCH_DEPTH: usize = 64;
/// Fields that say how a client writes a message, or which call it answers, and not what the model reads.
const FRAMING: [&str; 8] = [
    "cache_control",
    "call_id",
    "id",
    "role",
    "status",
    "tool_call_id",
    "tool_use_id",
    "type",
];

/// A time of day with any date before it, or a number that is said to be the time. A date alone may be a birthday.
static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)(\d{4}-\d\d-\d\d[T ])?\d?\d:\d\d(:\d\d(\.\d+)?)?|(time|timestamp|clock)( is|:|=) ?\d[\d.:T-]*( \d\d:[\d.:]+)?")
        .expect("the pattern is sound")
});

/// A reply in a history.
pub(crate) struct Point {
    /// How many of the client's messages there are up to and including it.
    pub covered: usize,
    /// The surest first.
    pub marks: Vec<Mark>,
}

fn add(hash: &mut Sha256, bytes: impl AsRef<[u8]>) {
    hash.update((bytes.as_ref().len() as u64).to_le_bytes());
    hash.update(bytes);
}

fn finish(hash: Sha256) -> Mark {
    let digest = hash.finalize();
    std::array::from_fn(|place| digest[place])
}

fn hash_of(parts: &[&[u8]]) -> Mark {
    let mut hash = Sha256::new();
    for part in parts {
        add(&mut hash, part);
    }
    finish(hash)
}

/// Whether two system texts differ at most in the time that they tell.
pub(crate) fn is_same_apart_from_clock(one: &str, other: &str) -> bool {
    CLOCK.split(one).eq(CLOCK.split(other))
}

fn add_without_clock(hash: &mut Sha256, text: &str) {
    for piece in CLOCK.split(text) {
        add(hash, piece);
    }
}

/// Adds the texts, images and files in some JSON.
fn add_content(hash: &mut Sha256, value: &Value, add_text: fn(&mut Sha256, &str)) {
    match value {
        Value::String(text) => add_text(hash, text),
        Value::Array(items) => {
            for item in items.iter() {
                add_content(hash, item, add_text);
            }
        }
        Value::Object(fields) => {
            for (_, field) in fields
                .iter()
                .filter(|(name, _)| !FRAMING.contains(&name.as_str()))
            {
                add_content(hash, field, add_text);
            }
        }
        _ => {}
    }
}

/// Whether an id is too long to take a tag, and so varied that a server must have drawn it at random.
fn is_own_link(call: &Call) -> bool {
    let mut is_used = [false; 256];
    for byte in call.id.bytes() {
        is_used[usize::from(byte)] = true;
    }
    call.id.len() + TAG_LENGTH > MAX_ID_LENGTH
        && is_used.iter().filter(|used| **used).count() >= MIN_DISTINCT_LETTERS
}

/// The last link, and what has followed it.
struct Link {
    name: String,
    is_tag: bool,
    replies_since: u64,
    history_since: Sha256,
}

/// A history, read up to some message.
pub(crate) struct Chain {
    /// Who is asking. Nothing is ever shared between scopes.
    scope: Mark,
    key: Mark,
    /// The client names its session or its user, so a history is its own under any key.
    is_named: bool,
    opening: Mark,
    /// All that the model has seen, apart from ids and calls' arguments, which clients rewrite.
    seen: Sha256,
    arguments: Sha256,
    link: Option<Link>,
}

impl Chain {
    /// Reads `request`, as the upstream is to get it. `end_user` is from the client's own request.
    pub fn read(
        request: &Request,
        headers: &HeaderMap,
        end_user: Option<&str>,
        tags: &Tags,
        is_for_harness: bool,
    ) -> (Self, Vec<Point>) {
        let session = headers::session(headers);
        let names = [
            session.unwrap_or_default(),
            end_user.unwrap_or_default(),
            headers::agent(headers),
            request.model(),
        ];
        let mut seen = Sha256::new();
        add_without_clock(&mut seen, request.system());
        for tool in request.tools() {
            add(&mut seen, &tool.name);
            add(&mut seen, &tool.description);
            add(
                &mut seen,
                serde_json::to_vec(&tool.parameters).unwrap_or_default(),
            );
        }
        let mut chain = Self {
            scope: hash_of(&[
                &hash_of(&names.map(str::as_bytes)),
                &[is_for_harness.into()],
            ]),
            key: hash_of(
                &headers::KEYS
                    .map(|name| headers::text(headers, name).unwrap_or_default().as_bytes()),
            ),
            is_named: session.or(end_user).is_some(),
            opening: Mark::default(),
            seen,
            arguments: Sha256::new(),
            link: None,
        };

        let mut points = Vec::new();
        let mut covered = 0;
        let mut replies_left = request
            .messages()
            .filter(|message| matches!(message, Message::Assistant(_)))
            .count();
        for (message, json) in request.parts() {
            covered += usize::from(message.is_some());
            match message {
                Some(Message::Assistant(reply)) => {
                    let tag = reply.calls.iter().find_map(|call| tags.get(&call.id));
                    replies_left -= 1;
                    if chain.push_reply(reply, tag.map(String::as_str))
                        && replies_left < SEARCH_DEPTH
                    {
                        points.push(chain.point(covered));
                    }
                }
                Some(_) => {
                    let content = chain.push_content(json, |hash, text| add(hash, text));
                    if chain.opening == Mark::default() {
                        chain.opening = content;
                    }
                }
                // The system text has been read already.
                None if covered == 0 => {}
                None => drop(chain.push_content(json, add_without_clock)),
            }
        }
        (chain, points)
    }

    fn push_content(&mut self, json: &[Value], add_text: fn(&mut Sha256, &str)) -> Mark {
        let mut hash = Sha256::new();
        for value in json {
            add_content(&mut hash, value, add_text);
        }
        let content = finish(hash);
        self.push(content);
        content
    }

    fn push(&mut self, content: Mark) {
        self.seen.update(content);
        if let Some(link) = &mut self.link {
            link.history_since.update(content);
        }
    }

    /// Says whether the reply is a turn of its own, and not a further part of one that the client has split.
    fn push_reply(&mut self, reply: &Reply, tag: Option<&str>) -> bool {
        let mut content = Sha256::new();
        // Clients trim a reply, and some drop the words beside a call.
        if reply.calls.is_empty() {
            add(
                &mut content,
                reply.text.split_whitespace().collect::<String>(),
            );
        }
        for call in &reply.calls {
            add(&mut content, &call.name);
            let mut arguments = call.arguments.value().cloned().unwrap_or_default();
            arguments.sort_all_objects();
            add(&mut self.arguments, arguments.to_string());
        }
        self.push(finish(content));

        let own_link = reply
            .calls
            .first()
            .filter(|call| tag.is_none() && is_own_link(call));
        match (
            tag.or(own_link.map(|call| call.id.as_str())),
            &mut self.link,
        ) {
            (Some(name), Some(last)) if tag.is_some() && last.name == name => return false,
            (Some(name), _) => {
                let name = name.to_owned();
                self.link = Some(Link {
                    name,
                    is_tag: tag.is_some(),
                    replies_since: 0,
                    history_since: Sha256::new(),
                });
            }
            (None, Some(last)) => last.replies_since += 1,
            (None, None) => {}
        }
        true
    }

    fn point(&self, covered: usize) -> Point {
        let is_tagged = self.link.as_ref().is_some_and(|link| link.is_tag);
        let mut marks = self.marks_by_link();
        // If a tag leads nowhere, the same words can only lead to someone else.
        if !is_tagged {
            marks.extend(self.marks_by_content());
        }
        Point { covered, marks }
    }

    /// A link counts under the same key, since a client may drop its first messages, and after the same opening
    /// message, since a token may be renewed.
    fn marks_of_link(&self, name: &str, since: &[u8]) -> [Mark; 2] {
        [&self.key, &self.opening]
            .map(|proof| hash_of(&[b"link", &self.scope, proof, name.as_bytes(), since]))
    }

    fn marks_by_link(&self) -> Vec<Mark> {
        let Some(link) = &self.link else {
            return Vec::new();
        };
        if link.replies_since == 0 {
            return self.marks_of_link(&link.name, &[]).into();
        }
        // The count alone still finds a reply whose text the client has edited.
        let exact = self.marks_of_link(&link.name, &finish(link.history_since.clone()));
        [
            exact,
            self.marks_of_link(&link.name, &link.replies_since.to_le_bytes()),
        ]
        .concat()
    }

    fn marks_by_content(&self) -> Vec<Mark> {
        let seen = finish(self.seen.clone());
        let arguments = finish(self.arguments.clone());
        let mut marks = vec![hash_of(&[
            b"content",
            &self.scope,
            &self.key,
            &seen,
            &arguments,
        ])];
        if self.is_named {
            marks.push(hash_of(&[b"content", &self.scope, &seen, &arguments]));
        }
        marks.push(hash_of(&[
            b"content, whatever the arguments",
            &self.scope,
            &self.key,
            &seen,
        ]));
        marks
    }

    /// The marks that the reply's own first id would give, if that can serve as its link.
    pub fn marks_of_own_link(&self, reply: &Reply) -> Option<[Mark; 2]> {
        reply
            .calls
            .first()
            .filter(|call| is_own_link(call))
            .map(|call| self.marks_of_link(&call.id, &[]))
    }

    /// The mark of a response that the upstream has stored.
    pub fn mark_of_response(&self, id: &str) -> Mark {
        hash_of(&[b"response", &self.scope, id.as_bytes()])
    }

    /// The marks that the next request will have, if the client gets `reply` with this tag.
    pub fn marks_after(mut self, reply: &Reply, tag: Option<&str>) -> Vec<Mark> {
        self.push_reply(reply, tag);
        // A client that writes ids of its own loses the tag.
        [self.marks_by_link(), self.marks_by_content()].concat()
    }
}
