//! What an expression or a type refers to, as far as one file can tell.

use tree_sitter::Node;

use super::syntax::{children, field, last_child, text_of};
use super::{Start, Value};
use crate::words::exact;

const MAX_MEMBERS: usize = 5;
const MAX_DEPTH: usize = 12;
/// Only this many of the newest variables are searched, so that a generated function cannot take quadratic time.
const MAX_LOCALS: usize = 400;
/// Words of a type that wrap or qualify the type which matters.
const WRAPPERS: [&str; 28] = [
    "Optional",
    "Option",
    "Result",
    "Promise",
    "Awaitable",
    "Arc",
    "Rc",
    "Box",
    "Pin",
    "Mutex",
    "RwLock",
    "RefCell",
    "Readonly",
    "Partial",
    "Required",
    "Annotated",
    "ClassVar",
    "Final",
    "Union",
    "None",
    "null",
    "undefined",
    "mut",
    "dyn",
    "impl",
    "readonly",
    "type",
    "Type",
];
/// Methods whose result stands for their object.
const PASSING_METHODS: [&str; 14] = [
    "unwrap",
    "expect",
    "clone",
    "lock",
    "borrow",
    "borrow_mut",
    "as_ref",
    "as_mut",
    "as_deref",
    "map_err",
    "context",
    "with_context",
    "copy",
    "model_copy",
];

/// The local variables in scope, each with what it holds if that is known.
pub(super) struct Scope<'s> {
    source: &'s str,
    locals: Vec<(&'s str, Option<Value>)>,
}

impl<'s> Scope<'s> {
    pub fn new(source: &'s str) -> Self {
        Self {
            source,
            locals: Vec::new(),
        }
    }

    pub fn size(&self) -> usize {
        self.locals.len()
    }

    /// Forgets what was declared since the scope had this size.
    pub fn shrink(&mut self, size: usize) {
        self.locals.truncate(size);
    }

    pub fn declare(&mut self, name: &'s str, value: Option<Value>) {
        self.locals.push((name, value));
    }

    /// Declares every variable of a pattern, with nothing known of it.
    pub fn declare_pattern(&mut self, pattern: Node) {
        let mut open = vec![pattern];
        while let Some(node) = open.pop() {
            let name = text_of(self.source, Some(node));
            match node.kind() {
                "identifier"
                | "shorthand_property_identifier_pattern"
                | "shorthand_field_identifier" => {
                    // In a pattern, a capital marks a variant or a constant.
                    if !name.starts_with(char::is_uppercase) {
                        self.declare(name, None);
                    }
                }
                "attribute" | "subscript" | "scoped_identifier" | "call_expression"
                | "binary_expression" => {}
                _ => open.extend(children(node)),
            }
        }
    }

    fn local(&self, name: &str) -> Option<&Option<Value>> {
        self.locals
            .iter()
            .rev()
            .take(MAX_LOCALS)
            .find(|(local, _)| *local == name)
            .map(|(_, value)| value)
    }

    pub fn has(&self, name: &str) -> bool {
        self.local(name).is_some()
    }

    pub fn value_of_name(&self, name: &str) -> Option<Value> {
        match self.local(name) {
            Some(value) => value.clone(),
            None if matches!(name, "self" | "this" | "cls" | "Self") => Some(Value::at(Start::Own)),
            None => Some(Value::at(Start::Name(exact(name)))),
        }
    }

    pub fn value_of(&self, expression: Option<Node>) -> Option<Value> {
        self.value_within(expression?, MAX_DEPTH)
    }

    fn value_within(&self, node: Node, depth: usize) -> Option<Value> {
        let depth = depth.checked_sub(1)?;
        let inner = |node: Option<Node>| self.value_within(node?, depth);
        match node.kind() {
            "identifier" | "super" if text_of(self.source, Some(node)) == "super" => {
                Some(Value::at(Start::Base))
            }
            "identifier" | "this" | "self" => self.value_of_name(text_of(self.source, Some(node))),
            "attribute" | "field_expression" | "member_expression" | "selector_expression" => {
                let object = inner(node.named_child(0))?;
                (object.members.len() < MAX_MEMBERS)
                    .then(|| object.with(exact(text_of(self.source, last_child(node)))))
            }
            "scoped_identifier" => path_value(text_of(self.source, Some(node))),
            "call" | "call_expression" => {
                let callee = node.named_child(0)?;
                let is_passing =
                    PASSING_METHODS.contains(&text_of(self.source, last_child(callee)));
                inner(if is_passing {
                    callee.named_child(0)
                } else {
                    Some(callee)
                })
            }
            "new_expression"
            | "expression_list"
            | "parenthesized_expression"
            | "non_null_expression"
            | "try_expression"
            | "await"
            | "await_expression"
            | "generic_function" => inner(node.named_child(0)),
            "reference_expression" | "unary_expression" => inner(last_child(node)),
            "struct_expression" | "composite_literal" => {
                type_value(text_of(self.source, node.named_child(0)))
            }
            "as_expression" | "satisfies_expression" => {
                type_value(text_of(self.source, last_child(node)))
            }
            "boolean_operator" | "binary_expression" => {
                let is_default = matches!(
                    text_of(self.source, field(node, &["operator"])),
                    "or" | "??" | "||"
                );
                if !is_default {
                    return None;
                }
                inner(node.named_child(0)).or_else(|| inner(last_child(node)))
            }
            _ => None,
        }
    }

    /// What a declaration holds: by its type if it has one, and else by its value.
    pub fn declared_value(&self, declaration: Node) -> Option<Value> {
        match declaration.child_by_field_name("type") {
            Some(annotation) => type_value(text_of(self.source, Some(annotation))),
            None => self.value_of(field(declaration, &["value", "right"])),
        }
    }
}

/// The type that an annotation is about: `Client` in `Option<Arc<Client>>`. A list of them is none.
pub(super) fn type_value(annotation: &str) -> Option<Value> {
    if annotation.contains("[]")
        || annotation.contains(['{', '='])
        || annotation
            .trim_start_matches([':', ' ', '&'])
            .starts_with('[')
    {
        return None;
    }
    let is_in_path = |letter: char| letter.is_alphanumeric() || "_.:'".contains(letter);
    let paths = annotation.split(|letter| !is_in_path(letter));
    // A quote starts a lifetime in Rust, and a type that is defined later in Python.
    let may_have_lifetimes = annotation.contains(['&', '<']);
    let paths = paths
        .filter(|path| !(may_have_lifetimes && path.starts_with('\'')))
        .map(|path| path.trim_matches([':', '\'']));
    let mut paths = paths.filter(|path| !path.is_empty());
    path_value(
        paths
            .find(|path| !WRAPPERS.contains(&path.rsplit([':', '.']).next().unwrap_or_default()))?,
    )
}

/// `a::b::Type::new` starts at the last module, `b`.
pub(super) fn path_value(path: &str) -> Option<Value> {
    let segments: Vec<&str> = path
        .split([':', '.'])
        .filter(|segment| !segment.is_empty())
        .collect();
    let item = segments
        .iter()
        .position(|segment| segment.starts_with(char::is_uppercase));
    let item = item.unwrap_or(segments.len().checked_sub(1)?);
    let first = item.saturating_sub(1);
    let (start, members) = match segments[0] {
        "std" | "core" | "alloc" if path.contains("::") => return None,
        "Self" | "this" => (Start::Own, &segments[1..]),
        "crate" | "super" | "self" if item == 1 => {
            (Start::Nearby(exact(segments[1])), &segments[2..])
        }
        _ => (Start::Name(exact(segments[first])), &segments[first + 1..]),
    };
    Some(Value {
        start,
        members: members.iter().map(|member| exact(member)).collect(),
    })
}
