//! What a recorded episode would have cost under a harness, had the model acted just the same.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use snaffle_core::{Effect, Event, Harness, Input, Message, Session, Setup, Step, Transcript, Usage, View, names_in};

/// Tokens are estimated from bytes. Each request reads from the cache what it shares with the last, and writes the rest.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Bill {
    pub usage: Usage,
    pub calls: usize,
    /// The calls that use a path or an identifier which, by then, was only in removed text.
    pub blind_calls: usize,
    /// The rules that removed text.
    #[serde(skip)]
    pub savers: BTreeSet<String>,
}

impl std::ops::AddAssign<&Bill> for Bill {
    fn add_assign(&mut self, other: &Bill) {
        self.usage += other.usage;
        self.calls += other.calls;
        self.blind_calls += other.blind_calls;
        self.savers.extend(other.savers.iter().cloned());
    }
}

fn tokens(messages: &[Message]) -> u64 {
    messages.iter().map(Message::estimate_tokens).sum()
}

fn shows(view: &View, name: &str) -> bool {
    view.messages.iter().rev().any(|message| message.to_text().contains(name)) || view.system.contains(name)
}

/// Feeds one conversation's recorded turns to a harness. A veto costs a request, and the record then goes on.
pub fn bill(harness: &Arc<Harness>, setup: Setup, transcript: &Transcript) -> Bill {
    let recorded = transcript.client_view();
    let (mut session, mut bill) = (Session::new(harness.clone(), setup), Bill::default());
    let (mut cached, mut seen_events, mut said) = (None::<usize>, 0, recorded.system.clone());
    let mut charge = |session: &Session, bill: &mut Bill| {
        let (view, events) = (session.view(), session.transcript().events());
        let cuts = events[std::mem::replace(&mut seen_events, events.len())..].iter().filter_map(|event| match event {
            Event::Compacted { start, .. } => Some(*start),
            _ => None,
        });
        let preamble = view.estimate_preamble_tokens();
        let shared = cached.replace(view.messages.len()).map(|length| cuts.fold(length, usize::min));
        let mut usage = Usage::new(preamble + tokens(&view.messages), 0);
        usage.cache_read = shared.map_or(0, |length| preamble + tokens(&view.messages[..length]));
        usage.cache_write = usage.input - usage.cache_read;
        bill.usage += usage;
    };
    let is_reply = |message: &Message| matches!(message, Message::Assistant(_));
    for batch in recorded.messages.chunk_by(|a, b| !is_reply(a) && !is_reply(b)) {
        let as_history = Input::Messages(batch.to_vec());
        if let Message::Assistant(reply) = &batch[0] {
            charge(&session, &mut bill);
            bill.usage.output += batch[0].estimate_tokens();
            for call in &reply.calls {
                let arguments = call.arguments.value().and_then(|arguments| arguments.as_object());
                let texts =
                    arguments.into_iter().flat_map(|arguments| arguments.values()).filter_map(|value| value.as_str());
                let names: BTreeSet<&str> = texts.flat_map(names_in).collect();
                bill.calls += 1;
                bill.blind_calls += usize::from(
                    !bill.savers.is_empty()
                        && names.iter().any(|name| !shows(session.view(), name) && said.contains(name)),
                );
            }
            match session.advance(Input::Reply(reply.clone())) {
                Ok(Step::Ask(_)) => {
                    charge(&session, &mut bill);
                    drop(session.advance(as_history));
                }
                Err(_) => drop(session.advance(as_history)),
                Ok(_) => {}
            }
        } else {
            drop(session.advance(as_history));
            let removals = session
                .transcript()
                .interventions()
                .filter(|done| done.applied && matches!(done.effect, Effect::Reshape | Effect::Compact));
            bill.savers.extend(removals.map(|done| done.rule.clone()));
        }
        batch.iter().for_each(|message| said.extend([&message.to_text(), "\n"]));
    }
    bill
}
