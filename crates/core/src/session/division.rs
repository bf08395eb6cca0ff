//! Replies that the client does not get as written: they recall something, or fuse a command to an edit.
//! The model still gets one result for each of its calls, in order.

use std::sync::Arc;

use super::book::Act;
use super::retry::Veto;
use super::{Session, Step};
use crate::facts::Context;
use crate::mechanisms::Behaviour;
use crate::mechanisms::savers::THEN_RUN;
use crate::text::{append_paragraph, escape_marker};
use crate::{Call, Effect, Event, Fate, Message, Reply, Tool};

/// Nothing outside the harness bounds a model that only recalls.
const MAX_RECALL_TURNS: u32 = 12;

#[derive(Clone)]
pub(super) struct Division(Vec<Part>);

/// One of the model's calls.
#[derive(Clone)]
struct Part {
    id: String,
    observation: String,
    /// The id of the client's call whose result is due.
    awaited: Option<String>,
    /// The fusing rule, and the command that is still to be issued.
    command: Option<(usize, Call)>,
}

impl Session {
    pub(super) fn offer_fusion(&mut self, tools: &mut [Tool]) -> bool {
        let mut offered = false;
        for rule in self.harness.rules.iter().enumerate() {
            let Behaviour::Fusion(fuse) = &rule.1.behaviour else {
                continue;
            };
            for tool in tools.iter_mut() {
                let context = Context {
                    tool: Some(&tool.name),
                    ..Context::new(&self.facts)
                };
                let fits = self.book.consult(rule, context, |context| {
                    Ok(fuse.fits(context.facts, tool).then_some(()))
                });
                if fits.is_some()
                    && self
                        .book
                        .fire(rule, context, Act::new(Effect::Amend, &tool.name, THEN_RUN))
                {
                    fuse.offer(tool);
                    offered = true;
                }
            }
        }
        offered
    }

    /// The rule that fuses this call, the call without its command, and the command.
    fn split_fused(&self, call: &Call) -> Option<(usize, Call, Option<Call>)> {
        let offers = |tools: &[Tool]| {
            tools.iter().any(|tool| {
                tool.name == call.name && tool.parameters["properties"].get(THEN_RUN).is_some()
            })
        };
        call.argument(THEN_RUN)
            .filter(|_| offers(&self.book.view.tools) && !offers(&self.facts.tools))?;
        self.harness
            .rules
            .iter()
            .enumerate()
            .find_map(|(place, rule)| match &rule.behaviour {
                Behaviour::Fusion(fuse) => fuse
                    .split(&self.facts, call)
                    .map(|(edit, command)| (place, edit, command)),
                _ => None,
            })
    }

    pub(super) fn is_divided(&self, reply: &Reply) -> bool {
        reply
            .calls
            .iter()
            .any(|call| self.is_recall(call) || self.split_fused(call).is_some())
    }

    pub(super) fn divide(&mut self, reply: Reply, shown: Reply) -> Step {
        let harness = Arc::clone(&self.harness);
        let (mut handed, mut parts) = (
            Reply {
                calls: Vec::new(),
                ..shown.clone()
            },
            Vec::new(),
        );
        for (position, call) in shown.calls.iter().enumerate() {
            let mut part = Part {
                id: call.id.clone(),
                observation: String::new(),
                awaited: None,
                command: None,
            };
            if let Some((_, place)) = self.archive.tool.as_ref()
                && self.is_recall(call)
            {
                part.observation = escape_marker(&self.recall(call));
                let act = Act::new(Effect::Recall, call, &part.observation);
                self.book.record(
                    &harness.rules[*place],
                    &Context::new(&self.facts),
                    act,
                    None,
                );
            } else if let Some((place, edit, command)) = self.split_fused(call) {
                // A command must pass the same rules as if the model had called it.
                let mut alone = Reply::calls(command.into_iter().collect());
                if let Some(veto) = (!alone.calls.is_empty())
                    .then(|| self.judge(&mut alone))
                    .flatten()
                {
                    return self.refuse(
                        reply,
                        Veto {
                            call: Some((position, call.clone())),
                            ..veto
                        },
                    );
                }
                (part.awaited, part.command) = (
                    Some(edit.id.clone()),
                    alone.calls.pop().map(|command| (place, command)),
                );
                handed.calls.push(edit);
            } else {
                part.awaited = Some(call.id.clone());
                handed.calls.push(call.clone());
            }
            parts.push(part);
        }
        let handed = Some(handed).filter(|handed| !handed.calls.is_empty());
        if handed.is_none() && self.archive.recalls_this_turn >= MAX_RECALL_TURNS {
            let (reason, call) = (
                "That is enough recalling; go on with the task.".into(),
                Some((0, shown.calls[0].clone())),
            );
            return self.refuse(reply, Veto::explained(reason, call));
        }
        self.book.write(Event::Generated {
            reply,
            fate: Fate::Divided {
                shown,
                handed: handed.clone(),
            },
        });
        self.division = Some(Division(parts));
        if let Some(handed) = handed {
            return self.hand_on(handed);
        }
        self.archive.recalls_this_turn += 1;
        self.close_division();
        self.next_step()
    }

    pub(super) fn division_awaits(&self, call_id: &str) -> bool {
        self.division
            .iter()
            .flat_map(|division| &division.0)
            .any(|part| part.awaited.as_deref() == Some(call_id))
    }

    pub(super) fn withhold(&mut self, message: Message, shown: &str) {
        let Message::Tool { call_id, .. } = &message else {
            return;
        };
        let mut parts = self
            .division
            .iter_mut()
            .flat_map(|division| &mut division.0);
        if let Some(part) = parts.find(|part| part.awaited.as_ref() == Some(call_id)) {
            part.awaited = None;
            append_paragraph(&mut part.observation, shown);
            if self
                .facts
                .newest()
                .is_some_and(|exchange| exchange.failed())
                && part.command.take().is_some()
            {
                append_paragraph(
                    &mut part.observation,
                    &format!("[{THEN_RUN} was skipped, because the edit failed]"),
                );
            }
        }
        self.book.write(Event::Withheld { message });
    }

    /// Issues the next fused command. If there is none, the model gets its results.
    pub(super) fn relay_fused(&mut self) -> Option<Step> {
        let parts = &mut self.division.as_mut()?.0;
        let is_answered = parts.iter().all(|part| part.awaited.is_none());
        let Some((part, (place, command))) = parts
            .iter_mut()
            .filter(|_| is_answered)
            .find_map(|part| part.command.take().map(|command| (part, command)))
        else {
            self.close_division();
            return None;
        };
        part.awaited = Some(command.id.clone());
        append_paragraph(&mut part.observation, &format!("[{THEN_RUN} gave:]"));
        self.book.record(
            &self.harness.rules[place],
            &Context::new(&self.facts),
            Act::new(Effect::Fuse, "", &command),
            None,
        );
        let reply = Reply::calls(vec![command]);
        self.book.write(Event::Relayed {
            reply: reply.clone(),
        });
        Some(self.hand_on(reply))
    }

    pub(super) fn close_division(&mut self) {
        let Some(Division(mut parts)) = self.division.take() else {
            return;
        };
        for part in parts
            .iter_mut()
            .filter(|part| part.awaited.is_some() || part.command.is_some())
        {
            append_paragraph(&mut part.observation, "[interrupted before it was done]");
        }
        if let Some(last) = parts.last_mut() {
            self.add_guidance(&mut last.observation);
        }
        for Part {
            id, observation, ..
        } in parts
        {
            self.book.write(Event::Hidden {
                message: Message::tool(id, observation),
            });
        }
    }
}
