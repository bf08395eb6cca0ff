//! Walks arguments and schema together, converting what does not fit.
//!
//! The walk knows only the keywords that guide a repair. The real validator has the last word.

use serde_json::{Map, Value};

use super::convert;
use crate::fault::excerpt;
use crate::node::Loss;
use crate::schema::{Schema, has_type, type_of};
use crate::{limits, names};

/// Repairs what it can in place, and lists the changes.
pub fn mend(arguments: &mut Value, schema: Schema, loss: &mut Loss) -> Result<Vec<String>, String> {
    let mut mender = Mender {
        loss,
        changes: Vec::new(),
        steps: 0,
        depth: 0,
        gave_up: false,
    };
    mender.value(arguments, schema, &[], "");
    if mender.gave_up {
        return Err(
            "The arguments do not match the tool's schema, and are too complex to correct."
                .to_owned(),
        );
    }
    Ok(mender.changes)
}

struct Mender<'a> {
    loss: &'a mut Loss,
    changes: Vec<String>,
    steps: usize,
    depth: usize,
    gave_up: bool,
}

impl Mender<'_> {
    /// Returns whether the value now fits. `siblings` are the keys that other subschemas declare
    /// for the same value.
    fn value(&mut self, value: &mut Value, schema: Schema, siblings: &[&str], path: &str) -> bool {
        self.steps += 1;
        self.gave_up |= self.steps > limits::REPAIR_STEPS || self.depth > 2 * limits::DEPTH;
        if self.gave_up || schema.node == false {
            return false;
        }
        self.depth += 1;
        let mut fits = self.retype(value, schema, path) && self.pick_option(value, schema, path);
        let mut declared = siblings.to_vec();
        if value.is_object() && siblings.is_empty() {
            declared = schema.property_names();
        }
        fits &= match value {
            Value::Object(members) => self.members(members, schema, &declared, path),
            Value::Array(items) => self.items(items, schema, path),
            _ => true,
        };
        for part in schema
            .referenced()
            .into_iter()
            .chain(schema.list("allOf").iter().map(|part| schema.at(part)))
        {
            fits &= self.value(value, part, &declared, path);
        }
        for keyword in ["anyOf", "oneOf"] {
            fits &= schema.list(keyword).is_empty()
                || self.union(value, schema, keyword, &declared, path);
        }
        self.depth -= 1;
        fits
    }

    fn retype(&mut self, value: &mut Value, schema: Schema, path: &str) -> bool {
        let types = schema.own_types();
        if types.is_empty() || has_type(value, &types) {
            return true;
        }
        self.steps += weight(value);
        let Some(converted) = convert::to_type(value, &types, self.loss) else {
            return false;
        };
        self.changes.push(format!(
            "converted `{path}` from {} to {}",
            type_of(value),
            type_of(&converted)
        ));
        *value = converted;
        true
    }

    fn pick_option(&mut self, value: &mut Value, schema: Schema, path: &str) -> bool {
        let options = schema.options();
        if options.is_empty() || convert::is_option(value, options) {
            return true;
        }
        self.steps += weight(value) + options.len();
        let Some(option) = convert::to_option(value, options) else {
            return false;
        };
        self.changes.push(format!("read `{path}` as {option}"));
        *value = option;
        true
    }

    /// Takes a branch that fits as it is, or else the one result that any branch gives.
    fn union(
        &mut self,
        value: &mut Value,
        schema: Schema,
        keyword: &str,
        declared: &[&str],
        path: &str,
    ) -> bool {
        let mut readings: Vec<(Value, Vec<String>)> = Vec::new();
        let before = self.changes.len();
        for branch in schema.list(keyword) {
            self.steps += weight(value);
            let mut reading = value.clone();
            let fits = self.value(&mut reading, schema.at(branch), declared, path);
            let changes = self.changes.split_off(before);
            if self.gave_up || fits && changes.is_empty() {
                return fits;
            }
            if fits && readings.iter().all(|(other, _)| *other != reading) {
                readings.push((reading, changes));
            }
        }
        // Wrapping in a list is the last resort: "5" for a number or a list of numbers is 5.
        if !value.is_array() && readings.iter().any(|(reading, _)| !reading.is_array()) {
            readings.retain(|(reading, _)| !reading.is_array());
        }
        let Some((reading, changes)) = names::only(readings.into_iter()) else {
            return false;
        };
        *value = reading;
        self.changes.extend(changes);
        true
    }

    fn items(&mut self, items: &mut [Value], schema: Schema, path: &str) -> bool {
        let mut fits = true;
        for (index, item) in items.iter_mut().enumerate() {
            let positional = schema
                .list("prefixItems")
                .get(index)
                .or(schema.list("items").get(index));
            if let Some(rule) = positional
                .map(|rule| schema.at(rule))
                .or(schema.get("items"))
            {
                fits &= self.value(item, rule, &[], &format!("{path}[{index}]"));
            }
        }
        fits
    }

    fn members(
        &mut self,
        members: &mut Map<String, Value>,
        schema: Schema,
        declared: &[&str],
        path: &str,
    ) -> bool {
        self.rename_keys(members, schema, declared, path);
        let mut fits = true;
        members.retain(|key, member| {
            let property = schema
                .get("properties")
                .and_then(|properties| properties.get(key));
            let other = if schema.get("patternProperties").is_none() {
                schema.get("additionalProperties")
            } else {
                None
            };
            let Some(rule) = property.or(other) else {
                return true;
            };
            let path = child(path, key);
            let member_fits = self.value(member, rule, &[], &path);
            let is_absent =
                !member_fits && member.is_null() && property.is_some() && !schema.requires(key);
            if is_absent {
                self.changes
                    .push(format!("left out the optional `{path}`, which was null"));
            }
            fits &= member_fits || is_absent;
            !is_absent
        });
        fits && schema
            .list("required")
            .iter()
            .filter_map(Value::as_str)
            .all(|key| members.contains_key(key))
    }

    fn rename_keys(
        &mut self,
        members: &mut Map<String, Value>,
        schema: Schema,
        declared: &[&str],
        path: &str,
    ) {
        let Some(properties) = schema.node.get("properties").and_then(Value::as_object) else {
            return;
        };
        let own: Vec<&str> = properties.keys().map(String::as_str).collect();
        let strays: Vec<&String> = members
            .keys()
            .filter(|key| !properties.contains_key(*key) && !declared.contains(&key.as_str()))
            .collect();
        self.steps += 16 * strays.len() * own.len();
        if self.steps > limits::REPAIR_STEPS {
            self.gave_up = true;
            return;
        }
        let claims: Vec<(String, &str)> = strays
            .into_iter()
            .filter_map(|key| Some((key.clone(), names::closest(key, &own)?)))
            .collect();
        for meant in own {
            let claim = names::only(claims.iter().filter(|(_, claimed)| *claimed == meant));
            if let Some((given, _)) = claim
                && !members.contains_key(meant)
            {
                let rename = |(key, member): (String, Value)| {
                    (if key == *given { meant.to_owned() } else { key }, member)
                };
                *members = std::mem::take(members).into_iter().map(rename).collect();
                self.changes
                    .push(format!("renamed `{}` to `{meant}`", child(path, given)));
            }
        }
    }
}

fn child(path: &str, key: &str) -> String {
    let dot = if path.is_empty() { "" } else { "." };
    format!("{path}{dot}{}", excerpt(key))
}

/// The cost of copying a value, in steps.
fn weight(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / 16,
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(members) => members.values().map(weight).sum(),
        _ => 0,
    }
}
