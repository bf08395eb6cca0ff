//! A server that cannot parse its model's call answers with an error. That is the model's reply, for the rules to judge.

use serde_json::{Map, Value, json};
use snaffle_calls::Rescue;
use snaffle_core::{Reply, Step, Tool};

use crate::failure::Failure;
use crate::gateway::attempt::Answer;
use crate::gateway::exchange::Exchange;
use crate::journal::Episode;

impl Exchange {
    /// The reply that an error stands for: the text that it quotes if that looks like a call, or else an empty one.
    pub(crate) fn answer_in(&self, failure: &Failure) -> Answer {
        (self.proxy.settings.log)("warning: the server could not parse a reply of its model");
        let written = failure.error.generation.as_deref().unwrap_or_default();
        let reply = Reply::text(written);
        if self.rescue(&reply) != Rescue::Text {
            return self.own_answer(reply);
        }
        self.own_answer(Reply::text(
            call_of_arguments(written, self.request.tools()).unwrap_or_default(),
        ))
    }

    /// If the rules have made no call of the error, the client gets the error, and never its quotation as an answer.
    pub(crate) fn settle_unparsed(
        &self,
        failure: Failure,
        step: &Step,
        episode: &Episode,
    ) -> Result<(), Failure> {
        if matches!(step, Step::Say(_)) {
            self.proxy.journal.report(episode);
            return Err(failure);
        }
        if let Some(on_rescue) = &self.proxy.settings.on_rescue {
            on_rescue();
        }
        Ok(())
    }
}

/// Ollama quotes only the arguments. If they are whole, and just one tool takes them, this gives the call as text.
fn call_of_arguments(written: &str, tools: &[Tool]) -> Option<String> {
    let mut values = serde_json::Deserializer::from_str(written).into_iter::<Map<String, Value>>();
    let arguments = values
        .next()?
        .ok()
        .filter(|arguments| !arguments.is_empty())?;
    // Anything but stray brackets may be more arguments.
    if !written[values.byte_offset()..]
        .chars()
        .all(|letter| letter.is_whitespace() || "]}".contains(letter))
    {
        return None;
    }
    let knows_all = |tool: &&Tool| {
        arguments
            .keys()
            .all(|name| tool.parameters["properties"].get(name).is_some())
    };
    let has_required = |tool: &&Tool| {
        let required = tool.parameters["required"].as_array().into_iter().flatten();
        required
            .filter_map(Value::as_str)
            .all(|name| arguments.contains_key(name))
    };
    match tools
        .iter()
        .filter(knows_all)
        .filter(has_required)
        .collect::<Vec<_>>()[..]
    {
        [tool] => Some(format!(
            "<tool_call>{}</tool_call>",
            json!({"name": tool.name, "arguments": arguments})
        )),
        _ => None,
    }
}
