//! The tree's own types with their fields and methods, and the type that a value has.

use super::names::Names;
use super::{Code, Id};
use crate::facts::{Field, Kind, Start, Value, section_term};
use crate::words::{FastMap, Term, exact};

/// How many declarations are followed from one value. It also ends cycles.
const MAX_DEPTH: usize = 5;
const MAX_RELATIVES: usize = 64;

/// What a value turns out to be.
#[derive(Clone, Copy)]
pub(super) enum Thing {
    /// One of the tree's types, or an instance of it.
    Instance(Id),
    /// A name that the tree does not define, which may be that of a module.
    Module(Term),
    Unknown,
}

/// One variable: a field of a type, or a global.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Variable<'t> {
    /// The type, or the global's own unit.
    pub holder: Id,
    pub field: Option<&'t str>,
}

/// A field, and the unit that declares it.
struct Declaration<'t> {
    unit: Id,
    field: &'t Field,
}

pub(super) struct Types<'t> {
    code: Code<'t>,
    names: &'t Names<'t>,
    /// The type that each unit is, or is a member of.
    owners: Vec<Option<Id>>,
    fields: FastMap<(Id, Term), Vec<Declaration<'t>>>,
    methods: FastMap<(Id, Term), Id>,
    bases: FastMap<Id, Vec<Id>>,
    subtypes: FastMap<Id, Vec<Id>>,
    by_section: FastMap<Term, Vec<Id>>,
}

/// `first`, and then all that `links` lead to from it.
fn closure(first: Id, links: &FastMap<Id, Vec<Id>>) -> Vec<Id> {
    let mut found = vec![first];
    let mut next = 0;
    while next < found.len() && found.len() < MAX_RELATIVES {
        for other in links.get(&found[next]).into_iter().flatten() {
            if !found.contains(other) {
                found.push(*other);
            }
        }
        next += 1;
    }
    found
}

impl<'t> Types<'t> {
    pub fn new(code: Code<'t>, names: &'t Names<'t>) -> Self {
        let mut types = Self {
            code,
            names,
            owners: vec![None; code.ids().len()],
            fields: FastMap::default(),
            methods: FastMap::default(),
            bases: FastMap::default(),
            subtypes: FastMap::default(),
            by_section: FastMap::default(),
        };
        for id in code.linked().filter(|id| code.unit(*id).is_definition()) {
            types.add(id);
        }
        types
    }

    fn add(&mut self, id: Id) {
        let unit = self.code.unit(id);
        let file = self.code.file_number(id);
        let owner = match unit.kind {
            Kind::Type => Some(id),
            _ => unit
                .owner()
                .and_then(|owner| self.names.definition(file, exact(owner))),
        };
        let Some(owner) = owner else { return };
        self.owners[id as usize] = Some(owner);
        if unit.kind == Kind::Function {
            self.methods.insert((owner, exact(unit.own_name())), id);
        } else {
            self.by_section
                .entry(section_term(&unit.name))
                .or_default()
                .push(id);
        }
        for field in &unit.fields {
            self.fields
                .entry((owner, exact(&field.name)))
                .or_default()
                .push(Declaration { unit: id, field });
        }
        for base in unit
            .implements
            .iter()
            .filter_map(|base| self.names.definition(file, exact(base)))
        {
            let bases = self.bases.entry(owner).or_default();
            if base != owner && !bases.contains(&base) {
                bases.push(base);
                self.subtypes.entry(base).or_default().push(owner);
            }
        }
    }

    fn method(&self, owner: Id, name: Term) -> Option<Id> {
        closure(owner, &self.bases)
            .into_iter()
            .find_map(|owner| self.methods.get(&(owner, name)).copied())
    }

    /// The method that `super` leads to in the unit `user`.
    pub fn inherited(&self, user: Id, name: Term) -> Option<Id> {
        let bases = self.bases.get(&self.owners[user as usize]?)?;
        bases.iter().find_map(|base| self.method(*base, name))
    }

    /// What a call may run: the type's own or inherited method, and those that override it.
    pub fn methods(&self, owner: Id, name: Term) -> Vec<Id> {
        let subtypes = closure(owner, &self.subtypes);
        let overriding = subtypes
            .iter()
            .filter_map(|subtype| self.methods.get(&(*subtype, name)).copied());
        self.method(owner, name)
            .into_iter()
            .chain(overriding)
            .collect()
    }

    /// What `value` is, in the unit `user`.
    pub fn evaluate(&self, user: Id, value: &Value) -> Thing {
        self.follow(user, value.start, &value.members, MAX_DEPTH)
    }

    fn follow(&self, user: Id, start: Start, members: &[Term], depth: usize) -> Thing {
        let Some(depth) = depth.checked_sub(1) else {
            return Thing::Unknown;
        };
        let file = self.code.file_number(user);
        let mut thing = match start {
            Start::Own => self.owners[user as usize].map_or(Thing::Unknown, Thing::Instance),
            Start::Name(name) => self
                .names
                .definition(file, name)
                .map_or(Thing::Module(name), |id| self.given_by(Some(id), depth)),
            Start::Nearby(name) => self.given_by(self.names.nearby(file, name), depth),
            Start::Base | Start::Section(_) | Start::Environment => Thing::Unknown,
        };
        for member in members {
            thing = match thing {
                Thing::Instance(owner) => self.member(owner, *member, depth),
                Thing::Module(module) => {
                    self.given_by(self.names.in_module(file, module, *member), depth)
                }
                Thing::Unknown => break,
            };
        }
        thing
    }

    /// A type itself, what a function returns, or what a global holds.
    fn given_by(&self, definition: Option<Id>, depth: usize) -> Thing {
        let Some(id) = definition else {
            return Thing::Unknown;
        };
        let unit = self.code.unit(id);
        if unit.kind == Kind::Type {
            return Thing::Instance(id);
        }
        self.instance(id, unit.gives.as_ref(), depth)
            .unwrap_or(Thing::Unknown)
    }

    fn instance(&self, user: Id, value: Option<&Value>, depth: usize) -> Option<Thing> {
        let thing = self.follow(user, value?.start, &value?.members, depth);
        matches!(thing, Thing::Instance(_)).then_some(thing)
    }

    fn member(&self, owner: Id, name: Term, depth: usize) -> Thing {
        let owners = closure(owner, &self.bases);
        let declarations = owners
            .iter()
            .filter_map(|owner| self.fields.get(&(*owner, name)))
            .flatten();
        let held = declarations.take(4).find_map(|declared| {
            self.instance(declared.unit, declared.field.holds.as_ref(), depth)
        });
        held.unwrap_or_else(|| self.given_by(self.method(owner, name), depth))
    }

    /// A field belongs to the furthest base that declares it, since its subtypes share it.
    fn field(&self, owner: Id, name: Term) -> Option<Variable<'t>> {
        closure(owner, &self.bases)
            .into_iter()
            .rev()
            .find_map(|holder| {
                let declared = self.fields.get(&(holder, name))?.first()?;
                Some(Variable {
                    holder,
                    field: Some(&declared.field.name),
                })
            })
    }

    fn global(&self, definition: Option<Id>) -> Option<Variable<'t>> {
        let holder = definition.filter(|id| self.code.unit(*id).kind == Kind::Constant)?;
        Some(Variable {
            holder,
            field: None,
        })
    }

    /// The one variable that `target` names in the unit `user`, if that can be told.
    pub fn variable(&self, user: Id, target: &Value) -> Option<Variable<'t>> {
        let file = self.code.file_number(user);
        match (target.start, target.members.split_last()) {
            (Start::Name(name), None) => self.global(self.names.definition(file, name)),
            (_, None) => None,
            (Start::Section(section), Some((name, _))) => {
                let mut fields = self
                    .by_section
                    .get(&section)?
                    .iter()
                    .filter_map(|owner| self.field(*owner, *name));
                fields
                    .next()
                    .filter(|first| fields.all(|other| other == *first))
            }
            (start, Some((name, object))) => match self.follow(user, start, object, MAX_DEPTH) {
                Thing::Instance(owner) => self.field(owner, *name),
                Thing::Module(module) => self.global(self.names.in_module(file, module, *name)),
                Thing::Unknown => None,
            },
        }
    }
}
