//! One episode with an adapter.

use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use snaffle_core::{Call, Reply};

use super::{Pool, Process};
use crate::{Briefing, Fault, Feedback, Score, Task, User, World};

/// A user that only ever calls its tools must not hold an episode for ever.
const MAX_QUESTIONS: usize = 200;

pub(super) struct AdapterWorld {
    line: Line,
    briefing: Briefing,
    pool: Arc<Pool>,
}

struct Line {
    /// Gone once the episode is scored.
    process: Option<Process>,
    user: Option<Arc<dyn User>>,
}

#[derive(Deserialize)]
struct Heard {
    answer: Option<String>,
}

#[derive(Deserialize)]
struct Shown {
    text: Option<String>,
    name: Option<String>,
    #[serde(default)]
    arguments: Value,
}

impl Line {
    /// Sends a request, and answers the adapter's own questions until it is done.
    async fn ask<T: DeserializeOwned>(&mut self, request: Value) -> Result<T, Fault> {
        let peer = &mut self
            .process
            .as_mut()
            .ok_or_else(|| Fault::new("the episode is over"))?
            .peer;
        let mut answer = peer.exchange(&request).await?;
        for _ in 0..MAX_QUESTIONS {
            let Some(body) = answer.get_mut("ask").map(Value::take) else {
                return peer.read(&request, answer);
            };
            let user = self
                .user
                .as_ref()
                .ok_or_else(|| Fault::new("the adapter asks for a user, and there is no model"))?;
            answer = peer
                .exchange(&json!({"op": "answer", "response": user.complete(body).await?}))
                .await?;
        }
        Err(Fault::new(format!(
            "the adapter asked its user over {MAX_QUESTIONS} times in one turn"
        )))
    }
}

impl AdapterWorld {
    pub(super) async fn start(
        pool: Arc<Pool>,
        task: &Task,
        user: Option<Arc<dyn User>>,
    ) -> Result<Self, Fault> {
        let request = json!({"op": "start", "task": task.id, "reference": user.is_none()});
        let mut line = Line {
            process: Some(pool.take().await?),
            user,
        };
        Ok(Self {
            briefing: line.ask(request).await?,
            line,
            pool,
        })
    }
}

#[async_trait]
impl World for AdapterWorld {
    fn briefing(&self) -> Briefing {
        self.briefing.clone()
    }

    async fn execute(&mut self, call: &Call) -> Result<Feedback, Fault> {
        let arguments = call.arguments.value().filter(|value| value.is_object());
        self.line
            .ask(json!({"op": "call", "name": call.name, "arguments": arguments}))
            .await
    }

    async fn hear(&mut self, text: &str) -> Result<Option<String>, Fault> {
        Ok(self
            .line
            .ask::<Heard>(json!({"op": "say", "text": text}))
            .await?
            .answer)
    }

    async fn demonstrate(&mut self) -> Result<Option<Reply>, Fault> {
        let Shown {
            text,
            name,
            arguments,
        } = self.line.ask(json!({"op": "reference"})).await?;
        Ok(name
            .map(|name| Reply::calls(vec![Call::new("", name, arguments)]))
            .or(text.map(Reply::text)))
    }

    async fn score(&mut self) -> Result<Score, Fault> {
        let score: Score = self.line.ask(json!({"op": "score"})).await?;
        if !(0.0..=1.0).contains(&score.reward) {
            return Err(Fault::new(format!(
                "the adapter gave a reward of {}, which is not from 0 to 1",
                score.reward
            )));
        }
        if let Some(process) = self.line.process.take() {
            self.pool.give_back(process);
        }
        Ok(score)
    }
}
