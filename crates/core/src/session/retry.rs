//! What follows a veto: the model is told why, and the next try is steered away from the fault.

use serde_json::{Value, json};

use super::{Session, Step};
use crate::harness::rule::Retry;
use crate::mechanisms::Narrowing;
use crate::text::marked;
use crate::{Call, Event, Fate, Grant, Message, Reply, Tool};

pub(super) struct Veto {
    pub reason: String,
    pub narrowing: Narrowing,
    pub retry: Retry,
    /// The call at fault, as mended so far, and its place in the reply.
    pub call: Option<(usize, Call)>,
}

impl Session {
    pub(super) fn refuse(&mut self, reply: Reply, veto: Veto) -> Step {
        // Warnings about calls that will not run are moot.
        self.notes.clear();
        let culprit = veto.call.as_ref().map(|(position, _)| *position);
        self.steering.avoid.extend(
            culprit
                .and_then(|position| reply.calls.get(position))
                .or(veto.call.as_ref().map(|(_, call)| call))
                .cloned(),
        );
        if veto.retry == Retry::Silent {
            self.book.write(Event::Generated { reply, fate: Fate::Withdrawn });
        } else {
            let mut answers: Vec<Message> = Vec::new();
            for (position, call) in reply.calls.iter().enumerate() {
                let cause =
                    if Some(position) == culprit { &veto.reason } else { "Another call of this turn was refused." };
                answers.push(Message::tool(&call.id, marked(&format!("Not run. {cause}"))));
            }
            if answers.is_empty() {
                answers.push(Message::user(marked(&veto.reason)));
            }
            self.book.write(Event::Generated { reply, fate: Fate::Vetoed });
            answers.into_iter().for_each(|message| self.book.write(Event::Hidden { message }));
        }
        if self.retries_are_spent() && self.queued.is_empty() {
            let reply =
                Reply::text(format!("The harness refused the model's reply, and nothing was run. {}", veto.reason));
            self.book.write(Event::Issued { reply: reply.clone() });
            return self.hand_on(reply);
        }
        self.steering.retry += 1;
        if veto.retry != Retry::Explain {
            self.steering.must_call = true;
            if let Some((_, call)) = &veto.call {
                self.narrow(&call.name, veto.narrowing);
            }
        }
        self.next_step()
    }

    /// Narrows the choice further, so that a turn's vetoes add up. A choice of nothing is no constraint.
    fn narrow(&mut self, refused: &str, narrowing: Narrowing) {
        let mut tools = self.steering.allowed.take().unwrap_or_else(|| self.facts.tools.to_vec());
        match narrowing {
            Narrowing::Anything => {}
            Narrowing::Tools(names) if self.book.grants.contains(&Grant::Redirect) => {
                tools = self.facts.tools.iter().filter(|tool| names.contains(&tool.name)).cloned().collect();
            }
            Narrowing::Tools(_) | Narrowing::OtherTool => tools.retain(|tool| tool.name != refused),
            Narrowing::Values { argument, values } => {
                tools.retain(|tool| tool.name == refused);
                tools.iter_mut().for_each(|tool| restrict(tool, &argument, &values));
            }
        }
        self.steering.allowed = Some(tools).filter(|tools| !tools.is_empty() && tools[..] != self.facts.tools[..]);
    }
}

fn restrict(tool: &mut Tool, argument: &str, values: &[Value]) {
    let Some(schema) = tool.parameters.get_mut("properties").and_then(|properties| properties.get_mut(argument)) else {
        return;
    };
    let choices = json!({ "enum": values });
    *schema =
        if schema["type"] == "array" { json!({ "type": "array", "items": choices, "minItems": 1 }) } else { choices };
}
