//! Replies that the client does not get as written: they recall something, or fuse a command to an edit.
//! The model still gets one result for each of its calls, in order.

use std::sync::Arc;

use super::recorder::Act;
use super::retry::{Culprit, Veto};
use super::{Session, Step};
use crate::facts::Context;
use crate::mechanisms::Behaviour;
use crate::mechanisms::savers::THEN_RUN;
use crate::text::{append_paragraph, escape_marker};
use crate::{Call, Effect, Event, Fate, Message, Reply, Tool};

/// Nothing outside the harness bounds a model that only recalls.
const MAX_RECALL_TURNS: u32 = 12;

#[derive(Clone)]
pub(super) struct SplitReply {
    parts: Vec<Part>,
}

/// One of the model's calls.
#[derive(Clone)]
struct Part {
    id: String,
    observation: String,
    /// The id of the client's call whose result is due.
    awaited: Option<String>,
    /// Still to be issued.
    command: Option<FusedCommand>,
}

#[derive(Clone)]
struct FusedCommand {
    rule: usize,
    call: Call,
}

impl Session {
    pub(super) fn offer_fusion(&mut self, tools: &mut [Tool]) -> bool {
        let mut offered = false;
        for rule in self.harness.placed_rules() {
            let Behaviour::Fusion(fuse) = &rule.behaviour else {
                continue;
            };
            for tool in tools.iter_mut() {
                let context = Context {
                    tool: Some(&tool.name),
                    ..Context::new(&self.facts)
                };
                let fits = self.recorder.consult(rule, context, |context| {
                    Ok(fuse.fits(context.facts, tool).then_some(()))
                });
                if fits.is_some()
                    && self.recorder.fire(
                        rule,
                        context,
                        Act::new(Effect::Amend, &tool.name, THEN_RUN),
                    )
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
        call.argument(THEN_RUN)?;
        if !offers(&self.recorder.view.tools) || offers(&self.facts.tools) {
            return None;
        }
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
        let mut handed = Reply {
            calls: Vec::new(),
            ..shown.clone()
        };
        let mut parts = Vec::new();
        for (position, call) in shown.calls.iter().enumerate() {
            let mut part = Part {
                id: call.id.clone(),
                observation: String::new(),
                awaited: None,
                command: None,
            };
            if let Some(tool) = self.archive.tool.as_ref()
                && self.is_recall(call)
            {
                part.observation = escape_marker(&self.recall(call));
                let act = Act::new(Effect::Recall, call, &part.observation);
                self.recorder.record(
                    &harness.rules[tool.rule],
                    &Context::new(&self.facts),
                    act,
                    None,
                );
            } else if let Some((place, edit, command)) = self.split_fused(call) {
                // A command must pass the same rules as if the model had called it.
                let mut alone = Reply::calls(command.into_iter().collect());
                if !alone.calls.is_empty()
                    && let Some(veto) = self.judge(&mut alone)
                {
                    return self.refuse(
                        reply,
                        Veto {
                            call: Some(Culprit::new(position, call)),
                            ..veto
                        },
                    );
                }
                part.awaited = Some(edit.id.clone());
                part.command = alone
                    .calls
                    .pop()
                    .map(|call| FusedCommand { rule: place, call });
                handed.calls.push(edit);
            } else {
                part.awaited = Some(call.id.clone());
                handed.calls.push(call.clone());
            }
            parts.push(part);
        }
        let handed = Some(handed).filter(|handed| !handed.calls.is_empty());
        if handed.is_none() && self.archive.recalls_this_turn >= MAX_RECALL_TURNS {
            let reason = "That is enough recalling; go on with the task.".into();
            let call = Some(Culprit::new(0, &shown.calls[0]));
            return self.refuse(reply, Veto::explained(reason, call));
        }
        self.recorder.write(Event::Generated {
            reply,
            fate: Fate::Divided {
                shown,
                handed: handed.clone(),
            },
        });
        self.split_reply = Some(SplitReply { parts });
        if let Some(handed) = handed {
            return self.hand_on(handed);
        }
        self.archive.recalls_this_turn += 1;
        self.close_division();
        self.next_step()
    }

    pub(super) fn division_awaits(&self, call_id: &str) -> bool {
        self.split_reply
            .iter()
            .flat_map(|split_reply| &split_reply.parts)
            .any(|part| part.awaited.as_deref() == Some(call_id))
    }

    pub(super) fn withhold(&mut self, message: Message, shown: &str) {
        let Message::Tool { call_id, .. } = &message else {
            return;
        };
        let mut parts = self
            .split_reply
            .iter_mut()
            .flat_map(|split_reply| &mut split_reply.parts);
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
        self.recorder.write(Event::Withheld { message });
    }

    /// Issues the next fused command. If there is none, the model gets its results.
    pub(super) fn relay_fused(&mut self) -> Option<Step> {
        let parts = &mut self.split_reply.as_mut()?.parts;
        let is_answered = parts.iter().all(|part| part.awaited.is_none());
        let next = if is_answered {
            parts
                .iter_mut()
                .find_map(|part| Some((part.command.take()?, part)))
        } else {
            None
        };
        let Some((
            FusedCommand {
                rule: place,
                call: command,
            },
            part,
        )) = next
        else {
            self.close_division();
            return None;
        };
        part.awaited = Some(command.id.clone());
        append_paragraph(&mut part.observation, &format!("[{THEN_RUN} gave:]"));
        self.recorder.record(
            &self.harness.rules[place],
            &Context::new(&self.facts),
            Act::new(Effect::Fuse, "", &command),
            None,
        );
        let reply = Reply::calls(vec![command]);
        self.recorder.write(Event::Relayed {
            reply: reply.clone(),
        });
        Some(self.hand_on(reply))
    }

    pub(super) fn close_division(&mut self) {
        let Some(SplitReply { mut parts }) = self.split_reply.take() else {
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
            self.recorder.write(Event::Hidden {
                message: Message::tool(id, observation),
            });
        }
    }
}
