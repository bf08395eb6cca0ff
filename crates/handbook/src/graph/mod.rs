//! How units bear on each other: calls, shared state, and implementations of one interface.
//!
//! A register is one field of one type, one global, one key of either, or an environment variable. An access counts
//! only if its object's type follows from imports, annotations, constructors and return types; all others are left out,
//! so untyped code shows fewer. A key of a YAML or TOML section sets a field if the section is named after the type, as
//! `agent` is after `AgentConfig`.
//!
//! Calls are resolved in the same way. A method of an unknown object is listed under "Uses" and "Used by" only if the
//! tree defines its name once and the name has several words, as `compress_session` has. Other matches by name help to
//! find stages and to rank, and `show` only counts them.

mod names;
mod registers;
mod types;

use std::ops::Range;

use rayon::prelude::*;

use self::names::Names;
pub(crate) use self::registers::{Register, Touch};
use self::types::{Thing, Types};
use crate::facts::{Kind, Language, MethodCall, Start, Unit};
use crate::index::File;
use crate::paths::Purpose;
use crate::words::{FastMap, Term, exact, is_filler, parts};

/// A method of an unknown object is left unresolved if more types than this have one of its name.
const MAX_CANDIDATES: usize = 3;
/// The same where the caller's file names those types, or the object is known to be an interface.
const MAX_HINTED: usize = 24;
/// Methods of every language's own collections, strings and files. A call of one proves no link.
const COMMON_METHODS: &str = "add append apply clear clone close collect contains copy count default delete drain \
    encode decode entry exec extend filter find flush fmt format from get has index insert into is_empty items iter join keys len \
    lock map match next open parse pop push read remove replace set sort split start take test then to_string toString update \
    values wait write Close Error Get Set String Write";

/// A unit's number. Those of one file are in a row.
pub(crate) type Id = u32;

/// Gives each unit of a list of files its number.
#[derive(Default)]
pub(crate) struct Numbering {
    /// Each unit's file.
    files: Vec<u32>,
    /// The first unit of each file, and one past the last file's.
    starts: Vec<Id>,
}

/// The files with their units' numbers.
#[derive(Clone, Copy)]
pub(crate) struct Code<'c> {
    pub files: &'c [File],
    pub numbering: &'c Numbering,
}

impl<'c> Code<'c> {
    pub fn ids(self) -> Range<Id> {
        0..self.numbering.files.len() as Id
    }

    pub fn file_number(self, id: Id) -> usize {
        self.numbering.files[id as usize] as usize
    }

    pub fn file(self, id: Id) -> &'c File {
        &self.files[self.file_number(id)]
    }

    pub fn unit(self, id: Id) -> &'c Unit {
        &self.file(id).units[(id - self.numbering.starts[self.file_number(id)]) as usize]
    }

    pub fn units_of(self, file: usize) -> Range<Id> {
        self.numbering.starts[file]..self.numbering.starts[file + 1]
    }

    /// The units that take part in the graph: all but those of tests, examples and docs.
    pub fn linked(self) -> impl Iterator<Item = Id> {
        self.ids()
            .filter(move |id| self.file(*id).purpose != Purpose::Aside)
    }
}

#[derive(Default)]
pub(crate) struct Graph {
    pub numbering: Numbering,
    /// What each unit calls or otherwise uses, sorted.
    pub callees: Vec<Vec<Id>>,
    pub callers: Vec<Vec<Id>>,
    /// Those of each unit's callees that only share a name with a method that it calls. They help to rank, but no page
    /// states them.
    pub guesses: Vec<Vec<Id>>,
    /// The definitions of each exact name.
    pub by_name: FastMap<Term, Vec<Id>>,
    pub registers: Vec<Register>,
    /// Each unit's registers.
    pub state: Vec<Vec<usize>>,
}

impl Graph {
    /// `root_name` is the name of the tree's folder, by which its own code may import it.
    pub fn new(files: &[File], root_name: &str) -> Self {
        let mut numbering = Numbering::default();
        for (number, file) in (0..).zip(files) {
            numbering.starts.push(numbering.files.len() as Id);
            numbering.files.extend(file.units.iter().map(|_| number));
        }
        numbering.starts.push(numbering.files.len() as Id);
        let code = Code {
            files,
            numbering: &numbering,
        };

        let mut by_name: FastMap<Term, Vec<Id>> = FastMap::default();
        for id in code.linked().filter(|id| code.unit(*id).is_definition()) {
            by_name
                .entry(exact(code.unit(id).own_name()))
                .or_default()
                .push(id);
        }
        let names = Names::new(code, root_name);
        let types = Types::new(code, &names);
        let common_methods = COMMON_METHODS.split_whitespace().map(exact).collect();
        let linker = Linker {
            code,
            by_name: &by_name,
            names: &names,
            types: &types,
            common_methods,
        };
        let (callees, guesses): (Vec<Vec<Id>>, Vec<Vec<Id>>) = code
            .ids()
            .into_par_iter()
            .map(|id| linker.links(id))
            .map(|links| (links.all, links.guesses))
            .unzip();
        let registers = registers::find(code, &types);

        let mut callers = vec![Vec::new(); callees.len()];
        for (caller, callees) in (0..).zip(&callees) {
            for callee in callees {
                callers[*callee as usize].push(caller);
            }
        }
        let mut state = vec![Vec::new(); callees.len()];
        for (number, register) in registers.iter().enumerate() {
            for id in register.units() {
                state[id as usize].push(number);
            }
        }
        Self {
            numbering,
            callees,
            callers,
            guesses,
            by_name,
            registers,
            state,
        }
    }

    pub fn is_guess(&self, caller: Id, callee: Id) -> bool {
        self.guesses[caller as usize].contains(&callee)
    }
}

/// What one unit uses.
#[derive(Default)]
struct Links {
    all: Vec<Id>,
    guesses: Vec<Id>,
}

struct Linker<'l> {
    code: Code<'l>,
    by_name: &'l FastMap<Term, Vec<Id>>,
    names: &'l Names<'l>,
    types: &'l Types<'l>,
    common_methods: crate::words::Terms,
}

impl Linker<'_> {
    fn links(&self, id: Id) -> Links {
        if self.code.file(id).purpose == Purpose::Aside {
            return Links::default();
        }
        let unit = self.code.unit(id);
        let file = self.code.file_number(id);
        let mut all: Vec<Id> = unit
            .mentions
            .iter()
            .filter_map(|name| self.names.definition(file, *name))
            .collect();
        let mut guesses = Vec::new();
        for call in unit
            .calls
            .iter()
            .filter(|call| self.by_name.contains_key(&call.name))
        {
            match self.resolve(id, call) {
                Some(targets) => all.extend(targets),
                None => {
                    let targets = self.guess(id, call.name);
                    if self.is_unmistakable(call.name) {
                        all.extend(targets)
                    } else {
                        guesses.extend(targets)
                    }
                }
            }
        }
        guesses.retain(|guess| !all.contains(guess));
        all.extend(&guesses);
        all.sort_unstable();
        all.dedup();
        all.retain(|other| *other != id);
        Links { all, guesses }
    }

    /// Whether the tree defines the name once, and it says too much to be a library's too, as `compress_session` does.
    fn is_unmistakable(&self, name: Term) -> bool {
        let [only] = self.by_name[&name].as_slice() else {
            return false;
        };
        parts(self.code.unit(*only).own_name())
            .iter()
            .filter(|part| !is_filler(part))
            .count()
            > 1
    }

    /// `None` if it is a call on an object whose type is not known.
    fn resolve(&self, caller: Id, call: &MethodCall) -> Option<Vec<Id>> {
        let file = self.code.file_number(caller);
        // In Rust, `self.dirty` is the field even where there is a method of that name.
        if !call.is_called && self.code.file(caller).language == Language::Rust {
            return Some(Vec::new());
        }
        let object = call.object.as_ref()?;
        if object.start == Start::Nearby(call.name) {
            return Some(self.names.nearby(file, call.name).into_iter().collect());
        }
        if object.start == Start::Base && object.members.is_empty() {
            return Some(
                self.types
                    .inherited(caller, call.name)
                    .into_iter()
                    .collect(),
            );
        }
        match self.types.evaluate(caller, object) {
            Thing::Module(module) => Some(
                self.names
                    .in_module(file, module, call.name)
                    .into_iter()
                    .collect(),
            ),
            Thing::Instance(owner) => {
                let methods = self.types.methods(owner, call.name);
                // A type need not say that it implements one of Go's interfaces, or one of Python's protocols.
                let unit = self.code.unit(owner);
                let is_protocol = unit.implements.iter().any(|base| &**base == "Protocol");
                let is_interface = self.code.file(owner).language == Language::Go
                    && methods.is_empty()
                    && unit.fields.is_empty();
                if call.is_called && (is_protocol || is_interface) {
                    return Some(self.methods_named(caller, call.name, MAX_HINTED));
                }
                Some(methods)
            }
            Thing::Unknown if call.is_called => None,
            Thing::Unknown => Some(Vec::new()),
        }
    }

    /// The methods of this name in the caller's language, if there are no more than `most`.
    fn methods_named(&self, caller: Id, name: Term, most: usize) -> Vec<Id> {
        let language = self.code.file(caller).language;
        let is_method = |id: &Id| {
            let unit = self.code.unit(*id);
            unit.kind == Kind::Function
                && unit.owner().is_some()
                && self.code.file(*id).language.links_with(language)
        };
        let all = self.by_name.get(&name).filter(|all| all.len() <= most);
        all.into_iter()
            .flatten()
            .copied()
            .filter(is_method)
            .collect()
    }

    /// With the object unknown, a method is that of a type which the file defines or imports, or else any of a few.
    fn guess(&self, caller: Id, name: Term) -> Vec<Id> {
        if self.common_methods.has(name) {
            return Vec::new();
        }
        let file = self.code.file_number(caller);
        let all = self.methods_named(caller, name, MAX_HINTED);
        let is_hinted = |id: &Id| {
            let owner = exact(self.code.unit(*id).owner().unwrap_or_default());
            *id != caller
                && (self.code.file_number(*id) == file
                    || self.code.files[file].imports.of(owner).is_some())
        };
        let hinted: Vec<Id> = all.iter().copied().filter(is_hinted).collect();
        if hinted.is_empty() && all.len() <= MAX_CANDIDATES {
            all
        } else {
            hinted
        }
    }
}
