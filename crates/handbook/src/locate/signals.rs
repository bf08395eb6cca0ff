//! What speaks for a unit. Each signal is a number of about 0 to 1, and a score is their weighted sum.

use crate::graph::Id;

macro_rules! signals {
    ($($(#[$doc:meta])* $signal:ident $name:literal,)*) => {
        #[derive(Clone, Copy, PartialEq)]
        pub(crate) enum Signal {
            $($(#[$doc])* $signal,)*
        }

        impl Signal {
            /// As in `weights.toml`.
            pub const NAMES: &[&str] = &[$($name,)*];
        }
    };
}

signals! {
    /// BM25 of the request's single words in the unit.
    Body "body",
    /// The weight of the request's words that it has at all.
    Coverage "coverage",
    /// BM25 of the request's joined words.
    Compound "compound",
    Name "name",
    /// The share of its name that the request says.
    NameShare "name_share",
    /// The request's words in its documentation and signature.
    Head "head",
    /// The request spells its name, its type's name, or a name that it uses.
    Named "named",
    OwnerNamed "owner_named",
    UsesNamed "uses_named",
    Size "size",
    IsType "is_type",
    IsConstant "is_constant",
    IsText "is_text",
    IsModule "is_module",
    FanIn "fan_in",
    FanOut "fan_out",
    /// BM25 of its file's text and path, and of its folder's and stage's text.
    File "file",
    Path "path",
    Folder "folder",
    Stage "stage",
    FileSize "file_size",
    /// How near the main loop it is, by calls.
    Nearness "nearness",
    /// What code says for the behaviours that the request mentions: in its body, and in its name or its file's.
    ImpliedBody "implied_body",
    ImpliedName "implied_name",
    /// Its evidence for a step that those behaviours belong to.
    ImpliedStep "implied_step",
    /// How much closer in meaning it is than the tree's usual unit, and the same for the best of its file.
    Meaning "meaning",
    FileMeaning "file_meaning",
    /// What the best units pass on to it.
    SameFile "same_file",
    SameType "same_type",
    Calls "calls",
    State "state",
    Twin "twin",
}

#[derive(Clone, Copy)]
pub(super) struct Signals(pub [f32; Signal::NAMES.len()]);

impl Signals {
    pub const NONE: Self = Self([0.0; Signal::NAMES.len()]);

    pub fn dot(&self, weights: &Self) -> f32 {
        self.0
            .iter()
            .zip(weights.0)
            .map(|(signal, weight)| signal * weight)
            .sum()
    }
}

impl std::ops::Index<Signal> for Signals {
    type Output = f32;

    fn index(&self, signal: Signal) -> &f32 {
        &self.0[signal as usize]
    }
}

impl std::ops::IndexMut<Signal> for Signals {
    fn index_mut(&mut self, signal: Signal) -> &mut f32 {
        &mut self.0[signal as usize]
    }
}

/// A unit that may be ranked.
pub(super) struct Candidate {
    pub id: Id,
    pub signals: Signals,
    /// Whether anything ties it, or its file, to the request.
    pub is_touched: bool,
    /// Whether its meaning is worth giving as a reason.
    pub is_close: bool,
}
