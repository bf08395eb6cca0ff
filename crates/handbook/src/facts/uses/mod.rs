//! What each unit calls, reads and writes, in one walk of the syntax tree.

mod control;
mod state;
mod variables;

use tree_sitter::{Node, Tree};

use super::syntax::{Role, last_child, roles, text_of};
use super::values::{Scope, path_value};
use super::{
    Access, Field, Imports, Kind, Language, Looping, MethodCall, Paths, Span, Stretch, Value,
};
use crate::words::{Term, Terms, exact};

/// What the walk finds in one unit. See `Unit` for the fields that it shares.
#[derive(Default)]
pub(super) struct Uses<'s> {
    pub mentions: Vec<Term>,
    pub looped: Vec<Term>,
    pub looping: Looping,
    pub is_tool: bool,
    pub calls: Vec<MethodCall>,
    pub accesses: Vec<Access>,
    pub fields: Vec<Field>,
    pub gives: Option<Value>,
    pub paths: Paths,
    /// Its comments and strings, without its documentation.
    pub prose: Vec<&'s str>,
    pub identifiers: Vec<&'s str>,
}

impl Uses<'_> {
    pub fn drop_repeats(&mut self) {
        self.calls.sort();
        self.calls.dedup();
        self.fields.sort();
        self.fields.dedup();
        self.accesses.sort();
        self.accesses
            .dedup_by(|a, b| a.target == b.target && a.key == b.key && a.action == b.action);
    }
}

/// A node that the walk is inside of.
struct Ancestor<'w> {
    node: Node<'w>,
    role: Role,
    /// How many variables were in scope before it.
    scope_size: usize,
    /// The freest loop that it is, or is in.
    looping: Looping,
    /// The variable that it declares, which comes into scope at its end.
    declares: Option<(&'w str, Option<Value>)>,
}

struct Walk<'w> {
    language: Language,
    source: &'w str,
    spans: &'w [Span],
    /// The names of the file's own globals.
    globals: Terms,
    /// The names that the present Python function has declared `global`.
    shared_names: Vec<&'w str>,
    /// From the root down to the present node's parent.
    above: Vec<Ancestor<'w>>,
    scope: Scope<'w>,
    /// The span that holds the present node.
    present: usize,
    found: Vec<Uses<'w>>,
    imports: Imports,
}

pub(super) fn find<'w>(
    language: Language,
    tree: &'w Tree,
    source: &'w str,
    spans: &'w [Span],
    stretches: &[Stretch],
) -> (Vec<Uses<'w>>, Imports) {
    let mut walk = Walk {
        language,
        source,
        spans,
        globals: spans
            .iter()
            .filter(|span| span.kind == Kind::Constant)
            .map(|span| exact(&span.name))
            .collect(),
        shared_names: Vec::new(),
        above: Vec::new(),
        scope: Scope::new(source),
        present: 0,
        found: spans.iter().map(|_| Uses::default()).collect(),
        imports: Imports::default(),
    };
    let roles = roles(tree);
    let mut cursor = tree.walk();
    let mut stretch = 0;
    loop {
        let node = cursor.node();
        let role = roles
            .get(usize::from(node.kind_id()))
            .copied()
            .unwrap_or(Role::None);
        let mut entered = Ancestor {
            node,
            role,
            scope_size: walk.scope.size(),
            looping: walk.looping(),
            declares: None,
        };
        if role != Role::None {
            while stretch + 1 < stretches.len() && stretches[stretch].bytes.end <= node.start_byte()
            {
                stretch += 1;
            }
            walk.present = stretches[stretch].span;
            walk.visit(&mut entered);
        }
        if !matches!(role, Role::Name | Role::Import | Role::Comment | Role::Text)
            && cursor.goto_first_child()
        {
            walk.above.push(entered);
            continue;
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                walk.imports.sort();
                return (walk.found, walk.imports);
            }
            walk.leave();
        }
    }
}

impl<'w> Walk<'w> {
    fn text(&self, node: Option<Node>) -> &'w str {
        text_of(self.source, node)
    }

    fn span(&self) -> &'w Span {
        &self.spans[self.present]
    }

    fn uses(&mut self) -> &mut Uses<'w> {
        &mut self.found[self.present]
    }

    fn looping(&self) -> Looping {
        self.above
            .last()
            .map_or(Looping::None, |parent| parent.looping)
    }

    fn parent_role(&self) -> Role {
        self.above.last().map_or(Role::None, |parent| parent.role)
    }

    /// The ancestors that start where `node` does, innermost first: it is their object, callee or target.
    fn leading(&self, node: Node) -> impl Iterator<Item = &Ancestor<'w>> {
        let start = node.start_byte();
        self.above
            .iter()
            .rev()
            .take(4)
            .take_while(move |above| above.node.start_byte() == start)
    }

    fn visit(&mut self, entered: &mut Ancestor<'w>) {
        let node = entered.node;
        self.note_rare_path(node, entered.role);
        match entered.role {
            Role::Name => self.visit_name(node),
            Role::Member => self.visit_member(node),
            Role::Path if self.parent_role() != Role::Path => {
                if let Some(mut path) = path_value(self.text(Some(node)))
                    && let Some(name) = path.members.pop()
                {
                    self.note_call(name, Some(path));
                } else if let Some(path) = path_value(self.text(Some(node))) {
                    // `crate::run` is a call of the definition itself.
                    self.note_call(exact(self.text(last_child(node))), Some(path));
                }
            }
            Role::Call | Role::Index => self.note_key(node, entered.role),
            Role::Assignment => entered.declares = self.visit_assignment(node),
            Role::Binding => entered.declares = self.visit_binding(node),
            Role::Function => self.visit_function(node),
            Role::Class => self.visit_class(),
            Role::Loop => entered.looping = entered.looping.max(self.visit_loop(node)),
            Role::Field => self.visit_field(node),
            Role::Initializer => self.note_initializer(node, node.named_child(0)),
            Role::Global => self
                .shared_names
                .extend(crate::words::words(self.text(Some(node)))),
            Role::Import => self.imports.add(self.language, node, self.source),
            Role::Comment | Role::Text => {
                let text = self.text(Some(node));
                let doc = &self.span().doc;
                if doc.len() < text.trim().len() || !doc.contains(text.trim()) {
                    self.uses().prose.push(text);
                }
            }
            _ => {}
        }
    }

    fn leave(&mut self) {
        let Some(left) = self.above.pop() else { return };
        let ends_scope = match left.role {
            Role::Function | Role::Class => true,
            // Python's variables outlive their block.
            Role::Block | Role::Loop => self.language != Language::Python,
            _ => false,
        };
        if ends_scope {
            self.scope.shrink(left.scope_size);
        }
        if let Some((name, value)) = left.declares {
            self.scope.declare(name, value);
        }
    }

    fn visit_name(&mut self, node: Node<'w>) {
        let name = self.text(Some(node));
        self.note_identifier(name);
        let parent = self.parent_role();
        let is_first = self.leading(node).next().is_some();
        if node.kind() == "shorthand_property_identifier" {
            self.note_initializer(node, Some(node));
        }
        if parent == Role::Parameters && !matches!(name, "self" | "cls") {
            self.scope.declare(name, None);
        }
        if parent == Role::Tokens && self.source[..node.start_byte()].trim_end().ends_with('.') {
            return self.visit_member_in_macro(node, name);
        }
        let is_label = match parent {
            Role::Member | Role::Path => !is_first,
            Role::Initializer => is_first && self.language == Language::Python,
            _ => false,
        };
        if !is_label && !self.scope.has(name) && node.start_byte() != self.span().head.start {
            let term = exact(name);
            self.uses().mentions.push(term);
            self.note_looped(term);
            self.note_global(node, name);
        }
    }

    fn visit_member(&mut self, node: Node<'w>) {
        let name = self.text(last_child(node));
        if self.language != Language::Python {
            self.note_identifier(name);
        }
        let object = self.scope.value_of(node.named_child(0));
        let is_called = self.leading(node).next().is_some_and(|above| {
            above.role == Role::Call || above.node.kind() == "generic_function"
        });
        if !is_called {
            self.note_field(node, name, object.clone());
        }
        // A method may be handed on without a call, or be a property.
        if is_called {
            self.note_call(exact(name), object);
        } else if object.is_some() {
            self.uses().calls.push(MethodCall {
                name: exact(name),
                object,
                is_called,
            });
        }
    }

    /// Of `a.b` in a macro's arguments there are only the tokens.
    fn visit_member_in_macro(&mut self, node: Node<'w>, name: &'w str) {
        let before = self.source[..node.start_byte()]
            .trim_end()
            .trim_end_matches('.')
            .trim_end();
        let before_object =
            before.trim_end_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
        let object = &before[before_object.len()..];
        let is_plain = !object.is_empty() && !before_object.ends_with('.');
        let object = if is_plain {
            self.scope.value_of_name(object)
        } else {
            None
        };
        if self.source[node.end_byte()..].starts_with('(') {
            self.note_call(exact(name), object);
        } else if !self.source[node.end_byte()..].starts_with(" =") {
            self.note_field(node, name, object);
        }
    }

    fn note_call(&mut self, name: Term, object: Option<Value>) {
        self.note_looped(name);
        self.uses().calls.push(MethodCall {
            name,
            object,
            is_called: true,
        });
    }
}
