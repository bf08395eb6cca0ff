//! What a conversation's requests weighed on each side of the harness.

use crate::transcript::Side;
use crate::{Event, Message, Transcript, View};

/// Input tokens, guessed from bytes and summed over requests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InputEstimate {
    /// Of the requests that the client made.
    pub client: u64,
    /// Of those that the model got, hidden retries included.
    pub model: u64,
}

/// One side's view, and its size.
#[derive(Default)]
struct Measured {
    view: View,
    tokens: u64,
}

impl Measured {
    fn follow(&mut self, event: &Event, side: Side) {
        let mut measured = self.view.messages.len();
        event.project(side, &mut self.view);
        if matches!(
            event,
            Event::Start { .. }
                | Event::Contract { .. }
                | Event::Tools { .. }
                | Event::Compacted { .. }
        ) {
            self.tokens = self.view.estimate_preamble_tokens();
            measured = 0;
        }
        self.tokens += self.view.messages[measured..]
            .iter()
            .map(Message::estimate_tokens)
            .sum::<u64>();
    }
}

impl Transcript {
    /// Counts the requests from the event at `start` on.
    pub fn estimate_input(&self, start: usize) -> InputEstimate {
        let mut estimate = InputEstimate::default();
        let mut client = Measured::default();
        let mut model = Measured::default();
        for (place, event) in self.events().iter().enumerate() {
            if place >= start && matches!(event, Event::Generated { .. }) {
                estimate.model += model.tokens;
            }
            if place >= start
                && event.handed_reply().is_some()
                && event.received_message().is_none()
            {
                estimate.client += client.tokens;
            }
            client.follow(event, Side::Client);
            model.follow(event, Side::Model);
        }
        estimate
    }
}
