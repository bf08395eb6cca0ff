//! A unit's loops and rare paths.

use std::sync::LazyLock;

use tree_sitter::Node;

use super::Walk;
use crate::facts::syntax::{Role, field, last_child, role_of};
use crate::facts::{Kind, Looping};
use crate::words::{Term, Terms, for_each_term};

static RETRY: LazyLock<Terms> = LazyLock::new(|| Terms::of("retry retryable backoff"));
static FALLBACK: LazyLock<Terms> = LazyLock::new(|| Terms::of("fallback failover"));
static LIMIT: LazyLock<Terms> =
    LazyLock::new(|| Terms::of("max limit budget timeout deadline threshold"));
const MAX_COMPARISON_BYTES: usize = 200;

impl<'w> Walk<'w> {
    pub(super) fn note_identifier(&mut self, name: &'w str) {
        let uses = self.uses();
        uses.identifiers.push(name);
        uses.paths.raises |= matches!(name, "Err" | "bail" | "panic" | "Errorf");
        if name.len() >= "retry".len() {
            let retry = &*RETRY;
            let fallback = &*FALLBACK;
            for_each_term(name, |term| {
                uses.paths.retries |= retry.has(term);
                uses.paths.falls_back |= fallback.has(term);
            });
        }
    }

    pub(super) fn note_rare_path(&mut self, node: Node, role: Role) {
        match role {
            Role::Raise => self.uses().paths.raises = true,
            Role::Catch => self.uses().paths.catches = true,
            Role::Comparison => {
                let text = self.text(Some(node));
                if text.len() <= MAX_COMPARISON_BYTES
                    && [" < ", " > ", " <= ", " >= "]
                        .iter()
                        .any(|sign| text.contains(sign))
                {
                    let paths = &mut self.uses().paths;
                    let limit = &*LIMIT;
                    for_each_term(text, |term| paths.limits |= limit.has(term));
                }
            }
            Role::Call => {
                let callee = self
                    .text(node.named_child(0))
                    .rsplit(['.', ':'])
                    .next()
                    .unwrap_or_default();
                let paths = &mut self.uses().paths;
                paths.catches |= matches!(callee, "catch" | "or_else" | "recover");
                paths.dispatches |=
                    callee.starts_with("register") || callee.starts_with("Register");
            }
            Role::Initializer if self.span().kind == Kind::Constant => {
                let value = last_child(node).map_or(Role::None, |value| role_of(value.kind()));
                self.uses().paths.dispatches |= matches!(value, Role::Name | Role::Member);
            }
            Role::Decorator => {
                let text = self.text(Some(node));
                let signs = ["register", "route", "command", "tool", "handler"];
                self.uses().paths.dispatches |= signs.iter().any(|sign| text.contains(sign));
                self.uses().is_tool |= text
                    .split('(')
                    .next()
                    .is_some_and(|name| name.trim_end().ends_with("tool"));
            }
            _ => {}
        }
    }

    pub(super) fn visit_loop(&mut self, node: Node) -> Looping {
        if let Some(pattern) = field(node, &["left", "pattern"]) {
            self.scope.declare_pattern(pattern);
        }
        let looping = match field(node, &["right", "value"]) {
            Some(items) => {
                let counts = items.kind() == "range_expression"
                    || ["range(", "count(", "itertools.count("]
                        .iter()
                        .any(|start| self.text(Some(items)).starts_with(start));
                if counts {
                    Looping::Open
                } else {
                    Looping::OverItems
                }
            }
            None if node
                .named_child(0)
                .is_some_and(|clause| clause.kind() == "range_clause") =>
            {
                Looping::OverItems
            }
            None => Looping::Open,
        };
        // Counting up to a length is going over items too.
        let body_start = field(node, &["body"]).map_or(node.end_byte(), |body| body.start_byte());
        let head = self
            .source
            .get(node.start_byte()..body_start)
            .unwrap_or_default();
        let is_over_items =
            head.starts_with("for") && ["len(", ".length"].iter().any(|sign| head.contains(sign));
        let looping = if is_over_items {
            Looping::OverItems
        } else {
            looping
        };
        let uses = self.uses();
        if looping > uses.looping {
            uses.looping = looping;
            uses.looped.clear();
        }
        looping
    }

    pub(super) fn note_looped(&mut self, name: Term) {
        let looping = self.looping();
        let uses = self.uses();
        if looping != Looping::None && looping == uses.looping {
            uses.looped.push(name);
        }
    }
}
