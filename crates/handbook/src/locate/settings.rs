//! The settings that bear on a request.
//!
//! The weights are fitted to changes of code, so a short constant or key ranks far behind the functions that use it.
//! Many requests are met by changing just that, so the few that fit are listed apart.

use super::signals::{Candidate, Signal, Signals};
use crate::Handbook;
use crate::facts::Kind;
use crate::graph::Id;
use crate::words::parts;

pub(super) const MAX_SETTINGS: usize = 3;
/// A setting is listed if it is among this many best units once kind and size no longer count.
const CONTENDERS: usize = 15;
const OF_KIND_AND_SIZE: [Signal; 8] = [
    Signal::Size,
    Signal::IsType,
    Signal::IsConstant,
    Signal::IsText,
    Signal::FanIn,
    Signal::FanOut,
    Signal::Nearness,
    Signal::ImpliedStep,
];

impl Handbook {
    /// Their places among the candidates, best first.
    pub(super) fn best_settings(
        &self,
        candidates: &[Candidate],
        mut weights: Signals,
    ) -> Vec<usize> {
        for signal in OF_KIND_AND_SIZE {
            weights[signal] = 0.0;
        }
        let contenders = self
            .order(candidates, &weights)
            .into_iter()
            .take(CONTENDERS)
            .map(|ranked| ranked.candidate);
        let fits = |candidate: &Candidate| {
            candidate.is_close
                || candidate.signals[Signal::Coverage] + candidate.signals[Signal::ImpliedBody]
                    > 0.0
        };
        contenders
            .filter(|place| self.is_setting(candidates[*place].id) && fits(&candidates[*place]))
            .collect()
    }

    fn is_setting(&self, id: Id) -> bool {
        let unit = self.unit(id);
        match unit.kind {
            Kind::Setting | Kind::Prompt | Kind::Constant => true,
            Kind::Type => {
                let endings = [
                    "config",
                    "configuration",
                    "settings",
                    "options",
                    "params",
                    "limits",
                    "policy",
                ];
                parts(unit.own_name())
                    .last()
                    .is_some_and(|last| endings.contains(&last.as_str()))
            }
            // The keys of a settings file that are in no section.
            Kind::Module => !self.file(id).language.is_code(),
            Kind::Function => false,
        }
    }
}
