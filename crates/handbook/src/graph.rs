//! How units bear on each other: calls, shared state, and implementations of one interface.

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;

use crate::facts::{Kind, Scope, Unit};
use crate::index::File;
use crate::words::{FastMap, Term, exact};

/// A name with more definitions than this, and no hint of which is meant, is left unresolved.
const MAX_CANDIDATES: usize = 3;
/// With more than this, not even hints are looked for.
const MAX_HINTED: usize = 64;

/// A unit's number. Those of one file are in a row.
pub(crate) type Id = u32;

/// A piece of state, with the units that really write and read it, and the line in each.
#[derive(Default)]
pub(crate) struct Register {
    pub name: String,
    pub writes: Vec<(Id, u32)>,
    pub reads: Vec<(Id, u32)>,
}

impl Register {
    pub fn sites(&self) -> impl Iterator<Item = Id> {
        self.writes.iter().chain(&self.reads).map(|(id, _)| *id)
    }
}

#[derive(Default)]
pub(crate) struct Graph {
    /// Each unit's file, and its place there.
    pub places: Vec<(u32, u32)>,
    /// The first unit of each file, and one past the last file's.
    pub starts: Vec<Id>,
    pub callees: Vec<Vec<Id>>,
    pub callers: Vec<Vec<Id>>,
    pub by_name: FastMap<Term, Vec<Id>>,
    pub registers: Vec<Register>,
    /// Each unit's registers.
    pub state: Vec<Vec<u32>>,
}

impl Graph {
    pub fn new(files: &[File]) -> Self {
        let mut graph = Self::default();
        for (number, file) in files.iter().enumerate() {
            graph.starts.push(graph.places.len() as Id);
            graph.places.extend((0..file.units.len()).map(|place| (number as u32, place as u32)));
        }
        graph.starts.push(graph.places.len() as Id);
        let is_aside: Vec<bool> = files.iter().map(File::is_aside).collect();
        let all = || {
            (0..).zip(
                files
                    .iter()
                    .zip(&is_aside)
                    .flat_map(|(file, is_aside)| file.units.iter().map(move |unit| (unit, *is_aside))),
            )
        };
        let own: Vec<(Id, &Unit)> =
            all().filter(|(_, (_, is_aside))| !is_aside).map(|(id, (unit, _))| (id, unit)).collect();
        for (id, unit) in
            own.iter().filter(|(_, unit)| matches!(unit.kind, Kind::Function | Kind::Type | Kind::Constant))
        {
            graph.by_name.entry(exact(unit.own_name())).or_default().push(*id);
        }
        let owners: Vec<Option<Term>> = all().map(|(_, (unit, _))| unit.owner().map(exact)).collect();
        let link = || {
            let resolve = |(id, (file, _)): (usize, &(u32, u32))| {
                if is_aside[*file as usize] { Vec::new() } else { graph.resolve(files, &owners, id as Id) }
            };
            graph.places.par_iter().enumerate().map(resolve).collect::<Vec<_>>()
        };
        (graph.callees, graph.registers) = rayon::join(link, || registers(&own));
        (graph.callers, graph.state) = (vec![Vec::new(); graph.places.len()], vec![Vec::new(); graph.places.len()]);
        for (caller, callees) in (0..).zip(&graph.callees) {
            callees.iter().for_each(|callee| graph.callers[*callee as usize].push(caller));
        }
        for (number, register) in (0..).zip(&graph.registers) {
            register.sites().for_each(|id| graph.state[id as usize].push(number));
        }
        graph.state.iter_mut().for_each(Vec::dedup);
        graph
    }

    /// A name means the definition in the same file; else the one whose type or module the file names; else any of a few.
    fn resolve(&self, files: &[File], owners: &[Option<Term>], id: Id) -> Vec<Id> {
        let (file, place) = self.places[id as usize];
        let (unit, module) = (&files[file as usize].units[place as usize], &files[file as usize].units[0]);
        let is_named =
            |name: Term| unit.mentions.binary_search(&name).is_ok() || module.mentions.binary_search(&name).is_ok();
        let mut callees = Vec::new();
        for (name, is_method) in
            unit.methods.iter().map(|name| (name, true)).chain(unit.mentions.iter().map(|name| (name, false)))
        {
            let Some(all) = self.by_name.get(name) else { continue };
            let near = &all[all.partition_point(|other| *other < self.starts[file as usize])
                ..all.partition_point(|other| *other < self.starts[file as usize + 1])];
            // A bare name is a method only in a path such as `Type::new`.
            let fits = |other: &&Id| {
                is_method || owners[**other as usize].is_none_or(|owner| unit.mentions.binary_search(&owner).is_ok())
            };
            let before = callees.len();
            callees.extend(near.iter().filter(fits));
            if callees.len() == before && all.len() <= MAX_HINTED {
                let is_hinted = |other: &&Id| {
                    owners[**other as usize]
                        .map_or(all.len() <= MAX_CANDIDATES && (is_method || is_named(*name)), is_named)
                };
                callees.extend(all.iter().filter(fits).filter(is_hinted));
            }
            if callees.len() == before && is_method && all.len() <= MAX_CANDIDATES {
                callees.extend(all);
            }
        }
        callees.sort_unstable();
        callees.dedup();
        callees.retain(|other| *other != id);
        callees
    }
}

fn type_of(unit: &Unit) -> Option<&str> {
    if unit.kind == Kind::Type { Some(&unit.name) } else { unit.owner() }
}

/// A plain word such as `name` is a field of countless types that the tree does not define.
fn is_meant(holder: &str, field: &str, unit: &Unit) -> bool {
    field.contains(|letter: char| letter == '_' || letter.is_uppercase())
        || ["Config", "Settings", "Options", "State"].iter().any(|ending| holder.ends_with(ending))
        || unit.mentions.binary_search(&exact(holder)).is_ok()
}

/// A field reached through another object belongs to the type that has such a field, if only one does.
fn registers(units: &[(Id, &Unit)]) -> Vec<Register> {
    let accesses = || units.iter().flat_map(|(id, unit)| unit.accesses.iter().map(move |access| (*id, *unit, access)));
    let mut holders: FastMap<Term, Option<&str>> = FastMap::default();
    for (_, unit, access) in accesses().filter(|(.., access)| access.scope == Scope::Own && access.is_write) {
        let holder = holders.entry(exact(&access.name)).or_insert(type_of(unit));
        *holder = holder.filter(|holder| Some(*holder) == type_of(unit));
    }
    let mut registers: HashMap<(&str, &str), Register> = HashMap::new();
    for (id, unit, access) in accesses() {
        let holder = match access.scope {
            Scope::Own => type_of(unit),
            Scope::Other => match holders.get(&exact(&access.name)) {
                Some(holder) => holder.filter(|holder| is_meant(holder, &access.name, unit)),
                None => Some("key"),
            },
            Scope::Key => Some("key"),
            Scope::Global => Some(""),
            Scope::Environment => Some("env"),
        };
        if let Some(register) = holder.map(|holder| registers.entry((holder, &access.name)).or_default()) {
            let defines = access.scope == Scope::Global && unit.own_name() == &*access.name;
            if access.is_write || defines { &mut register.writes } else { &mut register.reads }.push((id, access.line));
        }
    }
    let is_shared = |((holder, _), register): &((&str, &str), Register)| {
        *holder == "env"
            || (!register.writes.is_empty()
                && !register.reads.is_empty()
                && register.sites().min() != register.sites().max())
    };
    let sorted: BTreeMap<_, _> = registers.into_iter().filter(is_shared).collect();
    let name = |holder: &str, name: &str| match holder {
        "" => name.to_owned(),
        "env" | "key" => format!("{holder}:{name}"),
        _ => format!("{holder}.{name}"),
    };
    sorted.into_iter().map(|((holder, field), register)| Register { name: name(holder, field), ..register }).collect()
}
