//! Hooked sessions as episodes of the store, which is all that they need to go on.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;
use snaffle_core::{Event, Harness, HookedSession, Setup};
use snaffle_model::digest;
use snaffle_store::{Selection, Store, Turn, TurnName, session_hash};

use super::Options;
use super::event::HookEvent;

/// The main agent of a session, or one of its sub-agents.
#[derive(Clone, PartialEq)]
pub struct Conversation {
    session: String,
    agent: String,
    /// Hooks with two harnesses may share a store.
    key: String,
}

impl Conversation {
    pub fn new(options: &Options, event: &HookEvent, sub_agent: Option<&str>) -> Self {
        let session = event.session_id.as_deref().unwrap_or_default();
        let agent = sub_agent.unwrap_or_default().to_owned();
        let key =
            digest(&json!([options.profile.name, options.harness, session, agent]).to_string());
        Self {
            session: session_hash(session),
            agent,
            key,
        }
    }
}

pub struct Episode {
    pub conversation: Conversation,
    pub session: HookedSession,
    name: String,
    harness: Arc<Harness>,
    setup: Setup,
    /// How many of its events the store has.
    stored: usize,
    /// How often each rule has fired in those.
    fired: BTreeMap<String, usize>,
}

impl Episode {
    /// Goes on with the conversation's newest episode. If the harness or the setup has changed, a new one takes over.
    pub fn load(
        store: &Store,
        options: &Options,
        harness: Arc<Harness>,
        conversation: Conversation,
        event: &HookEvent,
    ) -> anyhow::Result<Self> {
        let mut setup = Setup::default();
        setup.system = event
            .cwd
            .as_ref()
            .map(|folder| format!("Working directory: {folder}"))
            .unwrap_or_default();
        setup.agent = conversation.agent.clone();
        setup.grants = options.grants.iter().copied().collect();
        setup.observe = options.observe;
        setup.agent_hooks = Some(options.profile.name.to_owned());
        setup.model = event.model.as_str().unwrap_or_default().to_owned();

        let mut selection = Selection::default();
        selection.session = Some(conversation.session.clone());
        let mut newest = None;
        for listed in store.episodes(&selection) {
            let listed = listed?;
            if listed.details["hooked"] == conversation.key {
                newest = Some(listed);
            }
        }
        let mut name = random_name().map(|byte| format!("{byte:02x}")).concat();
        let mut stored = 0;
        let session = match newest {
            None => HookedSession::new(harness.clone(), options.profile, setup.clone()),
            Some(newest) => {
                let transcript = store.episode(newest.id)?.transcript;
                let events = transcript.events();
                // The agent's shell may have left the project's folder since.
                if let Some(Event::Start { system, .. }) = events.first() {
                    setup.system.clone_from(system);
                }
                if setup.model.is_empty() {
                    setup.model = newest.model;
                }
                let mut resumed = None;
                if newest.harness == harness.version() {
                    resumed = HookedSession::resume(
                        harness.clone(),
                        options.profile,
                        setup.clone(),
                        events,
                    );
                }
                if resumed.is_some() {
                    name = newest.name.unwrap_or(name);
                    stored = events.len();
                }
                resumed.unwrap_or_else(|| {
                    HookedSession::take_over(
                        harness.clone(),
                        options.profile,
                        setup.clone(),
                        events,
                    )
                })
            }
        };
        let mut fired = BTreeMap::new();
        count_firings(&session.transcript().events()[..stored], &mut fired);
        Ok(Self {
            conversation,
            session,
            name,
            harness,
            setup,
            stored,
            fired,
        })
    }

    pub fn has_begun(&self) -> bool {
        self.session.transcript().events().len() > 1
    }

    /// Whether it is what [`Episode::load`] would give.
    pub fn is_current(
        &self,
        store: &Store,
        harness: &Harness,
        event: &HookEvent,
    ) -> anyhow::Result<bool> {
        Ok(self.harness.version() == harness.version()
            && event
                .model
                .as_str()
                .is_none_or(|model| model == self.setup.model)
            && store.count_events_of(&self.name)? == Some(self.stored))
    }

    pub fn save(&mut self, store: &Store) -> anyhow::Result<()> {
        let news = &self.session.transcript().events()[self.stored..];
        if news.is_empty() || !self.has_begun() {
            return Ok(());
        }
        if self.stored == 0 {
            store.save_harness(&self.harness)?;
        }
        count_firings(news, &mut self.fired);
        let steps = self.session.steps();
        let turn = Turn {
            name: random_name(),
            episode: self.name.clone(),
            model: self.setup.model.clone(),
            harness: self.harness.version().to_owned(),
            session: Some(self.conversation.session.clone()),
            details: json!({"hooked": self.conversation.key, "setup": self.setup, "steps": steps, "rules": self.fired}),
            events: news.to_vec(),
            ..Turn::default()
        };
        store.write_turns([&turn])?;
        self.stored += news.len();
        Ok(())
    }
}

fn count_firings(events: &[Event], fired: &mut BTreeMap<String, usize>) {
    for event in events {
        if let Event::Intervention(done) = event {
            *fired.entry(done.rule.clone()).or_default() += 1;
        }
    }
}

fn random_name() -> TurnName {
    let mut name = TurnName::default();
    getrandom::fill(&mut name).expect("the system has a source of randomness");
    name
}
