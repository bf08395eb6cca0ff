//! What script hooks keep between their calls.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::Value;

#[derive(Clone, Default)]
pub(crate) struct States {
    pub by_file: BTreeMap<Arc<str>, Value>,
    /// What `by_file` goes back to if the reply that is being judged is refused.
    pub if_refused: BTreeMap<Arc<str>, Value>,
    pub failed: BTreeSet<(Arc<str>, &'static str)>,
}

/// What an episode's hooks keep. Rules see the facts as shared, so it has its own lock.
#[derive(Default)]
pub(crate) struct HookStates(Mutex<States>);

impl HookStates {
    pub fn new(by_file: &BTreeMap<String, Value>) -> Self {
        let by_file = by_file
            .iter()
            .map(|(path, state)| (path.as_str().into(), state.clone()))
            .collect();
        Self(Mutex::new(States {
            by_file,
            ..States::default()
        }))
    }

    pub fn by_file(&self) -> BTreeMap<String, Value> {
        self.lock()
            .by_file
            .iter()
            .map(|(path, state)| (path.to_string(), state.clone()))
            .collect()
    }

    pub fn lock(&self) -> MutexGuard<'_, States> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes the states before a reply is judged.
    pub fn save(&self) {
        let mut states = self.lock();
        states.if_refused = states.by_file.clone();
    }

    /// None of a refused reply's calls run, so what hooks have noted of them must not count.
    pub fn roll_back(&self) {
        let mut states = self.lock();
        states.by_file = std::mem::take(&mut states.if_refused);
    }
}

/// Makes in `state` the changes of field that lead from `before` to `after`.
pub(crate) fn copy_changes(before: &Value, after: &Value, state: &mut Value) {
    let (Some(before), Some(after), Some(state)) =
        (before.as_object(), after.as_object(), state.as_object_mut())
    else {
        return;
    };
    state.retain(|name, _| after.contains_key(name) || !before.contains_key(name));
    for (name, value) in after {
        if before.get(name) != Some(value) {
            state.insert(name.clone(), value.clone());
        }
    }
}

impl Clone for HookStates {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.lock().clone()))
    }
}
