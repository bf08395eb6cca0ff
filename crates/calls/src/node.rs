//! JSON whose numbers keep their spelling, so that no digit is lost on the way to a tool.

use std::collections::HashMap;
use std::fmt::{self, Display};

use serde_json::Value;

use crate::fault::{Fault, excerpt};

pub type Members = Vec<(String, Node)>;

#[derive(Debug, Clone, PartialEq)]
pub enum Node {
    Null,
    Bool(bool),
    Number(String),
    String(String),
    Array(Vec<Node>),
    Object(Members),
}

/// What converting to `Value` did to the numbers.
#[derive(Debug, Default, Clone, Copy)]
pub struct Loss {
    /// An integer past 64 bits became a float.
    pub digits: bool,
    /// A fraction is now written differently, as `1.10` is.
    pub spelling: bool,
}

impl Node {
    /// Merges repeated keys that agree, and refuses those that do not.
    pub fn object(members: Members) -> Result<Node, Fault> {
        let mut places: HashMap<String, usize> = HashMap::new();
        let mut unique = Members::new();
        for (key, value) in members {
            match places.get(&key) {
                Some(&place) if unique[place].1 == value => {}
                Some(_) => {
                    let key = excerpt(&key);
                    return Err(Fault::malformed(format!(
                        "`{key}` is given twice, with different values"
                    )));
                }
                None => {
                    places.insert(key.clone(), unique.len());
                    unique.push((key, value));
                }
            }
        }
        Ok(Node::Object(unique))
    }

    pub fn empty() -> Node {
        Node::Object(Members::new())
    }

    /// With `_` for each `\_` of its keys and strings.
    pub fn without_markdown_escapes(&self) -> Node {
        let plain = |text: &String| text.replace("\\_", "_");
        match self {
            Node::String(text) => Node::String(plain(text)),
            Node::Array(items) => {
                Node::Array(items.iter().map(Node::without_markdown_escapes).collect())
            }
            Node::Object(members) => Node::Object(
                members
                    .iter()
                    .map(|(key, value)| (plain(key), value.without_markdown_escapes()))
                    .collect(),
            ),
            other => other.clone(),
        }
    }

    pub fn into_value(self, loss: &mut Loss) -> Value {
        match self {
            Node::Null => Value::Null,
            Node::Bool(flag) => Value::Bool(flag),
            Node::String(text) => Value::String(text),
            Node::Number(text) => {
                let value: Value = text.parse().unwrap_or_default();
                if value.is_f64() {
                    loss.digits |= !text.contains(['.', 'e', 'E']) && text != "-0";
                    loss.spelling |= serde_json::to_string(&value).is_ok_and(|now| now != text);
                }
                value
            }
            Node::Array(items) => items
                .into_iter()
                .map(|item| item.into_value(loss))
                .collect(),
            Node::Object(members) => members
                .into_iter()
                .map(|(key, value)| (key, value.into_value(loss)))
                .collect(),
        }
    }
}

impl Display for Node {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |index| if index == 0 { "" } else { "," };
        match self {
            Node::Null => out.write_str("null"),
            Node::Bool(flag) => write!(out, "{flag}"),
            Node::Number(text) => out.write_str(text),
            Node::String(text) => write!(out, "{}", Value::from(text.as_str())),
            Node::Array(items) => {
                out.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    write!(out, "{}{item}", comma(index))?;
                }
                out.write_str("]")
            }
            Node::Object(members) => {
                out.write_str("{")?;
                for (index, (key, value)) in members.iter().enumerate() {
                    write!(out, "{}{}:{value}", comma(index), Value::from(key.as_str()))?;
                }
                out.write_str("}")
            }
        }
    }
}
