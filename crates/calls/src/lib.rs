//! Reads, checks and repairs the tool calls of language models.
use serde_json::Value;
#[derive(Debug)]
pub struct Toolset {
    names: Vec<String>,
}
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RawCall {
    pub name: String,
    pub arguments: String,
}
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Rescue {
    Text,
    Calls {
        calls: Vec<RawCall>,
        text: String,
        format: &'static str,
    },
    Refused {
        reason: String,
    },
}
#[derive(Debug, Clone, PartialEq)]
pub enum Repair {
    Valid,
    Repaired {
        name: String,
        arguments: Value,
        changes: Vec<String>,
    },
    Refused {
        reason: String,
    },
}
impl Toolset {
    pub fn new(tools: impl IntoIterator<Item = (String, Value)>) -> Toolset {
        Toolset {
            names: tools.into_iter().map(|t| t.0).collect(),
        }
    }
    pub fn rescue(&self, _content: &str, _reasoning: Option<&str>, _cut_off: bool) -> Rescue {
        Rescue::Text
    }
    pub fn repair(&self, name: &str, arguments: &str, _cut_off: bool) -> Repair {
        if !self.names.iter().any(|n| n == name) {
            return Repair::Refused {
                reason: format!("There is no tool `{name}`."),
            };
        }
        match serde_json::from_str::<Value>(arguments) {
            Ok(_) => Repair::Valid,
            Err(e) => Repair::Refused {
                reason: e.to_string(),
            },
        }
    }
    pub fn safe_prefix(&self, text_so_far: &str) -> usize {
        text_so_far.len()
    }
}
