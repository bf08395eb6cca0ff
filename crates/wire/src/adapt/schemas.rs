//! Tools' schemas in a form that a server's grammar or validator can take. Calls are still judged by the client's own.

use serde_json::{Map, Value, json};

use super::{Adaptation, Refusal, items};
use crate::json::{list, merge, remove, set};

/// llama-server unrolls each bound into as many rules, and knows only a part of the syntax of patterns.
const LIMITS: [&str; 8] = [
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
    "pattern",
    "format",
];
const PLAIN: [&str; 6] = [
    "type",
    "description",
    "properties",
    "required",
    "items",
    "enum",
];
/// Keywords that a schema can do without, besides its limits.
const OPTIONAL: [&str; 14] = [
    "$comment",
    "$id",
    "$schema",
    "additionalProperties",
    "const",
    "default",
    "deprecated",
    "examples",
    "exclusiveMaximum",
    "exclusiveMinimum",
    "multipleOf",
    "patternProperties",
    "propertyNames",
    "uniqueItems",
];
const UNIONS: [&str; 3] = ["anyOf", "oneOf", "allOf"];
/// References can double a schema at each level.
const MAX_INLINED: usize = 256;

pub(super) fn remedies(refusal: &Refusal) -> Vec<Adaptation> {
    if !refusal.error.says(&["schema", "parameters"]) {
        return Vec::new();
    }
    let named = OPTIONAL
        .iter()
        .chain(&LIMITS)
        .filter(|keyword| refusal.names(keyword));
    named
        .map(|keyword| Adaptation::DropKeyword((*keyword).to_owned()))
        .collect()
}

pub(super) fn change_each(body: &mut Value, change: impl Fn(&mut Value)) {
    for tool in items(body, "tools") {
        for pointer in ["/function/parameters", "/parameters", "/input_schema"] {
            if let Some(schema) = tool.pointer_mut(pointer) {
                change(schema);
            }
        }
    }
}

/// The schemas right inside this one. A property may be named like a keyword, so not every object is a schema.
fn children(schema: &mut Value) -> Vec<&mut Value> {
    let mut children = Vec::new();
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), value) {
            (
                "properties" | "patternProperties" | "$defs" | "definitions",
                Value::Object(named),
            ) => {
                children.extend(named.values_mut());
            }
            ("anyOf" | "oneOf" | "allOf" | "prefixItems" | "items", Value::Array(listed)) => {
                children.extend(listed)
            }
            (
                "items" | "additionalProperties" | "propertyNames" | "not",
                one @ Value::Object(_),
            ) => children.push(one),
            _ => {}
        }
    }
    children
}

pub(super) fn drop_keywords(schema: &mut Value, keywords: &[&str]) {
    for keyword in keywords {
        remove(schema, keyword);
    }
    for child in children(schema) {
        drop_keywords(child, keywords);
    }
}

pub(super) fn drop_limits(schema: &mut Value) {
    drop_keywords(schema, &LIMITS);
}

pub(super) fn inline_references(schema: &mut Value) {
    let root = schema.clone();
    remove(schema, "$defs");
    remove(schema, "definitions");
    let mut budget = MAX_INLINED;
    inline(schema, &root, &mut vec!["#".to_owned()], &mut budget);
}

/// `open` holds the references that are being written out. One that leads back to itself becomes any object.
fn inline(schema: &mut Value, root: &Value, open: &mut Vec<String>, budget: &mut usize) {
    let Value::String(reference) = remove(schema, "$ref") else {
        for child in children(schema) {
            inline(child, root, open, budget);
        }
        return;
    };
    let target = reference
        .strip_prefix('#')
        .and_then(|pointer| root.pointer(pointer));
    let target =
        target.filter(|target| target.is_object() && *budget > 0 && !open.contains(&reference));
    let mut written = target.cloned().unwrap_or(json!({"type": "object"}));
    merge(&mut written, schema);
    *schema = written;
    *budget = budget.saturating_sub(1);
    open.push(reference);
    inline(schema, root, open, budget);
    open.pop();
}

pub(super) fn complete(schema: &mut Value) {
    let has_type =
        |name: &str| schema["type"] == name || list(&schema["type"]).contains(&json!(name));
    let is_array = has_type("array");
    let is_object = has_type("object");
    if is_array && schema["items"].is_null() {
        set(schema, "items", Map::new());
    }
    if is_object && schema["properties"].is_null() {
        set(schema, "properties", Map::new());
    }
    for child in children(schema) {
        complete(child);
    }
}

pub(super) fn make_plain(schema: &mut Value) {
    inline_references(schema);
    simplify(schema);
}

/// Leaves one type for each value, with no unions and no keywords beyond the plainest.
fn simplify(schema: &mut Value) {
    if !schema.is_object() {
        *schema = json!({});
    }
    for union in UNIONS {
        let choices = remove(schema, union);
        if let Some(first) = list(&choices)
            .iter()
            .find(|choice| choice.is_object() && choice["type"] != "null")
        {
            let mut chosen = first.clone();
            simplify(&mut chosen);
            merge(&mut chosen, schema);
            *schema = chosen;
        }
    }
    if let Some(first) = list(&schema["type"])
        .iter()
        .find(|kind| *kind != "null")
        .cloned()
    {
        set(schema, "type", first);
    }
    if let Some(only) = schema.get("const").cloned() {
        set(schema, "enum", vec![only]);
    }
    if !list(&schema["enum"]).iter().all(Value::is_string) {
        remove(schema, "enum");
    }
    if schema["type"].is_null() {
        set(
            schema,
            "type",
            if schema["properties"].is_object() {
                "object"
            } else {
                "string"
            },
        );
    }
    if schema["type"] == "array" && !schema["items"].is_object() {
        set(schema, "items", Map::new());
    }
    if let Some(keywords) = schema.as_object_mut() {
        keywords.retain(|keyword, _| PLAIN.contains(&keyword.as_str()));
    }
    for child in children(schema) {
        simplify(child);
    }
}
