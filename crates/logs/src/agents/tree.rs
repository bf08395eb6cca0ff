//! A session's turns as a tree. Each path from the root is a conversation that the model really had.

use std::collections::{BTreeMap, HashMap};

use serde_json::json;
use snaffle_core::{Message, Reply};

use crate::messages::link_results;
use crate::run::Entry;
use crate::{Run, SessionName, hash};

/// A user's message, a reply with its results, or a compaction.
pub(super) struct Turn {
    pub parent: Option<usize>,
    /// The log's name for the line that began it.
    id: String,
    conversation: String,
    pub entries: Vec<Entry>,
    /// What its reply is known by in other sessions' copies of it.
    pub reply_name: Option<String>,
}

/// A session, or one of its sub-agents.
#[derive(Default)]
pub(super) struct Conversation {
    /// Its newest turn.
    pub tip: Option<usize>,
    pub session: String,
    pub model: Option<String>,
    /// See [`SessionName::revision`].
    pub revision: u64,
}

#[derive(Default)]
pub(super) struct Tree {
    pub turns: Vec<Turn>,
    /// The turn that each line belongs to. `None` for a line that stands before any.
    turn_of_line: HashMap<String, Option<usize>>,
    conversations: BTreeMap<String, Conversation>,
    current: String,
}

impl Tree {
    /// Makes a conversation the one that turns are added to, and counts a line of it.
    pub fn enter(&mut self, session: &str, sub_agent: &str) -> &mut Conversation {
        self.current = format!("{session} {sub_agent}");
        let conversation = self.conversation();
        session.clone_into(&mut conversation.session);
        conversation.revision += 1;
        conversation
    }

    pub fn conversation(&mut self) -> &mut Conversation {
        self.conversations.entry(self.current.clone()).or_default()
    }

    pub fn tip(&self) -> Option<usize> {
        self.conversations.get(&self.current)?.tip
    }

    pub fn has_line(&self, id: &str) -> bool {
        self.turn_of_line.contains_key(id)
    }

    pub fn turn_of(&self, id: &str) -> Option<usize> {
        self.turn_of_line.get(id).copied().flatten()
    }

    /// The turn that a line follows, given the field in which it names its parent. Null starts afresh.
    pub fn parent_named(&self, field: Option<&serde_json::Value>) -> Option<usize> {
        match field {
            Some(serde_json::Value::Null) => None,
            Some(serde_json::Value::String(id)) if self.has_line(id) => self.turn_of(id),
            _ => self.tip(),
        }
    }

    /// Notes a line that adds no turn, since later lines may name it as their parent.
    pub fn attach(&mut self, id: &str, turn: Option<usize>) {
        if !id.is_empty() {
            self.turn_of_line.insert(id.to_owned(), turn);
        }
    }

    pub fn add(&mut self, id: &str, parent: Option<usize>, entries: Vec<Entry>) -> usize {
        let place = self.turns.len();
        let conversation = self.current.clone();
        self.turns.push(Turn {
            parent,
            id: id.to_owned(),
            conversation,
            entries,
            reply_name: None,
        });
        self.attach(id, Some(place));
        self.conversation().tip = Some(place);
        place
    }

    pub fn add_reply(
        &mut self,
        id: &str,
        parent: Option<usize>,
        reply: Reply,
        name: Option<String>,
    ) -> usize {
        let place = self.add(id, parent, vec![Entry::Message(Message::Assistant(reply))]);
        self.turns[place].reply_name = name;
        place
    }

    /// Results join the turn of their calls: those of parallel calls each name another parent, and are no branches.
    pub fn add_messages(&mut self, id: &str, parent: Option<usize>, messages: Vec<Message>) {
        let has_results = matches!(messages.first(), Some(Message::Tool { .. }));
        let entries = messages.into_iter().map(Entry::Message).collect();
        match parent {
            Some(turn) if has_results => {
                self.turns[turn].entries.extend::<Vec<_>>(entries);
                self.attach(id, Some(turn));
            }
            _ => drop(self.add(id, parent, entries)),
        }
    }

    pub fn reply_in(&mut self, turn: Option<usize>) -> Option<&mut Reply> {
        match self.turns[turn?].entries.first_mut()? {
            Entry::Message(Message::Assistant(reply)) => Some(reply),
            _ => None,
        }
    }

    /// A turn and its ancestors, newest first.
    pub fn ancestry(&self, turn: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(turn, |turn| self.turns[*turn].parent)
    }

    /// The messages from the turn `first` to the turn `last`, which a compaction has kept.
    pub fn messages_between(&self, first: Option<usize>, last: Option<usize>) -> Vec<Message> {
        let Some(first) = first else {
            return Vec::new();
        };
        let kept: Vec<usize> = self
            .ancestry(last)
            .take_while(|turn| *turn >= first)
            .collect();
        let entries = kept
            .into_iter()
            .rev()
            .flat_map(|turn| &self.turns[turn].entries);
        let message = |entry: &Entry| match entry {
            Entry::Message(message) => Some(message.clone()),
            Entry::Compaction(_) => None,
        };
        entries.filter_map(message).collect()
    }

    /// One run for each conversation as it stands, then one for each branch that was left behind with a reply on it.
    pub fn into_runs(self, format: &'static str) -> Vec<Run> {
        let mut is_leaf = vec![true; self.turns.len()];
        for parent in self.turns.iter().filter_map(|turn| turn.parent) {
            is_leaf[parent] = false;
        }
        // A conversation that another one has taken up, as a resumed session does, is told by that one.
        let is_taken_up = |name: &str, tip: usize| {
            self.turns[tip..]
                .iter()
                .any(|turn| turn.parent == Some(tip) && turn.conversation != name)
        };
        let mut is_told = vec![false; self.turns.len()];
        let mut runs = Vec::new();
        for (name, conversation) in &self.conversations {
            let Some(tip) = conversation
                .tip
                .filter(|tip| is_leaf[*tip] || !is_taken_up(name, *tip))
            else {
                continue;
            };
            for turn in self.ancestry(Some(tip)) {
                is_told[turn] = true;
            }
            runs.push(self.run_to(tip, format, format!("{format} {name}")));
        }
        for leaf in (0..self.turns.len()).filter(|turn| is_leaf[*turn]) {
            let own: Vec<usize> = self
                .ancestry(Some(leaf))
                .take_while(|turn| !is_told[*turn])
                .collect();
            if own.iter().any(|turn| self.turns[*turn].has_reply()) {
                let first = &self.turns[own[own.len() - 1]];
                runs.push(self.run_to(
                    leaf,
                    format,
                    format!("{format} {} branch {}", first.conversation, first.id),
                ));
                for turn in own {
                    is_told[turn] = true;
                }
            }
        }
        runs
    }

    fn run_to(&self, leaf: usize, format: &'static str, name: String) -> Run {
        let conversation = &self.conversations[&self.turns[leaf].conversation];
        let mut run = Run {
            format,
            model: conversation.model.clone(),
            ..Run::default()
        };
        run.task = Some(conversation.session.clone()).filter(|session| !session.is_empty());
        let path: Vec<usize> = self.ancestry(Some(leaf)).collect();
        for turn in path.into_iter().rev().map(|turn| &self.turns[turn]) {
            if turn.has_reply() {
                let own_name = || {
                    if !turn.id.is_empty() {
                        Some(hash(&json!([turn.conversation, turn.id])))
                    } else {
                        None
                    }
                };
                run.reply_names
                    .push(turn.reply_name.clone().or_else(own_name));
            }
            run.entries.extend(turn.entries.iter().cloned());
        }
        link_results(run.entries.iter_mut().filter_map(|entry| match entry {
            Entry::Message(message) => Some(message),
            Entry::Compaction(_) => None,
        }));
        run.fingerprint = hash(&format!("{:?}", run.entries).into());
        if run.task.is_some() {
            run.session = Some(SessionName {
                name,
                revision: conversation.revision,
            });
        }
        run
    }
}

impl Turn {
    fn has_reply(&self) -> bool {
        matches!(
            self.entries.first(),
            Some(Entry::Message(Message::Assistant(_)))
        )
    }
}
