//! Feeding recorded turns to a harness, which costs no model call.

use std::sync::Arc;

use crate::{Event, Harness, Input, Message, Reply, Session, Setup, Step, Transcript};

/// A session that is given a record in place of a model and an environment.
///
/// The record goes on as it did whatever the harness does, so after the first divergence a replay shows where rules
/// would step in, and not what the model would have done next.
#[derive(Clone, Debug)]
pub struct Replay {
    session: Session,
    steps: Vec<Step>,
    first_divergence: Option<usize>,
    /// A recorded reply that the harness refused. If the record goes on to its results, it becomes history.
    refused: Option<Reply>,
    /// The recorded id of a call that the harness made first, and the harness's own id for it.
    anticipated: Option<(String, String)>,
}

impl Replay {
    pub fn new(harness: Arc<Harness>, setup: Setup) -> Self {
        let session = Session::new(harness, setup);
        Self {
            session,
            steps: Vec::new(),
            first_divergence: None,
            refused: None,
            anticipated: None,
        }
    }

    /// Replays all of `inputs`.
    pub fn of(
        harness: Arc<Harness>,
        setup: Setup,
        inputs: impl IntoIterator<Item = Input>,
    ) -> Self {
        let mut replay = Self::new(harness, setup);
        for input in inputs {
            replay.feed(input);
        }
        replay
    }

    /// Takes the record's next input, and gives the step that the session takes in answer.
    pub fn feed(&mut self, input: Input) -> Option<&Step> {
        let step = match input {
            Input::Reply(reply) => self.feed_reply(reply),
            Input::Messages(messages) => self.feed_messages(messages),
            Input::Advice(_) => None,
        }?;
        self.steps.push(step);
        self.steps.last()
    }

    fn feed_reply(&mut self, reply: Reply) -> Option<Step> {
        self.refused = None;
        if let Some(Step::Execute(issued)) = self.steps.last()
            && let ([own], [recorded]) = (&issued.calls[..], &reply.calls[..])
            && own.name == recorded.name
        {
            self.anticipated = Some((recorded.id.clone(), own.id.clone()));
            return self.steps.last().cloned();
        }
        let Ok(step) = self.session.advance(Input::Reply(reply.clone())) else {
            self.diverge();
            return self
                .session
                .advance(Input::Messages(vec![Message::Assistant(reply)]))
                .ok();
        };
        match &step {
            Step::Execute(handed) | Step::Say(handed) if calls_the_same_tools(handed, &reply) => {}
            Step::Say(_)
                if self.session.is_text_only()
                    && !matches!(
                        self.session.transcript().events().last(),
                        Some(Event::Issued { .. })
                    ) => {}
            Step::Execute(_) | Step::Say(_) => self.diverge(),
            Step::Ask(_) | Step::Consult(_) | Step::Stop(_) => {
                self.diverge();
                self.refused = Some(reply);
            }
        }
        Some(step)
    }

    fn feed_messages(&mut self, mut messages: Vec<Message>) -> Option<Step> {
        if let Some((recorded, own)) = self.anticipated.take()
            && let Some(Message::Tool { call_id, .. }) = messages.first_mut()
            && *call_id == recorded
        {
            *call_id = own;
        }
        if let Some(reply) = self.refused.take() {
            messages.insert(0, Message::Assistant(reply));
        }
        self.session.advance(Input::Messages(messages)).ok()
    }

    fn diverge(&mut self) {
        self.first_divergence.get_or_insert(self.steps.len());
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    /// One for each input.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The place of the first recorded reply that the harness refused, redirected, or never asked for.
    pub fn first_divergence(&self) -> Option<usize> {
        self.first_divergence
    }
}

fn calls_the_same_tools(one: &Reply, other: &Reply) -> bool {
    one.calls
        .iter()
        .map(|call| &call.name)
        .eq(other.calls.iter().map(|call| &call.name))
}

/// A stretch of a conversation in which the client only appended.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ClientContext {
    /// What it began with: the client's own summary of earlier turns, or history copied from another session.
    pub carried: Vec<Message>,
    pub messages: Vec<Message>,
}

impl ClientContext {
    /// As inputs for a [`Replay`]. What was carried is history, on which no rule acts.
    pub fn into_inputs(self) -> Vec<Input> {
        let mut inputs = Vec::new();
        if !self.carried.is_empty() {
            inputs.push(Input::Messages(self.carried));
        }
        for message in self.messages {
            match (message, inputs.last_mut()) {
                // Hooks see the calls of one reply one by one, and no tokens.
                (Message::Assistant(reply), Some(Input::Reply(earlier)))
                    if !earlier.calls.is_empty() && reply == Reply::calls(reply.calls.clone()) =>
                {
                    earlier.calls.extend(reply.calls);
                }
                (Message::Assistant(reply), _) => inputs.push(Input::Reply(reply)),
                (other, Some(Input::Messages(batch))) => batch.push(other),
                (other, _) => inputs.push(Input::Messages(vec![other])),
            }
        }
        inputs
    }
}

impl Transcript {
    /// The conversation that the client had, as inputs for a [`Replay`]. Refused tries are not among them.
    pub fn client_inputs(&self) -> Vec<Input> {
        ClientContext {
            carried: Vec::new(),
            messages: self.client_view().messages,
        }
        .into_inputs()
    }

    /// The client's conversation, split where an imported agent compacted it. A proxy would begin an episode at each.
    pub fn contexts(&self) -> Vec<ClientContext> {
        // A harness's compaction comes with an intervention, and the client knows nothing of it.
        let has_harness = self.interventions().next().is_some();
        let mut contexts = vec![ClientContext::default()];
        for event in self.events() {
            let message = match (event, event.received_message(), event.handed_reply()) {
                (Event::Compacted { digest, .. }, ..) if !has_harness => {
                    contexts.pop_if(|last| last.messages.is_empty());
                    contexts.push(ClientContext {
                        carried: digest.clone(),
                        messages: Vec::new(),
                    });
                    continue;
                }
                (_, Some(message), _) => message.clone(),
                (_, _, Some(reply)) => Message::Assistant(reply.clone()),
                _ => continue,
            };
            if let Some(context) = contexts.last_mut() {
                context.messages.push(message);
            }
        }
        contexts
    }
}
