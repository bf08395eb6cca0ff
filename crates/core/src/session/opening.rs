//! The contract and skills layers: what is added before the model answers a user.

use super::book::Act;
use super::{Pending, Session};
use crate::facts::Context;
use crate::mechanisms::{Amendment, Behaviour};
use crate::text::append_paragraph;
use crate::{Effect, Event, Grant};

impl Session {
    /// Amends the system text and tools, once. Returns the cards for the first user message.
    pub(super) fn open(&mut self) -> Vec<String> {
        if std::mem::replace(&mut self.opened, true) {
            return Vec::new();
        }
        let (mut system, mut tools) = (self.book.view.system.clone(), self.book.view.tools.clone());
        let mut cards = Vec::new();
        let context = Context::new(&self.facts);
        for rule in self.harness.rules.iter().enumerate() {
            let Behaviour::Contract(mechanism) = &rule.1.behaviour else { continue };
            let mut amend =
                |book: &mut super::Book, context: Context, amendment: Option<Amendment>, description: &mut String| {
                    let (place, text) = match &amendment {
                        Some(Amendment::System(text)) => ("the system text", text),
                        Some(Amendment::Task(text)) => ("the first user message", text),
                        Some(Amendment::Tool(text)) => (context.tool.unwrap_or_default(), text),
                        Some(Amendment::Probe(call)) => {
                            if book.fire(rule, context, Act::new(Effect::Issue, "", call).needing(Some(Grant::Probe))) {
                                self.queued.push_back(Pending { call: call.clone(), probe_of: Some(rule.0) });
                            }
                            return;
                        }
                        None => return,
                    };
                    if book.fire(rule, context, Act::new(Effect::Amend, place, text)) {
                        match amendment {
                            Some(Amendment::Task(card)) => cards.push(card),
                            _ => append_paragraph(description, text),
                        }
                    }
                };
            let amendment = self.book.consult(rule, context, |context| mechanism.amend(context));
            amend(&mut self.book, context, amendment, &mut system);
            for tool in &mut tools {
                let context = Context { tool: Some(&tool.name), ..context };
                let amendment = self.book.consult(rule, context, |context| mechanism.amend_tool(context));
                amend(&mut self.book, context, amendment, &mut tool.description);
            }
        }
        if system != self.book.view.system || tools != self.book.view.tools {
            self.book.write(Event::Contract { system, tools });
        }
        cards
    }

    /// Shows the examples of the skills that fit a user turn, and returns their procedures.
    pub(super) fn recall_skills(&mut self, request: &str) -> Vec<String> {
        let (harness, context) = (&self.harness, Context::new(&self.facts));
        let skill_at = |place: usize| match &harness.rules[place].behaviour {
            Behaviour::Skill(skill) => Some(skill),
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
        procedures
    }
}
