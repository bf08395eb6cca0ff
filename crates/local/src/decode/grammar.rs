//! Compiles tools' JSON Schemas into an automaton that accepts exactly one call.
//!
//! It is built from the end: each method takes the node that follows, and returns the node that
//! starts. `None` means that nothing can satisfy a schema.

use super::matcher::{Matcher, Node, NodeId};
use crate::Error;
use crate::prompt::{CallFormat, json};
use crate::request::Tool;
use serde_json::Value;
use std::ops::RangeInclusive;

const MAX_NODES: usize = 1_000_000;
/// How deep a value with no schema may nest. A bound keeps the automaton finite.
const FREE_DEPTH: usize = 4;
/// A larger `maxItems` is not enforced, since each item needs its own nodes.
const MAX_COUNTED_ITEMS: u64 = 32;
/// Few enough to fit a 64-bit integer, and to stop a model that repeats digits.
const MAX_DIGITS: usize = 18;

/// Matches what follows the format's opener.
pub fn one_call(tools: &[Tool], format: CallFormat) -> Result<Matcher, Error> {
    let mut builder = Builder {
        nodes: vec![Node::Done],
    };
    let (open, close) = format.brackets();
    let end = builder.text(&format!("}}{close}{}", format.closer), 0);
    let calls = tools.iter().filter_map(|tool| {
        let parameters = &tool.definition["parameters"];
        let arguments = builder.object(
            parameters,
            parameters["additionalProperties"] == true,
            FREE_DEPTH,
            end,
        )?;
        Some(builder.text(
            &format!(
                r#"{open}{{"name": {}, "arguments": "#,
                json::spaced(&tool.name)
            ),
            arguments,
        ))
    });
    let calls = calls.collect();
    if builder.is_full() {
        return Err(Error::BadRequest(
            "the tools' schemas are too large to constrain a call".into(),
        ));
    }
    let start = builder.any_of(calls).ok_or_else(|| {
        Error::BadRequest("a call is required, but there is no tool that can be called".into())
    })?;
    Ok(Matcher::new(builder.nodes, start))
}

struct Builder {
    nodes: Vec<Node>,
}

impl Builder {
    fn value(&mut self, schema: &Value, depth: usize, next: NodeId) -> Option<NodeId> {
        if self.is_full() || *schema == false {
            return None;
        }
        let options = if let Some(constant) = schema.get("const") {
            vec![self.text(&json::spaced(constant), next)]
        } else if let Some(values) = schema["enum"].as_array() {
            values
                .iter()
                .map(|value| self.text(&json::spaced(value), next))
                .collect()
        } else if schema["type"].is_null()
            && let Some(schemas) = schema["anyOf"].as_array().or(schema["oneOf"].as_array())
        {
            schemas
                .iter()
                .filter_map(|schema| self.value(schema, depth, next))
                .collect()
        } else {
            types(schema, depth)
                .into_iter()
                .filter_map(|name| self.typed(name, schema, depth, next))
                .collect()
        };
        self.any_of(options)
    }

    fn typed(&mut self, name: &str, schema: &Value, depth: usize, next: NodeId) -> Option<NodeId> {
        match name {
            "string" => Some(self.string(next)),
            "integer" => Some(self.integer(next)),
            "number" => Some(self.number(next)),
            "boolean" => Some(self.words(&["true", "false"], next)),
            "null" => Some(self.text("null", next)),
            "array" => self.array(schema, depth, next),
            "object" => self.object(schema, schema["additionalProperties"] != false, depth, next),
            _ => self.value(&Value::Null, depth, next),
        }
    }

    /// Keys come in the schema's order. Any keys may come only if it lists none and `may_be_free`.
    fn object(
        &mut self,
        schema: &Value,
        may_be_free: bool,
        depth: usize,
        next: NodeId,
    ) -> Option<NodeId> {
        let required: Vec<_> = schema["required"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect();
        let listed = schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, schema)| (key.as_str(), schema));
        let unlisted = required
            .iter()
            .filter(|key| schema["properties"].get(key).is_none())
            .map(|key| (*key, &Value::Null));
        let properties: Vec<_> = listed.chain(unlisted).collect();
        let close = self.text("}", next);
        if properties.is_empty() && may_be_free {
            let members = self.repeated(close, |builder, next| {
                let values = &schema["additionalProperties"];
                let value = builder.value(values, inner_depth(values, depth), next)?;
                let colon = builder.text(": ", value);
                Some(builder.string(colon))
            });
            let body = self.either(members.into_iter().chain([close]).collect());
            return Some(self.text("{", body));
        }
        // Where the remaining properties start when none has been written yet, and when one has.
        let mut first = close;
        let mut later = close;
        for (key, schema) in properties.into_iter().rev() {
            let is_required = required.contains(&key);
            let Some(value) = self.value(schema, depth, later) else {
                if is_required {
                    return None;
                }
                continue;
            };
            let member = self.text(&format!("{}: ", json::spaced(&key)), value);
            let after_comma = self.text(", ", member);
            (first, later) = match is_required {
                true => (member, after_comma),
                false => (
                    self.either(vec![member, first]),
                    self.either(vec![after_comma, later]),
                ),
            };
        }
        Some(self.text("{", first))
    }

    fn array(&mut self, schema: &Value, depth: usize, next: NodeId) -> Option<NodeId> {
        let items = &schema["items"];
        let item =
            |builder: &mut Builder, next| builder.value(items, inner_depth(items, depth), next);
        let least = schema["minItems"].as_u64().unwrap_or(0);
        let most = schema["maxItems"]
            .as_u64()
            .filter(|&most| most <= MAX_COUNTED_ITEMS.max(least));
        let close = self.text("]", next);
        // Start from the last item that needs counting, and put the others before it.
        let mut start = match most {
            Some(most) if most < least.max(1) => None,
            Some(_) => item(self, close),
            None => self.repeated(close, item),
        };
        for written in (1..most.unwrap_or(least)).rev() {
            let Some(following) = start else { break };
            let more = self.text(", ", following);
            let after = if written >= least {
                self.either(vec![more, close])
            } else {
                more
            };
            start = item(self, after);
        }
        let body = self.any_of(
            start
                .into_iter()
                .chain((least == 0).then_some(close))
                .collect(),
        )?;
        Some(self.text("[", body))
    }

    /// One or more of `item`, with commas between.
    fn repeated(
        &mut self,
        next: NodeId,
        item: impl FnOnce(&mut Builder, NodeId) -> Option<NodeId>,
    ) -> Option<NodeId> {
        let after = self.either(Vec::new());
        let start = item(self, after)?;
        let again = self.text(", ", start);
        self.nodes[after] = Node::Either(vec![again, next]);
        Some(start)
    }

    fn string(&mut self, next: NodeId) -> NodeId {
        let inside = self.either(Vec::new());
        let mut options = vec![self.text("\"", next)];
        options
            .extend([b' '..=b'!', b'#'..=b'[', b']'..=0x7f].map(|plain| self.byte(plain, inside)));
        options.extend([self.escape(inside), self.multibyte_character(inside)]);
        self.nodes[inside] = Node::Either(options);
        self.text("\"", inside)
    }

    fn escape(&mut self, next: NodeId) -> NodeId {
        let hex = [b'0'..=b'9', b'a'..=b'f', b'A'..=b'F'];
        let fourth = self.class(&hex, next);
        let third = self.class(&hex, fourth);
        let second = self.class(&hex, third);
        // Surrogates, from D800 on, are left out: half a pair is not valid JSON.
        let below_surrogates = self.byte(b'0'..=b'7', third);
        let not_d = self.class(
            &[
                b'0'..=b'9',
                b'a'..=b'c',
                b'e'..=b'f',
                b'A'..=b'C',
                b'E'..=b'F',
            ],
            second,
        );
        let d = self.words(&["d", "D"], below_surrogates);
        let first = self.either(vec![not_d, d]);
        let options = vec![
            self.text("u", first),
            self.words(&["\"", "\\", "/", "b", "f", "n", "r", "t"], next),
        ];
        let kind = self.either(options);
        self.text("\\", kind)
    }

    /// Well-formed UTF-8 of two to four bytes.
    fn multibyte_character(&mut self, next: NodeId) -> NodeId {
        let one_more = self.byte(0x80..=0xbf, next);
        let two_more = self.byte(0x80..=0xbf, one_more);
        let forms = [
            (0xc2..=0xdf, 0x80..=0xbf, next),
            (0xe0..=0xe0, 0xa0..=0xbf, one_more),
            (0xe1..=0xec, 0x80..=0xbf, one_more),
            (0xed..=0xed, 0x80..=0x9f, one_more),
            (0xee..=0xef, 0x80..=0xbf, one_more),
            (0xf0..=0xf0, 0x90..=0xbf, two_more),
            (0xf1..=0xf3, 0x80..=0xbf, two_more),
            (0xf4..=0xf4, 0x80..=0x8f, two_more),
        ];
        let options = forms.map(|(lead, second, rest)| {
            let second = self.byte(second, rest);
            self.byte(lead, second)
        });
        self.either(options.into())
    }

    fn number(&mut self, next: NodeId) -> NodeId {
        let power = self.digits(2, next);
        let exponent = self.words(&["e", "e-", "e+"], power);
        let after_fraction = self.either(vec![exponent, next]);
        let decimals = self.digits(MAX_DIGITS, after_fraction);
        let fraction = self.text(".", decimals);
        let after_whole = self.either(vec![fraction, after_fraction]);
        let options = vec![self.integer(after_whole), self.text("-0", fraction)];
        self.either(options)
    }

    fn integer(&mut self, next: NodeId) -> NodeId {
        let more = self.digits(MAX_DIGITS - 1, next);
        let rest = self.either(vec![more, next]);
        let positive = self.byte(b'1'..=b'9', rest);
        let options = vec![self.text("0", next), self.words(&["", "-"], positive)];
        self.either(options)
    }

    /// From one digit to `most`.
    fn digits(&mut self, most: usize, next: NodeId) -> NodeId {
        let last = self.byte(b'0'..=b'9', next);
        (1..most).fold(last, |more, _| {
            let rest = self.either(vec![more, next]);
            self.byte(b'0'..=b'9', rest)
        })
    }

    fn words(&mut self, words: &[&str], next: NodeId) -> NodeId {
        let options = words.iter().map(|word| self.text(word, next)).collect();
        self.either(options)
    }

    fn class(&mut self, ranges: &[RangeInclusive<u8>], next: NodeId) -> NodeId {
        let options = ranges
            .iter()
            .map(|range| self.byte(range.clone(), next))
            .collect();
        self.either(options)
    }

    fn text(&mut self, text: &str, next: NodeId) -> NodeId {
        text.bytes()
            .rev()
            .fold(next, |next, byte| self.byte(byte..=byte, next))
    }

    fn any_of(&mut self, options: Vec<NodeId>) -> Option<NodeId> {
        (!options.is_empty()).then(|| self.either(options))
    }

    fn either(&mut self, options: Vec<NodeId>) -> NodeId {
        self.nodes.push(Node::Either(options));
        self.nodes.len() - 1
    }

    fn byte(&mut self, range: RangeInclusive<u8>, next: NodeId) -> NodeId {
        self.nodes.push(Node::Byte(range, next));
        self.nodes.len() - 1
    }

    fn is_full(&self) -> bool {
        self.nodes.len() > MAX_NODES
    }
}

fn types(schema: &Value, depth: usize) -> Vec<&str> {
    match &schema["type"] {
        Value::String(name) => vec![name],
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        _ if schema["properties"].is_object() => vec!["object"],
        _ if depth == 0 => vec!["string", "number", "boolean", "null"],
        _ => vec!["string", "number", "boolean", "null", "array", "object"],
    }
}

/// Only nesting that no schema describes counts towards the bound.
fn inner_depth(schema: &Value, depth: usize) -> usize {
    if schema.is_object() {
        depth
    } else {
        depth.saturating_sub(1)
    }
}
