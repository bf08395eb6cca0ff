//! Reading a tool's result as the agent words it.

use super::data::{AGENTS, FALLBACK, Results};
use super::{Profile, ToolRole};
use crate::Call;

impl Profile {
    /// Whether a result says, in the way of a coding agent's tools, that the call failed.
    pub fn has_failed(&self, call: &Call, result: &str) -> bool {
        let says_so = |results: &Results| {
            results
                .failed
                .as_ref()
                .is_some_and(|failed| failed.is_match(result))
        };
        let own = self.agent.map(|agent| &agent.results);
        let has_bad_status = || {
            own.and_then(|own| status_in(own, result))
                .is_some_and(|status| status != 0)
        };
        match self.use_of(call).map(|used| used.role) {
            None | Some(ToolRole::Delegate) => false,
            Some(ToolRole::Read) => own.is_some_and(says_so),
            Some(ToolRole::Run) => own.is_some_and(says_so) || has_bad_status(),
            Some(_) => own.is_some_and(says_so) || has_bad_status() || says_so(&FALLBACK.results),
        }
    }

    /// A command's exit status, if its result gives one.
    pub fn exit_status(&self, result: &str) -> Option<i64> {
        self.wordings()
            .find_map(|results| status_in(results, result))
    }

    /// For a command that has not ended by itself: the id of its session, or an empty text.
    pub fn unfinished<'r>(&self, result: &'r str) -> Option<&'r str> {
        let found = self
            .wordings()
            .find_map(|results| results.unfinished.as_ref()?.captures(result))?;
        Some(found.get(1).map_or("", |id| id.as_str()))
    }

    /// What a command printed, where the agent passes that on exactly.
    pub fn exact_output<'r>(&self, result: &'r str) -> Option<&'r str> {
        let frame = self.agent?.results.output_follows.as_ref()?.find(result)?;
        let output = &result[frame.end()..];
        Some(output.trim_end_matches("</output>"))
    }

    /// The agent's own wording first. An agent that was not recognised may have any.
    fn wordings(&self) -> impl Iterator<Item = &'static Results> {
        let own = self.agent.map(|agent| &agent.results);
        own.into_iter()
            .chain(AGENTS.iter().map(|agent| &agent.results))
            .chain([&FALLBACK.results])
    }
}

fn status_in(results: &Results, result: &str) -> Option<i64> {
    results
        .exit_status
        .iter()
        .find_map(|pattern| pattern.captures(result)?.get(1)?.as_str().parse().ok())
}
