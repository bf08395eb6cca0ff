//! Giving each event to its session.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::anyhow;
use serde_json::{Value, json};
use snaffle_benchmarks::load_harness;
use snaffle_core::{Harness, HookAnswer, HookedSession};
use snaffle_harness::read_harness_files;
use snaffle_store::{FILE_NAMES, Store};

use super::episodes::{Conversation, Episode};
use super::event::{HookEvent, Kind};
use super::{Options, answer, inputs, lock};

const EPISODES_KEPT: usize = 16;

/// What it keeps between events only saves time.
pub struct Handler {
    pub options: Options,
    harness: Option<Arc<Harness>>,
    harness_files: BTreeMap<String, String>,
    store: Option<Store>,
    /// The least recently used first.
    episodes: Vec<Episode>,
}

impl Handler {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            harness: None,
            harness_files: BTreeMap::new(),
            store: None,
            episodes: Vec::new(),
        }
    }

    pub fn answer(&mut self, event: &HookEvent) -> Value {
        if matches!(event.kind, Kind::SessionEnd | Kind::Other) {
            return json!({});
        }
        let handled = catch_unwind(AssertUnwindSafe(|| self.handle(event)));
        match handled.unwrap_or_else(|_| Err(anyhow!("Snaffle has a fault of its own"))) {
            Ok(answer) => answer::render(self.options.profile, event.kind, answer),
            Err(error) => {
                self.store = None;
                let may_be_guarded = self
                    .harness
                    .as_ref()
                    .is_none_or(|harness| harness.guards_calls());
                answer::for_failure(event, &error, may_be_guarded && !self.options.observe)
            }
        }
    }

    fn handle(&mut self, event: &HookEvent) -> anyhow::Result<HookAnswer> {
        let harness = self.current_harness()?;
        let store = self.open_store()?;
        // The hooks of parallel calls run at once, and each must see the calls before it.
        let _lock = lock::lock(&self.options)?;
        if event.kind == Kind::SessionStart {
            store.forget_expired()?;
        }
        let mut task = None;
        if event.kind == Kind::SubagentStart {
            let parent = self.take_episode(&store, &harness, event, None)?;
            task = delegated_task(&parent.session);
            self.keep(parent);
        }
        let mut episode = self.take_episode(&store, &harness, event, event.agent_id.as_deref())?;
        if let Some(task) = task {
            episode.session.prompt(&task);
        }
        // Claude Code has agents of its own, such as the one that compacts.
        if event.kind == Kind::SubagentStop && !episode.has_begun() {
            return Ok(HookAnswer::default());
        }
        let answer = inputs::feed(&mut episode.session, self.options.profile, event);
        episode.save(&store)?;
        self.keep(episode);
        Ok(answer)
    }

    /// An edit of the harness applies from the next event on.
    fn current_harness(&mut self) -> anyhow::Result<Arc<Harness>> {
        let mut known = self.harness.take();
        if let Some(folder) = self.options.harness_folder() {
            let files = read_harness_files(folder, true).unwrap_or_default();
            if files != self.harness_files {
                known = None;
                self.harness_files = files;
            }
        }
        let harness = match known {
            Some(harness) => harness,
            None => Arc::new(load_harness(&self.options.harness)?),
        };
        Ok(self.harness.insert(harness).clone())
    }

    fn open_store(&mut self) -> anyhow::Result<Store> {
        let store = match self.store.take() {
            Some(store) if store.dir().join(FILE_NAMES[0]).exists() => store,
            _ => Store::open(&self.options.store)?,
        };
        Ok(self.store.insert(store).clone())
    }

    fn take_episode(
        &mut self,
        store: &Store,
        harness: &Arc<Harness>,
        event: &HookEvent,
        sub_agent: Option<&str>,
    ) -> anyhow::Result<Episode> {
        let conversation = Conversation::new(&self.options, event, sub_agent);
        if let Some(place) = self
            .episodes
            .iter()
            .position(|episode| episode.conversation == conversation)
        {
            let episode = self.episodes.remove(place);
            if episode.is_current(store, harness, event)? {
                return Ok(episode);
            }
        }
        Episode::load(store, &self.options, harness.clone(), conversation, event)
    }

    fn keep(&mut self, episode: Episode) {
        if self.episodes.len() >= EPISODES_KEPT {
            self.episodes.remove(0);
        }
        self.episodes.push(episode);
    }
}

/// What a sub-agent that is starting has been asked, if only one call can have started it.
fn delegated_task(parent: &HookedSession) -> Option<String> {
    let running = parent.running();
    let mut tasks = running
        .iter()
        .filter_map(|call| call.argument("prompt")?.as_str());
    let task = tasks.next()?;
    tasks.next().is_none().then(|| task.to_owned())
}
