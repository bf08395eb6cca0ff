//! The mechanism reference, made from the definitions that the loader uses.

use serde_json::{Value, json};

use super::drift::Fitted;
use super::switch::Switch;
use crate::TextActions;
use crate::mechanisms::hook::HookSettings;

use super::manifest::Manifest;
use super::rule::{Controls, Rule};
use crate::language::VARIABLES;
use crate::mechanisms::{CATALOGUE, Entry};
use crate::results::ResultPatterns;
use crate::skills::Retrieval;

/// The Markdown page that describes every key of `harness.toml`.
pub fn mechanism_reference() -> String {
    let mut page = String::from(
        "# Mechanism reference\n\n<!-- Generated from the source: UPDATE_DOCS=1 cargo test --workspace --test core -->\n\n\
         Every key of `harness.toml`. [Harness folders](../concepts/harness.md) explains how they work together.\n",
    );
    let tables = tables().map(|(name, schema)| (format!("`[{name}]`"), schema));
    let lists = [
        ("`[[switch]]`".to_owned(), schemars::schema_for!(Switch)),
        (
            "Controls of every `[[rule]]`".to_owned(),
            schemars::schema_for!(Controls),
        ),
    ];
    for (title, schema) in [("Top level".to_owned(), schemars::schema_for!(Manifest))]
        .into_iter()
        .chain(tables)
        .chain(lists)
    {
        page += &format!("\n## {title}\n{}", key_list(schema.as_value()));
    }
    page += "\n## Variables\n\n";
    page.extend(VARIABLES.map(|(name, meaning)| format!("- `{name}`: {meaning}\n")));
    let mut section = String::new();
    for entry in CATALOGUE {
        let layer = layer_of(entry);
        if layer != section {
            page += &format!("\n## Mechanisms: {layer}\n");
            section = layer;
        }
        let schema = (entry.schema)();
        let summary = description(schema.as_value());
        let keys = key_list(schema.as_value());
        page += &format!("\n### `{}`\n\n{summary}\n{keys}", entry.name);
        if !entry.example.is_empty() {
            page += &format!("\n```toml\n[[rule]]\n{}\n```\n", example(entry));
        }
    }
    page
}

fn tables() -> [(&'static str, schemars::Schema); 5] {
    [
        ("skills", schemars::schema_for!(Retrieval)),
        ("results", schemars::schema_for!(ResultPatterns)),
        ("text", schemars::schema_for!(TextActions)),
        ("hooks", schemars::schema_for!(HookSettings)),
        ("fitted", schemars::schema_for!(Fitted)),
    ]
}

/// The JSON Schema of `harness.toml`, for editors and proposers.
pub fn manifest_schema() -> Value {
    let nested = |mut schema: schemars::Schema| {
        schema.remove("$schema");
        schema.to_value()
    };
    let controls = schemars::schema_for!(Controls).to_value();
    let rule = |entry: &Entry| {
        let mut rule = nested((entry.schema)());
        rule["properties"]["use"] = json!({"const": entry.name});
        for name in controls["properties"]
            .as_object()
            .into_iter()
            .flat_map(|keys| keys.keys())
        {
            rule["properties"][name] =
                json!({"$ref": format!("#/$defs/controls/properties/{name}")});
        }
        rule["required"] = rule["required"]
            .as_array()
            .into_iter()
            .flatten()
            .cloned()
            .chain([json!("use")])
            .collect();
        rule
    };
    let mut schema = schemars::schema_for!(Manifest).to_value();
    schema["properties"]["rule"] =
        json!({"type": "array", "items": {"oneOf": CATALOGUE.iter().map(rule).collect::<Value>()}});
    schema["properties"]["switch"] =
        json!({"type": "array", "items": nested(schemars::schema_for!(Switch))});
    for (name, table) in tables() {
        schema["properties"][name] = nested(table);
    }
    schema["$defs"] = controls["$defs"].clone();
    schema["$defs"]["controls"] = json!({"properties": controls["properties"]});
    schema
}

/// Each mechanism of a layer, or of all, in a sentence and an example. Short enough for a small model's prompt.
pub fn mechanism_examples(layer: Option<crate::Layer>) -> String {
    let fits = |entry: &&Entry| layer.is_none_or(|layer| layer_of(entry) == layer.to_string());
    let brief = |entry: &Entry| {
        let summary = description((entry.schema)().as_value());
        format!(
            "{}.\n```toml\n[[rule]]\n{}\n```\n",
            summary
                .split(". ")
                .next()
                .unwrap_or_default()
                .trim_end_matches('.'),
            example(entry)
        )
    };
    CATALOGUE.iter().filter(fits).map(brief).collect()
}

fn example(entry: &Entry) -> String {
    format!("use = \"{}\"\n{}", entry.name, entry.example)
        .trim_end()
        .to_owned()
}

fn layer_of(entry: &Entry) -> String {
    let table = example(entry).parse().expect("an example is TOML");
    let rule = Rule::parse(table)
        .unwrap_or_else(|causes| panic!("the example of {} is wrong: {causes:?}", entry.name));
    rule.behaviour
        .layer()
        .map_or_else(|| "memory".to_owned(), |layer| layer.to_string())
}

fn description(schema: &Value) -> String {
    schema["description"]
        .as_str()
        .unwrap_or_default()
        .replace('\n', " ")
}

fn key_list(schema: &Value) -> String {
    let Some(keys) = schema["properties"]
        .as_object()
        .filter(|keys| !keys.is_empty())
    else {
        return String::new();
    };
    let mut list = String::from("\n");
    for (name, key) in keys {
        let required = schema["required"]
            .as_array()
            .is_some_and(|required| required.iter().any(|other| other == name));
        let default = match &key["default"] {
            _ if required => ", required".to_owned(),
            Value::Null => String::new(),
            value => format!(", default `{value}`"),
        };
        list += &format!(
            "- `{name}` ({}{default}): {}\n",
            type_name(key),
            description(key)
        );
    }
    list
}

fn type_name(key: &Value) -> String {
    if let Some(choices) = key["enum"].as_array() {
        return choices
            .iter()
            .filter_map(Value::as_str)
            .map(|choice| format!("`{choice}`"))
            .collect::<Vec<_>>()
            .join(", ");
    }
    match (
        key["type"].as_str().or(key["type"][0].as_str()),
        key["format"].as_str(),
    ) {
        (Some("string"), Some(language)) => language.to_owned(),
        (Some("array"), _) => "list".to_owned(),
        (Some("object") | None, _) => "table".to_owned(),
        (Some(other), _) => other.to_owned(),
    }
}
