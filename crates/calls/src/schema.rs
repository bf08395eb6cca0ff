//! Compiles a JSON Schema within limits, and answers questions about its shape.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use jsonschema::Validator;
use serde_json::Value;

use crate::{limits, names};

const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// How many compiled schemas are kept, and the longest that is.
const KEPT: usize = 256;
const KEPT_BYTES: usize = 8 << 10;

/// Every episode of an agent offers the same tools, so they share what is compiled.
pub fn compile(root: &Value) -> Option<Arc<Validator>> {
    static COMPILED: Mutex<BTreeMap<String, Arc<Validator>>> = Mutex::new(BTreeMap::new());
    let compiled = || COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
    if !is_bounded(root) {
        return None;
    }
    let text = root.to_string();
    if let Some(known) = compiled().get(&text) {
        return Some(known.clone());
    }
    let validator = Arc::new(
        jsonschema::options()
            .offline()
            .should_validate_formats(false)
            .build(root)
            .ok()?,
    );
    if text.len() <= KEPT_BYTES {
        let mut compiled = compiled();
        if compiled.len() == KEPT {
            compiled.clear();
        }
        compiled.insert(text, validator.clone());
    }
    Some(validator)
}

/// Whether the schema is small, and no `$ref` in it loops or multiplies without consuming input.
fn is_bounded(root: &Value) -> bool {
    let mut pending = vec![(root, 0)];
    let mut nodes = 0;
    let mut steps = 10 * limits::SCHEMA_NODES;
    while let Some((value, depth)) = pending.pop() {
        nodes += 1;
        if nodes > limits::SCHEMA_NODES || depth > limits::SCHEMA_DEPTH {
            return false;
        }
        match value {
            Value::Array(items) => pending.extend(items.iter().map(|item| (item, depth + 1))),
            Value::Object(members) => {
                if !(Schema { root, node: value }).expand(0, &mut steps, &mut |_| {}) {
                    return false;
                }
                pending.extend(members.values().map(|member| (member, depth + 1)));
            }
            _ => {}
        }
    }
    true
}

/// A subschema, with the document that its references point into.
#[derive(Clone, Copy)]
pub struct Schema<'a> {
    root: &'a Value,
    pub node: &'a Value,
}

impl<'a> Schema<'a> {
    pub fn root(root: &'a Value) -> Self {
        Schema { root, node: root }
    }

    pub fn at(self, node: &'a Value) -> Self {
        Schema { node, ..self }
    }

    pub fn get(self, keyword: &str) -> Option<Self> {
        Some(self.at(self.node.get(keyword)?))
    }

    pub fn list(self, keyword: &str) -> &'a [Value] {
        self.node
            .get(keyword)
            .and_then(Value::as_array)
            .map_or(&[], Vec::as_slice)
    }

    pub fn referenced(self) -> Option<Self> {
        let pointer = self.node.get("$ref")?.as_str()?.strip_prefix('#')?;
        Some(self.at(self.root.pointer(pointer)?))
    }

    /// The types that this subschema itself names.
    pub fn own_types(self) -> Vec<&'a str> {
        self.node
            .get("type")
            .into_iter()
            .chain(self.list("type"))
            .filter_map(Value::as_str)
            .collect()
    }

    /// The values of its `enum` or `const`.
    pub fn options(self) -> &'a [Value] {
        self.node
            .get("const")
            .map_or(self.list("enum"), std::slice::from_ref)
    }

    pub fn requires(self, key: &str) -> bool {
        self.list("required").iter().any(|required| required == key)
    }

    /// Visits every subschema that applies to the same value. False if the limits ended the walk.
    fn expand(self, depth: usize, steps: &mut usize, visit: &mut impl FnMut(Self)) -> bool {
        if depth > limits::SCHEMA_DEPTH || *steps == 0 {
            return false;
        }
        *steps -= 1;
        visit(self);
        let branches = COMBINATORS
            .iter()
            .flat_map(|keyword| self.list(keyword))
            .map(|branch| self.at(branch));
        self.referenced()
            .into_iter()
            .chain(branches)
            .all(|part| part.expand(depth + 1, steps, visit))
    }

    fn parts(self) -> Vec<Self> {
        let mut parts = Vec::new();
        self.expand(0, &mut 1024, &mut |part| parts.push(part));
        parts
    }

    /// Every type that some branch admits. Empty if the schema does not say.
    pub fn types(self) -> Vec<&'a str> {
        let of = |part: Self| {
            part.own_types().into_iter().chain(
                part.options()
                    .iter()
                    .map(|option| -> &'a str { type_of(option) }),
            )
        };
        self.parts().into_iter().flat_map(of).collect()
    }

    /// The properties that any branch declares.
    pub fn properties(self) -> Vec<(&'a str, Self)> {
        let declared = self
            .parts()
            .into_iter()
            .filter_map(|part| part.node.get("properties")?.as_object());
        declared
            .flatten()
            .map(|(key, node)| (key.as_str(), self.at(node)))
            .collect()
    }

    pub fn property(self, key: &str) -> Option<Self> {
        self.properties()
            .into_iter()
            .find(|(name, _)| *name == key)
            .map(|(_, schema)| schema)
    }

    /// The schema of a list's items, in whichever branch has one.
    pub fn items(self) -> Option<Self> {
        self.parts().into_iter().find_map(|part| part.get("items"))
    }

    pub fn property_names(self) -> Vec<&'a str> {
        let mut seen = std::collections::HashSet::new();
        self.properties()
            .into_iter()
            .map(|(key, _)| key)
            .filter(|key| seen.insert(*key))
            .collect()
    }

    /// The types of the property that `key` names or nearly names.
    pub fn property_types(self, key: &str) -> Vec<&'a str> {
        let declared = self.property_names();
        let meant = if declared.contains(&key) {
            Some(key)
        } else {
            names::closest(key, &declared)
        };
        if meant.is_none() {
            return self
                .get("additionalProperties")
                .map(Self::types)
                .unwrap_or_default();
        }
        let matching = self
            .properties()
            .into_iter()
            .filter(|(name, _)| Some(*name) == meant);
        matching.flat_map(|(_, schema)| schema.types()).collect()
    }

    /// The parameter that a lone unnamed value must be for: the only one, or the first if it alone
    /// is required.
    pub fn sole_parameter(self) -> Option<&'a str> {
        let declared = self.property_names();
        let first = *declared.first()?;
        (declared.len() == 1 || self.list("required") == [first]).then_some(first)
    }
}

pub fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.as_f64().is_some_and(|number| number.fract() == 0.0) => {
            "integer"
        }
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

pub fn has_type(value: &Value, types: &[&str]) -> bool {
    types.contains(&type_of(value)) || value.is_number() && types.contains(&"number")
}
