//! Declarations: what each variable, field and function is known to hold or give.

use tree_sitter::Node;

use super::Walk;
use crate::facts::syntax::{Role, children, field, last_child};
use crate::facts::values::type_value;
use crate::facts::{Action, Field, Kind, Language, Start, Value};
use crate::words::exact;

/// A variable's name, and what it holds.
type Declared<'w> = Option<(&'w str, Option<Value>)>;

impl<'w> Walk<'w> {
    /// Whether `name` is the name of the present unit itself.
    fn names_unit(&self, name: Option<Node>) -> bool {
        name.is_some_and(|name| name.start_byte() == self.span().head.start) && self.present != 0
    }

    pub(super) fn visit_function(&mut self, node: Node<'w>) {
        let is_units_value = self
            .above
            .last()
            .is_some_and(|parent| self.names_unit(parent.node.child_by_field_name("name")))
            && self.parent_role() == Role::Binding;
        if self.names_unit(node.child_by_field_name("name")) || is_units_value {
            self.shared_names.clear();
            self.uses().gives = type_value(self.text(field(node, &["return_type", "result"])));
        } else if matches!(node.kind(), "method_definition" | "function_expression") {
            self.scope.declare("this", None);
        }
        if let Some(parameter) = node.child_by_field_name("parameter") {
            self.scope.declare_pattern(parameter);
        }
    }

    /// In a class within a function, `self` is not the function's own.
    pub(super) fn visit_class(&mut self) {
        if self.span().kind == Kind::Function {
            for name in ["self", "this", "cls", "Self"] {
                self.scope.declare(name, None);
            }
        }
    }

    pub(super) fn visit_binding(&mut self, node: Node<'w>) -> Declared<'w> {
        let mut pattern = field(node, &["pattern", "name", "left"]).or(node.named_child(0))?;
        let is_each = matches!(node.kind(), "for_in_clause" | "range_clause");
        let value = if !is_each {
            self.scope.declared_value(node)
        } else {
            None
        };
        if self.names_unit(Some(pattern)) {
            self.uses().gives = value;
            return None;
        }
        // In `x, err := f()` and `Some(x)`, it is `x` that gets the value.
        let whole_pattern = pattern;
        if pattern.kind() == "expression_list" {
            pattern = pattern.named_child(0)?;
        } else if ["Some(", "Ok("]
            .iter()
            .any(|start| self.text(Some(pattern)).starts_with(start))
        {
            pattern = last_child(pattern)?;
        }
        let name = self.text(Some(pattern));
        if pattern != whole_pattern || pattern.kind() != "identifier" || !self.scope.has(name) {
            self.scope.declare_pattern(whole_pattern);
        }
        if pattern.kind() != "identifier" {
            return None;
        }
        // TypeScript's `constructor(private client: Client)` declares a field too.
        let is_field = self.span().own_name() == "constructor"
            && self.parent_role() == Role::Parameters
            && (self.text(Some(node)).starts_with("readonly ")
                || children(node).any(|child| child.kind() == "accessibility_modifier"));
        if is_field {
            self.declare_field(node, name, value.clone());
        }
        Some((name, value))
    }

    pub(super) fn visit_assignment(&mut self, node: Node<'w>) -> Declared<'w> {
        let target = node.named_child(0)?;
        if !matches!(node.kind(), "assignment" | "assignment_expression") {
            return None;
        }
        let value = self.scope.declared_value(node);
        if matches!(target.kind(), "attribute" | "member_expression") {
            if self.scope.value_of(target.named_child(0)) == Some(Value::at(Start::Own)) {
                let name = self.text(last_child(target)).into();
                self.uses().fields.push(Field { name, holds: value });
            }
            return None;
        }
        // Only Python declares by assigning.
        let name = self.text(Some(target));
        if self.language != Language::Python || self.shared_names.contains(&name) {
            return None;
        }
        match (self.span().kind, target.kind()) {
            (Kind::Constant, _) => self.uses().gives = value,
            (Kind::Type, "identifier") => self.declare_field(node, name, value),
            (Kind::Function, "identifier") => {
                if !self.scope.has(name) {
                    self.scope.declare(name, None);
                }
                return Some((name, value));
            }
            (Kind::Function, _) => self.scope.declare_pattern(target),
            _ => {}
        }
        None
    }

    pub(super) fn visit_field(&mut self, node: Node<'w>) {
        let is_nested = self
            .above
            .iter()
            .rev()
            .take(8)
            .any(|above| matches!(above.role, Role::Field | Role::Variant | Role::Parameters));
        let name = self.text(field(node, &["name", "property"]));
        self.note_identifier(name);
        if self.span().kind == Kind::Type && !is_nested && !name.is_empty() {
            let value = self.scope.declared_value(node);
            self.declare_field(node, name, value);
        }
    }

    fn declare_field(&mut self, node: Node, name: &str, holds: Option<Value>) {
        self.uses().fields.push(Field {
            name: name.into(),
            holds,
        });
        self.note_access(
            node,
            Value::at(Start::Own).with(exact(name)),
            None,
            Action::Set,
        );
    }
}
