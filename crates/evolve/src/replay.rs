//! The questions that a search and the `replay` command put to a replay.

use std::collections::BTreeSet;
use std::sync::Arc;

use snaffle_core::{
    Effect, Enforcement, Event, Grant, Harness, Intervention, Message, Replay, ResultKind, Setup,
    shorten,
};

use crate::Episode;

/// Where a harness would have stepped into a recorded conversation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Replayed {
    pub interventions: Vec<Intervention>,
    /// The calls that it would have changed or held back, although their tool accepted them.
    pub disturbed: Vec<Intervention>,
}

/// The record goes on as it did, so this says nothing of what the model would have done next.
pub fn replay(harness: &Arc<Harness>, model: &str, episode: &Episode) -> Replayed {
    let mut setup = episode.setup(model);
    setup.observe = true;
    let mut replayed = Replayed {
        interventions: Vec::new(),
        disturbed: Vec::new(),
    };
    for context in episode.transcript.contexts() {
        let replay = Replay::of(harness.clone(), setup.clone(), context.into_inputs());
        let transcript = replay.session().transcript();
        replayed
            .interventions
            .extend(transcript.interventions().cloned());
        replayed.disturbed.extend(disturbances(transcript.events()));
    }
    replayed
}

fn disturbances(events: &[Event]) -> Vec<Intervention> {
    let was_accepted = |done: &Intervention, later: &[Event]| {
        let calls = later
            .iter()
            .find_map(Event::handed_reply)
            .map_or(&[][..], |reply| &reply.calls);
        let is_meant = |id: &String| {
            calls
                .iter()
                .any(|call| call.id == *id && shorten(&call.to_string(), 2000) == done.before)
        };
        let mut results = later
            .iter()
            .filter_map(Event::received_message)
            .take(calls.len());
        results.any(|result| {
            matches!(result, Message::Tool { call_id, .. } if is_meant(call_id))
                && result.result_kind() != ResultKind::Failed
        })
    };
    let disturbed = events
        .iter()
        .enumerate()
        .filter_map(|(place, event)| match event {
            Event::Intervention(done)
                if matches!(done.effect, Effect::Veto | Effect::Repair)
                    && was_accepted(done, &events[place..]) =>
            {
                Some(done.clone())
            }
            _ => None,
        });
    disturbed.collect()
}

/// What a replay needs besides the episode.
#[derive(Clone, Debug, Default)]
pub(crate) struct Conditions {
    pub model: String,
    pub grants: BTreeSet<Grant>,
    pub max_steps: Option<u32>,
    pub enforcement: Enforcement,
}

impl Conditions {
    fn setup(&self, episode: &Episode) -> Setup {
        let mut setup = episode.setup(&self.model);
        setup.grants.clone_from(&self.grants);
        setup.max_steps = self.max_steps;
        setup.enforcement = self.enforcement;
        setup
    }

    /// Whether `candidate` would have done anything in this episode that `incumbent` did not.
    pub fn changes(
        &self,
        incumbent: &Arc<Harness>,
        candidate: &Arc<Harness>,
        episode: &Episode,
    ) -> bool {
        let [before, after] = [incumbent, candidate].map(|harness| {
            Replay::of(
                harness.clone(),
                self.setup(episode),
                episode.transcript.inputs(),
            )
        });
        // The episode is over by the last step, whatever the session would do next.
        let steps = |replay: &Replay| {
            replay
                .steps()
                .split_last()
                .map(|(_, earlier)| earlier.to_vec())
        };
        steps(&before) != steps(&after)
            || before.session().view() != after.session().view()
            || before.session().transcript().client_view()
                != after.session().transcript().client_view()
    }

    /// A solution as the model would see it under `harness`, or `None` if the harness refuses or cuts short a call.
    pub fn walk(&self, harness: &Arc<Harness>, solution: &Episode) -> Option<Vec<Message>> {
        // No helper model answers here, and a review without one refuses.
        let reviews: Vec<String> = harness
            .rules()
            .filter(|rule| rule.mechanism == "review")
            .map(|rule| rule.id)
            .collect();
        let reviews: Vec<&str> = reviews.iter().map(String::as_str).collect();
        let harness = if reviews.is_empty() {
            harness.clone()
        } else {
            Arc::new(harness.without(&reviews).ok()?)
        };
        let replay = Replay::of(
            harness,
            self.setup(solution),
            crate::solutions::inputs(solution),
        );
        replay
            .first_divergence()
            .is_none()
            .then(|| replay.session().transcript().model_view().messages)
    }
}
