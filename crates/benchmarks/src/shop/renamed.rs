//! An environment after an update that changed some of its words, for trying out drift.

use async_trait::async_trait;
use snaffle_core::{Call, Reply};
use snaffle_runner::{Briefing, Environment, Fault, Feedback, Score, Task, World};

/// Old and new words.
type Changes = &'static [(&'static str, &'static str)];

pub(super) struct Renamed<T> {
    pub name: &'static str,
    pub inner: T,
    pub changes: Changes,
}

fn renew(changes: Changes, text: &str) -> String {
    changes
        .iter()
        .fold(text.to_owned(), |text, (old, new)| text.replace(old, new))
}

#[async_trait]
impl<T: Environment> Environment for Renamed<T> {
    fn name(&self) -> &str {
        self.name
    }

    fn fingerprint(&self) -> String {
        format!("{} {:?}", self.inner.fingerprint(), self.changes)
    }

    fn tasks(&self) -> &[Task] {
        self.inner.tasks()
    }

    async fn start(&self, task: &Task) -> Result<Box<dyn World>, Fault> {
        Ok(Box::new(Renamed {
            name: self.name,
            inner: self.inner.start(task).await?,
            changes: self.changes,
        }))
    }

    fn reference(&self, task: &Task) -> Option<Vec<Reply>> {
        let mut replies = self.inner.reference(task)?;
        for call in replies.iter_mut().flat_map(|reply| &mut reply.calls) {
            *call = Call::from_text(
                &call.id,
                &call.name,
                &renew(self.changes, &call.arguments_text()),
            );
        }
        Some(replies)
    }
}

#[async_trait]
impl World for Renamed<Box<dyn World>> {
    fn briefing(&self) -> Briefing {
        let mut briefing = self.inner.briefing();
        for tool in &mut briefing.tools {
            tool.parameters = renew(self.changes, &tool.parameters.to_string())
                .parse()
                .unwrap_or_default();
        }
        briefing
    }

    async fn execute(&mut self, call: &Call) -> Result<Feedback, Fault> {
        // An old name must stop working.
        let restore = |text: String, (old, new): &(&str, &str)| {
            text.replace(old, "unknown").replace(new, old)
        };
        let arguments = self.changes.iter().fold(call.arguments_text(), restore);
        let feedback = self
            .inner
            .execute(&Call::from_text(&call.id, &call.name, &arguments))
            .await?;
        Ok(Feedback {
            content: renew(self.changes, &feedback.content),
            ..feedback
        })
    }

    async fn hear(&mut self, text: &str) -> Result<Option<String>, Fault> {
        self.inner.hear(text).await
    }

    async fn score(&mut self) -> Result<Score, Fault> {
        self.inner.score().await
    }
}
