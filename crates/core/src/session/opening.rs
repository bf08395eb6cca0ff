//! The contract and skills layers: what is added before the model answers a user.

use std::sync::Arc;

use super::book::{Act, Placed};
use super::{Pending, Session};
use crate::facts::{Context, toolset};
use crate::mechanisms::{Amendment, Behaviour};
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
        let mut draft =
            Draft { system: self.book.view.system.clone(), tools: self.book.view.tools.clone(), cards: Vec::new() };
        for rule in harness.rules.iter().enumerate() {
            let Behaviour::Contract(mechanism) = &rule.1.behaviour else { continue };
            let context = Context::new(&self.facts);
            let mut amendments = Vec::from_iter(self.book.consult(rule, context, |context| mechanism.amend(context)));
            for tool in self.facts.tools.iter() {
                let context = Context { tool: Some(&tool.name), ..context };
                amendments.extend(self.book.consult(rule, context, |context| mechanism.amend_tool(context)));
            }
            amendments.into_iter().for_each(|amendment| self.amend(rule, amendment, &mut draft));
        }
        let Draft { system, mut tools, cards } = draft;
        if self.offer_fusion(&mut tools) | self.offer_recall(&mut tools) {
            self.facts.toolset = toolset(&tools);
        }
        if system != self.book.view.system || tools != self.book.view.tools {
            self.book.write(Event::Contract { system, tools });
        }
        cards
    }

    fn amend(&mut self, rule: Placed, amendment: Amendment, draft: &mut Draft) {
        let context = Context::new(&self.facts);
        let mut fire = |place: &str, text: &str| self.book.fire(rule, context, Act::new(Effect::Amend, place, text));
        match amendment {
            Amendment::System(text) if fire("the system text", &text) => append_paragraph(&mut draft.system, &text),
            Amendment::Task(text) if fire("the first user message", &text) => draft.cards.push(text),
            Amendment::Tool { name, text } => {
                if let Some(tool) = draft.tools.iter_mut().find(|tool| tool.name == name && fire(&name, &text)) {
                    append_paragraph(&mut tool.description, &text);
                }
            }
            Amendment::Probe(call) => {
                let applied =
                    self.book.fire(rule, context, Act::new(Effect::Issue, "", &call).needing(Some(Grant::Probe)));
                self.queued.extend(applied.then_some(Pending { call, probe_of: Some(rule.0) }));
            }
            Amendment::Several(all) => all.into_iter().for_each(|amendment| self.amend(rule, amendment, draft)),
            Amendment::System(_) | Amendment::Task(_) => {}
        }
    }

    /// Shows the examples of the skills that fit a user turn, and returns their procedures.
    pub(super) fn recall_skills(&mut self, request: &str) -> Vec<String> {
        let (harness, context) = (&self.harness, Context::new(&self.facts));
        let skill_at = |place: usize| match &harness.rules[place].behaviour {
            Behaviour::Skill(skill) if skill.suits(context.facts) => Some(skill),
            _ => None,
        };
        let mut is_due =
            |place: &usize| self.book.consult((*place, &harness.rules[*place]), context, |_| Ok(Some(()))).is_some();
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
        for (place, skill) in chosen.into_iter().filter_map(|place| Some((place, skill_at(place)?))) {
            if self.book.fire((place, &harness.rules[place]), context, Act::new(Effect::Skill, "", &skill.name)) {
                skill.examples.iter().for_each(|message| self.book.write(Event::Hidden { message: message.clone() }));
                procedures.extend((!skill.procedure.is_empty()).then(|| skill.procedure.clone()));
            }
        }
        for rule in harness.rules.iter().enumerate() {
            let Behaviour::SkillsHook(hook) = &rule.1.behaviour else { continue };
            let text = self.book.consult(rule, context, |context| hook.call::<String>(context));
            procedures.extend(text.filter(|text| self.book.fire(rule, context, Act::new(Effect::Skill, "", text))));
        }
        procedures
    }
}
