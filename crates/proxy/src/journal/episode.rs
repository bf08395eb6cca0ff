//! An episode as a request holds it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use snaffle_core::{Event, Harness, Session, Setup, Transcript};
use snaffle_store::TurnName;

use super::named::NamedSession;
use crate::random_name;

/// An episode as far as it has got.
#[derive(Clone)]
pub(crate) struct Episode {
    pub name: Arc<str>,
    /// The harness that it began with.
    pub harness: Arc<Harness>,
    /// Without the system text and the tools, which the first event has.
    pub setup: Arc<Setup>,
    pub session: Session,
    /// The client's session, as its newest request named it.
    pub named: Option<NamedSession>,
    /// The turn that it has got to, and how many events there were by then.
    pub(super) last_turn: Option<TurnName>,
    pub(super) recorded: usize,
    /// How many of its events were copied from the episode that it is a fork of.
    pub(super) inherited: usize,
    /// While this lives, no other request goes on under the episode's name. See `Memory::claim`.
    pub(super) claim: Option<Arc<()>>,
}

impl Episode {
    pub(super) fn new(harness: Arc<Harness>, mut setup: Setup) -> Self {
        let session = Session::new(harness.clone(), setup.clone());
        setup.system = String::new();
        setup.tools = Vec::new();
        Self {
            name: random_name().into(),
            session,
            setup: Arc::new(setup),
            harness,
            named: None,
            last_turn: None,
            recorded: 0,
            inherited: 0,
            claim: None,
        }
    }

    /// The episode that wrote `events`, under a new name. `turn` is the one that they end with.
    pub(super) fn rebuild(
        harness: Arc<Harness>,
        setup: Arc<Setup>,
        events: &[Event],
        turn: TurnName,
    ) -> Option<Self> {
        let Event::Start { system, tools, .. } = events.first()? else {
            return None;
        };
        let mut whole_setup = Setup::clone(&setup);
        whole_setup.system.clone_from(system);
        whole_setup.tools.clone_from(tools);
        let session = Session::resume(
            harness.clone(),
            whole_setup,
            &Transcript::from(events.to_vec()),
        )
        .ok()?;
        // A hook that timed out may not do so again. A session that differs from its record must not be added to it.
        let is_faithful = session.transcript().events().len() == events.len();
        Some(Self {
            name: random_name().into(),
            harness,
            setup,
            session,
            named: None,
            last_turn: is_faithful.then_some(turn),
            recorded: if is_faithful { events.len() } else { 0 },
            inherited: events.len(),
            claim: None,
        })
    }

    /// The events that are not on record yet.
    pub(super) fn news(&self) -> &[Event] {
        &self.session.transcript().events()[self.recorded..]
    }

    /// What the store keeps beside its events: its counts, and what else it takes to rebuild it.
    pub(super) fn details(&self) -> Value {
        let transcript = self.session.transcript();
        let mut rules: BTreeMap<&str, usize> = BTreeMap::new();
        for intervention in transcript.interventions() {
            *rules.entry(&intervention.rule).or_default() += 1;
        }
        let mut details = json!({"setup": *self.setup, "steps": self.session.steps(), "usage": transcript.usage(), "rules": rules});
        if let Some(named) = &self.named {
            details["owner"] = json!(named.owner);
            // A request for a title has no harness, and must not pass for the conversation's newest part.
            if self.harness.guards_calls() {
                details["conversation"] = json!(named.conversation);
            }
        }
        details
    }
}
