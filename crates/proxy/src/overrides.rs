//! What the user has asked to change in every request. Without them, a request's fields stay the agent's own.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use snaffle_model::{ServerKind, digest};
use snaffle_wire::adapt::fit_thinking_budget;
use snaffle_wire::{CAP_FIELDS, Protocol};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overrides {
    pub temperature: Option<f64>,
    /// Raises a lower temperature, so that repeats differ. A model that samples by default is sent none.
    pub min_temperature: Option<f64>,
    /// Lowers a request's cap on its reply, or gives it one.
    pub max_tokens: Option<u32>,
    /// Merged into the body, objects key by key. A null removes a field.
    pub fields: Map<String, Value>,
}

impl Overrides {
    /// Changes a body's fields, and says whether any is different now.
    pub(crate) fn apply(
        &self,
        protocol: Protocol,
        server: ServerKind,
        body: &mut Map<String, Value>,
    ) -> bool {
        let mut changes = Map::new();
        let greedy_by_default = (server == ServerKind::Embedded).then_some(0.0);
        let temperature = self
            .temperature
            .or(body.get("temperature").and_then(Value::as_f64))
            .or(greedy_by_default);
        let raised = self
            .min_temperature
            .filter(|least| temperature.is_some_and(|own| own < *least));
        if let Some(temperature) = raised.or(self.temperature) {
            changes.insert("temperature".into(), temperature.into());
        }
        if let Some(cap) = self.max_tokens {
            let own_cap = |name: &str| body.get(name).and_then(Value::as_u64);
            if CAP_FIELDS.into_iter().all(|name| own_cap(name).is_none()) {
                changes.insert(protocol.cap_field().into(), cap.into());
            }
            for name in CAP_FIELDS
                .into_iter()
                .filter(|name| own_cap(name) > Some(cap.into()))
            {
                changes.insert(name.into(), cap.into());
            }
        }
        let has_changed = merge(body, &changes);
        if changes.contains_key("max_tokens") {
            fit_thinking_budget(body);
        }
        merge(body, &self.fields) || has_changed
    }

    /// Whether the user has asked for the field at this path, so that a server's refusal of it is theirs to see.
    pub(crate) fn sets(&self, path: &str) -> bool {
        let name = path.split('.').next().unwrap_or(path);
        match name {
            "temperature" if self.temperature.is_some() => true,
            "max_output_tokens" if self.max_tokens.is_some() => true,
            _ => self.fields.contains_key(name),
        }
    }

    /// The fields, with a hash in place of any that looks like a credential.
    pub(crate) fn shown_fields(&self) -> Map<String, Value> {
        let mut shown = self.fields.clone();
        for (name, value) in &mut shown {
            let name = name.to_lowercase();
            if value.is_string()
                && ["key", "token", "secret", "password"]
                    .iter()
                    .any(|word| name.contains(word))
            {
                *value = format!("hidden:{:.8}", digest(&value.to_string())).into();
            }
        }
        shown
    }
}

fn merge(body: &mut Map<String, Value>, changes: &Map<String, Value>) -> bool {
    let mut has_changed = false;
    for (name, change) in changes {
        has_changed |= match (body.get_mut(name), change) {
            (_, Value::Null) => body.shift_remove(name).is_some(),
            (Some(Value::Object(inner)), Value::Object(inner_changes)) => {
                merge(inner, inner_changes)
            }
            _ => body.insert(name.clone(), change.clone()).as_ref() != Some(change),
        };
    }
    has_changed
}
