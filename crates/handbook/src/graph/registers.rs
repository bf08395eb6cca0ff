//! State that several units share. A register is one variable or one key; what cannot be resolved is left out.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::types::{Types, Variable};
use super::{Code, Id};
use crate::facts::{Access, Action, Start};

#[derive(Clone, Copy, serde::Serialize)]
pub(crate) struct Touch {
    pub unit: Id,
    pub line: u32,
}

#[derive(Default)]
pub(crate) struct Register {
    /// `Type.field`, `GLOBAL`, either with `[key]`, or `env:NAME`.
    pub name: String,
    /// The word that code touches it by.
    pub word: String,
    /// The type or global that holds it. Two registers may share a name, but not a holder as well.
    pub holder: Option<Id>,
    pub writes: Vec<Touch>,
    pub reads: Vec<Touch>,
    /// The writers that change it after its holder is built.
    pub changers: Vec<Id>,
}

impl Register {
    /// The units that touch it, sorted.
    pub fn units(&self) -> Vec<Id> {
        let mut units: Vec<Id> = self
            .writes
            .iter()
            .chain(&self.reads)
            .map(|touch| touch.unit)
            .collect();
        units.sort_unstable();
        units.dedup();
        units
    }
}

/// With no variable, the key is that of the environment.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place<'p> {
    variable: Option<Variable<'p>>,
    key: Option<&'p str>,
}

fn place_of<'p>(types: &Types<'p>, user: Id, access: &'p Access) -> Option<Place<'p>> {
    let variable = match access.target.start {
        Start::Environment => None,
        _ => Some(types.variable(user, &access.target)?),
    };
    Some(Place {
        variable,
        key: access.key.as_deref(),
    })
}

pub(super) fn find<'c>(code: Code<'c>, types: &Types<'c>) -> Vec<Register> {
    let resolve = |id: Id| {
        code.unit(id)
            .accesses
            .iter()
            .filter_map(move |access| Some((place_of(types, id, access)?, id, access)))
    };
    let resolved: Vec<_> = code
        .linked()
        .collect::<Vec<_>>()
        .into_par_iter()
        .flat_map_iter(resolve)
        .collect();
    let mut by_place: BTreeMap<Place, Register> = BTreeMap::new();
    for (place, unit, access) in resolved {
        let register = by_place.entry(place).or_default();
        if access.action == Action::Change {
            register.changers.push(unit);
        }
        let touches = if access.action != Action::Read {
            &mut register.writes
        } else {
            &mut register.reads
        };
        match touches.last_mut() {
            Some(last) if last.unit == unit => last.line = last.line.min(access.line),
            _ => touches.push(Touch {
                unit,
                line: access.line,
            }),
        }
    }
    let mut registers = Vec::new();
    for (Place { variable, key }, mut register) in by_place {
        let Some(Variable { holder, field }) = variable else {
            register.word = key.unwrap_or_default().to_owned();
            register.name = format!("env:{}", register.word);
            registers.push(register);
            continue;
        };
        let definition = code.unit(holder);
        if field.is_none()
            && key.is_none()
            && register.writes.iter().all(|touch| touch.unit != holder)
        {
            register.writes.insert(
                0,
                Touch {
                    unit: holder,
                    line: definition.head.first,
                },
            );
        }
        if register.writes.is_empty() || register.reads.is_empty() || register.units().len() < 2 {
            continue;
        }
        register.holder = Some(holder);
        register.word = key.or(field).unwrap_or(&definition.name).to_owned();
        register.name = definition.name.to_string();
        register.name.extend(field.map(|field| format!(".{field}")));
        register.name.extend(key.map(|key| format!("[{key}]")));
        registers.push(register);
    }
    registers
}
