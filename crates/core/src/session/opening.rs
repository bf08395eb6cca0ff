//! The contract and skills layers: what is added before the model answers a user.

use std::sync::Arc;

use super::recorder::Act;
use super::{Pending, Session};
use crate::facts::{Context, toolset};
use crate::harness::rule::PlacedRule;
use crate::mechanisms::{Amend, Amendment, Behaviour};
use crate::text::append_paragraph;
use crate::{Effect, Event, Grant, Tool};

/// The contract as the rules so far have left it.
struct Draft {
    system: String,
    tools: Vec<Tool>,
    cards: Vec<String>,
}

impl Session {
    /// Amends the system text and tools, once. Returns the cards for the first user message.
    pub(super) fn open(&mut self) -> Vec<String> {
        if std::mem::replace(&mut self.opened, true) {
            return Vec::new();
        }
        let harness = Arc::clone(&self.harness);
        let mut draft = Draft {
            system: self.recorder.view.system.clone(),
            tools: self.recorder.view.tools.clone(),
            cards: Vec::new(),
        };
        for rule in harness.placed_rules() {
            let Behaviour::Contract(mechanism) = &rule.behaviour else {
                continue;
            };
            let context = Context::new(&self.facts);
            if let Some(amendment) = self
                .recorder
                .consult(rule, context, |context| mechanism.amend(context))
            {
                self.amend(rule, amendment, &mut draft);
            }
            self.amend_tools(rule, mechanism.as_ref(), &mut draft);
        }
        let Draft {
            system,
            mut tools,
            cards,
        } = draft;
        if self.offer_fusion(&mut tools) | self.offer_recall(&mut tools) {
            self.facts.toolset = toolset(&tools);
        }
        if system != self.recorder.view.system || tools != self.recorder.view.tools {
            self.recorder.write(Event::Contract { system, tools });
        }
        cards
    }

    /// Whether these are the tools that the client has offered so far, however they are described or ordered.
    pub fn has_tools(&self, tools: &[Tool]) -> bool {
        if self.is_text_only() {
            return tools.is_empty();
        }
        let is_same =
            |one: &Tool, other: &Tool| one.name == other.name && one.parameters == other.parameters;
        let known = &self.facts.tools;
        // Nearly always, a tool is where it was.
        let is_known = |(tool, in_place)| {
            is_same(tool, in_place) || known.iter().any(|other| is_same(tool, other))
        };
        tools.len() == known.len() && tools.iter().zip(known.iter()).all(is_known)
    }

    /// Goes on with other tools, as when an agent loads more of them. Call it just before giving the next messages.
    pub fn change_tools(&mut self, tools: &[Tool]) {
        let earlier = std::mem::replace(&mut self.facts.tools, tools.into());
        self.facts.profile = Arc::new(crate::profile::Profile::of(tools));
        let earlier_amended = self.recorder.view.tools.clone();
        self.recorder.write(Event::Tools {
            tools: tools.to_vec(),
        });

        let fresh = tools
            .iter()
            .filter(|tool| !earlier.contains(tool))
            .cloned()
            .collect();
        let mut draft = Draft {
            system: String::new(),
            tools: fresh,
            cards: Vec::new(),
        };
        let harness = Arc::clone(&self.harness);
        for rule in harness.placed_rules() {
            if let Behaviour::Contract(mechanism) = &rule.behaviour {
                self.amend_tools(rule, mechanism.as_ref(), &mut draft);
            }
        }
        self.offer_fusion(&mut draft.tools);

        let amended = |name: &str| {
            draft
                .tools
                .iter()
                .chain(&earlier_amended)
                .find(|tool| tool.name == name)
                .cloned()
        };
        let recall = self
            .archive
            .tool
            .iter()
            .map(|tool| &tool.name)
            .filter(|name| self.facts.tool(name).is_none());
        let names = tools.iter().map(|tool| &tool.name).chain(recall);
        let shown: Vec<Tool> = names.filter_map(|name| amended(name)).collect();
        self.facts.toolset = toolset(&shown);
        if shown != tools {
            self.recorder.write(Event::Contract {
                system: self.recorder.view.system.clone(),
                tools: shown,
            });
        }
    }

    /// Asks one rule about each tool of the draft.
    fn amend_tools(&mut self, rule: PlacedRule, mechanism: &dyn Amend, draft: &mut Draft) {
        let names: Vec<String> = draft.tools.iter().map(|tool| tool.name.clone()).collect();
        for name in &names {
            let context = Context {
                tool: Some(name),
                ..Context::new(&self.facts)
            };
            if let Some(amendment) = self
                .recorder
                .consult(rule, context, |context| mechanism.amend_tool(context))
            {
                self.amend(rule, amendment, draft);
            }
        }
    }

    fn amend(&mut self, rule: PlacedRule, amendment: Amendment, draft: &mut Draft) {
        let context = Context::new(&self.facts);
        let mut fire = |place: &str, text: &str| {
            self.recorder
                .fire(rule, context, Act::new(Effect::Amend, place, text))
        };
        match amendment {
            Amendment::System(text) if fire("the system text", &text) => {
                append_paragraph(&mut draft.system, &text)
            }
            Amendment::Task(text) if fire("the first user message", &text) => {
                draft.cards.push(text)
            }
            Amendment::Tool { name, text } => {
                if let Some(tool) = draft
                    .tools
                    .iter_mut()
                    .find(|tool| tool.name == name && fire(&name, &text))
                {
                    append_paragraph(&mut tool.description, &text);
                }
            }
            Amendment::Brief(brief) => {
                // An agent that writes its actions as text could not recall the rest.
                if self.harness.text_actions().is_none()
                    && let Some(tool) = draft.tools.iter_mut().find(|tool| tool.name == brief.name)
                    && fire(&brief.name, &brief.description)
                {
                    *tool = brief;
                }
            }
            Amendment::Probe(call) => {
                let applied = self.recorder.fire(
                    rule,
                    context,
                    Act::new(Effect::Issue, "", &call).needing(Some(Grant::Probe)),
                );
                if applied {
                    self.queued.push_back(Pending {
                        call,
                        probe_of: Some(rule.place),
                    });
                }
            }
            Amendment::Several(all) => {
                for amendment in all {
                    self.amend(rule, amendment, draft);
                }
            }
            Amendment::System(_) | Amendment::Task(_) => {}
        }
    }

    /// Shows the examples of the skills that fit a user turn, and returns their procedures.
    pub(super) fn recall_skills(&mut self, request: &str) -> Vec<String> {
        let harness = &self.harness;
        let context = Context::new(&self.facts);
        let skill_at = |place: usize| match &harness.rules[place].behaviour {
            Behaviour::Skill(skill) if skill.suits(context.facts) => Some(skill),
            _ => None,
        };
        let mut is_due = |place: &usize| {
            self.recorder
                .consult(harness.placed_rule(*place), context, |_| Ok(Some(())))
                .is_some()
        };
        let mut chosen: Vec<usize> = (0..harness.rules.len())
            .filter(|place| skill_at(*place).is_some_and(|skill| skill.always))
            .filter(&mut is_due)
            .collect();
        let retrieval = &harness.manifest.skills;
        let found: Vec<usize> = harness
            .index
            .search(request, retrieval.min_score)
            .into_iter()
            .filter(|place| skill_at(*place).is_some())
            .filter(is_due)
            .take(retrieval.top_k)
            .collect();
        // Standing skills come first, for the prefix cache, and the best match last, next to the request.
        chosen.extend(found.into_iter().rev());
        let mut procedures = Vec::new();
        for (place, skill) in chosen
            .into_iter()
            .filter_map(|place| Some((place, skill_at(place)?)))
        {
            if self.recorder.fire(
                harness.placed_rule(place),
                context,
                Act::new(Effect::Skill, "", &skill.name),
            ) {
                for message in skill.examples.iter() {
                    self.recorder.write(Event::Hidden {
                        message: message.clone(),
                    });
                }
                if !skill.procedure.is_empty() {
                    procedures.push(skill.procedure.clone());
                }
            }
        }
        for rule in harness.placed_rules() {
            let Behaviour::SkillsHook(hook) = &rule.behaviour else {
                continue;
            };
            let text = self
                .recorder
                .consult(rule, context, |context| hook.call::<String>(context));
            procedures.extend(text.filter(|text| {
                self.recorder
                    .fire(rule, context, Act::new(Effect::Skill, "", text))
            }));
        }
        procedures
    }
}
