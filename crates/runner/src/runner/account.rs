//! What a command has played, and how much of that came from the store.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use snaffle_core::Event;

use crate::Outcome;

#[derive(Debug, Default)]
pub struct Account {
    episodes: AtomicUsize,
    reused_episodes: AtomicUsize,
    replies: AtomicUsize,
    reused_replies: AtomicUsize,
    cut_off_replies: AtomicUsize,
}

impl Account {
    pub(super) fn add_episodes(&self, outcomes: &[Outcome]) {
        for outcome in outcomes {
            let is_cut_off =
                |event: &&Event| matches!(event, Event::Generated { reply, .. } if reply.cut_off);
            self.episodes.fetch_add(1, Relaxed);
            self.reused_episodes
                .fetch_add(outcome.reused.into(), Relaxed);
            self.cut_off_replies.fetch_add(
                outcome
                    .transcript
                    .events()
                    .iter()
                    .filter(is_cut_off)
                    .count(),
                Relaxed,
            );
        }
    }

    pub(super) fn add_reply(&self, is_reused: bool) {
        self.replies.fetch_add(1, Relaxed);
        self.reused_replies.fetch_add(is_reused.into(), Relaxed);
    }

    /// The episodes so far that were played, and not taken from the store.
    pub fn played_episodes(&self) -> usize {
        self.episodes
            .load(Relaxed)
            .saturating_sub(self.reused_episodes.load(Relaxed))
    }

    /// All the episodes so far.
    pub fn episodes(&self) -> usize {
        self.episodes.load(Relaxed)
    }

    /// The replies that came from the cache, in episodes that were played.
    pub fn reused_replies(&self) -> usize {
        self.reused_replies.load(Relaxed)
    }

    /// A line on what was reused and one on what was cut off, where there is anything to say.
    pub fn lines(&self) -> Vec<String> {
        let mut reused = Vec::new();
        for (part, whole, noun) in [
            (&self.reused_episodes, &self.episodes, "episodes"),
            (&self.reused_replies, &self.replies, "replies"),
        ] {
            if part.load(Relaxed) > 0 {
                reused.push(format!(
                    "{} of {} {noun}",
                    part.load(Relaxed),
                    whole.load(Relaxed)
                ));
            }
        }
        let mut lines = Vec::new();
        if !reused.is_empty() {
            lines.push(format!(
                "Reused from the store: {}. --no-cache asks the model again.",
                reused.join(", and ")
            ));
        }
        let cut_off = self.cut_off_replies.load(Relaxed);
        if cut_off > 0 {
            lines.push(format!(
                "Replies that were cut off at their limit of tokens: {cut_off}."
            ));
        }
        lines
    }
}
