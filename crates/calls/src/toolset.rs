//! The tools offered in one request.

use std::sync::{Arc, OnceLock};

use jsonschema::Validator;
use serde_json::Value;

use crate::names;
use crate::schema::{self, Schema};

/// The tools that a model may call. Cheap to build: a schema is compiled on its tool's first call.
#[derive(Debug)]
pub struct Toolset {
    tools: Vec<Tool>,
}

#[derive(Debug)]
pub(crate) struct Tool {
    pub name: String,
    folded_name: String,
    parameters: Value,
    validator: OnceLock<Option<Arc<Validator>>>,
}

impl Toolset {
    /// Takes each tool's name and the JSON Schema of its parameters.
    pub fn new(tools: impl IntoIterator<Item = (String, Value)>) -> Toolset {
        let tool = |(name, parameters): (String, Value)| Tool {
            folded_name: names::fold(&name),
            name,
            parameters,
            validator: OnceLock::new(),
        };
        Toolset {
            tools: tools.into_iter().map(tool).collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.tools.is_empty()
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.tools.iter().map(|tool| tool.name.as_str()).collect()
    }

    pub(crate) fn exact(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// The tool that a call of this name can only have meant.
    pub(crate) fn resolve(&self, name: &str) -> Option<&Tool> {
        self.exact(name)
            .or_else(|| self.exact(names::closest_tool(name, &self.names())?))
    }

    /// Stricter than `resolve`, for text that nothing else marks as a call.
    pub(crate) fn offers(&self, name: &str) -> bool {
        let folded = names::fold(names::undecorated(name));
        self.tools
            .iter()
            .any(|tool| tool.name == name || tool.folded_name == folded)
    }
}

impl Tool {
    pub fn schema(&self) -> Schema<'_> {
        Schema::root(&self.parameters)
    }

    /// `None` if the schema is unusable, in which case calls pass unchecked.
    pub fn validator(&self) -> Option<&Validator> {
        self.validator
            .get_or_init(|| schema::compile(&self.parameters))
            .as_deref()
    }
}
