//! Which definition a name means in a file: its own, or the one that it imports.

use std::collections::HashSet;

use super::{Code, Id};
use crate::facts::{Import, Language};
use crate::paths::{folder_of, name_of, shared_depth, stem_of, without_extension};
use crate::words::{FastMap, Term, Terms, exact};

/// The names by which an import can point at a file.
struct Address {
    /// What an import that is not relative must start with.
    packages: Terms,
    /// Its folders and its stem.
    components: Terms,
    stem: Term,
    folder: Term,
}

pub(super) struct Names<'n> {
    code: Code<'n>,
    /// The definitions that are not members of a type, in order.
    top_level: FastMap<Term, Vec<Id>>,
    addresses: Vec<Address>,
}

impl<'n> Names<'n> {
    pub fn new(code: Code<'n>, root_name: &str) -> Self {
        let mut top_level: FastMap<Term, Vec<Id>> = FastMap::default();
        for id in code.linked() {
            let unit = code.unit(id);
            if unit.is_definition() && unit.owner().is_none() {
                top_level.entry(exact(&unit.name)).or_default().push(id);
            }
        }
        let python_packages: HashSet<&str> = code
            .files
            .iter()
            .filter(|file| name_of(&file.path) == "__init__.py")
            .map(|file| folder_of(&file.path))
            .collect();
        let address = |path: &str| {
            // Python reaches a module inside a package only through the package's name.
            let mut importable = without_extension(path);
            for (end, _) in path.rmatch_indices('/') {
                if python_packages.contains(&path[..end]) {
                    importable = &path[..end];
                }
            }
            if python_packages.contains("") && path.ends_with(".py") {
                importable = "";
            }
            Address {
                packages: importable
                    .split('/')
                    .chain([root_name])
                    .map(exact)
                    .collect(),
                components: without_extension(path).split('/').map(exact).collect(),
                stem: exact(stem_of(path)),
                folder: exact(name_of(folder_of(path))),
            }
        };
        Self {
            code,
            top_level,
            addresses: code.files.iter().map(|file| address(&file.path)).collect(),
        }
    }

    fn candidates(&self, file: usize, name: Term) -> impl Iterator<Item = Id> {
        let language = self.code.files[file].language;
        let all = self.top_level.get(&name).into_iter().flatten().copied();
        all.filter(move |id| self.code.file(*id).language.links_with(language))
    }

    fn address(&self, id: Id) -> &Address {
        &self.addresses[self.code.file_number(id)]
    }

    fn may_bring(&self, import: &Import, id: Id) -> bool {
        import.is_relative
            || import
                .packages
                .iter()
                .any(|package| self.address(id).packages.has(*package))
    }

    /// The candidate that the import's path fits best, and then the nearest. A tie is left unresolved.
    fn best(
        &self,
        file: usize,
        import: Option<&Import>,
        candidates: impl Iterator<Item = Id>,
    ) -> Option<Id> {
        let mut best = None;
        let mut best_fit = None;
        for id in candidates.filter(|id| import.is_none_or(|import| self.may_bring(import, *id))) {
            let address = self.address(id);
            let named = import.map_or(0, |import| {
                let shared = import
                    .modules
                    .iter()
                    .filter(|module| address.components.has(**module))
                    .count();
                shared + usize::from(import.modules.has(address.stem))
            });
            let fit = Some((
                named,
                shared_depth(&self.code.files[file].path, &self.code.file(id).path),
            ));
            if fit > best_fit {
                best = Some(id);
                best_fit = fit;
            } else if fit == best_fit
                && best.is_some_and(|best| self.code.file_number(best) != self.code.file_number(id))
            {
                best = None;
            }
        }
        best
    }

    pub fn definition(&self, file: usize, name: Term) -> Option<Id> {
        let all = self.top_level.get(&name)?;
        let own = self.code.units_of(file);
        // The last one, since overloads come before their implementation.
        if let Some(id) = all[..all.partition_point(|id| *id < own.end)]
            .last()
            .filter(|id| own.contains(id))
        {
            return Some(*id);
        }
        let user = &self.code.files[file];
        if user.language == Language::Go {
            return self
                .candidates(file, name)
                .find(|id| folder_of(&self.code.file(*id).path) == folder_of(&user.path));
        }
        if let Some(import) = user.imports.of(name) {
            return self.best(file, Some(import), self.candidates(file, name));
        }
        let mut globs = user
            .imports
            .statements
            .iter()
            .filter(|import| import.is_glob);
        globs.find_map(|import| self.best(file, Some(import), self.candidates(file, name)))
    }

    pub fn nearby(&self, file: usize, name: Term) -> Option<Id> {
        self.best(file, None, self.candidates(file, name))
    }

    /// What `module.name` means.
    pub fn in_module(&self, file: usize, module: Term, name: Term) -> Option<Id> {
        let user = &self.code.files[file];
        let import = user.imports.of(module);
        // Only Rust can name a module that it has not imported.
        if import.is_none() && user.language != Language::Rust {
            return None;
        }
        let is_inside =
            |id: &Id| self.address(*id).stem == module || self.address(*id).folder == module;
        self.best(file, import, self.candidates(file, name).filter(is_inside))
    }
}
