//! A unit, and all that is known of it from its own file.

use serde::{Deserialize, Serialize};

use crate::stages::evidence::Evidence;
use crate::words::{Term, Terms, exact};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    Function,
    Type,
    Constant,
    /// A section of YAML or TOML.
    Setting,
    Prompt,
    /// What is left of a file outside its other units.
    Module,
}

/// From 1, and with both ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Lines {
    pub first: u32,
    pub last: u32,
}

impl Lines {
    pub fn count(self) -> u32 {
        self.last - self.first + 1
    }

    pub fn holds(self, line: u32) -> bool {
        (self.first..=self.last).contains(&line)
    }
}

/// How to reach something, as far as one file can tell: `self.config.limit` starts at `Own`, and has two members.
/// A local variable is replaced by what it was declared or assigned as.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Value {
    pub start: Start,
    /// Fields, and methods whose result is taken.
    pub members: Vec<Term>,
}

impl Value {
    pub fn at(start: Start) -> Self {
        Self {
            start,
            members: Vec::new(),
        }
    }

    pub fn is_own(&self) -> bool {
        self.start == Start::Own && self.members.is_empty()
    }

    pub fn with(mut self, member: Term) -> Self {
        self.members.push(member);
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Start {
    /// The unit's own type.
    Own,
    /// What its type inherits from, as in `super`.
    Base,
    /// A type, function, global or module that the file defines or imports.
    Name(Term),
    /// A definition elsewhere in the same package, as in `crate::Error`.
    Nearby(Term),
    /// The type that a section of a settings file is named after.
    Section(Term),
    Environment,
}

/// A variable, a field, or a key of either, as one unit touches it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Access {
    pub target: Value,
    pub key: Option<Box<str>>,
    pub action: Action,
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Action {
    Read,
    /// Declares it, or gives it its value while its holder is built.
    Set,
    Change,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct MethodCall {
    pub name: Term,
    /// `None` if the file does not tell what the object is.
    pub object: Option<Value>,
    /// False if the member is only named, as a property or a callback is.
    pub is_called: bool,
}

/// A field that a unit gives to its own type.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Field {
    pub name: Box<str>,
    pub holds: Option<Value>,
}

/// The paths that are easy to miss.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Paths {
    pub raises: bool,
    pub catches: bool,
    pub retries: bool,
    pub falls_back: bool,
    /// It compares something with a maximum, a budget or a deadline.
    pub limits: bool,
    /// It registers something, or is a table that picks a function or a type.
    pub dispatches: bool,
}

impl Paths {
    pub fn names(self) -> Vec<&'static str> {
        let all = [
            (self.raises, "error"),
            (self.catches, "recovery"),
            (self.retries, "retry"),
            (self.falls_back, "fallback"),
            (self.limits, "limit"),
            (self.dispatches, "dispatch"),
        ];
        all.into_iter()
            .filter(|(is_so, _)| *is_so)
            .map(|(_, name)| name)
            .collect()
    }
}

/// The freest loop that a unit has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Looping {
    #[default]
    None,
    /// Once for each item of something.
    OverItems,
    /// Until a condition holds, or a count is reached.
    Open,
}

/// A function, type, constant, setting or prompt.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Unit {
    /// With dots, as in `Agent.step`.
    pub name: Box<str>,
    pub kind: Kind,
    pub lines: Lines,
    /// From its name to the start of its body.
    pub head: Lines,
    /// A hash of its words without its name, so it survives a move or a rename. Stored prose is kept under it.
    pub fingerprint: u64,
    /// The first sentence of its documentation.
    pub summary: Box<str>,
    /// What an embedding model reads of it.
    pub gist: Box<str>,
    /// The interfaces and base classes of its type.
    pub implements: Vec<Box<str>>,
    pub paths: Paths,
    pub looping: Looping,
    /// Whether a decorator offers it to the model as a tool.
    pub is_tool: bool,
    pub evidence: Evidence,
    pub terms: Terms,
    /// How often each of `terms` occurs.
    pub counts: Vec<u8>,
    pub length: u32,
    pub name_terms: Terms,
    /// The terms of its documentation and signature.
    pub head_terms: Terms,
    /// The exact names that it uses, apart from its own variables and the members of objects.
    pub mentions: Terms,
    /// The exact names that it mentions or calls inside its freest kind of loop.
    pub looped: Terms,
    pub calls: Vec<MethodCall>,
    pub accesses: Vec<Access>,
    pub fields: Vec<Field>,
    /// What a function returns, or a global holds.
    pub gives: Option<Value>,
}

impl Unit {
    pub fn own_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    pub fn owner(&self) -> Option<&str> {
        self.name.rsplit_once('.').map(|(owner, _)| owner)
    }

    pub fn count(&self, term: Term) -> u8 {
        self.terms
            .binary_search(&term)
            .map_or(0, |place| self.counts[place])
    }

    /// A method's bare name is that of something else, so a method calls itself only through its own object.
    pub fn calls_itself(&self) -> bool {
        let name = exact(self.own_name());
        let is_own_call = |call: &MethodCall| {
            call.name == name && call.is_called && call.object.as_ref().is_some_and(Value::is_own)
        };
        let is_named = self.owner().is_none() && self.mentions.has(name);
        self.kind == Kind::Function && (is_named || self.calls.iter().any(is_own_call))
    }

    pub fn is_constructor(&self) -> bool {
        ["__init__", "new", "default", "constructor"].contains(&self.own_name())
    }

    pub fn is_definition(&self) -> bool {
        matches!(self.kind, Kind::Function | Kind::Type | Kind::Constant)
    }
}
