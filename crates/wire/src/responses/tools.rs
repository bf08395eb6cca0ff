//! Responses has custom and namespaced tools, and a search for more. A harness, and a chat upstream, see each as one plain function.

use std::collections::HashSet;

use serde_json::{Value, json};
use snaffle_core::{Call, Tool};

use crate::json::{self, list, set, string};

/// The one argument of a custom tool.
const INPUT: &str = "input";
/// The type of the tool that finds others, which also serves as its name.
const SEARCH: &str = "tool_search";

/// A tool that the client runs.
pub(super) struct Declared<'b> {
    pub namespace: Option<&'b str>,
    pub definition: &'b Value,
    /// Where the definition is in the body, as a JSON pointer.
    pub pointer: String,
}

fn flat_name(namespace: Option<&str>, name: &str) -> String {
    namespace.map_or_else(
        || name.to_owned(),
        |namespace| format!("{}__{name}", namespace.trim_end_matches('_')),
    )
}

impl Declared<'_> {
    pub fn name(&self) -> String {
        flat_name(
            self.namespace,
            self.definition["name"]
                .as_str()
                .unwrap_or(string(&self.definition["type"])),
        )
    }

    pub fn is_custom(&self) -> bool {
        self.definition["type"] == "custom"
    }

    pub fn tool(&self) -> Tool {
        let mut tool = json::read_tool(&self.name(), self.definition, "parameters");
        if self.is_custom() {
            let grammar = self.definition["format"]["definition"].as_str();
            let grammar = grammar
                .map(|grammar| format!(" It follows this grammar:\n{grammar}"))
                .unwrap_or_default();
            let input = json!({"type": "string", "description": format!("The tool's whole input, as plain text.{grammar}")});
            tool.parameters =
                json!({"type": "object", "properties": {INPUT: input}, "required": [INPUT]});
        }
        tool
    }
}

/// The tools in `tools`, and in the items that add some later.
pub(super) fn declared(body: &Value) -> Vec<Declared<'_>> {
    let adds_tools = |item: &Value| {
        matches!(
            string(&item["type"]),
            "additional_tools" | "tool_search_output"
        )
    };
    let items = list(&body["input"])
        .iter()
        .enumerate()
        .filter(|(_, item)| adds_tools(item));
    let holders = [(String::new(), body)]
        .into_iter()
        .chain(items.map(|(place, item)| (format!("/input/{place}"), item)));
    let mut found = Vec::new();
    for (pointer, holder) in holders {
        collect(holder, None, &pointer, &mut found);
    }
    // Two searches may find the same tool.
    if found
        .last()
        .is_some_and(|tool| tool.pointer.starts_with("/input"))
    {
        let mut names = HashSet::new();
        found.retain(|tool| names.insert(tool.name()));
    }
    found
}

fn collect<'b>(
    holder: &'b Value,
    namespace: Option<&'b str>,
    pointer: &str,
    found: &mut Vec<Declared<'b>>,
) {
    for (place, definition) in list(&holder["tools"]).iter().enumerate() {
        let pointer = format!("{pointer}/tools/{place}");
        match string(&definition["type"]) {
            "function" | "custom" => found.push(Declared {
                namespace,
                definition,
                pointer,
            }),
            SEARCH if definition["execution"] == "client" => found.push(Declared {
                namespace,
                definition,
                pointer,
            }),
            "namespace" => collect(definition, definition["name"].as_str(), &pointer, found),
            _ => {}
        }
    }
}

pub(super) fn is_call(item: &Value) -> bool {
    item["type"] == "function_call" || item["type"] == "custom_tool_call" || is_client_search(item)
}

pub(crate) fn is_client_search(item: &Value) -> bool {
    item["type"] == "tool_search_call" && item["execution"] == "client"
}

pub(super) fn is_search_result(item: &Value) -> bool {
    item["type"] == "tool_search_output" && item["execution"] == "client"
}

pub(super) fn found_by(result: &Value) -> String {
    let mut found = Vec::new();
    collect(result, None, "", &mut found);
    let names: Vec<String> = found.iter().map(Declared::name).collect();
    if names.is_empty() {
        "No tools were found.".to_owned()
    } else {
        format!("You can now call: {}", names.join(", "))
    }
}

pub(super) fn read_call(item: &Value) -> Call {
    let id = string(&item["call_id"]);
    let name = flat_name(item["namespace"].as_str(), string(&item["name"]));
    if is_client_search(item) {
        json::read_call(id, SEARCH, &item["arguments"])
    } else if item["type"] == "custom_tool_call" {
        Call::new(id, name, json!({INPUT: item["input"]}))
    } else {
        json::read_call(id, &name, &item["arguments"])
    }
}

/// A call's item. `arguments` is how to write a function's.
pub(super) fn write_call(
    body: &Value,
    call: &Call,
    original: Option<&Value>,
    arguments: fn(&Call) -> String,
) -> Value {
    let tools = declared(body);
    let tool = tools.iter().find(|tool| tool.name() == call.name);
    if tool.is_some_and(|tool| tool.definition["type"] == SEARCH) {
        let mut item = original
            .filter(|item| is_client_search(item))
            .cloned()
            .unwrap_or(json!({}));
        let arguments = json::object_arguments(call);
        json::merge(
            &mut item,
            &json!({"type": "tool_search_call", "call_id": call.id, "execution": "client", "arguments": arguments}),
        );
        return item;
    }
    let is_custom = tool.is_some_and(Declared::is_custom);
    let kind = if is_custom {
        "custom_tool_call"
    } else {
        "function_call"
    };
    let mut item = original
        .filter(|item| item["type"] == kind)
        .cloned()
        .unwrap_or(json!({"type": kind}));
    set(&mut item, "call_id", call.id.as_str());
    set(
        &mut item,
        "name",
        tool.map_or(call.name.as_str(), |tool| string(&tool.definition["name"])),
    );
    match tool.and_then(|tool| tool.namespace) {
        Some(namespace) => set(&mut item, "namespace", namespace),
        None => drop(json::remove(&mut item, "namespace")),
    }
    match call.argument(INPUT).filter(|input| input.is_string()) {
        Some(input) if is_custom => set(&mut item, "input", input.clone()),
        _ => set(
            &mut item,
            if is_custom { "input" } else { "arguments" },
            arguments(call),
        ),
    }
    item
}
