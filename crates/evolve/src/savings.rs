//! What a recorded episode would have cost under a harness, had the model acted just the same.
//!
//! A replay sizes each request from its bytes. Where the record has the server's own count, that count is what the
//! request cost, and the sizes only say what share of it a harness would have removed or added.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use serde::Serialize;
use snaffle_core::{
    Call, ClientContext, Effect, Event, Harness, Input, Message, Replay, Session, Setup, Step,
    Transcript, Usage, names_in,
};

/// Each request reads from the cache what it shares with the last, and writes the rest.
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

/// How well the contexts that a replay rebuilds account for the input tokens that the record counts.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Fit {
    pub logged: u64,
    /// The same requests, predicted from the fixed prompt and the tokens that a byte typically takes.
    pub rebuilt: u64,
}

impl std::ops::AddAssign for Fit {
    fn add_assign(&mut self, other: Self) {
        self.logged = self.logged.saturating_add(other.logged);
        self.rebuilt = self.rebuilt.saturating_add(other.rebuilt);
    }
}

/// The size of one request, in estimated tokens.
#[derive(Clone, Copy)]
struct Request {
    /// The number of the recorded reply that it asks for. A veto makes two requests for one.
    reply: usize,
    size: u64,
    /// How much of it the request before it had too, if there was one in this context.
    shared: Option<u64>,
    output: u64,
    /// The recorded reply's own count.
    logged: Usage,
}

/// One conversation as it was recorded, to be billed under any harness.
pub struct Recording {
    setup: Setup,
    contexts: Vec<ClientContext>,
    /// One for each reply, with no harness.
    bare: Vec<Request>,
    /// The counts of a recording made under a harness are of that harness's requests, and so of no use here.
    has_counts: bool,
    /// The tokens of each request that the record does not show: a system text and tools that were not logged.
    fixed: f64,
    /// Real tokens for each estimated one.
    density: f64,
}

impl Recording {
    pub fn new(setup: Setup, transcript: &Transcript) -> Self {
        let contexts = transcript.contexts();
        let (bare, _) = measure(&Arc::new(Harness::none()), &setup, &contexts);
        let has_counts = !transcript.interventions().any(|done| done.applied);
        let counted: Vec<&Request> = bare
            .iter()
            .filter(|request| has_counts && request.logged.input > 0)
            .collect();
        let density = typical_density(&counted);
        let fixed = counted.first().map_or(0.0, |first| {
            (first.logged.input as f64 - density * first.size as f64).max(0.0)
        });
        Self {
            setup,
            contexts,
            bare,
            has_counts,
            fixed,
            density,
        }
    }

    pub fn bill_as_recorded(&self) -> Bill {
        let messages = self.contexts.iter().flat_map(|context| &context.messages);
        let calls = messages.map(|message| {
            if let Message::Assistant(reply) = message {
                reply.calls.len()
            } else {
                0
            }
        });
        Bill {
            usage: self.usage_of(&self.bare),
            calls: calls.sum(),
            ..Bill::default()
        }
    }

    /// A veto costs a request, and the record then goes on.
    pub fn bill(&self, harness: &Arc<Harness>) -> Bill {
        let (requests, bill) = measure(harness, &self.setup, &self.contexts);
        Bill {
            usage: self.usage_of(&requests),
            ..bill
        }
    }

    pub fn fit(&self) -> Fit {
        let mut fit = Fit::default();
        for (place, request) in self.bare.iter().enumerate() {
            // The last call before a compaction may be the one that writes the summary, from a prompt of its own.
            let ends_context = self
                .bare
                .get(place + 1)
                .is_some_and(|next| next.shared.is_none());
            if self.has_counts && request.logged.input > 0 && !ends_context {
                fit += Fit {
                    logged: request.logged.input,
                    rebuilt: (self.fixed + self.density * request.size as f64) as u64,
                };
            }
        }
        fit
    }

    fn usage_of(&self, requests: &[Request]) -> Usage {
        let mut total = Usage::default();
        for request in requests {
            let bare = self.bare[request.reply];
            let is_counted = self.has_counts && bare.logged.input > 0;
            let (fixed, density) = if is_counted {
                let fixed = self.fixed.min(bare.logged.input as f64);
                (
                    fixed,
                    (bare.logged.input as f64 - fixed) / bare.size.max(1) as f64,
                )
            } else {
                (self.fixed, self.density)
            };
            let tokens = |size: u64| (fixed + density * size as f64).round() as u64;
            let mut usage = Usage::new(tokens(request.size), request.output);
            if is_counted && request.output > 0 {
                usage.output = bare.logged.output;
            }
            usage.cache_read = request.shared.map_or(0, tokens);
            usage.cache_write = usage.input.saturating_sub(usage.cache_read);
            total += usage;
        }
        total
    }
}

/// The ratio of real to estimated growth from one request to the next: its median, weighted by that growth.
fn typical_density(requests: &[&Request]) -> f64 {
    let mut steps: Vec<(f64, u64)> = Vec::new();
    for pair in requests.windows(2) {
        let estimated = pair[1].size.saturating_sub(pair[0].size);
        let real = pair[1].logged.input.saturating_sub(pair[0].logged.input);
        if pair[1].shared.is_some() && estimated > 0 && real > 0 {
            steps.push((real as f64 / estimated as f64, estimated));
        }
    }
    steps.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut weight_left = steps.iter().map(|(_, weight)| weight).sum::<u64>() / 2;
    for (ratio, weight) in steps {
        if weight > weight_left {
            return ratio;
        }
        weight_left -= weight;
    }
    1.0
}

/// The requests that a harness would have made, and its bill without their tokens.
fn measure(
    harness: &Arc<Harness>,
    setup: &Setup,
    contexts: &[ClientContext],
) -> (Vec<Request>, Bill) {
    let mut requests = Vec::new();
    let mut bill = Bill::default();
    let removes_text = harness
        .rules()
        .any(|rule| ["shorten_result", "compact"].contains(&rule.mechanism.as_str()));
    let mut reply_number = 0;
    for context in contexts {
        let mut replay = Replay::new(harness.clone(), setup.clone());
        let mut sight = Sight {
            follows_names: removes_text,
            ..Sight::default()
        };
        for input in context.clone().into_inputs() {
            let Input::Reply(reply) = &input else {
                sight.hear(&input);
                replay.feed(input);
                continue;
            };
            let (size, shared) = sight.request(replay.session(), &mut bill.savers);
            let output = Message::Assistant(reply.clone()).estimate_tokens();
            let request = Request {
                reply: reply_number,
                size,
                shared,
                output,
                logged: reply.usage,
            };
            requests.push(request);
            reply_number += 1;
            bill.calls += reply.calls.len();
            if !bill.savers.is_empty() {
                bill.blind_calls += reply
                    .calls
                    .iter()
                    .filter(|call| sight.is_blind(call, &setup.system))
                    .count();
            }
            sight.hear(&input);
            let was_asked_for = matches!(replay.steps().last(), Some(Step::Ask(_)));
            if matches!(replay.feed(input), Some(Step::Ask(_))) && was_asked_for {
                let (size, shared) = sight.request(replay.session(), &mut bill.savers);
                requests.push(Request {
                    size,
                    shared,
                    output: 0,
                    ..request
                });
            }
        }
    }
    (requests, bill)
}

/// The model's view as of the last request, kept up to date without reading all of it again.
#[derive(Default)]
struct Sight {
    /// For each message, the tokens up to its end.
    totals: Vec<u64>,
    preamble: Option<u64>,
    seen_events: usize,
    follows_names: bool,
    /// The names in view, and those that each message was the first to have.
    shown: HashSet<String>,
    introduced: Vec<Vec<String>>,
    /// The names that the client's conversation has had.
    said: HashSet<String>,
}

impl Sight {
    /// The size of a request for the session's next reply, and how much of that the last request had.
    fn request(&mut self, session: &Session, savers: &mut BTreeSet<String>) -> (u64, Option<u64>) {
        let view = session.view();
        let events = session.transcript().events();
        for event in &events[self.seen_events..] {
            match event {
                Event::Compacted { start, .. } => self.forget_from(*start),
                Event::Intervention(done)
                    if done.applied && matches!(done.effect, Effect::Reshape | Effect::Compact) =>
                {
                    savers.insert(done.rule.clone());
                }
                _ => {}
            }
        }
        self.seen_events = events.len();
        self.forget_from(view.messages.len());
        let shared = self.preamble.map(|preamble| preamble + self.total());
        let preamble = *self
            .preamble
            .get_or_insert_with(|| view.estimate_preamble_tokens());
        for message in &view.messages[self.totals.len()..] {
            self.show(message);
        }
        (preamble + self.total(), shared)
    }

    fn total(&self) -> u64 {
        self.totals.last().copied().unwrap_or(0)
    }

    fn show(&mut self, message: &Message) {
        let mut introduced = Vec::new();
        if self.follows_names {
            for name in names_in(&message.to_text()).flat_map(with_tails) {
                if !self.shown.contains(name) {
                    self.shown.insert(name.to_owned());
                    introduced.push(name.to_owned());
                }
            }
        }
        self.introduced.push(introduced);
        self.totals.push(self.total() + message.estimate_tokens());
    }

    fn forget_from(&mut self, start: usize) {
        self.totals.truncate(start);
        for name in self.introduced.drain(self.totals.len()..).flatten() {
            self.shown.remove(&name);
        }
    }

    fn hear(&mut self, input: &Input) {
        if !self.follows_names {
            return;
        }
        let texts = match input {
            Input::Messages(messages) => messages
                .iter()
                .map(|message| message.to_text().into_owned())
                .collect(),
            Input::Reply(reply) => vec![reply.to_string()],
            _ => Vec::new(),
        };
        for name in texts
            .iter()
            .flat_map(|text| names_in(text))
            .flat_map(with_tails)
        {
            if !self.said.contains(name) {
                self.said.insert(name.to_owned());
            }
        }
    }

    /// Whether a call uses a name that had been said, and is no longer in view.
    fn is_blind(&self, call: &Call, system: &str) -> bool {
        let arguments = call
            .arguments
            .value()
            .and_then(|arguments| arguments.as_object());
        let texts = arguments
            .into_iter()
            .flat_map(|arguments| arguments.values())
            .filter_map(|value| value.as_str());
        texts.flat_map(names_in).any(|name| {
            self.said.contains(name) && !self.shown.contains(name) && !system.contains(name)
        })
    }
}

/// A name, and what is left of it after each slash: who has seen `/app/src/a.py` can write `src/a.py`.
fn with_tails(name: &str) -> impl Iterator<Item = &str> {
    std::iter::once(name).chain(name.match_indices('/').map(|(place, _)| &name[place + 1..]))
}
