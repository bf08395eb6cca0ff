//! A runbook as a graph: its faults, and its picture.

use std::collections::BTreeSet;

use super::{Runbook, Trigger};

impl Runbook {
    /// The arrows out of a state, each with its label and its target's name.
    fn arrows(&self, place: usize) -> Vec<(&'static str, &str)> {
        let state = &self.states[place];
        let mut arrows = Vec::new();
        for edge in &state.next {
            let label = match edge.on {
                _ if !edge.checks.is_empty() => "checks pass",
                Trigger::Finish => "finish",
                Trigger::Result => "result",
                Trigger::Edit => "edit",
            };
            arrows.push((label, edge.to.as_str()));
            arrows.extend(
                edge.otherwise
                    .as_deref()
                    .map(|repair| ("a check fails", repair)),
            );
        }
        arrows.extend(
            state
                .exhausted
                .as_deref()
                .map(|route| ("visits spent", route)),
        );
        arrows
    }

    fn reachable_from(&self, starts: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        let mut reached = BTreeSet::new();
        let mut waiting = Vec::from_iter(starts);
        while let Some(place) = waiting.pop() {
            if reached.insert(place) {
                waiting.extend(
                    self.arrows(place)
                        .into_iter()
                        .filter_map(|(_, name)| self.place_of(name)),
                );
            }
        }
        reached
    }

    pub(super) fn faults(&self) -> Vec<String> {
        const MAX_STATES: usize = 100;
        if !(1..=MAX_STATES).contains(&self.states.len()) {
            return vec![format!("it must have from 1 to {MAX_STATES} states")];
        }
        let deadline = self.deadline.as_ref().map(|deadline| deadline.to.as_str());
        let targets = (0..self.states.len())
            .flat_map(|place| self.arrows(place))
            .map(|(_, name)| name)
            .chain(deadline);
        let mut faults: Vec<String> = targets
            .filter(|name| self.place_of(name).is_none())
            .map(|name| format!("there is no state `{name}`"))
            .collect();
        if self
            .deadline
            .as_ref()
            .is_some_and(|deadline| deadline.steps.or(deadline.steps_left).is_none())
        {
            faults.push("the deadline needs `steps` or `steps_left`".into());
        }
        let give_up = self.give_up.as_deref().and_then(|name| self.place_of(name));
        if self.give_up.is_some() && !give_up.is_some_and(|place| self.states[place].is_final) {
            faults.push("`give_up` must name a final state".into());
        }
        let starts = [
            Some(0),
            deadline.and_then(|name| self.place_of(name)),
            give_up,
        ];
        let reached = self.reachable_from(starts.into_iter().flatten());
        for (place, state) in self.states.iter().enumerate() {
            let has_exit = self
                .reachable_from([place])
                .into_iter()
                .any(|other| self.states[other].is_final);
            let checks = || state.next.iter().flat_map(|edge| &edge.checks);
            let found = [
                (
                    self.place_of(&state.name) != Some(place),
                    "is declared twice",
                ),
                (!reached.contains(&place), "is unreachable"),
                (
                    !has_exit,
                    "is a dead end: no final state can be reached from it",
                ),
                (
                    state.max_visits.is_some() != state.exhausted.is_some(),
                    "needs `max_visits` and `exhausted` together",
                ),
                (
                    checks().any(|check| check.kinds() != 1),
                    "has a check without exactly one of `require`, `seen`, `command`, `tests`, `checklist` and `review`",
                ),
                (
                    checks()
                        .any(|check| check.tests.as_ref().is_some_and(|tests| !tests.is_usable())),
                    "has a `tests` check that is neither `true` nor a command that runs something",
                ),
                (
                    self.edits.is_none() && state.next.iter().any(|edge| edge.on == Trigger::Edit),
                    "waits for an edit, but `edits` is not set",
                ),
            ];
            faults.extend(
                found
                    .into_iter()
                    .filter(|(is_so, _)| *is_so)
                    .map(|(_, fault)| format!("state `{}` {fault}", state.name)),
            );
        }
        faults
    }

    pub fn mermaid(&self) -> String {
        let mut lines = vec!["stateDiagram-v2".to_owned(), "  [*] --> s0".to_owned()];
        for (place, state) in self.states.iter().enumerate() {
            let name: String = state
                .name
                .chars()
                .filter(|letter| letter.is_alphanumeric() || " _-".contains(*letter))
                .collect();
            lines.push(format!("  state \"{name}\" as s{place}"));
            let mut arrows = self.arrows(place);
            if !state.is_final {
                if let Some(deadline) = &self.deadline {
                    arrows.push(("deadline", &deadline.to));
                }
                if let Some(name) = &self.give_up {
                    arrows.push(("gives up", name));
                }
            }
            for (label, target) in arrows {
                lines.extend(
                    self.place_of(target)
                        .map(|target| format!("  s{place} --> s{target}: {label}")),
                );
            }
            if state.is_final {
                lines.push(format!("  s{place} --> [*]"));
            }
        }
        lines.join("\n")
    }
}
