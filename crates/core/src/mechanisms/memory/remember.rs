use minijinja::value::Serde;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Learn, Learned, Source};
use crate::facts::Context;
use crate::mechanisms::{Answer, Behaviour, Mechanism};

/// Keeps the records in JSON results as `records[ID]`, so that a guard can judge a call by what the model
/// has fetched. Objects count at any depth, and a later result updates the fields that it holds.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Remember {
    /// The field that identifies a record. Ids are kept as text.
    key: String,
}

impl Mechanism for Remember {
    const NAME: &str = "remember";
    const EXAMPLE: &str = r#"tools = ["get_booking"]
key = "booking_id""#;

    fn build(self) -> Result<Behaviour, String> {
        Ok(Behaviour::Memory(Box::new(self)))
    }
}

impl Learn for Remember {
    fn learn(&self, context: &Context, source: Source, text: &str) -> Answer<Learned> {
        if source != Source::Result {
            return Ok(None);
        }
        let Ok(json) = serde_json::from_str::<Value>(text) else {
            return Ok(None);
        };
        let mut records = Vec::new();
        let mut pending = vec![&json];
        while let Some(value) = pending.pop() {
            match value {
                Value::Array(items) => pending.extend(items),
                Value::Object(fields) => {
                    pending.extend(fields.values());
                    let id = match fields.get(&self.key) {
                        Some(Value::String(id)) => id.clone(),
                        Some(Value::Number(id)) => id.to_string(),
                        _ => continue,
                    };
                    let known = context
                        .facts
                        .records
                        .get(&id)
                        .and_then(|known| serde_json::to_value(known).ok());
                    let mut merged = known
                        .and_then(|known| known.as_object().cloned())
                        .unwrap_or_default();
                    merged.extend(fields.clone());
                    records.push((id, Serde(merged).into()));
                }
                _ => {}
            }
        }
        Ok(Some(Learned::Records(records)))
    }
}
