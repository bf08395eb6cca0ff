//! Finding the definitions in a syntax tree. A nested function is part of the one that holds it.

use tree_sitter::Node;

use super::syntax::children;
use super::{Kind, Language, Span};

const MAX_DEPTH: usize = 16;
const TYPE_MAKERS: [&str; 8] = [
    "TypeVar",
    "TypeVarTuple",
    "ParamSpec",
    "NewType",
    "Union",
    "Optional",
    "Callable",
    "Literal",
];

struct Finder<'f> {
    language: Language,
    source: &'f str,
    spans: &'f mut Vec<Span>,
}

/// The type that the definitions being read belong to.
#[derive(Default)]
struct Owner {
    prefix: String,
    implements: Vec<Box<str>>,
}

pub(super) fn find(language: Language, root: Node, source: &str, spans: &mut Vec<Span>) {
    let mut finder = Finder {
        language,
        source,
        spans,
    };
    let comments = children(root)
        .take_while(|node| node.kind().ends_with("comment"))
        .map(|node| finder.text(node).trim_end());
    let comments: Vec<&str> = comments
        .filter(|text| language != Language::Rust || text.starts_with("//!"))
        .collect();
    finder.spans[0].doc = if language == Language::Python {
        finder.docstring(root)
    } else {
        comments.join("\n")
    };
    finder.read(root, &Owner::default(), 0);
}

/// A type's own name, without its path or generics.
fn bare_type(text: &str) -> &str {
    let path = text.split(['<', '[', '(']).next().unwrap_or_default();
    path.rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .find(|part| !part.is_empty())
        .unwrap_or("impl")
}

impl<'f> Finder<'f> {
    fn text(&self, node: Node) -> &'f str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    fn field(&self, node: Node, name: &str) -> Option<&'f str> {
        node.child_by_field_name(name).map(|child| self.text(child))
    }

    fn docstring(&self, body: Node) -> String {
        let first = children(body).find(|node| node.kind() != "comment");
        let string = first.and_then(|node| {
            if node.kind() == "string" {
                Some(node)
            } else {
                node.named_child(0)
            }
        });
        string
            .filter(|node| node.kind() == "string")
            .map(|node| self.text(node).to_owned())
            .unwrap_or_default()
    }

    fn read(&mut self, parent: Node, owner: &Owner, depth: usize) {
        if depth >= MAX_DEPTH {
            return;
        }
        // Where the comments and attributes before the next definition start, and their last row.
        let mut lead: Option<(usize, usize)> = None;
        for outer in children(parent) {
            let start = lead
                .take()
                .filter(|(_, row)| row + 1 >= outer.start_position().row)
                .map_or(outer.start_byte(), |(start, _)| start);
            if outer.kind().ends_with("comment")
                || matches!(outer.kind(), "attribute_item" | "decorator")
            {
                lead = (!self.text(outer).starts_with("//!"))
                    .then(|| (start, outer.end_position().row));
            } else {
                let inner = ["definition", "declaration"]
                    .iter()
                    .find_map(|field| outer.child_by_field_name(field));
                self.define(
                    inner.unwrap_or(outer),
                    start..outer.end_byte(),
                    owner,
                    depth,
                );
            }
        }
    }

    fn define(&mut self, node: Node, bytes: std::ops::Range<usize>, owner: &Owner, depth: usize) {
        let lead = self
            .source
            .get(bytes.start..node.start_byte())
            .unwrap_or_default();
        let is_test_mark = |line: &str| {
            line.trim_start().starts_with("#[")
                && ["#[cfg(test", "#[cfg(all(test", "test]", "::test("]
                    .iter()
                    .any(|mark| line.contains(mark))
        };
        if lead.lines().any(is_test_mark) {
            return self.spans.push(Span {
                is_test: true,
                ..Span::new("", Kind::Module, bytes)
            });
        }
        let body = node.child_by_field_name("body");
        let is_top = owner.prefix.is_empty();
        let (named, kind) = match node.kind() {
            "function_definition"
            | "function_item"
            | "function_signature_item"
            | "macro_definition"
            | "function_declaration"
            | "generator_function_declaration"
            | "function_signature"
            | "method_definition"
            | "abstract_method_signature"
            | "method_declaration" => (Some(node), Kind::Function),
            "class_definition"
            | "struct_item"
            | "enum_item"
            | "union_item"
            | "trait_item"
            | "class_declaration"
            | "abstract_class_declaration"
            | "interface_declaration"
            | "type_alias_declaration"
            | "enum_declaration" => (Some(node), Kind::Type),
            "type_item" if is_top => (Some(node), Kind::Type),
            "type_declaration" => (node.named_child(0), Kind::Type),
            "const_item" | "static_item" if is_top => (Some(node), Kind::Constant),
            "lexical_declaration"
            | "variable_declaration"
            | "const_declaration"
            | "var_declaration" => {
                let value = node
                    .named_child(0)
                    .and_then(|declarator| declarator.child_by_field_name("value"));
                (
                    node.named_child(0),
                    if value.is_some_and(|value| value.kind().contains("function")) {
                        Kind::Function
                    } else {
                        Kind::Constant
                    },
                )
            }
            "expression_statement" | "assignment"
                if is_top && self.language == Language::Python =>
            {
                let assignment = if node.kind() == "assignment" {
                    Some(node)
                } else {
                    node.named_child(0)
                };
                let assignment = assignment.filter(|node| {
                    node.kind() == "assignment" && !self.text(*node).starts_with("__")
                });
                let is_type = assignment.is_some_and(|assignment| self.assigns_type(assignment));
                (
                    assignment,
                    if is_type { Kind::Type } else { Kind::Constant },
                )
            }
            "impl_item" => {
                let prefix = format!(
                    "{}.",
                    bare_type(self.field(node, "type").unwrap_or_default())
                );
                let implements = self
                    .field(node, "trait")
                    .map(|name| bare_type(name).into())
                    .into_iter()
                    .collect();
                let owner = Owner { prefix, implements };
                if let Some(body) = body {
                    self.read(body, &owner, depth + 1);
                }
                return;
            }
            "mod_item" | "internal_module" | "module" => {
                if let Some(body) = body {
                    self.read(body, owner, depth + 1);
                }
                return;
            }
            kind if kind == "block"
                || kind == "ERROR"
                || (self.language == Language::Python
                    && (kind.ends_with("_statement") || kind.ends_with("_clause"))) =>
            {
                return self.read(node, owner, depth + 1);
            }
            _ => return,
        };
        let name = named.and_then(|node| {
            node.child_by_field_name("name")
                .or(node.child_by_field_name("left"))
        });
        let Some(name) = name.filter(|name| name.kind().ends_with("identifier")) else {
            return;
        };
        let receiver = self
            .field(node, "receiver")
            .map(|receiver| format!("{}.", bare_type(receiver.trim_matches(['(', ')']))));
        let mut span = Span::new(
            format!(
                "{}{}",
                receiver.as_ref().unwrap_or(&owner.prefix),
                self.text(name).trim_start_matches("r#")
            ),
            kind,
            bytes,
        );
        span.head = name.start_byte()..body.map_or(name.end_byte(), |body| body.start_byte());
        span.doc = match body {
            Some(body) if self.language == Language::Python => self.docstring(body),
            _ => lead
                .lines()
                .filter(|line| line.trim_start().starts_with(['/', '*']))
                .collect::<Vec<_>>()
                .join("\n"),
        };
        span.implements = if kind == Kind::Type {
            self.bases(node)
        } else {
            owner.implements.clone()
        };
        let inside = Owner {
            prefix: format!("{}.", span.name),
            implements: span.implements.clone(),
        };
        self.spans.push(span);
        if let Some(body) = if node.kind().contains("class") || node.kind() == "trait_item" {
            body
        } else {
            None
        } {
            self.read(body, &inside, depth + 1);
        }
    }

    /// Python declares type variables and aliases as it does constants.
    fn assigns_type(&self, assignment: Node) -> bool {
        let value = self.field(assignment, "right").unwrap_or_default();
        let is_made_so = value
            .split_once(['(', '['])
            .is_some_and(|(maker, _)| TYPE_MAKERS.contains(&bare_type(maker)));
        is_made_so
            || self
                .field(assignment, "type")
                .is_some_and(|annotation| annotation.ends_with("TypeAlias"))
    }

    fn bases(&self, node: Node) -> Vec<Box<str>> {
        let heritage = children(node).filter(|child| {
            matches!(
                child.kind(),
                "argument_list" | "class_heritage" | "extends_type_clause" | "trait_bounds"
            )
        });
        let lists = heritage.map(|list| {
            self.text(list)
                .trim_start_matches(['(', ':'])
                .replace(" implements ", ",")
                .replace('+', ",")
        });
        let names = |list: String| {
            list.split(',')
                .filter(|part| !part.contains('='))
                .map(|part| bare_type(part).into())
                .collect::<Vec<_>>()
        };
        lists.flat_map(names).collect()
    }
}
