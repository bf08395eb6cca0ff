//! Where a file's names come from. This tells a library's `Session` from the tree's own.

use serde::{Deserialize, Serialize};
use tree_sitter::Node;

use super::Language;
use super::syntax::{field, text_of};
use crate::words::{Term, Terms, exact, words};

/// One import statement.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Import {
    /// Whether it can only mean the tree's own code, as `./x` and `crate::x` do.
    pub is_relative: bool,
    /// Whether it brings in names that it does not list.
    pub is_glob: bool,
    /// What the folder of its package may be called.
    pub packages: Terms,
    /// The exact names in its module's path.
    pub modules: Terms,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Imports {
    pub statements: Vec<Import>,
    /// Each imported name with the number of its statement, sorted.
    names: Vec<(Term, u32)>,
}

impl Imports {
    pub fn of(&self, name: Term) -> Option<&Import> {
        let place = self
            .names
            .binary_search_by_key(&name, |(name, _)| *name)
            .ok()?;
        self.statements.get(self.names[place].1 as usize)
    }

    pub(super) fn add(&mut self, language: Language, node: Node, source: &str) {
        let statement = text_of(source, Some(node));
        let module = text_of(
            source,
            field(node, &["module_name", "source", "argument", "path", "name"]),
        );
        let path = module.trim_matches(['"', '\'']);
        let segments: Vec<&str> = path
            .split(|letter: char| !letter.is_alphanumeric() && !"_-".contains(letter))
            .filter(|segment| !segment.is_empty())
            .collect();
        let first = segments.first().copied().unwrap_or_default();
        let mut packages = vec![first];
        match language {
            Language::Python => {}
            // The standard library's paths are the ones without a host or a module's name in front.
            Language::Go if segments.len() == 1 => packages.clear(),
            Language::Go => packages.extend(segments.last()),
            // In a workspace, `@scope/agent-core` or `agent_core` is often in the folder `core`.
            _ => {
                let package = segments
                    .get(usize::from(path.starts_with('@')))
                    .copied()
                    .unwrap_or_default();
                packages.extend([
                    package,
                    package.rsplit(['-', '_']).next().unwrap_or_default(),
                ]);
                packages.extend(package.split_once(['-', '_']).map(|(_, rest)| rest));
            }
        }
        let names = match (language, node.kind()) {
            (Language::Go, _) => segments.last().copied().unwrap_or_default().to_owned(),
            (Language::Rust, _) | (Language::Python, "import_statement") => statement.to_owned(),
            _ => statement.replacen(module, " ", 1),
        };
        self.names
            .extend(words(&names).map(|name| (exact(name), self.statements.len() as u32)));
        let dashed = packages
            .iter()
            .map(|package| exact(&package.replace('_', "-")));
        self.statements.push(Import {
            is_relative: path.starts_with(['.', '~', '#'])
                || path.starts_with("@/")
                || ["crate", "super", "self"].contains(&first),
            is_glob: statement.contains('*') && !statement.contains("* as"),
            packages: packages
                .iter()
                .map(|package| exact(package))
                .chain(dashed)
                .collect(),
            modules: segments.into_iter().map(exact).collect(),
        });
    }

    pub(super) fn sort(&mut self) {
        self.names.sort_unstable();
        self.names.dedup_by_key(|(name, _)| *name);
    }
}
