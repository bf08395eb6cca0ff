//! What a user's pin says of a step.

use crate::facts::Kind;
use crate::graph::{Code, Id};
use crate::pins::Pin;
use crate::stages::Step;

/// Both lists are empty if the step has no pin, or one that matches nothing. The step is then looked for as usual.
pub(super) struct Pinned {
    /// The functions that the pin names. They are the step's key functions.
    pub named: Vec<Id>,
    /// The functions of the files that it covers, among which the key ones are chosen if it names none.
    pub in_files: Vec<Id>,
}

impl Pinned {
    pub fn find(code: Code, pins: &[Pin], step: Step) -> Self {
        let mut pinned = Self {
            named: Vec::new(),
            in_files: Vec::new(),
        };
        for pin in pins.iter().filter(|pin| pin.step() == Some(step)) {
            pinned.named.extend(pin.functions(code));
            let files = (0..code.files.len()).filter(|file| pin.covers(&code.files[*file].path));
            let units = files.flat_map(|file| code.units_of(file));
            pinned
                .in_files
                .extend(units.filter(|id| code.unit(*id).kind == Kind::Function));
        }
        pinned
    }
}
