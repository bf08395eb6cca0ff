//! Whether a rule reached the model, and whether the model then did as it was told.

use serde::Serialize;
use snaffle_core::{Effect, Event, Harness, Intervention, Message};
use snaffle_runner::Outcome;

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Adherence {
    pub rule: String,
    /// The episodes in which it was in the harness.
    pub offered: usize,
    /// The episodes in which it fired.
    pub fired: usize,
    /// Its vetoes, notes and examples that the model got a turn to act on.
    pub told: usize,
    pub obeyed: usize,
}

/// A veto is obeyed if the next reply does not draw the same rule's again, a note if the next call differs, and an
/// example if the next reply opens with the same tool.
fn was_obeyed(done: &Intervention, later: &[Event]) -> Option<bool> {
    let replies = |place: &usize| matches!(later[*place], Event::Generated { .. });
    // A veto is recorded just before the reply that it refuses.
    let mut places = (0..later.len()).filter(replies);
    let start = if done.effect == Effect::Veto {
        places.next()?
    } else {
        0
    };
    let next = places.next()?;
    let Event::Generated { reply, .. } = &later[next] else {
        return None;
    };
    let call = later[next].handed_reply().unwrap_or(reply).calls.first();
    match done.effect {
        Effect::Veto => Some(!later[start..next].iter().any(|event| matches!(event, Event::Intervention(again) if again.rule == done.rule && again.effect == Effect::Veto))),
        Effect::Note => Some(call.is_none_or(|call| call.to_string() != done.before)),
        Effect::Skill => {
            let mut example = later.iter().map_while(|event| if let Event::Hidden { message } = event { Some(message) } else { None });
            let shown = example.find_map(|message| if let Message::Assistant(reply) = message { reply.calls.first() } else { None })?;
            Some(call.is_some_and(|call| call.name == shown.name))
        }
        _ => None,
    }
}

pub fn adherence<'o>(
    harness: &Harness,
    outcomes: impl Iterator<Item = &'o Outcome>,
) -> Vec<Adherence> {
    let mut rules: Vec<Adherence> = harness
        .parts()
        .map(|(id, _)| Adherence {
            rule: id.to_owned(),
            offered: 0,
            fired: 0,
            told: 0,
            obeyed: 0,
        })
        .collect();
    for outcome in outcomes {
        let events = outcome.transcript.events();
        let fired = outcome.transcript.fired_rules();
        for rule in &mut rules {
            rule.offered += 1;
            rule.fired += usize::from(fired.contains(&rule.rule));
            for (place, event) in events.iter().enumerate() {
                if let Event::Intervention(done) = event
                    && done.applied
                    && done.rule == rule.rule
                    && let Some(obeyed) = was_obeyed(done, &events[place + 1..])
                {
                    rule.told += 1;
                    rule.obeyed += usize::from(obeyed);
                }
            }
        }
    }
    rules
}
