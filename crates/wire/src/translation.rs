//! Settings in translation: a tool's `strict` and the reasoning effort are carried over, and those that have no
//! counterpart are named.

use serde_json::{Value, json};

use crate::json::{list, string};
use crate::{Protocol, Request};

/// Settings that change a reply: their protocol, their path, and the protocols that they are not carried into.
const UNCARRIED: [(Protocol, &str, &[Protocol]); 6] = [
    (Protocol::Chat, "stop", &[Protocol::Responses]),
    (Protocol::Chat, "seed", &Protocol::ALL),
    (Protocol::Chat, "frequency_penalty", &Protocol::ALL),
    (Protocol::Chat, "presence_penalty", &Protocol::ALL),
    (Protocol::Messages, "top_k", &Protocol::ALL),
    (Protocol::Messages, "stop_sequences", &[Protocol::Responses]),
];

impl Request {
    /// The settings of this request that its translation to another protocol leaves out.
    pub fn settings_lost_in(&self, target: Protocol) -> Vec<&'static str> {
        let mut lost = Vec::new();
        for (protocol, path, targets) in UNCARRIED {
            let value = path
                .split('.')
                .fold(&self.body, |holder, name| &holder[name]);
            if protocol == self.protocol() && targets.contains(&target) && !value.is_null() {
                lost.push(path);
            }
        }
        lost
    }
}

/// Marks each tool of `translated` as strict that is so in `source`. All three protocols have that flag.
pub(crate) fn carry_strictness(source: &Value, translated: &mut Value) {
    let definitions = list(&source["tools"])
        .iter()
        .map(|tool| tool.get("function").unwrap_or(tool));
    let strict: Vec<&str> = definitions
        .filter(|tool| tool["strict"] == true)
        .map(|tool| string(&tool["name"]))
        .collect();
    for tool in translated
        .get_mut("tools")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        let definition = if tool["function"].is_object() {
            &mut tool["function"]
        } else {
            tool
        };
        if strict.contains(&string(&definition["name"])) {
            definition["strict"] = true.into();
        }
    }
}

/// The effort that a request of any protocol asks for. A budget for thinking counts as the effort of about that size.
fn effort(body: &Value) -> Option<&str> {
    let named = [
        &body["reasoning_effort"],
        &body["reasoning"]["effort"],
        &body["output_config"]["effort"],
    ];
    if body["thinking"]["type"] == "disabled" {
        return Some("none");
    }
    let of_budget = body["thinking"]["budget_tokens"]
        .as_u64()
        .map(|budget| match budget {
            ..4096 => "low",
            4096..16_384 => "medium",
            _ => "high",
        });
    named.into_iter().find_map(Value::as_str).or(of_budget)
}

/// A server that refuses the effort is then sent none.
pub(crate) fn carry_effort(source: &Value, target: Protocol, translated: &mut Value) {
    match (target, effort(source)) {
        (_, None) => {}
        (Protocol::Chat, Some(effort)) => translated["reasoning_effort"] = json!(effort),
        (Protocol::Responses, Some(effort)) => translated["reasoning"] = json!({"effort": effort}),
        (Protocol::Messages, Some("none")) => translated["thinking"] = json!({"type": "disabled"}),
        (Protocol::Messages, Some("minimal")) => {
            translated["output_config"]["effort"] = json!("low")
        }
        (Protocol::Messages, Some(effort)) => translated["output_config"]["effort"] = json!(effort),
    }
}
