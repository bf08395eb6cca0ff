//! Reads and writes. One is noted only with the way to its variable, so that no two of the same name are confused.

use tree_sitter::Node;

use super::Walk;
use crate::facts::syntax::{Role, field, last_child};
use crate::facts::values::type_value;
use crate::facts::{Access, Action, Kind, Start, Value};
use crate::words::exact;

/// Methods that change the collection that they are called on.
const MUTATORS: [&str; 23] = [
    "add",
    "append",
    "clear",
    "delete",
    "drain",
    "extend",
    "fetch_add",
    "insert",
    "pop",
    "push",
    "push_back",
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
    "unshift",
    "update",
];
/// How the names of environment variables' holders, getters and setters end, in lower case.
const ENVIRONMENT: [&str; 8] = [
    "environ",
    "getenv",
    "setenv",
    "lookupenv",
    "env::var",
    "env::var_os",
    "env::set_var",
    "process.env",
];
const MAX_KEY_BYTES: usize = 80;

fn is_constant(name: &str) -> bool {
    name.len() > 2
        && name
            .bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

/// The text of a string literal that can be a key.
fn literal_key(text: &str) -> Option<&str> {
    let key = text.strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?;
    let is_plain = key
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    (is_plain && (1..=MAX_KEY_BYTES).contains(&key.len())).then_some(key)
}

impl<'w> Walk<'w> {
    pub(super) fn note_access(
        &mut self,
        node: Node,
        target: Value,
        key: Option<&str>,
        action: Action,
    ) {
        let line = node.start_position().row as u32 + 1;
        self.uses().accesses.push(Access {
            target,
            key: key.map(Into::into),
            action,
            line,
        });
    }

    fn action(&self, is_write: bool) -> Action {
        match self.span().own_name() {
            _ if !is_write => Action::Read,
            "__init__" | "__post_init__" | "constructor" => Action::Set,
            _ if self.span().kind == Kind::Function => Action::Change,
            _ => Action::Set,
        }
    }

    fn is_written(&self, node: Node) -> bool {
        let mut leading = self
            .leading(node)
            .filter(|above| !matches!(above.role, Role::Index | Role::None));
        match (leading.next(), leading.next()) {
            (Some(first), _) if first.role == Role::Assignment => true,
            (Some(member), Some(call))
                if member.role == Role::Member && call.role == Role::Call =>
            {
                MUTATORS.contains(&self.text(last_child(member.node)))
            }
            // `*self.count += 1` and `++this.count`
            _ => match self.above.as_slice() {
                [.., parent] if parent.node.kind() == "update_expression" => true,
                [.., outer, parent] => {
                    outer.role == Role::Assignment
                        && outer.node.start_byte() == parent.node.start_byte()
                        && matches!(
                            parent.node.kind(),
                            "unary_expression" | "pattern_list" | "expression_list"
                        )
                }
                _ => false,
            },
        }
    }

    /// `name` is no local variable.
    pub(super) fn note_global(&mut self, node: Node, name: &str) {
        if self.parent_role() != Role::Global
            && (is_constant(name) || self.globals.has(exact(name)))
        {
            self.note_access(
                node,
                Value::at(Start::Name(exact(name))),
                None,
                self.action(self.is_written(node)),
            );
        }
    }

    pub(super) fn note_field(&mut self, member: Node, name: &str, object: Option<Value>) {
        if self.text(member.named_child(0)) == "process.env" {
            self.note_access(
                member,
                Value::at(Start::Environment),
                Some(name),
                self.action(self.is_written(member)),
            );
        } else if let Some(object) = object {
            self.note_access(
                member,
                object.with(exact(name)),
                None,
                self.action(self.is_written(member)),
            );
        }
    }

    /// Notes `holder["key"]`, `holder.get("key")` and their like.
    pub(super) fn note_key(&mut self, node: Node, role: Role) {
        let argument = match role {
            Role::Call => last_child(node).and_then(|arguments| arguments.named_child(0)),
            _ => last_child(node),
        };
        let (Some(key), Some(mut holder)) = (literal_key(self.text(argument)), node.named_child(0))
        else {
            return;
        };
        let mut is_write = role == Role::Index && self.is_written(node);
        let method = self.text(last_child(holder));
        let is_keyed_method =
            role == Role::Call && ["get", "set", "insert", "setdefault", "pop"].contains(&method);
        if is_keyed_method {
            is_write = method != "get";
            holder = holder.named_child(0).unwrap_or(holder);
        }
        let holder_text = self.text(Some(holder));
        let ending = holder_text
            [holder_text.ceil_char_boundary(holder_text.len().saturating_sub(20))..]
            .to_lowercase();
        if ENVIRONMENT.iter().any(|sign| ending.ends_with(sign)) {
            let is_write = is_write || ending.ends_with("setenv") || ending.ends_with("set_var");
            self.note_access(
                node,
                Value::at(Start::Environment),
                Some(key),
                self.action(is_write),
            );
        } else if (role == Role::Index || is_keyed_method)
            && let Some(holder) = self.scope.value_of(Some(holder))
        {
            self.note_access(node, holder, Some(key), self.action(is_write));
        }
    }

    /// A field in a literal is a write only where the literal's type is spelled out. An option for a call is none.
    pub(super) fn note_initializer(&mut self, node: Node, name: Option<Node>) {
        let [.., owner, _list] = self.above.as_slice() else {
            return;
        };
        let owner = owner.node;
        let built = match owner.kind() {
            "struct_expression"
            | "composite_literal"
            | "as_expression"
            | "satisfies_expression" => self.scope.value_of(Some(owner)),
            "call" => {
                let callee = self
                    .text(owner.named_child(0))
                    .rsplit('.')
                    .next()
                    .unwrap_or_default();
                let is_class = callee
                    .trim_start_matches('_')
                    .starts_with(char::is_uppercase)
                    || callee == "cls";
                if is_class {
                    self.scope.value_of(owner.named_child(0))
                } else {
                    None
                }
            }
            "variable_declarator" => type_value(self.text(field(owner, &["type"]))),
            "return_statement" if node.kind() != "keyword_argument" => {
                let function = self
                    .above
                    .iter()
                    .rev()
                    .find(|above| above.role == Role::Function);
                type_value(
                    self.text(function.and_then(|function| field(function.node, &["return_type"]))),
                )
            }
            _ => None,
        };
        if let Some(built) = built {
            let name = self.text(name).trim_matches(['"', '\'']);
            self.note_access(node, built.with(exact(name)), None, Action::Set);
        }
    }
}
