//! The model's view as changes to the client's own conversation, so that a proxy can patch a request in place.

use std::collections::{HashMap, VecDeque};

use super::Session;
use crate::{Event, Fate, Message, Reply, Tool};

/// How the model's view differs from what the client sent.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Outline {
    /// What follows the system text.
    pub system: String,
    /// The tools that were changed or added.
    pub tools: Vec<Tool>,
    /// In order. All but `Own` stand for the client's next message.
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Kept,
    /// Kept, with this text.
    Shown(String),
    Dropped,
    /// A message that the client does not have.
    Own(Message),
}

impl Outline {
    pub fn changes_nothing(&self) -> bool {
        self.system.is_empty()
            && self.tools.is_empty()
            && self.pieces.iter().all(|piece| *piece == Piece::Kept)
    }

    /// Leaves out the client's first messages, and the harness's own among them.
    pub fn skip(&mut self, messages: usize) {
        let theirs = (1..)
            .zip(&self.pieces)
            .filter(|(_, piece)| !matches!(piece, Piece::Own(_)));
        let end = theirs.take(messages).last().map_or(0, |(end, _)| end);
        self.pieces.drain(..end);
    }
}

/// Where each message of the model's view comes from.
#[derive(Clone, Default)]
pub(super) struct Lineage {
    /// For each of the client's messages, its event.
    client: Vec<usize>,
    /// For each of the model's, where it stands among the client's.
    model: Vec<Origin>,
    /// The model has made a try, since the client last spoke, whose text may have been streamed to the client.
    leaked: bool,
}

#[derive(Clone, Copy)]
struct Origin {
    /// The client's message that this one is, or that it comes before.
    owner: usize,
    is_the_clients: bool,
}

impl Lineage {
    /// Takes note of the event at `position`, which left the model's view with `length` messages.
    pub fn follow(&mut self, event: &Event, position: usize, length: usize) {
        if let Event::Compacted { start, end, digest } = event {
            let origin = Origin {
                owner: self.model[*start].owner,
                is_the_clients: false,
            };
            self.model
                .splice(*start..*end, digest.iter().map(|_| origin));
            return;
        }
        let is_client = event.received_message().is_some() || event.handed_reply().is_some();
        let differs = match event {
            Event::Generated { fate, .. } => self.leaked || matches!(fate, Fate::Divided { .. }),
            Event::Issued { .. } => self.leaked,
            _ => false,
        };
        let origin = Origin {
            owner: self.client.len(),
            is_the_clients: is_client && !differs,
        };
        self.model.resize(length, origin);
        self.leaked = !is_client && (self.leaked || matches!(event, Event::Generated { .. }));
        if is_client {
            self.client.push(position);
        }
    }

    pub fn client_messages(&self) -> usize {
        self.client.len()
    }

    pub fn is_from_client(&self, place: usize) -> bool {
        self.model[place].is_the_clients
    }
}

/// What tells a message from its neighbours, whatever a client does to its content. A reply in words has nothing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Identity<'m> {
    Words(&'m str),
    ResultOf(&'m str),
    FirstCall(&'m str),
}

impl Session {
    fn identity_of<'m>(&self, message: &'m Message) -> Option<Identity<'m>> {
        match message {
            Message::User { text } => Some(Identity::Words(text)),
            // A text-only agent has no ids: to it, a result is a user turn.
            Message::Tool { content, .. } if self.is_text_only() => Some(Identity::Words(content)),
            Message::Tool { call_id, .. } => Some(Identity::ResultOf(call_id)),
            Message::Assistant(reply) => self.identity_of_reply(reply),
        }
    }

    fn identity_of_reply<'m>(&self, reply: &'m Reply) -> Option<Identity<'m>> {
        if self.is_text_only() {
            return None;
        }
        let call = reply.calls.first()?;
        Some(Identity::FirstCall(&call.id))
    }

    fn recorded_identity<'m>(&self, event: &'m Event) -> Option<Identity<'m>> {
        match event.received_message() {
            Some(message) => self.identity_of(message),
            None => self.identity_of_reply(event.handed_reply()?),
        }
    }

    /// The changes that turn `client`, the conversation as the client now has it, into the model's view. If the
    /// client has edited its history, the changes to what it removed or rewrote are left out.
    ///
    /// With `own_replies`, a reply that holds something for the server to see again is given in its first form.
    pub fn outline(&self, client: &[&Message], own_replies: bool) -> Outline {
        let events = self.recorder.transcript.events();
        let view = self.view();
        let lineage = &self.recorder.lineage;
        let mut outline = Outline::default();
        if let Some(Event::Start { system, .. }) = events.first() {
            view.system
                .strip_prefix(system)
                .unwrap_or_default()
                .trim_start()
                .clone_into(&mut outline.system);
            let changed = view
                .tools
                .iter()
                .enumerate()
                .filter(|(place, tool)| self.facts.tools.get(*place) != Some(tool));
            outline.tools = changed.map(|(_, tool)| tool.clone()).collect();
        }
        let belonging = |owner: usize| {
            let start = lineage.model.partition_point(|origin| origin.owner < owner);
            (start..lineage.model.len())
                .take_while(move |place| lineage.model[*place].owner == owner)
        };
        for (message, owner) in client.iter().zip(self.align(client)) {
            let Some(owner) = owner else {
                outline.pieces.push(Piece::Kept);
                continue;
            };
            let mut piece = Piece::Dropped;
            for place in belonging(owner) {
                let seen = &view.messages[place];
                let is_restated = own_replies
                    && matches!(seen, Message::Assistant(reply) if reply.opaque.is_some());
                match &events[lineage.client[owner]] {
                    _ if !lineage.is_from_client(place) || is_restated => {
                        outline.pieces.push(Piece::Own(seen.clone()))
                    }
                    Event::Received {
                        message: original,
                        shown: Some(shown),
                    } if original.to_text() == message.to_text() => {
                        piece = Piece::Shown(shown.clone());
                    }
                    _ => piece = Piece::Kept,
                }
            }
            outline.pieces.push(piece);
        }
        outline.pieces.extend(
            belonging(lineage.client.len()).map(|place| Piece::Own(view.messages[place].clone())),
        );
        outline
    }

    /// For each of `client`, the place that it had when it was recorded.
    fn align(&self, client: &[&Message]) -> Vec<Option<usize>> {
        let events = self.recorder.transcript.events();
        let recorded: Vec<_> = (self.recorder.lineage.client.iter())
            .map(|position| self.recorded_identity(&events[*position]))
            .collect();
        let current = || client.iter().map(|message| self.identity_of(message));
        if current().eq(recorded.iter().copied()) {
            return (0..client.len()).map(Some).collect();
        }
        let mut places: HashMap<_, VecDeque<usize>> = HashMap::new();
        for (place, key) in recorded.iter().enumerate() {
            places.entry(*key).or_default().push_back(place);
        }
        let mut previous: Option<usize> = None;
        let align = |key: Option<_>| {
            previous = match key {
                Some(_) => places.get_mut(&key).and_then(VecDeque::pop_front),
                None => previous
                    .map(|place| place + 1)
                    .filter(|place| recorded.get(*place) == Some(&None)),
            };
            previous
        };
        current().map(align).collect()
    }
}
