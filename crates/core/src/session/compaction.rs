//! Replacing old turns in bulk. It is the one change that does not extend the model's view.

use std::ops::Range;
use std::sync::Arc;

use super::Session;
use super::recorder::Act;
use crate::facts::Context;
use crate::mechanisms::Behaviour;
use crate::mechanisms::savers::{Compact, Sizes, digest, is_pointer, render};
use crate::text::{append_paragraph, marked};
use crate::{Effect, Event, Message, Reply};

/// The turns that stand in for a removed range.
type Digest = Vec<Message>;

fn tokens(messages: &[Message]) -> u64 {
    messages.iter().map(Message::estimate_tokens).sum()
}

impl Session {
    pub(super) fn compact(&mut self) {
        let harness = Arc::clone(&self.harness);
        for rule in harness.placed_rules() {
            let Behaviour::Compaction(compact) = &rule.behaviour else {
                continue;
            };
            if self
                .recorder
                .consult(rule, Context::new(&self.facts), |_| Ok(Some(())))
                .is_none()
            {
                continue;
            }
            let Some((ranges, digests)) = self.plan_compaction(compact) else {
                continue;
            };
            let removed: u64 = ranges
                .iter()
                .map(|range| tokens(&self.recorder.view.messages[range.clone()]))
                .sum();
            let added: u64 = digests.iter().map(|digest| tokens(digest)).sum();
            let act = Act::new(
                Effect::Compact,
                format!("about {removed} tokens"),
                format!("about {added} tokens"),
            );
            let kept_tail =
                self.recorder.view.messages.len() - ranges.last().map_or(0, |range| range.end);
            let first_changed = ranges[0].start;
            if self.recorder.fire(rule, Context::new(&self.facts), act) {
                let texts = ranges
                    .iter()
                    .map(|range| render(&self.recorder.view.messages[range.clone()]).into());
                self.archive.turns.extend(texts);
                for (range, digest) in ranges.into_iter().zip(digests).rev() {
                    self.recorder.write(Event::Compacted {
                        start: range.start,
                        end: range.end,
                        digest,
                    });
                }
            }
            self.settled = self.recorder.view.messages.len() - kept_tail;
            self.staying
                .settle(&self.recorder.view.messages[..self.settled], first_changed);
        }
    }

    /// What to replace, and by what, if it pays now.
    fn plan_compaction(&self, compact: &Compact) -> Option<(Vec<Range<usize>>, Vec<Digest>)> {
        let view = &self.recorder.view;
        let terms = compact.terms(self.terms);
        let last_room = terms.last_room(view);
        let is_full = last_room.is_some();
        let ranges = self.old_turns(compact.keep_turns, is_full);
        let removed: u64 = ranges
            .iter()
            .map(|range| tokens(&view.messages[range.clone()]))
            .sum();
        let after_first = tokens(&view.messages[ranges.first()?.start..]);
        let pays = |added: u64| {
            let sizes = Sizes {
                saved: removed.saturating_sub(added),
                rewritten: after_first - removed + added,
            };
            // An agent's own prompt may keep the window nearly full, and then a small gain is not worth a miss at every turn.
            let makes_room = last_room.is_some_and(|room| sizes.saved >= room / 2);
            sizes.saved > 0 && (makes_room || compact.pays(sizes, terms, &self.facts))
        };
        if !pays(0) {
            return None;
        }
        let write = |summarize: bool| -> Vec<Vec<Message>> {
            // Names that stay in sight for good need no place in a digest.
            let mut known = self.staying.known_in(&view.messages[..ranges[0].start]);
            let write = |(place, range): (usize, &Range<usize>)| {
                let id = format!("t{}", self.archive.turns.len() + place + 1);
                let old = &view.messages[range.clone()];
                let full_window = if is_full { terms.window } else { None };
                let mut text = digest(
                    compact,
                    &id,
                    old,
                    &self.facts,
                    &mut known,
                    summarize,
                    full_window,
                );
                for reminder in self.runbook_reminders() {
                    append_paragraph(&mut text, &reminder);
                }
                vec![
                    Message::Assistant(Reply::text("I have taken several steps.")),
                    Message::user(marked(&text)),
                ]
            };
            ranges.iter().enumerate().map(write).collect()
        };
        let size = |digests: &Vec<Vec<Message>>| digests.iter().map(|digest| tokens(digest)).sum();
        // The helper is asked only once the plain digest is known to pay.
        let plain = Some(write(false)).filter(|digests| pays(size(digests)))?;
        if compact.summarize {
            let summarized = write(true);
            if pays(size(&summarized)) {
                return Some((ranges, summarized));
            }
        }
        Some((ranges, plain))
    }

    /// Runs of whole turns between the user's messages. Each starts with a reply and ends before one, so calls
    /// keep their results, and no signed block is ever edited. A full window reopens the earlier digests.
    fn old_turns(&self, keep_turns: usize, is_full: bool) -> Vec<Range<usize>> {
        let messages = &self.recorder.view.messages;
        let is_reply = |place: &usize| matches!(messages[*place], Message::Assistant(_));
        let is_user = |place: &usize| {
            matches!(messages[*place], Message::User { .. })
                && self.recorder.lineage.is_from_client(*place)
        };
        let Some(task) = (0..messages.len()).find(is_user) else {
            return Vec::new();
        };
        let first = if is_full {
            task
        } else {
            task.max(self.settled)
        };
        let replies: Vec<usize> = (first..messages.len()).filter(is_reply).collect();
        let mut old = &replies[..(replies.len() + 1).saturating_sub(keep_turns.max(1))];
        while let [earlier @ .., first_kept] = old
            && self.points_out_of(&messages[*first_kept..])
        {
            old = earlier;
        }
        let runs = old.chunk_by(|a, b| !(*a..*b).any(|place| is_user(&place)));
        runs.filter(|run| run.len() > 1)
            .map(|run| run[0]..run[run.len() - 1])
            .collect()
    }

    /// Whether one of these messages stands for a repeat of a result that is not among them.
    fn points_out_of(&self, messages: &[Message]) -> bool {
        let mut in_sight: Vec<&str> = Vec::new();
        for message in messages {
            let Message::Tool {
                call_id, content, ..
            } = message
            else {
                continue;
            };
            let Some(exchange) = self
                .facts
                .exchanges
                .iter()
                .rfind(|exchange| exchange.call.id == *call_id)
            else {
                continue;
            };
            if !is_pointer(content) {
                in_sight.push(&exchange.result);
            } else if !in_sight.contains(&&*exchange.result) {
                return true;
            }
        }
        false
    }
}
