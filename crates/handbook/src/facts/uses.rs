//! What each unit calls, reads and writes, in one walk of the tree.

use std::ops::Range;

use tree_sitter::{Node, Tree};

use super::{Access, Kind, Language, Scope, Unit};
use crate::words::exact;

/// Methods that change the collection that they are called on.
const MUTATORS: [&str; 20] = [
    "add",
    "append",
    "clear",
    "delete",
    "drain",
    "extend",
    "insert",
    "pop",
    "push",
    "push_str",
    "remove",
    "retain",
    "set",
    "setdefault",
    "shift",
    "splice",
    "store",
    "take",
    "truncate",
    "update",
];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    None,
    Name,
    Member,
    Call,
    Index,
    Assignment,
    /// Declares a field.
    Field,
    /// Gives a field or a keyword argument its value.
    Initializer,
    Global,
    Raise,
    Catch,
    Decorator,
}

fn role_of(kind: &str) -> Role {
    match kind {
        "identifier" | "type_identifier" | "shorthand_property_identifier" => Role::Name,
        "attribute" | "field_expression" | "member_expression" | "selector_expression" => Role::Member,
        "call" | "call_expression" => Role::Call,
        "subscript" | "subscript_expression" | "index_expression" => Role::Index,
        "assignment"
        | "augmented_assignment"
        | "assignment_expression"
        | "augmented_assignment_expression"
        | "compound_assignment_expr"
        | "assignment_statement"
        | "update_expression"
        | "inc_statement"
        | "dec_statement" => Role::Assignment,
        "field_declaration" | "public_field_definition" | "field_definition" | "property_signature" => Role::Field,
        "field_initializer" | "shorthand_field_initializer" | "keyword_argument" | "pair" | "keyed_element" => {
            Role::Initializer
        }
        "global_statement" => Role::Global,
        "raise_statement" | "throw_statement" => Role::Raise,
        "except_clause" | "catch_clause" => Role::Catch,
        "decorator" => Role::Decorator,
        _ => Role::None,
    }
}

struct Walk<'w> {
    source: &'w str,
    /// The nodes from the root down to the present one's parent.
    above: Vec<(Node<'w>, Role)>,
    language: Language,
}

pub(super) fn find(
    language: Language,
    tree: &Tree,
    source: &str,
    stretches: &[(Range<usize>, usize)],
    units: &mut [Unit],
) {
    let grammar = tree.language();
    let role =
        |id: u16| grammar.node_kind_for_id(id).filter(|_| grammar.node_kind_is_named(id)).map_or(Role::None, role_of);
    let roles: Vec<Role> = (0..grammar.node_kind_count() as u16).map(role).collect();
    let (mut cursor, mut stretch, mut walk) = (tree.walk(), 0, Walk { source, above: Vec::new(), language });
    loop {
        let node = cursor.node();
        let role = roles.get(usize::from(node.kind_id())).copied().unwrap_or(Role::None);
        if role != Role::None {
            while stretch + 1 < stretches.len() && stretches[stretch].0.end <= node.start_byte() {
                stretch += 1;
            }
            walk.visit(node, role, &mut units[stretches[stretch].1]);
        }
        if role != Role::Name && cursor.goto_first_child() {
            walk.above.push((node, role));
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return;
            }
            walk.above.pop();
        }
    }
}

fn is_constant(name: &str) -> bool {
    name.len() > 2 && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

impl<'w> Walk<'w> {
    fn text(&self, node: Option<Node>) -> &'w str {
        node.and_then(|node| self.source.get(node.byte_range())).unwrap_or_default()
    }

    fn last_name(&self, member: Node) -> &'w str {
        self.text(member.named_child(member.named_child_count().saturating_sub(1) as _))
    }

    /// The ancestors that start where `node` does, innermost first: it is their object, callee or target.
    fn leading(&self, node: Node) -> impl Iterator<Item = &(Node<'w>, Role)> {
        let start = node.start_byte();
        self.above.iter().rev().take(4).take_while(move |(above, _)| above.start_byte() == start)
    }

    fn is_written(&self, node: Node) -> bool {
        let mut leading = self.leading(node).filter(|(_, role)| !matches!(role, Role::Index | Role::None));
        match (leading.next(), leading.next()) {
            (Some((_, Role::Assignment)), _) => true,
            (Some((member, Role::Member)), Some((_, Role::Call))) => MUTATORS.contains(&self.last_name(*member)),
            _ => false,
        }
    }

    fn visit(&self, node: Node, role: Role, unit: &mut Unit) {
        let line = node.start_position().row as u32 + 1;
        let (parent, is_type) = (self.above.last().map_or(Role::None, |(_, role)| *role), unit.kind == Kind::Type);
        let mut touch = |name: &str, scope, is_write| {
            if (2..=80).contains(&name.len())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_#-".contains(&byte))
            {
                unit.accesses.push(Access { name: name.into(), scope, is_write, line });
            }
        };
        match role {
            Role::Name => {
                let name = self.text(Some(node));
                match parent {
                    Role::Global => touch(name, Scope::Global, true),
                    Role::Assignment if is_type && self.is_written(node) => touch(name, Scope::Own, true),
                    _ if is_constant(name) || (name.starts_with('_') && parent != Role::Member) => {
                        touch(name, Scope::Global, self.is_written(node))
                    }
                    _ => {}
                }
                unit.paths.raises |= matches!(name, "Err" | "bail" | "panic");
                // A member's own name is noted as a method or a field.
                if parent != Role::Member || self.leading(node).next().is_some() {
                    unit.mentions.push(exact(name));
                }
            }
            Role::Member => {
                let (object, name) = (self.text(node.named_child(0)), self.last_name(node));
                if matches!(self.leading(node).next(), Some((_, Role::Call))) {
                    unit.paths.catches |= matches!(name, "catch" | "or_else" | "map_err");
                    return unit.methods.push(exact(name));
                }
                let is_receiver = self.language == Language::Go && object.len() <= 2 && unit.name.contains('.');
                let scope = match object {
                    "self" | "this" | "cls" => Scope::Own,
                    "process.env" => Scope::Environment,
                    _ if is_receiver => Scope::Own,
                    _ => Scope::Other,
                };
                touch(name, scope, self.is_written(node));
            }
            Role::Call | Role::Index => {
                let (target, argument) = (self.text(node.named_child(0)), node.named_child(1));
                let target = target.get(target.len().saturating_sub(40)..).unwrap_or_default();
                let key = self.text(if role == Role::Call {
                    argument.and_then(|list| list.named_child(0))
                } else {
                    argument
                });
                if key.starts_with(['"', '\'']) {
                    let (key, holder) = (key.trim_matches(['"', '\'']), target.trim_end_matches(".get").to_lowercase());
                    if ["environ", "getenv", "env::var", "env::var_os", "lookupenv", "process.env"]
                        .iter()
                        .any(|sign| holder.ends_with(sign))
                    {
                        touch(key, Scope::Environment, role == Role::Index && self.is_written(node));
                    } else if role == Role::Index || target.ends_with(".get") {
                        touch(key, Scope::Key, role == Role::Index && self.is_written(node));
                    }
                }
                unit.paths.dispatches |=
                    target.rsplit(['.', ':']).next().is_some_and(|name| name.to_lowercase().starts_with("register"));
            }
            Role::Field => touch(
                self.text(node.child_by_field_name("name").or(node.child_by_field_name("property"))),
                Scope::Own,
                true,
            ),
            Role::Initializer => {
                let key = self.text(node.named_child(0));
                touch(
                    key.trim_matches(['"', '\'']),
                    if key.starts_with(['"', '\'']) { Scope::Key } else { Scope::Other },
                    true,
                );
                unit.paths.dispatches |= unit.kind == Kind::Constant
                    && node
                        .named_child(1)
                        .is_some_and(|value| matches!(role_of(value.kind()), Role::Name | Role::Member));
            }
            Role::Decorator => {
                unit.paths.dispatches |= ["register", "route", "command", "tool", "handler"]
                    .iter()
                    .any(|sign| self.text(Some(node)).contains(sign))
            }
            Role::Raise => unit.paths.raises = true,
            Role::Catch => unit.paths.catches = true,
            Role::None | Role::Assignment | Role::Global => {}
        }
    }
}
